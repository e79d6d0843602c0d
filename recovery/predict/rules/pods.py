"""Can every pod that has to start do so: admitted, within quota, image and references there?"""

import re
from collections.abc import Iterator

from recovery.predict import podspec
from recovery.predict.changes import Change, Fate
from recovery.predict.podspec import Reference, items, mapping
from recovery.predict.quota import shortages
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.rollouts import Rollout
from recovery.predict.state import EndState
from recovery.steps import kinds
from releases.diagnosis.pods import symptom_of
from releases.kube.fields import differences, leaves, value_at
from releases.kube.identity import Identity, Json

_POLICY_GROUPS = ("admissionregistration.k8s.io", "kyverno.io", "constraints.gatekeeper.sh")
_POLICY_KINDS = ("Namespace", "LimitRange", "ResourceQuota")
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
    pending = any(value_at(pod, ("status", "phase")) == "Pending" for pod in rollout.kept)
    if not rollout.new_pods and not pending:
        return
    if rollout.new_pods:
        yield from _admission(state, rollout)
    yield from _images(state, rollout)
    namespace = rollout.identity.namespace
    references = podspec.references_of(rollout.change.after, namespace)
    for reference in references:
        if not reference.optional:
            yield from _reference(state, reference)
    # A StatefulSet's new pod takes over the claims of the old one.
    for pod in rollout.outdated if rollout.change.kind == kinds.STATEFUL_SET else ():
        for volume, claim in podspec.claims_of(pod).items():
            if volume in podspec.claim_templates_of(rollout.change.after):
                identity = Identity(*podspec.CLAIM, namespace, claim)
                if value_at(state.after(identity), ("metadata", "deletionTimestamp")):
                    yield Severity.UNCHECKED, f"{identity} is being deleted"


def _admission(state: EndState, rollout: Rollout) -> Iterator[Problem]:
    admission = state.admission(rollout)
    if admission.unchecked:
        yield Severity.UNCHECKED, admission.unchecked.rstrip(".")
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
        labels = differences(podspec.labels_of(policy.before), podspec.labels_of(policy.after))
        return is_own_namespace and any(_ENFORCE in str(path) for path in labels)
    if name.kind == "Namespace":
        return is_own_namespace and policy.is_written
    return is_policy(name) and name.namespace in ("", namespace) and policy.changes_content


def _changes_login(state: EndState, identity: Identity) -> bool:
    """Whether a pull secret, or a ServiceAccount's list of them, is different afterwards."""
    change = state.by_identity.get(identity)
    if change and change.kind == kinds.SERVICE_ACCOUNT:
        return items(change.before, "imagePullSecrets") != items(change.after, "imagePullSecrets")
    return identity in state.hooks or bool(change and change.changes_content)


def _images(state: EndState, rollout: Rollout) -> Iterator[Problem]:
    namespace, template = rollout.identity.namespace, rollout.template
    secrets = podspec.pull_secrets_of(template)
    credentials = [Identity(*kinds.SECRET, namespace, name) for name in secrets]
    credentials += podspec.admission_references(template, namespace).values()
    before = podspec.template_of(rollout.change.before)
    gains_secret = bool(before) and not secrets <= podspec.pull_secrets_of(before)
    severity = Severity.DANGER
    if gains_secret or any(_changes_login(state, each) for each in credentials):
        severity = Severity.UNCHECKED
    pulled, failing = set(), set(state.facts.failed_pulls.get(namespace, ()))
    for pod in state.facts.pods[namespace]:
        images = {each["name"]: each["image"] for each in podspec.containers_of(pod)}
        symptom = symptom_of(pod)
        if symptom and symptom.kind == "image" and symptom.container in images:
            failing.add(images[symptom.container])
        for part in ("initContainerStatuses", "containerStatuses"):
            for status in items(pod, "status", part):
                if not mapping(status, "state", "waiting") or status.get("restartCount"):
                    pulled.add(images.get(status["name"]))
    for image in podspec.images_of(template):
        if image in failing - pulled:
            yield severity, f"the last attempt to pull the image {image} failed"


def _reference(state: EndState, reference: Reference) -> Iterator[Problem]:
    name = reference.identity
    if not state.is_known(name):
        # The dry-run has looked for the cluster-scoped ones.
        if name.namespace:
            yield Severity.UNCHECKED, f"Refloat could not read {name}"
        return
    obj = state.after(name)
    if obj is None:
        lacking = f"{name} {'is deleted' if state.writes(name) else 'does not exist'}"
    elif reference.key and reference.key not in podspec.keys_of(obj):
        lacking = f"{name} has no key {reference.key}"
    elif name.kind == podspec.CLAIM[1] and value_at(obj, ("metadata", "deletionTimestamp")):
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
    written = {it.identity: it.after for it in state.changes if _is_applied(it)}
    for identity, obj in {**state.hooks, **written}.items():
        if identity.namespace not in ("", needed.namespace):
            continue
        if kinds.is_custom(identity) or identity.kind == "Ingress":
            spec = mapping(obj, "spec")
            named = any(value_at(spec, path) == needed.name for path in leaves(spec))
            if named or (kinds.is_custom(identity) and _has_word(needed.name, identity.name, "")):
                return identity
        runs = kinds.kind_of(identity) in kinds.RUN_TO_COMPLETION
        if runs and _has_word(_arguments(podspec.template_of(obj)), needed.name, "-"):
            return identity
    return None


def _is_applied(change: Change) -> bool:
    return change.is_written and change.after is not None


def _arguments(template: Json) -> str:
    return " ".join(
        str(word)
        for container in podspec.containers_of(template)
        for word in (
            *items(container, "command"),
            *items(container, "args"),
            *(value_at(each, ("value",)) for each in items(container, "env")),
        )
    )


def _has_word(text: str, word: str, joiners: str) -> bool:
    return re.search(rf"(?<![\w{joiners}]){re.escape(word)}(?![\w{joiners}])", text) is not None
