"""A RoleBinding or ClusterRoleBinding: never one that Refloat's own access depends on."""

from dataclasses import replace

from recovery.recipes import plain
from recovery.recipes.context import RecipeContext
from recovery.recipes.recipe import Recipe, Topic, live_and_new, unavailable
from releases.compare.result import Resource
from releases.kube.identity import Json


def recipe(context: RecipeContext, resource: Resource) -> Recipe:
    if risk := lockout_risk(context, live_and_new(resource)[0]):
        return unavailable(risk)
    gap = f"The subjects of {resource.identity} lose its permissions for a moment."
    return replace(plain.recipe(context, resource), consequence=gap, impact={Topic.DOWNTIME: gap})


def lockout_risk(context: RecipeContext, binding: Json) -> str:
    if context.own_accounts is None:
        return (
            "This cluster does not tell Refloat who it is (Kubernetes 1.28 does), so deleting a "
            "binding could take away its own access. Delete this one by hand."
        )
    accounts = [it for it in context.own_accounts if "system:masters" not in it.get("groups", ())]
    namespace, subjects = binding["metadata"].get("namespace", ""), binding.get("subjects") or ()
    if any(_names(subject, account, namespace) for subject in subjects for account in accounts):
        return (
            "It binds Refloat's own account, which could lose its access halfway. "
            "Replace this one by hand."
        )
    return ""


def _names(subject: Json, account: Json, binding_namespace: str) -> bool:
    name = subject["name"]
    if subject["kind"] == "Group":
        return name in account.get("groups", ())
    if subject["kind"] == "ServiceAccount":
        name = f"system:serviceaccount:{subject.get('namespace') or binding_namespace}:{name}"
    return bool(name == account.get("username"))
