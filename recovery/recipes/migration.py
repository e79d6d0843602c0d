"""A claim, or a StatefulSet's claims, that needs another storage class, access mode or a smaller
size: the data is copied to new volumes."""

from dataclasses import replace

from django.conf import settings

from recovery.recipes import claim_users, copy_job, statefulset
from recovery.recipes.context import RecipeContext
from recovery.recipes.recipe import Recipe, Topic, live_and_new, stored_body, unavailable
from recovery.recipes.volumes import is_intact, size_of
from recovery.steps.migrate_data import MigrateData
from recovery.steps.move import Move
from releases.compare.result import Resource, Verdict
from releases.compare.writes import deletion
from releases.kube.builtin import CLAIMS, JOBS, PODS, STORAGE_CLASSES, VOLUMES
from releases.kube.client import Write
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Identity, Json
from releases.workloads import kinds

CLAIM = ("", CLAIMS.kind)

_PLACEMENT = (
    ("nodeSelector",),
    ("tolerations",),
    ("imagePullSecrets",),
    ("affinity", "nodeAffinity"),
)
_NEEDS = {
    CLAIMS: ("list", "create", "patch", "delete"),
    JOBS: ("get", "create", "delete"),
    PODS: ("list", "delete"),
}

# A live claim, and what it should be.
Pair = tuple[Json, Json]


def recipe(context: RecipeContext, resource: Resource) -> Recipe | None:
    """None if no data of this resource needs another volume."""
    kind = kinds.kind_of(resource.identity)
    if kind == CLAIM:
        pairs, afterwards = [(live_and_new(resource)[0], stored_body(resource))], Recipe()
    elif kind == kinds.STATEFUL_SET and (templates := statefulset.moving_templates(resource)):
        pairs = _claims_of(context, resource, templates)
        afterwards = statefulset.recipe(context, resource, moved=templates)
    else:
        return None
    if not (pairs := [pair for pair in pairs if _needs_new_volume(context, *pair)]):
        return None
    if afterwards.withheld:
        return afterwards
    claims = [live["metadata"]["name"] for live, _ in pairs]
    users = _writers(context, resource.identity.namespace, claims)
    refusals = (_refusal(context, *pair) for pair in pairs)
    if why := _lacking(context, resource, users) or next(filter(None, refusals), ""):
        return unavailable(why)
    step = MigrateData.on(
        resource,
        moves=[_move(*pair) for pair in pairs],
        writers=[each.identity for each in users],
        image=settings.REFLOAT_COPY_IMAGE,
        placement=_placement(users),
    )
    if why := _other_users(context, step) or _copy_refusal(context, step):
        return unavailable(why)
    return _with_move(afterwards, step)


def _with_move(afterwards: Recipe, step: MigrateData) -> Recipe:
    names = ", ".join(move.claim.name for move in step.moves)
    claims = f"the claim{'s' * (len(step.moves) > 1)} {names}"
    volumes = ", ".join(move.old_volume for move in step.moves)
    impact = {
        Topic.DATA: f"The files in {claims} are copied to new storage and verified by checksum. "
        "SELinux labels and `trusted.` attributes are not copied. "
        f"The old storage ({volumes}) is set to Retain and stays until you delete it.",
        Topic.UNCHECKED: f"Whether the files in {claims} fit, and are copied within the plan's "
        "timeout. If not, everything goes back on the old storage.",
        Topic.JOBS: f"A Job runs {step.image} as root to copy {claims}. Finished pods that "
        "mounted the data are deleted, with their logs.",
    }
    if step.writers:
        impact[Topic.DOWNTIME] = (
            f"{' and '.join(map(str, step.writers))} {'is' if len(step.writers) == 1 else 'are'} "
            "down for as long as it takes to copy and verify the data."
        )
    risks = [impact.get(Topic.DOWNTIME), impact[Topic.DATA], afterwards.confirmation]
    for topic, text in afterwards.impact.items():
        impact[topic] = f"{impact.get(topic, '')} {text}".strip()
    return replace(
        afterwards,
        consequence="Whatever uses the data is stopped while it is copied to a new volume, which "
        "then takes the old one's place. The old volume is kept.",
        confirmation=" ".join(filter(None, risks)),
        steps=(step, *afterwards.steps),
        impact=impact,
    )


def _claims_of(
    context: RecipeContext, resource: Resource, templates: dict[str, Json]
) -> list[Pair]:
    """Also those of pods that are scaled away."""
    name, desired = resource.identity, stored_body(resource)
    selected = desired["spec"]["selector"].get("matchLabels") or {}
    pairs = []
    for claim in context.client.items(CLAIMS.collection(name.namespace)):
        for key, template in templates.items():
            if claim_users.is_claim_of(name.name, key, claim["metadata"]["name"]):
                metadata = {
                    "name": claim["metadata"]["name"],
                    "labels": {**(template["metadata"].get("labels") or {}), **selected},
                    "annotations": template["metadata"].get("annotations") or {},
                }
                target = {"apiVersion": "v1", "kind": CLAIMS.kind, "metadata": metadata}
                pairs.append((claim, {**target, "spec": template["spec"]}))
    return pairs


def _needs_new_volume(context: RecipeContext, live: Json, target: Json) -> bool:
    old, new = live["spec"], target["spec"]
    if set(old["accessModes"]) != set(new.get("accessModes") or ()):
        return True
    if size_of(target) < size_of(live):
        return True
    if (wanted := new.get("storageClassName")) is None:
        # The server fills in the default class.
        reply = context.rehearse(_asking_for(live, target))
        wanted = value_at(reply.body if reply.ok else live, ("spec", "storageClassName"))
    return (wanted or "") != (old.get("storageClassName") or "")


def _refusal(context: RecipeContext, live: Json, target: Json) -> str:
    name, spec = Identity.of(live), target["spec"]
    if "Block" in (live["spec"].get("volumeMode"), spec.get("volumeMode")):
        return f"{name} is or becomes a block volume, and Refloat copies only files."
    if not is_intact(live):
        return f"{name} is being deleted."
    if value_at(live, ("status", "phase")) != "Bound":
        return f"{name} has no volume, so there is no data to move. Delete it, and plan again."
    if others := set(live["metadata"].get("finalizers") or ()) - {"kubernetes.io/pvc-protection"}:
        return f"The deletion of {name} would be blocked by {', '.join(sorted(others))}."
    if spec.get("volumeName"):
        return f"The target names the volume of {name}, so it cannot get a new one."
    if spec.get("accessModes") == ["ReadOnlyMany"]:
        return f"The target makes {name} read-only, so nothing can be copied to it."
    storage_class = spec.get("storageClassName")
    if storage_class and context.client.get(STORAGE_CLASSES.path("", storage_class)) is None:
        return f"The StorageClass {storage_class} does not exist."
    if not (reply := context.rehearse(_asking_for(live, target))).ok:
        return f"A second claim beside {name} would be refused. {context.masked(reply.message)}"
    if not (reply := context.rehearse(deletion(CLAIMS.path_of(name)))).ok:
        return f"{name} cannot be replaced. {context.masked(reply.message)}"
    return ""


def _asking_for(live: Json, target: Json) -> Write:
    body = copy_job.temporary_claim(_move(live, target).temporary_name(0), target)
    return Write("POST", CLAIMS.collection(live["metadata"]["namespace"]), body)


def _move(live: Json, target: Json) -> Move:
    return Move(
        claim=Identity.of(live),
        uid=live["metadata"]["uid"],
        old_volume=live["spec"].get("volumeName", ""),
        target=target,
    )


def _writers(context: RecipeContext, namespace: str, claims: list[str]) -> list[Resource]:
    """The release's own workloads that mount the claims and can be stopped."""
    return [
        each
        for each in context.comparison.resources
        if each.live
        and each.verdict != Verdict.UNOWNED
        and each.identity.namespace == namespace
        and each.identity.kind in claim_users.STOPPABLE
        and not kinds.is_custom(each.identity)
        and claim_users.mounts(each.live, claims)
    ]


def _lacking(context: RecipeContext, resource: Resource, users: list[Resource]) -> str:
    stopping = {claim_users.STOPPABLE[each.identity.kind]: ("patch",) for each in users}
    return context.lacks(
        "", {VOLUMES: ("get", "patch"), STORAGE_CLASSES: ("get",)}
    ) or context.lacks(resource.identity.namespace, {**_NEEDS, **stopping})


def _placement(users: list[Resource]) -> Json:
    """A WaitForFirstConsumer volume is made where the copy runs, so that must suit the writer."""
    spec = claim_users.pod_spec(users[0].desired or users[0].live) if users else {}
    placement: Json = {}
    for path in _PLACEMENT:
        placement = with_value(placement, path, value_at(spec, path))
    return placement


def _other_users(context: RecipeContext, step: MigrateData) -> str:
    claims = [move.claim.name for move in step.moves]
    others = claim_users.other_users(context.client, step.identity.namespace, claims, step.writers)
    if not others:
        return ""
    return (
        f"The data is also mounted by {', '.join(others)}. Refloat stops only the release's own "
        "Deployments, StatefulSets and CronJobs. Remove what else mounts it, and plan again."
    )


def _copy_refusal(context: RecipeContext, step: MigrateData) -> str:
    """A Job passes admission even where its pod would not."""
    move, namespace = step.moves[0], step.identity.namespace
    name = move.temporary_name(0)
    template = copy_job.pod_template(
        name, move.claim.name, move.target, image=step.image, placement=step.placement
    )
    pod = {"apiVersion": "v1", "kind": "Pod", **with_value(template, ("metadata", "name"), name)}
    for api, body in ((PODS, pod), (JOBS, copy_job.job(name, template))):
        reply = context.rehearse(Write("POST", api.collection(namespace), body))
        if not reply.ok:
            return (
                "The Job that copies the data, which runs as root, would be refused. "
                f"{context.masked(reply.message)}"
            )
    return ""
