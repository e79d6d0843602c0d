"""Causes in which a hook failed, with what is left of it: its object, its logs and its events."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from releases.compare.result import Verdict
from releases.diagnosis.attempts import failed_hook, hook_name
from releases.diagnosis.catalogue import Code, title_of
from releases.diagnosis.cause import Cause, Evidence
from releases.diagnosis.generated import generated_name
from releases.diagnosis.inputs import DiagnosisInputs
from releases.diagnosis.rule import Rank, Rule
from releases.diagnosis.rules.refusals import recorded_cause
from releases.evidence.mounted import objects_used_by
from releases.helm.manifest import ManifestError, parse_manifest
from releases.helm.record import Hook, Record
from releases.kube.client import KubeError
from releases.kube.commands import kubectl
from releases.kube.discovery import ApiResource, BadName, Discovery
from releases.kube.identity import Identity, Json, group_of
from releases.snapshots.reading import (
    each_allowed,
    has_completed,
    read_object,
    warnings_in,
)
from releases.workloads.documents import bodies_in
from releases.workloads.pods import Pod
from releases.workloads.readiness import assess
from releases.workloads.templates import PodTemplate
from releases.workloads.trouble import trouble_of

MAX_CONTAINERS = 3
# Helm's clock stamps the record, and the API server's the object.
_SKEW = timedelta(minutes=1)


@dataclass(frozen=True)
class HookState:
    """Masked."""

    # A sentence on the hook's object now.
    state: str
    evidence: tuple[Evidence, ...] = ()
    failed: bool = False
    # The command that deletes it; empty if it is gone.
    removal: str = ""


def causes(inputs: DiagnosisInputs) -> list[Cause]:
    history, failures, dated = inputs.history, inputs.failures_of(RULE.explains), []
    shown: set[str] = set()
    # The evidence goes with the run that failed, not with a later one that it blocked.
    for failure in sorted(failures, key=lambda it: it.problem.code != Code.HOOK_FAILED):
        problem, record = failure.problem, failure.records[-1]
        cause = recorded_cause(history, failure)
        named = (it for it in record.hooks if (it.kind, it.name) == (problem.kind, problem.name))
        if hook := next(named, None) or failed_hook(record):
            found = hook_state(inputs, record, hook)
            if problem.subject not in shown:
                detail = f"{cause.detail} {found.state}"
                cause = replace(cause, detail=detail, evidence=cause.evidence + found.evidence)
            if problem.code == Code.HOOK_LEFT_BEHIND and found.removal:
                cause = replace(cause, fix=f"{cause.fix} By hand: {found.removal}.")
            if problem.code == Code.HOOK_FAILED:
                cause = _with_unmet_need(inputs, cause, hook)
        shown.add(problem.subject)
        dated.append((-record.version, cause))
    ordered = [cause for _, cause in sorted(dated, key=lambda it: it[0])]
    return [*_interrupted_hook(inputs), *ordered]


RULE = Rule(Rank.HOOKS, causes, explains=(Code.HOOK_FAILED, Code.HOOK_LEFT_BEHIND))


def _interrupted_hook(inputs: DiagnosisInputs) -> list[Cause]:
    """Helm stores no message for a hook of a rollback or an uninstall, nor when it is killed."""
    record = inputs.history.records[-1]
    hook = failed_hook(record) if inputs.history.unfinished else None
    if hook is None:
        return []
    found = hook_state(inputs, record, hook)
    subject = f"{hook.kind} {hook_name(hook)}"
    code = Code.HOOK_FAILED if found.failed else Code.IN_PROGRESS
    cause = Cause(
        code=code.value,
        title=title_of(code, subject) if found.failed else f"Helm last started hook {subject}",
        detail=f"Revision {record.version} got as far as this hook. {found.state}",
        fix="Fix the hook." if found.failed else "Check whether it finished its work.",
        evidence=found.evidence,
    )
    return [cause]


def _with_unmet_need(inputs: DiagnosisInputs, cause: Cause, hook: Hook) -> Cause:
    """A hook that runs first cannot use what the manifest adds."""
    missing = {it.identity for it in inputs.comparison.resources if it.verdict == Verdict.MISSING}
    for name, body in bodies_in(hook.manifest, inputs.history.namespace).items():
        needs = PodTemplate.of(body, name.namespace).needs
        lacking = next(
            (it.identity for it in needs if it.identity in missing and not it.optional), None
        )
        if lacking and any(event.startswith("pre-") for event in hook.events):
            return replace(
                cause,
                title=f"The hook {name} needs {lacking}, which Helm only creates after it",
                fix=f"Finish the revision: a recovery creates {lacking} first. In the chart, make "
                "it a hook with a lower weight, or a new installation fails in the same way.",
            )
    return cause


def hook_state(inputs: DiagnosisInputs, record: Record, hook: Hook) -> HookState:
    try:
        body = parse_manifest(hook.manifest)[0].body
        api = Discovery(inputs.client).find(body["apiVersion"], body["kind"])
        namespace = body["metadata"].get("namespace") or inputs.history.namespace
        if api is None or not isinstance(namespace, str):
            return HookState("Its kind is not served, so nothing of it is left to read.")
        if not inputs.may_see(namespace if api.namespaced else ""):
            return HookState("It is outside your grants, so it was not checked.")
        name = hook.name or generated_name(inputs.client, api, namespace, body, hook.started_at)
        live = inputs.client.get(api.path(namespace, name)) if name else None
    except (ManifestError, BadName, IndexError, KeyError):
        return HookState("Its manifest cannot be read.")
    except KubeError:
        return HookState("Refloat cannot read it, so its logs and events are missing.")
    if not name:
        return HookState("It has a generated name, and no object or event of it is left.")
    job = Identity("batch", "Job", namespace, name)
    if not live and api.kind == job.kind and has_completed(inputs.client, job, hook.started_at):
        return HookState("It has completed since, and has been removed.")
    # Any other object with that name is not a hook, whatever the record says: do not read its logs.
    if not live or "helm.sh/hook" not in (live["metadata"].get("annotations") or {}):
        former = Identity(group_of(api.api_version), api.kind, namespace, name)
        events = [] if live or not api.namespaced else _events(inputs, [(former, "")], [body])
        left = "only its events are left" if events else "no event is left either"
        return HookState(f"It has been deleted, and its logs with it; {left}.", tuple(events))
    return _examine(inputs, record, hook, api, live)


def _examine(
    inputs: DiagnosisInputs, record: Record, hook: Hook, api: ApiResource, live: Json
) -> HookState:
    identity, snapshot = Identity.of(live), read_object(inputs.client, live)
    pods = sorted(snapshot.pods_of(identity), key=lambda it: _created(it.raw))[-1:]
    secrets = [live, *(pod.raw for pod in pods)]
    with suppress(KubeError):
        secrets += objects_used_by(inputs.client, secrets[1:])
    trouble = trouble_of(snapshot, identity)
    about = {identity: live["metadata"]["uid"]} | {pod.identity: pod.uid for pod in pods}
    state = inputs.mask(trouble.text, secrets) if trouble else "It has completed since."
    if (name := live["metadata"]["name"]) != hook.name:
        state = f"Helm created it as {api.kind} {name}. {state}"
    if hook.completed_at and _created(live) > hook.completed_at + _SKEW:
        state = f"It has run again since revision {record.version}; this is that later run. {state}"
    logs = [each for pod in pods for each in _logs(inputs, pod)]
    if not pods and api.kind == "Job":
        state += " It has no pod that Refloat can read, so there is no log."
    return HookState(
        state=state,
        evidence=(*logs, *_events(inputs, about.items(), secrets)),
        failed=assess(live).failed or bool(trouble and trouble.hopeless),
        removal=kubectl(live["metadata"].get("namespace", ""), "delete", api.plural, name),
    )


def _created(obj: Json) -> datetime:
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"])


def _events(
    inputs: DiagnosisInputs, about: Collection[tuple[Identity, str]], secrets: list[Json]
) -> list[Evidence]:
    """`about`: objects, each with its UID if that is known."""
    snapshot = inputs.snapshot
    if places := {name.namespace for name, _ in about} - snapshot.events.keys() - {""}:
        snapshot = replace(
            snapshot, events=each_allowed(places, partial(warnings_in, inputs.client))
        )
    lines = [
        it
        for each in about
        for it in [*dict.fromkeys(map(str, snapshot.warnings_about(*each)))][-5:]
    ]
    text = "\n".join(inputs.mask(line, secrets) for line in lines)
    return [Evidence(label="Events", text=text)] if lines else []


def _logs(inputs: DiagnosisInputs, pod: Pod) -> Iterator[Evidence]:
    started = [each for each in pod.containers if each.has_log]
    # The ones that failed or still run, unless all succeeded.
    relevant = [each for each in started if each.failing or each.state != "terminated"]
    for container in (relevant or started)[:MAX_CONTAINERS]:
        text = "(Logs can hold secrets, so reading them needs the operator role.)"
        if inputs.logs and inputs.logs.may_read(pod.raw):
            text = inputs.logs.tail(inputs.client, pod.raw, container.name, inputs.secrets)
        yield Evidence(label=f"Log of {container.name} in pod {pod.name}", text=text)
