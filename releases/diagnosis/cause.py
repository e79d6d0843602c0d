"""A diagnosis as it is shown. Every text in it is masked, and commands stand between backticks."""

from dataclasses import dataclass
from typing import TypedDict


class Evidence(TypedDict):
    """Text from Helm or the cluster, to be shown as it stands."""

    label: str
    text: str


@dataclass(frozen=True)
class Cause:
    code: str
    title: str
    detail: str
    # What keeps it from happening again, and what a person has to do outside the release.
    fix: str
    # Concluded from circumstances: neither Helm nor the cluster says so.
    inferred: bool = False
    resource_key: str = ""
    evidence: tuple[Evidence, ...] = ()


@dataclass(frozen=True)
class Diagnosis:
    headline: str
    # Each Service that has no ready endpoints now.
    outages: tuple[str, ...] = ()
    # What the failed attempt has already changed in the cluster.
    applied: tuple[str, ...] = ()
    causes: tuple[Cause, ...] = ()
    # What could not be looked at.
    unchecked: tuple[str, ...] = ()
