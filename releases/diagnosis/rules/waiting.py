"""What a release is waiting for, or was when Helm's time ran out."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from releases.compare.result import Resource, Verdict
from releases.diagnosis.advice import removed_by_ttl, unbound_claim_fix
from releases.diagnosis.applied import changed_by_attempt
from releases.diagnosis.attempts import Failure
from releases.diagnosis.catalogue import Code, listing
from releases.diagnosis.cause import Cause, Evidence
from releases.diagnosis.inputs import DiagnosisInputs
from releases.diagnosis.messages import one_line
from releases.diagnosis.rule import Rank, Rule
from releases.diagnosis.rules.refusals import helm_message, recorded_cause
from releases.kube.commands import kubectl
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.documents import bodies_in
from releases.workloads.objects import Claim, Object, Service, StorageClass, Workload
from releases.workloads.pods import MAY_BE_WAITING, PodFault
from releases.workloads.readiness import PODS_REFUSED
from releases.workloads.snapshot import Snapshot
from releases.workloads.trouble import Trouble, trouble_of

# More than these would not be read.
MAX_WORKLOADS = 10

_FIXES = {
    PodFault.IMAGE: (
        "Correct the image's name or tag in the values, or add the missing pull secret."
    ),
    PodFault.CRASH: "Find out why it exits, and correct the image or its configuration.",
    PodFault.MEMORY: "Raise the container's memory limit in the values.",
    PodFault.CONFIG: "Create what the container refers to, or correct the reference in the chart.",
    PodFault.UNSCHEDULABLE: (
        "Add capacity, or change its requests, affinity, tolerations or claims."
    ),
    PodFault.ATTACH: "If an old pod holds it, use the strategy Recreate or a ReadWriteMany claim.",
    PodFault.UNREADY: "Check its readiness probe, and raise Helm's --timeout if it is only slow.",
}
_MAY_PASS = (PodFault.UNREADY, PodFault.ATTACH, PodFault.STARTING, PodFault.TERMINATING)
_NO_ADDRESS = (
    "Install or fix the load-balancer controller, or choose another Service type. "
    "A recovery does not wait for the address, but `helm --wait` will again."
)


def causes(inputs: DiagnosisInputs) -> list[Cause]:
    """Unless Helm timed out or is still waiting, a rollout that is merely under way is no cause."""
    snapshot, timeouts = inputs.snapshot, inputs.failures_of(RULE.explains)
    resources = {resource.identity: resource for resource, _ in inputs.present}
    # What an operator runs is explained with its custom resource, if that reports nothing itself.
    resources |= {
        name: resources[owner]
        for name, each in snapshot.workloads.items()
        for owner in snapshot.owners_of(name)
        if each.kind in kinds.ROLLING and owner in resources and not trouble_of(snapshot, owner)
    }
    # What is being deleted has a cause of its own.
    staying = [
        it for name in resources if (it := snapshot.objects.get(name)) and not it.terminating
    ]
    troubles = [
        (each, trouble)
        for each in staying
        if (
            trouble := trouble_of(snapshot, each.identity)
            or (timeouts and _helms_wait(snapshot, each))
        )
    ][:MAX_WORKLOADS]
    # A claim that a pod waits for is one cause with that pod's workload.
    awaited = {trouble.symptom.claim for _, trouble in troubles if trouble.symptom}
    found, unexplained = [], list(timeouts)
    for each, trouble in troubles:
        name = each.identity
        if isinstance(each, Claim) and name.name in awaited:
            unexplained = [it for it in unexplained if not _names(it, name)]
        elif timeouts or inputs.history.unfinished or _is_stuck(trouble) or each.readiness.reported:
            own = [it for it in timeouts if _names(it, name) or not it.problem.name]
            unexplained = [it for it in unexplained if not any(it is one for one in own)]
            found.append(_cause(inputs, resources[name], each, trouble, own))
    return [*found, *(_past_timeout(inputs, each) for each in unexplained)]


RULE = Rule(Rank.WAITING, causes, explains=(Code.NOT_READY,))


def _is_stuck(trouble: Trouble) -> bool:
    stuck = trouble.symptom and trouble.symptom.kind not in _MAY_PASS
    return bool(trouble.hopeless or stuck or trouble.pods_refused)


def _names(failure: Failure, identity: Identity) -> bool:
    return failure.problem.subject == str(identity)


def _helms_wait(snapshot: Snapshot, found: Object) -> Trouble | None:
    """What `helm --wait` waits for although a recovery does not."""
    if isinstance(found, Service) and found.lacks_address:
        why = "its load balancer has no address"
    elif isinstance(found, Claim) and found.phase == "Pending":
        waits = _waits_for_pod(snapshot, found)
        why = (
            "its class gives it a volume only once a pod mounts it" if waits else "it is not bound"
        )
    else:
        return None
    events = "".join(f"; {each}" for each in snapshot.warnings_about(found.identity)[-1:])
    return Trouble(f"{found.identity} is not ready: {why}{events}".rstrip(".") + ".")


def _waits_for_pod(snapshot: Snapshot, claim: Claim) -> bool:
    found = snapshot.get(Identity(*kinds.STORAGE_CLASS, "", claim.storage_class), StorageClass)
    return found is not None and found.waits_for_pod


def _claim_fix(snapshot: Snapshot, name: Identity, *, is_mounted: bool) -> str:
    claim = snapshot.get(name, Claim)
    if claim is None or not claim.was_never_bound:
        return ""
    if _waits_for_pod(snapshot, claim) and not is_mounted:
        return (
            "Nothing is wrong with it. Finish the revision: a recovery does not wait for it, but "
            "`helm --wait` will again until a pod has mounted it."
        )
    storage_class = Identity(*kinds.STORAGE_CLASS, "", claim.storage_class)
    said = " ".join(each.message for each in snapshot.warnings_about(name))
    if not claim.storage_class or snapshot.is_missing(storage_class) or "not found" in said:
        fix = "Create that StorageClass, or set an existing one in the values."
        return f"{fix} {unbound_claim_fix(name.namespace, name.name)}"
    return f"Check the provisioner of its StorageClass, {claim.storage_class}."


def _cause(
    inputs: DiagnosisInputs, resource: Resource, found: Object, trouble: Trouble, own: list[Failure]
) -> Cause:
    name, symptom, snapshot = found.identity, trouble.symptom, inputs.snapshot
    objects = [resource.live or {}, *(pod.raw for pod in trouble.pods[:1])]
    evidence = [helm_message(each) for each in own]
    reported = inputs.mask(found.readiness.message, objects).rstrip(".")
    kind = f"{name.kind.lower()}.{name.group}" if reported else name.kind.lower()
    look = kubectl(name.namespace, "describe", kind.rstrip("."), name.name)
    fix = _FIXES.get(symptom.kind, "") if symptom else ""
    if isinstance(found, Service):
        fix = _NO_ADDRESS
    elif found.kind == kinds.API_SERVICE:
        fix = (
            "Give it the name and the port of a Service that answers, or go back. Until then, "
            "API discovery fails for the whole cluster."
        )
    elif reported:
        fix = "Fix what its operator reports, in the chart or outside it, or go back."
    elif trouble.pods_refused:
        fix = "Change the chart to fit the policy or quota that refuses them, or change that."
    elif isinstance(found, Claim):
        fix = _claim_fix(snapshot, name, is_mounted=False)
    elif symptom and symptom.claim:
        fix = _claim_fix(
            snapshot, Identity(*kinds.CLAIM, name.namespace, symptom.claim), is_mounted=True
        )
        if found.kind == kinds.STATEFUL_SET:
            fix += " A new claim comes from the live claim template, so change that first."
        look = kubectl(name.namespace, "describe", "pvc", symptom.claim)
    elif trouble.pods and symptom:
        pod = trouble.pods[0]
        look = kubectl(name.namespace, "describe", "pod", pod.name)
        if symptom.kind == PodFault.CRASH and symptom.container:
            look = kubectl(name.namespace, "logs", pod.name, "-c", symptom.container)
        if events := dict.fromkeys(map(str, snapshot.warnings_about(pod.identity, pod.uid))):
            text = "\n".join(inputs.mask(each, objects) for each in list(events)[-5:])
            evidence.append(Evidence(label=f"Events of pod {pod.name}", text=text))
    detail = inputs.mask(trouble.text, objects)
    if found.kind == kinds.STATEFUL_SET and trouble.hopeless:
        detail += " A StatefulSet keeps such a pod even after a rollback: a recovery deletes it."
    inferred = bool(own) and not any(_names(each, name) for each in own)
    if inferred:
        detail += " Helm's timeout error names no object, but this one is not ready now."
    what = inputs.mask(symptom.text, objects).rstrip(".") if symptom else ""
    why = f": a pod {what}" if 0 < len(what) <= 120 else ""
    if reported:
        why = f": {one_line(reported, 120)}"
        detail += "" if reported in detail else f" Its last report was: {reported}."
    cause = Cause(
        code=Code.NOT_READY.value,
        title=f"{name} is not ready" + (f": its {PODS_REFUSED}" if trouble.pods_refused else why),
        detail=detail,
        fix=f"{fix} See more with {look}.".lstrip(),
        inferred=inferred,
        resource_key=resource.key,
        evidence=tuple(evidence),
    )
    if own and isinstance(found, Workload) and symptom:
        return _with_hooks_held_back(inputs, cause, found, may_wait=symptom.kind in MAY_BE_WAITING)
    return cause


def _with_hooks_held_back(
    inputs: DiagnosisInputs, cause: Cause, workload: Workload, *, may_wait: bool
) -> Cause:
    """Under --wait, Helm runs the later hooks only once the pods are ready."""
    attempt = inputs.history.attempt
    event = "post-install" if attempt and attempt.version == 1 else "post-upgrade"
    hooks = [
        name
        for hook in (attempt.hooks if attempt else ())
        if event in hook.events
        for name in bodies_in(hook.manifest, inputs.history.namespace)
    ]
    awaited = list(filter(workload.template.waits_for, hooks))
    jobs = [each for each in hooks if kinds.kind_of(each) == kinds.JOB] if may_wait else []
    if not (hook := next(iter(awaited or jobs), None)):
        return cause
    held = f"The {event} hook {hook} never ran: Helm holds it back until the pods are ready."
    if not awaited:
        return replace(cause, detail=f"{cause.detail} {held} They may be waiting for it.")
    return replace(
        cause,
        title=f"{workload.identity} waits for the {event} hook {hook}, which never ran",
        detail=f"{held} {cause.detail}",
        fix=(
            "Finish the revision: a recovery runs the hook before it waits for these pods. In the "
            f"chart, make it a {event.replace('post', 'pre')} hook, or deploy without --wait."
        ),
    )


def _past_timeout(inputs: DiagnosisInputs, failure: Failure) -> Cause:
    """Nothing is unready now: it was slow, or it has been rolled back and only events remain."""
    problem = failure.problem
    named = inputs.resource_named(problem.kind, problem.name)
    cause = recorded_cause(inputs.history, failure, named)
    if named and named.live is None and (advice := removed_by_ttl(named)):
        return replace(cause, detail=f"{cause.detail} {advice.meaning}", fix=advice.fix)
    changed = [
        it
        for it, _ in changed_by_attempt(inputs)
        if kinds.kind_of(it.identity) in (*kinds.ROLLING, kinds.JOB)
    ]
    workloads = [it for it in ([named] if named else changed) if not it.hidden]
    for workload in workloads[:MAX_WORKLOADS]:
        if events := _warnings_since(inputs, workload.identity, failure):
            return replace(
                cause,
                title=f"{workload.identity} did not become ready",
                detail=f"{cause.detail} Those pods are gone or ready now, but their "
                f"events remain. The last one reads: {events[-1]}",
                inferred=True,
                resource_key=workload.key,
                evidence=(*cause.evidence, Evidence(label="Events", text="\n".join(events))),
            )
    if any(it.hidden or it.verdict == Verdict.UNKNOWN for it in inputs.comparison.resources):
        note = "What could be checked is ready now, but not everything could be checked."
        return replace(cause, detail=f"{cause.detail} {note}")
    note = "Everything is ready now, and no event is left to say what was not."
    if workloads and not named:
        note += f" The revision changed {listing([str(it.identity) for it in workloads])}."
    if workloads and all(it.verdict == Verdict.IN_SYNC for it in workloads):
        note += " It was probably just slower than the timeout."
        cause = replace(cause, fix="Finish the revision, and raise Helm's --timeout.")
    return replace(cause, detail=f"{cause.detail} {note}", inferred=True)


def _warnings_since(inputs: DiagnosisInputs, workload: Identity, failure: Failure) -> Sequence[str]:
    # Events are stamped to the second.
    since = (began := failure.records[0].deployed_at) and began - timedelta(seconds=1)
    events = inputs.snapshot.warnings_of_pods(workload)
    lines = dict.fromkeys(
        str(it.without_output()) for it in events if not since or it.last_seen >= since
    )
    return [inputs.mask(line) for line in list(lines)[-5:]]
