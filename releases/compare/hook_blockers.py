"""What would stop the hooks of a candidate. Each is rehearsed as a create, like a resource."""

from collections.abc import Iterator

from releases.compare.context import CompareContext, Rehearsal, Unchecked
from releases.compare.creating import invalid_elsewhere, replacement_refusal
from releases.compare.display import masked_about_upload
from releases.compare.inventory import HOOK, Entry
from releases.compare.locating import located
from releases.compare.lookahead import pod_refusal
from releases.compare.objects import annotation
from releases.compare.result import Blocker
from releases.compare.writes import Writes
from releases.kube.client import KubeError, Reply
from releases.kube.discovery import ApiResource, BadName
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.snapshots.admission import spec_without
from releases.workloads.templates import PodTemplate


def hook_blockers(context: CompareContext, hook: Entry) -> list[Blocker]:
    body = hook.desired or {}
    name = hook.identity.name or body["metadata"].get("generateName", "")
    subject = f"The hook {hook.identity.kind} {name}"
    if not _phases(context, body):
        return []
    if not context.may_see(hook.identity):
        return [Blocker(f"{subject}: it is outside your grants, so it was not checked.", False)]
    if hook.unserved:
        named = hook.document.body["apiVersion"] if hook.document else ""
        return [Blocker(f"{subject}: {named} is not served.")]
    found = []
    try:
        if hook.api is None:
            raise Unchecked(hook.failure)
        for problem in filter(None, _problems(context, hook, hook.api, body)):
            found.append((problem, True))
    except BadName as error:
        found.append((f"it is malformed: {error}.", True))
    except (Unchecked, KubeError) as error:
        found.append((f"it could not be checked: {error}", False))
    return [
        Blocker(f"{subject}: {masked_about_upload(context, body, text)}", certain)
        for text, certain in found
    ]


def _phases(context: CompareContext, body: Json) -> set[str]:
    """Those of "pre" and "post" in which this upgrade or install runs it."""
    operation = "upgrade" if context.subject.base else "install"
    events = {each.strip() for each in annotation(body, HOOK).split(",")}
    return {phase for phase in ("pre", "post") if f"{phase}-{operation}" in events}


def _problems(context: CompareContext, hook: Entry, api: ApiResource, body: Json) -> Iterator[str]:
    identity = hook.identity
    writes = Writes(api, identity, context.style)
    live = context.client.get(writes.path) if identity.name else None
    if live and _is_in_the_way(context, identity, body):
        yield (
            "it already exists from an earlier run. Delete it, or add before-hook-creation to "
            "its delete policy."
        )
    if hook.definition:
        return
    hooks = {each.identity for each in context.inventory.hooks}

    def comes_first(needed: Identity) -> bool:
        after_resources = "pre" not in _phases(context, body)
        return needed in hooks or (after_resources and context.inventory.renders(needed))

    rehearsal = Rehearsal(context, writes, live)
    if identity.kind == "Pod" and isinstance(body.get("spec"), dict):
        body = {**body, "spec": spec_without(PodTemplate.of(body, identity.namespace), comes_first)}
    reply = rehearsal.attempt(writes.create(body))
    if reply.status == 404:
        yield from _without_namespace(rehearsal, body, reply, comes_first(_namespace(identity)))
    elif not reply.ok and (
        refusal := "".join(replacement_refusal(rehearsal, body, Reply(200, {})))
    ):
        yield located(f"it cannot be created: {refusal}", context, api, body)[0]
    elif identity.kind == "Job":
        # Helm would wait for its pod until the timeout.
        yield pod_refusal(context, identity, body, comes_first)


def _is_in_the_way(context: CompareContext, identity: Identity, body: Json) -> bool:
    policy = annotation(body, "helm.sh/hook-delete-policy")
    applied_over = context.style.server_side and identity.kind not in ("Job", "Pod")
    return bool(policy) and "before-hook-creation" not in policy and not applied_over


def _without_namespace(
    rehearsal: Rehearsal, body: Json, reply: Reply, is_rendered: bool
) -> Iterator[str]:
    """Anything else that is not found, such as a binding's role, may come with an earlier hook."""
    context, name = rehearsal.context, rehearsal.writes.identity.namespace
    if value_at(reply.body, ("details", "kind")) != "namespaces":
        return
    if not is_rendered and not (context.creates_namespace and name == context.subject.namespace):
        yield f"the namespace {name} does not exist when it runs."
    if invalid := invalid_elsewhere(rehearsal, body):
        yield f"it cannot be created: {invalid}"


def _namespace(identity: Identity) -> Identity:
    return Identity("", "Namespace", "", identity.namespace)
