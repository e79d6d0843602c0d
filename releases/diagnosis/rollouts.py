"""What the history knows of pods and hooks that are no longer there to ask. Pure."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from releases.diagnosis.attempts import failures_of, has_failed, is_rollback
from releases.diagnosis.catalogue import Code
from releases.helm.history import has_succeeded
from releases.helm.record import Record
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.documents import bodies_in, documents_of
from releases.workloads.templates import PodTemplate


@dataclass(frozen=True)
class FailedRollout:
    """A workload whose new pods did not become ready."""

    revision: int
    workload: Identity
    # All of that revision.
    documents: Mapping[Identity, Json] = field(repr=False)
    # The others that are blamed only because Helm named none. Any of them may be the one.
    or_else: tuple[Identity, ...] = ()

    @property
    def template(self) -> PodTemplate:
        return PodTemplate.of(self.documents[self.workload], self.workload.namespace)


def failed_rollouts(
    records: Sequence[Record], never_came_up: Collection[int], namespace: str
) -> Iterator[FailedRollout]:
    """`records` ascend. Where Helm names no object, every workload that changed is blamed."""
    good: Record | None = None
    for record in records:
        if has_succeeded(record.status, record.description) and record.version not in never_came_up:
            good = record
            continue
        is_attempt = has_failed(record) and not is_rollback(record)
        problems = [it.problem for it in failures_of([record], [record])] if is_attempt else []
        timeouts = [each for each in problems if each.code == Code.NOT_READY]
        if not timeouts and record.version not in never_came_up:
            continue
        named = {each.subject for each in timeouts if each.name}
        documents, before = documents_of(record, namespace), documents_of(good, namespace)
        blamed = [
            name
            for name, body in documents.items()
            if kinds.kind_of(name) in kinds.ROLLING and (not named or str(name) in named)
            if PodTemplate.of(body).raw != PodTemplate.of(before.get(name)).raw
        ]
        for name in blamed:
            others = () if named else tuple(each for each in blamed if each != name)
            yield FailedRollout(record.version, name, documents, others)


def unfinished_hooks(records: Sequence[Record], namespace: str) -> dict[Identity, int]:
    """The Jobs and pods of hooks that Helm did not see succeed, each with its last revision."""
    return {
        name: record.version
        for record in records
        for hook in record.hooks
        if hook.phase in ("Running", "Failed", "Unknown")
        for name in bodies_in(hook.manifest, namespace)
        if name.name and kinds.kind_of(name) in kinds.RUN_TO_COMPLETION
    }
