"""One resource before and after a plan, or an upgrade. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from releases.compare.objects import essence
from releases.compare.result import Comparison, Resource, Verdict
from releases.kube.fields import Path, differences, value_at
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.documents import documents_of
from releases.workloads.objects import Object, Workload, parse, parse_document
from releases.workloads.templates import PodTemplate


class Fate(StrEnum):
    UNCHANGED = "unchanged"
    PATCHED = "patched"
    CREATED = "created"
    RECREATED = "recreated"
    DELETED = "deleted"
    # It differs from the target, and stays so.
    ABANDONED = "abandoned"


@dataclass(frozen=True)
class Change:
    identity: Identity
    fate: Fate
    # None where the object does not exist.
    before: Json | None = field(default=None, repr=False)
    after: Json | None = field(default=None, repr=False)
    target: Json | None = field(default=None, repr=False)
    last_good: Json | None = field(default=None, repr=False)
    # Every pod is replaced, whatever its template; and all stop before the first new one starts.
    replaces_pods: bool = False
    stops_pods_first: bool = False
    # The parts of `after` that must not be compared with a secret value.
    supplied: tuple[Path, ...] = ()
    # It could not be read, so `before` says nothing.
    unread: bool = False

    @property
    def kind(self) -> kinds.Kind:
        return kinds.kind_of(self.identity)

    @cached_property
    def old(self) -> Object | None:
        return parse(self.before, self.identity) if self.before else None

    @cached_property
    def new(self) -> Object | None:
        """With the status that it has now, unless it is a new object."""
        read = parse_document if self.fate in (Fate.CREATED, Fate.RECREATED) else parse
        return read(self.after, self.identity) if self.after else None

    @property
    def template_before(self) -> PodTemplate:
        return self.old.template if isinstance(self.old, Workload) else PodTemplate()

    @property
    def template_after(self) -> PodTemplate:
        return self.new.template if isinstance(self.new, Workload) else PodTemplate()

    @property
    def is_written(self) -> bool:
        return self.replaces_pods or self.fate not in (Fate.UNCHANGED, Fate.ABANDONED)

    @property
    def changes_content(self) -> bool:
        """Most charts put their version in a label, so that an upgrade writes every object."""
        if self.fate != Fate.PATCHED or self.supplied or not (self.before and self.after):
            return self.is_written
        paths = differences(essence(self.before), essence(self.after))
        return any(path[:2] != ("metadata", "labels") for path in paths)

    @property
    def stays_missing(self) -> bool:
        """A workload that the last good revision ran and the target wants, and nothing creates."""
        is_gone = self.fate == Fate.ABANDONED and self.after is None and not self.unread
        is_wanted = self.target is not None and value_at(self.target, ("spec", "replicas")) != 0
        return is_gone and is_wanted and self.last_good is not None and self.kind in kinds.ROLLING


class Changes:
    """Makes the changes for the resources of one comparison."""

    def __init__(self, comparison: Comparison, *, trusted: bool = False) -> None:
        self._target, self._trusted = comparison.target, trusted
        self._last_good = last_good_documents(comparison)

    def of(self, resource: Resource, fate: Fate, after: Json | None) -> Change:
        return Change(
            identity=resource.identity,
            fate=fate,
            before=resource.live,
            after=after,
            target=resource.desired,
            last_good=self._last_good.get(resource.identity),
            supplied=() if self._trusted else self._target.supplied_paths(resource.document),
            unread=resource.verdict == Verdict.UNKNOWN and resource.live is None,
        )


def last_good_documents(comparison: Comparison) -> Mapping[Identity, Json]:
    home = comparison.subject.namespace
    bodies = documents_of(comparison.subject.last_good, home)
    return {
        it: body
        for it in (resource.identity for resource in comparison.resources)
        if (body := bodies.get(replace(it, namespace=it.namespace or home)))
    }
