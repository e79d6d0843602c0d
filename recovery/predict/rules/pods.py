"""Can every pod that has to start do so: admitted, within quota, image and references there?"""

import re
from collections.abc import Iterator

from recovery.predict.changes import Change, Fate
from recovery.predict.quota import shortages
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.rollouts import Rollout
from recovery.predict.state import EndState
from releases.kube.fields import differences, items_at, mapping_at
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.objects import Workload
from releases.workloads.pods import PodFault
from releases.workloads.templates import Need, PodTemplate

_POLICY_GROUPS = ("admissionregistration.k8s.io", "kyverno.io", "constraints.gatekeeper.sh")
_POLICY_KINDS = ("Namespace", "LimitRange", "ResourceQuota")
_FAILED_PULL = re.compile(r'Failed to pull image "([^"]+)"')
_ENFORCE = "pod-security.kubernetes.io/enforce"

Problem = tuple[Severity, str]


def check(state: EndState) -> Iterator[Finding]:
    full = {
        each.workload: f"the quota {each.quota} has no room for them "
        f"({each.resource} is limited to {each.limit})"
        for each in shortages(state)
        if not each.fixed_by_pruning
    }
    for change in state.of_kind(*kinds.WORKLOADS):
        name = change.identity
        if (rollout := state.rollouts.get(name)) is None:
            if not change.unread:
                text = f"The pods of {name} could not be read, so they were not checked."
                yield Finding(Rule.PODS, name, Severity.UNCHECKED, text)
            continue
        problems = list(_problems(state, rollout))
        problems += [(Severity.DANGER, full[name])] if name in full else []
        for why in dict.fromkeys(why for severity, why in problems if severity != Severity.DANGER):
            text = f"The new pods of {name} may not start: {why}."
            yield Finding(Rule.PODS, name, Severity.UNCHECKED, text)
        if reasons := dict.fromkeys(
            why for severity, why in problems if severity == Severity.DANGER
        ):
            text = f"The new pods of {name} cannot start: {'; '.join(reasons)}. {_effect(rollout)}"
            left_serving = change.fate == Fate.ABANDONED and rollout.ready_now
            severity = Severity.WARNING if left_serving else Severity.DANGER
            yield Finding(Rule.PODS, name, severity, text)


def is_policy(identity: Identity) -> bool:
    """Whether it has a say in which pods are admitted."""
    return identity.group in _POLICY_GROUPS or identity.kind in _POLICY_KINDS


def _effect(rollout: Rollout) -> str:
    now, left = rollout.ready_now, rollout.ready_if_blocked
    if not left:
        return "Its ready pods stop, so it goes down." if now else "It has no ready pod afterwards."
    if left < now:
        return f"Of its {now} ready pods, only {left} keep running."
    return "The pods that are ready keep running, but the rollout does not finish."


def _problems(state: EndState, rollout: Rollout) -> Iterator[Problem]:
    if not rollout.new_pods and not any(pod.phase == "Pending" for pod in rollout.kept):
        return
    if rollout.new_pods:
        yield from _admission(state, rollout)
        yield from _earlier_attempts(state, rollout)
    yield from _images(state, rollout)
    for need in rollout.template.needs:
        if not need.optional:
            yield from _need(state, need)
    # A StatefulSet's new pod takes over the claims of the old one.
    for pod in rollout.outdated if rollout.change.kind == kinds.STATEFUL_SET else ():
        for volume in rollout.template.claim_templates:
            name = Identity(*kinds.CLAIM, pod.identity.namespace, pod.spec.claims.get(volume, ""))
            if (claim := state.after(name)) and claim.terminating:
                yield Severity.UNCHECKED, f"{name} is being deleted"


def _earlier_attempts(state: EndState, rollout: Rollout) -> Iterator[Problem]:
    """After a rollback, only the history knows that these very pods did not become ready."""
    change = rollout.change
    target, good = (
        PodTemplate.of(it, change.identity.namespace) for it in (change.target, change.last_good)
    )

    def is_target(template: PodTemplate) -> bool:
        # A match with a stored template would confirm a guess of the secret values in it.
        return target.images == template.images if change.supplied else target.is_same_as(template)

    if is_target(good) or rollout.template.is_same_as(change.template_before):
        return
    tried = [
        it
        for it in state.facts.failed_rollouts
        if it.workload == change.identity and is_target(it.template)
    ]
    if not tried:
        return
    why = f"they did not become ready in revision {tried[-1].revision}"
    related = (*(need.identity for need in target.needs), *tried[-1].or_else)
    needed = map(state.by_identity.get, related)
    differs = any(
        each.supplied or _content(each.target) != _content(tried[-1].documents.get(each.identity))
        for each in needed
        if each
    )
    if change.supplied or differs or any(map(target.waits_for, state.later_hooks)):
        yield Severity.UNCHECKED, f"{why}, though not everything is as it was then"
    else:
        yield Severity.DANGER, why


def _content(document: Json | None) -> Json | None:
    return document and {key: each for key, each in document.items() if key != "metadata"}


def _admission(state: EndState, rollout: Rollout) -> Iterator[Problem]:
    admission = state.admission(rollout)
    if admission.unchecked:
        yield Severity.UNCHECKED, admission.unchecked.rstrip(".")
    quotas = state.snapshot.quotas.get(rollout.identity.namespace, ())
    for name in (each.identity.name for each in quotas if each.is_scoped):
        yield Severity.UNCHECKED, f"the quota {name} counts only some pods, and was not added up"
    if not admission.refusal:
        return
    why = f"the cluster refuses them ({admission.refusal.rstrip('.')})"
    policies = (
        each.identity
        for each in state.changes
        if each.before and _may_allow(each, rollout.identity.namespace, admission.refusal)
    )
    if policy := next(policies, None):
        yield Severity.UNCHECKED, f"{why}, unless the change to {policy} allows them"
    else:
        yield Severity.DANGER, why


def _may_allow(policy: Change, namespace: str, refusal: str) -> bool:
    """Whether this change could lift that refusal of a pod."""
    name = policy.identity
    is_own_namespace = (name.kind, name.name) == ("Namespace", namespace)
    if "violates PodSecurity" in refusal:
        old, new = (mapping_at(it, "metadata", "labels") for it in (policy.before, policy.after))
        labels = differences(old, new)
        return is_own_namespace and any(_ENFORCE in str(path) for path in labels)
    if name.kind == "Namespace":
        return is_own_namespace and policy.is_written
    return is_policy(name) and name.namespace in ("", namespace) and policy.changes_content


def _changes_login(state: EndState, identity: Identity) -> bool:
    """Whether a pull secret, or a ServiceAccount's list of them, is different afterwards."""
    change = state.by_identity.get(identity)
    if change and change.kind == kinds.SERVICE_ACCOUNT:
        return items_at(change.before, "imagePullSecrets") != items_at(
            change.after, "imagePullSecrets"
        )
    return identity in state.hooks or bool(change and change.changes_content)


def _images(state: EndState, rollout: Rollout) -> Iterator[Problem]:
    namespace, template = rollout.identity.namespace, rollout.template
    credentials = [Identity(*kinds.SECRET, namespace, name) for name in template.pull_secrets]
    credentials += template.admission_needs.values()
    before = rollout.change.template_before
    gains_secret = bool(before) and not template.pull_secrets <= before.pull_secrets
    severity = Severity.DANGER
    if gains_secret or any(_changes_login(state, each) for each in credentials):
        severity = Severity.UNCHECKED
    # Events outlive the pods that a rollback has removed.
    events = (_FAILED_PULL.match(each.message) for each in state.snapshot.events.get(namespace, ()))
    pulled, failing = set(), {found[1] for found in events if found}
    for pod in state.active_pods(namespace):
        images = pod.spec.images
        if pod.symptom and pod.symptom.kind == PodFault.IMAGE and pod.symptom.container in images:
            failing.add(images[pod.symptom.container])
        pulled |= {
            images.get(it.name) for it in pod.containers if it.state != "waiting" or it.restarts
        }
    for image in template.images.values():
        if image in failing - pulled:
            yield severity, f"the last attempt to pull the image {image} failed"


def _need(state: EndState, need: Need) -> Iterator[Problem]:
    name = need.identity
    if not state.is_known(name):
        # The dry-run has looked for the cluster-scoped ones.
        if name.namespace:
            yield Severity.UNCHECKED, f"Refloat could not read {name}"
        return
    obj = state.after(name)
    if obj is None:
        lacking = f"{name} {'is deleted' if state.writes(name) else 'does not exist'}"
    elif need.key and need.key not in obj.keys:
        lacking = f"{name} has no key {need.key}"
    elif obj.kind == kinds.CLAIM and obj.terminating:
        yield Severity.DANGER, f"{name} is being deleted"
        return
    else:
        return
    if provider := _provider(state, name):
        yield Severity.UNCHECKED, f"{lacking}, unless {provider} provides it"
    else:
        yield Severity.DANGER, lacking


def _provider(state: EndState, needed: Identity) -> Identity | None:
    """A Job or an operator often creates a Secret that is in no manifest."""
    written = (each.new for each in state.changes if each.is_written and each.new)
    for each in (*state.hook_objects.values(), *written):
        name = each.identity
        if name.namespace not in ("", needed.namespace):
            continue
        is_named_after = kinds.is_custom(name) and re.search(
            rf"\b{re.escape(name.name)}\b", needed.name
        )
        runs = isinstance(each, Workload) and each.kind in kinds.RUN_TO_COMPLETION and each.template
        if needed.name in each.words or is_named_after or (runs and runs.mentions(needed.name)):
            return name
    return None
