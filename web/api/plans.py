"""Proposing plans and deciding on them."""

from django.db.models import Prefetch, QuerySet
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from rest_framework.request import Request
from rest_framework.response import Response

from recovery import models
from recovery.backups import download_backup
from recovery.deciding import approve_plan, cancel_plan, comment_on_plan, reject_plan
from recovery.plans.queries import awaiting_approval, find_plan, visible_plans, with_fixes
from recovery.proposing import propose_plan, replan
from recovery.running_plans import extend_wait, force_stop_plan
from web.api.endpoint import Endpoint, operation
from web.api.paging import newest_first, page_of
from web.api.plan_shapes import (
    Confirmations,
    Consent,
    Extension,
    Plan,
    PlanDetail,
    PlanFilter,
    Proposal,
    Remark,
)
from web.api.shapes import Reason


def newest_with_fixes(
    plans: QuerySet[models.Plan], limit: int, cursor: int | None
) -> tuple[list[models.Plan], int | None]:
    found, following = newest_first(plans, limit, cursor)
    return with_fixes(found), following


class PlanEndpoint(Endpoint):
    def show(self, id: int, status: int = 200) -> Response:
        return self.answer(PlanDetail, find_plan(self.caller, id), status)

    def listing(self, plans: QuerySet[models.Plan]) -> Response:
        lookups = {
            "cluster": "cluster",
            "namespace": "namespace",
            "state": "state__in",
            "proposer": "proposer_name",
        }
        plans = plans.filter(**{lookups[n]: v for n, v in self.query.items() if n in lookups})
        if "release" in self.query:
            cluster, namespace, name = self.query["release"].split("/")
            plans = plans.filter(cluster=cluster, namespace=namespace, name=name)
        plans = plans.select_related("member").defer("script", "resources", "premises")
        steps = Prefetch("steps", models.Step.objects.defer("manifest", "notes"))
        return self.page(Plan, plans.prefetch_related(steps, "approvals"), newest_with_fixes)


class Plans(PlanEndpoint):
    @operation("list_plans", "List plans, newest first", query=PlanFilter, answer=page_of(Plan))
    def get(self, request: Request) -> Response:
        return self.listing(visible_plans(self.caller))

    @operation("propose_plan", "Propose a recovery", body=Proposal, answer=PlanDetail, status=201)
    def post(self, request: Request) -> Response:
        return self.show(propose_plan(caller=self.caller, **self.body).pk, 201)


class Inbox(PlanEndpoint):
    @operation("list_inbox", "Plans that await the caller", query=PlanFilter, answer=page_of(Plan))
    def get(self, request: Request) -> Response:
        return self.listing(awaiting_approval(self.caller))


class OnePlan(PlanEndpoint):
    @operation("get_plan", "A plan and its progress", answer=PlanDetail)
    def get(self, request: Request, id: int) -> Response:
        return self.show(id)


class Approve(PlanEndpoint):
    @operation("approve_plan", "Approve; the last approval queues", body=Consent, answer=PlanDetail)
    def post(self, request: Request, id: int) -> Response:
        approve_plan(caller=self.caller, plan=find_plan(self.caller, id), **self.body)
        return self.show(id)


class Reject(PlanEndpoint):
    @operation("reject_plan", "Reject a proposed plan", body=Reason, answer=PlanDetail)
    def post(self, request: Request, id: int) -> Response:
        reject_plan(caller=self.caller, plan=find_plan(self.caller, id), **self.body)
        return self.show(id)


class Cancel(PlanEndpoint):
    @operation("cancel_plan", "Cancel; a run stops at a safe step", body=Reason, answer=PlanDetail)
    def post(self, request: Request, id: int) -> Response:
        cancel_plan(caller=self.caller, plan=find_plan(self.caller, id), **self.body)
        return self.show(id)


class Extend(PlanEndpoint):
    @operation("extend_wait", "Give a running wait more time", body=Extension, answer=PlanDetail)
    def post(self, request: Request, id: int) -> Response:
        extend_wait(caller=self.caller, plan=find_plan(self.caller, id), **self.body)
        return self.show(id)


class ForceStop(PlanEndpoint):
    @operation("force_stop_plan", "End a running plan at once", body=Reason, answer=PlanDetail)
    def post(self, request: Request, id: int) -> Response:
        force_stop_plan(caller=self.caller, plan=find_plan(self.caller, id), **self.body)
        return self.show(id)


class Replan(PlanEndpoint):
    @operation(
        "replan",
        "Propose the same choices again",
        body=Confirmations,
        answer=PlanDetail,
        status=201,
    )
    def post(self, request: Request, id: int) -> Response:
        plan = replan(caller=self.caller, plan=find_plan(self.caller, id), **self.body)
        return self.show(plan.pk, 201)


class Comments(PlanEndpoint):
    @operation("comment_on_plan", "Comment on a plan", body=Remark, answer=PlanDetail, status=201)
    def post(self, request: Request, id: int) -> Response:
        comment_on_plan(caller=self.caller, plan=find_plan(self.caller, id), **self.body)
        return self.show(id, 201)


class OneBackup(Endpoint):
    @operation("download_backup", "Download a backup (audited)", download=["application/yaml"])
    def get(self, request: Request, id: int, backup_id: int) -> HttpResponse:
        plan = find_plan(self.caller, id)
        name, text = download_backup(caller=self.caller, plan=plan, backup_id=backup_id)
        headers = {"Content-Disposition": content_disposition_header(True, name)}
        return HttpResponse(text, content_type="application/yaml", headers=headers)
