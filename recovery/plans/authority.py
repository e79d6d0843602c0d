"""Who may act on a plan: each namespace that it touches is authorised by itself."""

from collections.abc import Mapping

from django.contrib.auth.models import User

from access.caller import Caller
from access.refusals import Forbidden
from access.roles import Role
from recovery.models import Approval, Plan
from releases.models import Cluster

# Namespace ("" for cluster-scoped) to whether the plan writes there.
Scopes = Mapping[str, bool]


def holds(caller: Caller, role: Role, cluster: str, scopes: Scopes) -> bool:
    return all(
        caller.may(role if writes else Role.VIEWER, cluster, namespace)
        for namespace, writes in scopes.items()
    )


def require(caller: Caller, role: Role, cluster: str, scopes: Scopes) -> None:
    for namespace, writes in scopes.items():
        caller.require(role if writes else Role.VIEWER, cluster, namespace)


def require_within_confinement(cluster: str, scopes: Scopes) -> None:
    """The cluster's client would refuse the write. This says so before anything is written."""
    if outside := outside_confinement(_stored(cluster), scopes):
        raise Forbidden(outside[0], code="outside_confinement")


def outside_confinement(cluster: Cluster | None, scopes: Scopes) -> list[str]:
    if not (confinement := cluster and cluster.confinement):
        return []
    written = (namespace for namespace, writes in scopes.items() if writes)
    return [why for each in written if (why := confinement.why_outside(each, writes=True))]


def lapsed_approvals(plan: Plan) -> list[Approval]:
    """Those of people who have been disabled since, or have lost the role."""
    scopes = plan.writes_in
    return [
        each
        for each in plan.approvals.select_related("approver")
        if not _still(
            each.approver, Role.ADMIN if each.break_glass else Role.APPROVER, plan, scopes
        )
    ]


def lapsed_grants(plan: Plan) -> list[str]:
    """Why an approved plan could no longer be proposed or approved."""
    scopes = plan.writes_in
    lapsed = [
        f"{it.approver_name} may no longer approve this plan." for it in lapsed_approvals(plan)
    ]
    if not _still(plan.proposer, Role.OPERATOR, plan, scopes):
        lapsed.append(f"{plan.proposer_name} may no longer propose this plan.")
    approvers = (each.approver for each in plan.approvals.all())
    if plan.needs_admin and not any(_still(each, Role.ADMIN, plan, scopes) for each in approvers):
        lapsed.append("It writes Roles or bindings, and none of its approvers is an admin now.")
    return lapsed + outside_confinement(_stored(plan.cluster), scopes)


def _stored(cluster: str) -> Cluster | None:
    return Cluster.objects.filter(name=cluster).first()


def _still(user: User | None, role: Role, plan: Plan, scopes: Scopes) -> bool:
    return user is not None and holds(Caller.of(user), role, plan.cluster, scopes)
