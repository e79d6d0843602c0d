"""What each kind of failure means, and how to prevent it."""

import json
import re
from collections.abc import Callable

from releases.compare.result import Resource
from releases.diagnosis import field_advice
from releases.diagnosis.catalogue import Code
from releases.diagnosis.guidance import Advice, AdviceContext
from releases.diagnosis.messages import Problem
from releases.kube.commands import command, kubectl
from releases.kube.fields import value_at
from releases.kube.quantity import amount, quantity_text

_GENERAL = {
    Code.UNOWNED: Advice(
        "Helm only takes over an object that carries this release's ownership marks.",
        "Adopt it if it should belong to the release; otherwise rename it in the chart.",
    ),
    Code.REMOVED_API: Advice(
        "Helm has to read every object of the stored manifest before it upgrades, so each upgrade "
        "stops before it stores a revision, even to a chart that is correct.",
        "A recovery repairs the stored manifest. Then upgrade to a chart that uses a served API, "
        "or install the missing CustomResourceDefinition first.",
    ),
    Code.ADDRESS_IN_USE: Advice(
        "Helm creates new objects before it deletes old ones, so a renamed object collides with "
        "the one that it replaces. Otherwise something outside the release holds it.",
        "If the holder is this release's old object, a recovery deletes that first. If not, find "
        f"it with {kubectl('', 'get', 'services,ingresses', '-A')} and choose another value.",
    ),
    Code.TOO_LARGE: Advice(
        "A Secret or ConfigMap holds at most 1 MiB, and an object's annotations 256 KiB. Helm's "
        "own record is a Secret that holds the whole chart.",
        "Move large files out of the object, or out of the chart with .helmignore.",
    ),
    Code.RECORD_MISMATCH: Advice(
        "The failed upgrade dropped this object from the manifest but did not delete it, and "
        "Helm 3 refuses an object that is live but not in the newest record.",
        "Do not delete the object: going back with a recovery only has to fix the record.",
    ),
    Code.HOOK_FAILED: Advice(
        "Helm stops at a hook that fails or does not finish in time.",
        "Fix the hook, or raise --timeout if it is only slow. A skipped hook does no work.",
    ),
    Code.HOOK_LEFT_BEHIND: Advice(
        "Its delete policy does not remove it after a failure, so every later run collides with "
        "it, even from a corrected chart.",
        "A recovery deletes the leftover and runs the hook. In the chart, add "
        "before-hook-creation to its helm.sh/hook-delete-policy.",
    ),
    Code.NOT_READY: Advice(
        "Helm waited for the release to become ready, and gave up.",
        "Fix what keeps the pods from becoming ready, or raise --timeout if they are only slow.",
    ),
    Code.INTERRUPTED: Advice(
        "The pending record is Helm's lock. It stays if Helm is killed, for example when a "
        "pipeline is cancelled.",
        "Make sure that no Helm is still running for this release, then recover it. Give the "
        "pipeline a longer time limit than Helm's --timeout.",
    ),
    Code.CANCELLED: Advice(
        "Helm was told to stop, so part of the revision may be applied.",
        "Finish it or go back. Give the pipeline a longer time limit than Helm's --timeout.",
    ),
    Code.CLUSTER_UNREACHABLE: Advice(
        "A request failed for a reason that has nothing to do with the chart.",
        "Finish it once the API server works again; the chart need not change.",
    ),
    Code.RECOVERY_FAILED: Advice(
        "Refloat stopped there, and does not retry or roll back by itself.",
        "The plan's page shows which steps ran, and why it stopped. Go back, or plan again.",
    ),
    Code.INVALID_FLAGS: Advice(
        "It does not go with another flag, or with how the release is applied: Helm 4 keeps a "
        "release from Helm 3 client-side, and --force-conflicts needs server-side apply.",
        "Finish the revision; the chart need not change. Then drop that flag, or, for "
        "--force-conflicts, add --server-side=true.",
    ),
    Code.BEING_DELETED: Advice(
        "Helm cannot create or change an object while its deletion is under way.",
        "Let the deletion end, or remove the finalizer that blocks it. Then finish the revision.",
    ),
    Code.MISSING_RESOURCE: Advice(
        "Helm needed it, and it did not exist or was deleted while Helm ran.",
        "Find out what deletes it, or create it. Then finish the revision.",
    ),
    Code.UNKNOWN: Advice(
        "Refloat does not recognise Helm's message.",
        "Read the message, and the comparison of each resource.",
    ),
}


def advice_on(problem: Problem, context: AdviceContext) -> Advice:
    specific = _SPECIFIC.get(problem.code)
    return (specific and specific(problem, context)) or _GENERAL[problem.code]


def unbound_claim_fix(namespace: str, name: str) -> str:
    return (
        "A claim cannot change its class or size before it is bound. This one never was, so it "
        f"holds no data, and {kubectl(namespace, 'delete', 'pvc', name)} lets a new one "
        "be created."
    )


def removed_by_ttl(resource: Resource | None) -> Advice | None:
    seconds = value_at(resource and resource.desired, ("spec", "ttlSecondsAfterFinished"))
    if not isinstance(seconds, int):
        return None
    return Advice(
        f"The Job's TTL removed it once it had finished (ttlSecondsAfterFinished: {seconds}), "
        "while Helm was still waiting for it.",
        "Finish the revision. In the chart, give it a longer TTL, or make it a hook.",
    )


def _unowned(problem: Problem, context: AdviceContext) -> Advice | None:
    resource = context.resource
    if resource and resource.owned_by:
        return Advice(
            f"It belongs to release {resource.owned_by}.",
            "Rename it in one of the two charts, or remove it from one.",
        )
    if resource and resource.managed_by:
        return Advice(
            f"It is managed by {resource.managed_by}, which writes no Helm records.",
            "Rename it in the chart. Or take it out of that application without pruning it, and "
            "then adopt it.",
        )
    return None


def _too_large(problem: Problem, context: AdviceContext) -> Advice | None:
    if "annotations" in " ".join(problem.fields):
        return Advice(
            "An object's annotations hold at most 256 KiB in all.",
            "Move the large annotation's content to a ConfigMap, or use its hash instead.",
        )
    if problem.kind in ("ConfigMap", "Secret") and not problem.name.startswith("sh.helm.release"):
        return Advice(
            f"A {problem.kind} holds at most 1 MiB.",
            f"Split {problem.subject}, or move large files to an image or a volume.",
        )
    return None


def _hook_failed(problem: Problem, context: AdviceContext) -> Advice | None:
    if re.search(r"BackoffLimitExceeded|status: Failed|\bpod \S+ failed", problem.text):
        return Advice(
            "It ran and failed, and Helm stops at a failed hook.",
            "Fix the hook: a longer timeout will not help. A skipped hook does no work.",
        )
    if "DeadlineExceeded" in problem.text:
        return Advice(
            "The Job reached its own time limit, and Helm stops at a failed hook.",
            "Fix the hook, or raise its activeDeadlineSeconds if it is only slow.",
        )
    return None


def _policy(problem: Problem, context: AdviceContext) -> Advice:
    look = ""
    if "ValidatingAdmissionPolicy" in problem.text:
        read = kubectl("", "get", "validatingadmissionpolicy", problem.blamed, "-o", "yaml")
        look = f" Read the policy with {read}."
    return Advice(
        f"{problem.blamed or 'The policy'} would refuse a recreated object too.",
        f"Change the chart to meet the policy, or have its owner make an exception.{look}",
    )


def _webhook(problem: Problem, context: AdviceContext) -> Advice:
    hooks = "validatingwebhookconfigurations,mutatingwebhookconfigurations"
    look = kubectl("", "get", hooks)
    if service := re.search(r"https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc", problem.text):
        selector = f"kubernetes.io/service-name={service[1]}"
        look = kubectl(service[2], "get", "endpointslices", "-l", selector)
    return Advice(
        f"The API server refuses the write while it cannot reach {problem.blamed}.",
        f"Restore the webhook, or remove its configuration if its program is gone: {look}.",
    )


def _quota(problem: Problem, context: AdviceContext) -> Advice:
    meaning = "The namespace's limits refuse it, and they are not part of the release."
    hard = _quota_needed(problem.text)
    if not hard or not problem.blamed:
        look = kubectl(context.namespace, "describe", "resourcequotas,limitranges")
        return Advice(
            meaning, f"Set the chart's requests and limits to fit, or raise these: {look}."
        )
    patch = json.dumps({"spec": {"hard": hard}}, separators=(",", ":"))
    raised = kubectl(
        context.namespace, "patch", "resourcequota", problem.blamed, "--type=merge", "-p", patch
    )
    return Advice(meaning, f"Ask for less in the chart, or raise the quota: {raised}.")


def _quota_needed(text: str) -> dict[str, str]:
    """For each exceeded resource, what is used plus what was requested."""
    found = re.search(r"requested: (\S+), used: (\S+), limited", text)
    if not found:
        return {}
    requested, used = (
        {key: amount(value) for key, _, value in (it.partition("=") for it in group.split(","))}
        for group in found.groups()
    )
    return {
        key: quantity_text(asked + taken)
        for key, taken in used.items()
        if taken is not None and (asked := requested.get(key)) is not None
    }


def _forbidden(problem: Problem, context: AdviceContext) -> Advice:
    look = kubectl(context.namespace, "auth", "can-i", "--list", f"--as={problem.blamed}")
    return Advice(
        f"Helm ran as {problem.blamed}, whose roles do not cover this. To create a role, an "
        "account must hold every right in it.",
        f"Have a cluster admin extend that account's roles. See what it has with {look}.",
    )


def _missing_namespace(problem: Problem, context: AdviceContext) -> Advice:
    return Advice(
        "The chart puts an object there, and Helm creates no namespace but the release's own.",
        f"Create it, then finish the upgrade: "
        f"{kubectl('', 'create', 'namespace', problem.blamed)}.",
    )


def _terminating(problem: Problem, context: AdviceContext) -> Advice:
    look = kubectl("", "describe", "namespace", problem.blamed)
    return Advice(
        "Nothing can be created in it, and its deletion cannot be undone.",
        f"Wait until it is gone and create it again. See what blocks its deletion with {look}.",
    )


def _stuck_uninstall(problem: Problem, context: AdviceContext) -> Advice:
    finish = command(
        "helm", "uninstall", context.release, "-n", context.storage_namespace, "--no-hooks"
    )
    return Advice(
        "Helm marks the record first, then runs the pre-delete hooks, and deletes only after them. "
        "Until the record changes, every upgrade is told that there is no deployed release.",
        "To keep the release, recover it to this revision. To remove it, propose an uninstall, "
        f"which keeps its claims. By hand, {finish} deletes the claims too.",
    )


_SPECIFIC: dict[Code, Callable[[Problem, AdviceContext], Advice | None]] = {
    Code.IMMUTABLE_FIELD: field_advice.immutable_advice,
    Code.FORCED_REPLACE: field_advice.forced_advice,
    Code.FIELD_CONFLICT: field_advice.conflict_advice,
    Code.INVALID_MANIFEST: field_advice.invalid_advice,
    Code.UNPATCHABLE: field_advice.unpatchable_advice,
    Code.UNOWNED: _unowned,
    Code.MISSING_RESOURCE: lambda problem, context: removed_by_ttl(context.resource),
    Code.TOO_LARGE: _too_large,
    Code.HOOK_FAILED: _hook_failed,
    Code.POLICY_DENIED: _policy,
    Code.WEBHOOK_UNAVAILABLE: _webhook,
    Code.QUOTA: _quota,
    Code.FORBIDDEN: _forbidden,
    Code.MISSING_NAMESPACE: _missing_namespace,
    Code.NAMESPACE_TERMINATING: _terminating,
    Code.STUCK_UNINSTALL: _stuck_uninstall,
}
