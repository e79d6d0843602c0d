"""What an unfinished attempt has already done to the cluster."""

from releases.compare.result import Resource, Verdict
from releases.diagnosis.inputs import DiagnosisInputs
from releases.kube.identity import Identity, identity_in
from releases.workloads.documents import documents_of


def changed_by_attempt(inputs: DiagnosisInputs) -> list[tuple[Resource, bool]]:
    """The resources whose document differs from the last good one, and whether each is new."""
    good = documents_of(inputs.comparison.subject.last_good, inputs.history.namespace)
    changed = []
    for resource in inputs.comparison.resources:
        if resource.document and not resource.hidden and resource.verdict != Verdict.EXTRA:
            body = resource.document.body
            before = good.get(identity_in(body, inputs.history.namespace))
            if before != body:
                changed.append((resource, before is None))
    return changed


def already_applied(inputs: DiagnosisInputs) -> tuple[str, ...]:
    if inputs.history.attempt is None or inputs.history.attempt.status == "uninstalling":
        return ()
    home = inputs.history.namespace
    return tuple(
        f"{describe(resource.identity, home)} was {'created' if new else 'updated'}."
        for resource, new in changed_by_attempt(inputs)
        if resource.verdict == Verdict.IN_SYNC
    )


def describe(identity: Identity, home: str) -> str:
    elsewhere = identity.namespace not in ("", home)
    return f"{identity} in namespace {identity.namespace}" if elsewhere else str(identity)
