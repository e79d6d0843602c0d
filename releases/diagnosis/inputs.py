"""What a diagnosis is based on."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from releases.compare.result import Comparison, Resource, Verdict
from releases.compare.snapshot import expected_now, read_snapshot
from releases.controllers.controller import Controller
from releases.diagnosis.attempts import Failure, attempt_of, failures_of, since_last_success
from releases.diagnosis.catalogue import Code
from releases.diagnosis.rollouts import unfinished_hooks
from releases.evidence.logs import HookLogs
from releases.helm.history import UNFINISHED
from releases.helm.record import Record
from releases.kube.builtin import NAMESPACES
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import BadName
from releases.kube.identity import Json
from releases.masking.hiding import redact_with
from releases.masking.secrets import Secrets, secrets_of
from releases.workloads.snapshot import Expected, Snapshot

PASSING = (Verdict.IN_SYNC, Verdict.PATCHABLE, Verdict.MISSING)


@dataclass(frozen=True)
class RecordedHistory:
    """What Helm's records say."""

    name: str
    namespace: str
    storage_namespace: str
    health: str
    records: Sequence[Record] = field(repr=False)
    # Whether to look past the rollbacks that worked, at the failures that they undid.
    past_rollbacks: bool = False

    @property
    def unfinished(self) -> bool:
        return bool(self.records) and self.records[-1].status in UNFINISHED

    @cached_property
    def recent(self) -> list[Record]:
        return since_last_success(
            self.records, looping=self.past_rollbacks or self.health == "looping"
        )

    @cached_property
    def attempt(self) -> Record | None:
        return attempt_of(self.recent)

    @cached_property
    def failures(self) -> list[Failure]:
        return failures_of(self.recent, self.records)


@dataclass(frozen=True)
class DiagnosisInputs:
    """The history, and the cluster now. The comparison's target is the attempt, if there is one."""

    history: RecordedHistory
    client: KubeClient
    comparison: Comparison
    # Whether the caller may see a namespace; "" stands for cluster-scoped.
    may_see: Callable[[str], bool]
    logs: HookLogs | None = None
    # As the mirror has it, so that the page and the list judge the same things.
    expected: Sequence[Expected] = ()
    find_controller: Callable[[], Controller | None] = lambda: None

    @property
    def is_deployed(self) -> bool:
        """Helm reports nothing wrong, and the target is the deployed revision."""
        return self.history.health == "healthy" and not self.history.past_rollbacks

    @cached_property
    def snapshot(self) -> Snapshot:
        expected = self.expected or expected_now(self.comparison.subject)
        records = [*self.history.recent, *self.history.records[-1:]]
        hooks = unfinished_hooks(records, self.history.namespace)
        return read_snapshot(self.client, self.comparison, expected, hooks)

    @cached_property
    def terminating_namespaces(self) -> dict[str, Json]:
        names = {
            each.identity.name if each.identity.kind == NAMESPACES.kind else each.identity.namespace
            for each in self.comparison.resources
            if each.document and not each.hidden and each.verdict not in PASSING
        }
        found = {}
        for name in sorted(filter(None, names)):
            with suppress(KubeError, BadName):
                namespace = self.client.get(NAMESPACES.path("", name))
                if namespace and "deletionTimestamp" in namespace["metadata"]:
                    found[name] = namespace
        return found

    @cached_property
    def failures(self) -> list[Failure]:
        """Less those that the deletion of a namespace accounts for."""
        gone = self.terminating_namespaces
        return [it for it in self.history.failures if not any(map(it.is_about_namespace, gone))]

    def failures_of(self, codes: Collection[Code]) -> list[Failure]:
        return [each for each in self.failures if each.problem.code in codes]

    @cached_property
    def present(self) -> list[tuple[Resource, Json]]:
        """The target's live objects that are this release's own and that the caller may see."""
        return [
            (each, each.live)
            for each in self.comparison.resources
            if each.live
            and not each.hidden
            and each.verdict not in (Verdict.EXTRA, Verdict.UNOWNED)
        ]

    def mask(self, text: str, objects: Iterable[Json] = ()) -> str:
        return redact_with(text, self.secrets | secrets_of(objects=objects))

    def mask_field(self, text: str) -> str:
        """As the diff would show an ordinary field: only what is certainly secret is hidden."""
        return redact_with(text, Secrets(self.secrets.certain))

    def resource_named(self, kind: str, name: str) -> Resource | None:
        """Helm's messages give no namespace: of several with that name, take one not in sync."""
        found = [
            each
            for each in self.comparison.resources
            if each.identity.name == name
            and kind.lower().startswith(each.identity.kind.lower()[:-1])
        ]
        return min(
            found,
            key=lambda it: (it.identity.kind != kind, it.verdict == Verdict.IN_SYNC),
            default=None,
        )

    @cached_property
    def secrets(self) -> Secrets:
        records = [*self.comparison.subject.base, *self.history.recent, *self.history.records[-1:]]
        return secrets_of(records, (it.live for it in self.comparison.resources if it.live))
