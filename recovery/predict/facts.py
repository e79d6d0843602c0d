"""What the prediction needs from the cluster besides the release's own resources."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from releases.kube.identity import Identity, Json
from releases.live.condition import Condition, LiveState

NOT_READ = LiveState(Condition.UNKNOWN, "Its workloads or their endpoints could not be read.")


@dataclass(frozen=True)
class Admission:
    """The API server's answer to a pod template, sent as a Pod in a dry-run. Masked."""

    # Never a full quota: whether there is room depends on which pods stop first.
    refusal: str = ""
    # Why there is no answer.
    unchecked: str = ""
    # With the defaults and sidecars that admission adds.
    pod: Json | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ClusterFacts:
    # Those that have not finished and are not being deleted, by namespace. A namespace whose pods
    # could not be read is absent.
    pods: Mapping[str, tuple[Json, ...]] = field(default_factory=dict, repr=False)
    # The template that a pod was made from, by its UID, while its workload is between two.
    pod_templates: Mapping[str, Json] = field(default_factory=dict, repr=False)
    # What pods refer to, and the volumes of claims that are being deleted. None: it does not
    # exist. Absent: it could not be read.
    objects: Mapping[Identity, Json | None] = field(default_factory=dict, repr=False)
    # By `admission_key`.
    admissions: Mapping[tuple[Identity, str], Admission] = field(default_factory=dict, repr=False)
    # By namespace, like `pods`.
    quotas: Mapping[str, tuple[Json, ...]] = field(default_factory=dict, repr=False)
    # The images that events say could not be pulled, by namespace.
    failed_pulls: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Why a resource fails in a way that waiting does not fix. Masked.
    failing: Mapping[Identity, str] = field(default_factory=dict)
    # Nodes that are not ready and have a pod of one of the release's DaemonSets.
    dead_nodes: frozenset[str] = frozenset()
    now: LiveState = NOT_READ


def admission_key(workload: Identity, template: Json) -> tuple[Identity, str]:
    return workload, json.dumps(template, sort_keys=True)
