"""Reads the facts for a prediction, whatever is chosen later. It only reads and rehearses."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from recovery.predict.facts import ClusterFacts, admission_key
from releases.compare.result import Comparison, Resource, Verdict
from releases.compare.snapshot import expected_now, read_snapshot, visible_namespaces
from releases.diagnosis.rollouts import FailedRollout, unfinished_hooks
from releases.kube.builtin import BUILT_IN
from releases.kube.client import KubeClient
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.masking.hiding import redact_with
from releases.masking.secrets import Secrets, secrets_of
from releases.snapshots.admission import Admission, rehearse_pod
from releases.snapshots.reading import SnapshotReader, each_allowed
from releases.workloads import kinds
from releases.workloads.judge import NOT_INSTALLED, judge
from releases.workloads.snapshot import Expected, Snapshot
from releases.workloads.templates import PodTemplate
from releases.workloads.trouble import lasting_trouble

MAX_MESSAGE = 1000


def read_facts(
    client: KubeClient,
    comparison: Comparison,
    *,
    patience: float,
    expected: Sequence[Expected] = (),
    hooks: Iterable[Json] = (),
    failed_rollouts: Sequence[FailedRollout] = (),
) -> ClusterFacts:
    """`patience`: for how many seconds a pod may be unready before it counts as failing.
    `expected`: as the mirror has it, if it does. `hooks`: those that are due."""
    subject, reader = comparison.subject, SnapshotReader(client)
    earlier_hooks = unfinished_hooks(subject.base, subject.namespace)
    snapshot = read_snapshot(client, comparison, expected or expected_now(subject), earlier_hooks)
    resources = [each for each in comparison.resources if not each.hidden]
    templates = [it for each in resources for it, _ in _templates(each)]
    templates += [PodTemplate.of(each, subject.namespace) for each in hooks]
    visible = visible_namespaces(comparison)
    needs = (it.identity for each in templates for it in each.needs if not it.optional)
    snapshot = reader.with_objects(
        snapshot, (it for it in needs if kinds.kind_of(it) in BUILT_IN and it.namespace in visible)
    )
    starting = {
        admission_key(each.identity, template): template
        for each in resources
        if each.verdict != Verdict.EXTRA and kinds.kind_of(each.identity) in kinds.WORKLOADS
        for template, is_live in _templates(each)
        if not is_live or _is_unready(snapshot, each.identity)
    }
    changing = {each.identity.namespace for each in resources if each.verdict != Verdict.IN_SYNC}
    places = {name.namespace for name, _ in starting} | (changing & snapshot.pods.keys())
    snapshot, mask = reader.with_quotas(snapshot, places), _Masker(comparison)

    def rehearse(key: tuple[Identity, str]) -> Admission:
        # The plan may create what is missing; a rule checks.
        return rehearse_pod(
            client, key[0], starting[key], comes_first=snapshot.is_missing, mask=mask
        )

    troubles = {it.identity: lasting_trouble(snapshot, it.identity, patience) for it in resources}
    return ClusterFacts(
        snapshot=snapshot,
        now=judge(snapshot) if subject.base else NOT_INSTALLED,
        admissions=each_allowed(starting, rehearse),
        # Whether pods are still refused is for their dry-run to say.
        failing={
            name: mask(each.text)
            for name, each in troubles.items()
            if each and (each.symptom or not each.pods_refused)
        },
        failed_rollouts=tuple(failed_rollouts),
        earlier_hooks=earlier_hooks,
    )


def _templates(resource: Resource) -> Iterator[tuple[PodTemplate, bool]]:
    """Each one that it has now or can have afterwards, and whether that is the live one."""
    writes = (
        resource.patch,
        resource.forced_patch,
        resource.replacement,
        resource.forced_replacement,
    )
    patches = (each.result for each in writes if each)
    is_created = resource.verdict in (Verdict.MISSING, Verdict.IMMUTABLE)
    for version in (resource.live, *patches, resource.desired if is_created else None):
        if template := PodTemplate.of(version, resource.identity.namespace):
            yield template, version is resource.live


def _is_unready(snapshot: Snapshot, identity: Identity) -> bool:
    found = snapshot.objects.get(identity)
    return found is not None and not found.readiness.ready


class _Masker:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    def __call__(self, text: str) -> str:
        return text and redact_with(text, self._secrets)[:MAX_MESSAGE]

    @cached_property
    def _secrets(self) -> Secrets:
        comparison, target = self._comparison, self._comparison.target
        live = [each.live for each in comparison.resources if each.live]
        stored = secrets_of(comparison.subject.stored_records, live)
        if not target.is_user_supplied:
            return stored
        # A message can quote what a user supplied, and a gap in the quote would confirm a guess.
        supplied = [
            value_at(each.body, path)
            for each in target.documents
            for path in target.supplied_paths(each)
        ]
        own = secrets_of(objects=[each.body for each in target.documents])
        return stored.less(json.dumps(supplied, ensure_ascii=False)) | own
