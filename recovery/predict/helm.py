"""The same prediction for what `helm upgrade` itself would do. Needs no Django."""

from recovery.predict.changes import Change, Changes, Fate
from recovery.predict.predicting import predict
from recovery.predict.reading import read_facts
from recovery.predict.result import Outcome
from recovery.predict.state import EndState
from releases.compare.inventory import HOOK, current_record
from releases.compare.objects import annotation
from releases.compare.result import Comparison, Resource, Subject, Verdict
from releases.helm.manifest import Document, documents_in
from releases.kube.client import KubeClient
from releases.kube.identity import Identity, Json, group_of

POLICY = "helm.sh/resource-policy"
# Helm's default --timeout.
_TIMEOUT_SECONDS = 300


def predict_upgrade(
    client: KubeClient, comparison: Comparison, *, trusted: bool = False
) -> Outcome:
    """A resource that would stop Helm is taken to stay as it is, and all others to be applied.
    `trusted` is as for the comparison."""
    subject, changes = comparison.subject, Changes(comparison, trusted=trusted)
    state = EndState(
        subject.namespace,
        [_change(changes, subject, each) for each in comparison.resources],
        read_facts(client, comparison, patience=_TIMEOUT_SECONDS),
        hooks=_first_hooks(comparison),
        waits_before_pruning=False,
    )
    return predict(state)


def helm_deletes(resource: Resource, subject: Subject) -> bool:
    """Helm goes by the live object's policy, and deletes only what its current revision has."""
    current = current_record(subject)
    if resource.verdict != Verdict.EXTRA or resource.live is None or current is None:
        return False
    return annotation(resource.live, POLICY) != "keep" and any(
        (each.body["kind"], each.body["metadata"].get("name"))
        == (resource.identity.kind, resource.identity.name)
        for each in documents_in(current.manifest)
    )


def _change(changes: Changes, subject: Subject, resource: Resource) -> Change:
    patch = resource.forced_patch or resource.patch
    if resource.verdict == Verdict.IN_SYNC:
        return changes.of(resource, Fate.UNCHANGED, resource.live)
    if helm_deletes(resource, subject):
        return changes.of(resource, Fate.DELETED, None)
    if resource.verdict == Verdict.MISSING:
        return changes.of(resource, Fate.CREATED, resource.desired)
    if patch and not resource.blocker:
        return changes.of(resource, Fate.PATCHED, patch.result)
    return changes.of(resource, Fate.ABANDONED, resource.live)


def _first_hooks(comparison: Comparison) -> dict[Identity, Json]:
    subject, record = comparison.subject, comparison.target.record
    documents: list[Document] = list(comparison.target.documents)
    documents += [
        it for hook in (record.hooks if record else ()) for it in documents_in(hook.manifest)
    ]
    event = "pre-upgrade" if subject.base else "pre-install"
    return {
        Identity(
            group_of(body["apiVersion"]),
            body["kind"],
            str(body["metadata"].get("namespace") or subject.namespace),
            str(body["metadata"].get("name") or ""),
        ): body
        for body in (each.body for each in documents)
        if event in annotation(body, HOOK)
    }
