"""Compares the render of the stored values with the stored manifest. Pure.

That shows whether it is the right chart, and what the manifest has that no render gives.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from releases.helm.record import Record
from releases.kube.fields import Path, differences, mapping_at, overlap, path_text, value_at
from releases.kube.identity import Json
from releases.masking.secrets import decoded, is_secret
from releases.rendering.pairing import Part, paired, parts_of
from releases.rendering.values import scalars

NAME = ("metadata", "name")
DIGEST = re.compile(r"[0-9a-f]{32,}")
_TIME = re.compile(r"20\d\d-?[01]\d-?[0-3]\d.*|[12]\d{9}")


class Cause(Enum):
    # By a post-renderer, or by a plan's edit.
    ADDED = auto()
    ALTERED = auto()
    # White space at its end, in which Helm 3 and 4 differ; or a secret that must not be compared.
    HARMLESS = auto()
    # It comes from `lookup` or from the clock, so a render gives today's value.
    MOVED_ON = auto()


@dataclass(frozen=True)
class Difference:
    stored: Part
    path: Path
    cause: Cause

    def __str__(self) -> str:
        return f"{path_text(self.path)} of {self.stored}"


class Baseline:
    def __init__(
        self, stored: Record, renders: Sequence[Record], namespace: str, looked_up: Iterable[Json]
    ) -> None:
        """`renders` are one or two of the stored values."""
        self.namespace = namespace
        self.stored = parts_of(stored, namespace)
        one, other = (parts_of(each, namespace) for each in (renders[0], renders[-1]))
        again = paired(one, other, renamed=True)
        found = paired(self.stored, one, renamed=False)
        # Only a name that is random may differ.
        random = [it for it in one if it in again and again[it].name != it.name]
        found |= paired([it for it in self.stored if it not in found], random, renamed=True)
        self.rendered = {it: (each, again.get(each, each)) for it, each in found.items()}
        self.missing = [it for it in self.stored if it not in found]
        self.surplus = [it for it in one if it not in set(found.values())]
        self.differences = list(self._differences(_texts_in(looked_up)))

    def caused_by(self, *causes: Cause) -> list[Difference]:
        return [each for each in self.differences if each.cause in causes]

    def ignore_hidden(self, mask: Callable[[Json], Json]) -> None:
        """So that a template cannot test a guess at a secret by whether it is accepted."""
        for at, each in enumerate(self.differences):
            body = each.stored.body
            if value_at(mask(body), each.path) != value_at(body, each.path):
                self.differences[at] = replace(each, cause=Cause.HARMLESS)

    def _differences(self, looked_up: set[str]) -> Iterator[Difference]:
        found = []
        for stored, (one, other) in self.rendered.items():
            generated = list(differences(one.body, other.body))
            for path in differences(stored.body, one.body):
                was, now = value_at(stored.body, path), value_at(one.body, path)
                if not any(overlap(path, each) for each in generated):
                    found.append((stored, path, was, now))
        # A checksum follows what is looked up. At an install, it was of a fresh password.
        for stored, path, was, now in found:
            is_live = isinstance(now, str) and (
                now in looked_up or (looked_up and DIGEST.fullmatch(now))
            )
            yield Difference(stored, path, Cause.MOVED_ON if is_live else _cause(was, now))


def _cause(was: Any, now: Any) -> Cause:
    if was in (None, {}, []) and now in (None, {}, []):
        return Cause.HARMLESS
    if now in (None, {}, []):
        return Cause.ADDED
    if isinstance(was, str) and isinstance(now, str):
        if was.rstrip() == now.rstrip():
            return Cause.HARMLESS
        if _TIME.fullmatch(was) and _TIME.fullmatch(now):
            return Cause.MOVED_ON
    return Cause.ALTERED


def _texts_in(objects: Iterable[Json]) -> set[str]:
    """What a chart reads with `lookup` is the data of a Secret or a ConfigMap, or an address."""
    texts: set[str] = set()
    for each in objects:
        data = [str(it) for it in mapping_at(each, "data").values()]
        texts.update(data, map(decoded, data if is_secret(each) else ()))
        if each.get("kind") == "Service":
            texts.update(str(it) for _, it in scalars(each.get("spec")))
    return texts - {""}
