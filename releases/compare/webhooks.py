"""A write that the release's own admission webhook blocks, until the target removes or fixes it."""

import re
from dataclasses import replace

from releases.compare.context import CompareContext
from releases.compare.inventory import Entry
from releases.compare.judgement import Judgement
from releases.compare.result import Verdict
from releases.kube.fields import children, value_at
from releases.kube.identity import Identity, Json
from releases.workloads.selectors import Selector
from releases.workloads.templates import PodTemplate

_GROUP = "admissionregistration.k8s.io"
_NO_ANSWER = re.compile(r'failed calling webhook "([^"]+)"')
_DENIED = re.compile(r"""admission webhook "([^"]+)" denied|with binding '([^']+)' denied""")


def after_own_webhook(
    context: CompareContext, entry: Entry, message: str, unchecked: Judgement
) -> Judgement | None:
    """`unchecked`, ordered after what lifts the block that `message` reports; None if nothing in
    the target does. Helm itself knows no such order, so a candidate stays blocked."""
    first = () if context.is_candidate else _lifted_by(context, entry, message)
    if not first:
        return None
    names = " and ".join(map(str, first))
    return replace(
        unchecked,
        reason=f"{unchecked.reason} The release's own admission check blocks that now, so the "
        f"plan deals with {names} first.",
        after=first,
        unchecked=(f"It cannot be tried in a dry-run before the change to {names}.",),
        helm_refusal="" if unchecked.verdict == Verdict.EXTRA else message,
    )


def _lifted_by(context: CompareContext, blocked: Entry, message: str) -> tuple[Identity, ...]:
    no_answer, denied = _NO_ANSWER.search(message), _DENIED.search(message)
    if not (match := no_answer or denied):
        return ()
    name = next(filter(None, match.groups()))
    for entry in context.inventory.entries.values():
        if entry.identity.group != _GROUP or not context.may_see(entry.identity):
            continue
        if not any(_check_in(past.body, name) for past in entry.history):
            continue
        if (check := _check_in(entry.desired, name)) is None:
            return (entry.identity,)
        # A denial is a judgement of the object, which the same check would repeat.
        if no_answer:
            servers = _servers(context, check)
            fixes = [entry] if any(each is blocked for each in servers) else [entry, *servers]
            return tuple(each.identity for each in fixes if _changes(each))
    return ()


def _check_in(body: Json | None, name: str) -> Json | None:
    """The webhook of that name, or the policy binding itself."""
    if body and body["kind"] == "ValidatingAdmissionPolicyBinding":
        return body if value_at(body, ("metadata", "name")) == name else None
    webhooks = children(value_at(body, ("webhooks",))).values()
    return next((each for each in webhooks if value_at(each, ("name",)) == name), None)


def _servers(context: CompareContext, webhook: Json) -> list[Entry]:
    """The target's Service that the webhook calls, and the workloads behind it."""
    namespace, name = (
        str(value_at(webhook, ("clientConfig", "service", key))) for key in ("namespace", "name")
    )
    entries = context.inventory.entries
    service = entries.get(Identity("", "Service", namespace, name))
    selector = Selector.of_service(service and service.desired)
    if service is None or not selector:
        return []
    return [
        service,
        *(
            each
            for each in entries.values()
            if (each.identity.group, each.identity.namespace) == ("apps", namespace)
            and selector.matches(PodTemplate.of(each.desired).labels)
        ),
    ]


def _changes(entry: Entry) -> bool:
    body = entry.document and entry.document.body
    return not entry.history or any(past.document.body != body for past in entry.history)
