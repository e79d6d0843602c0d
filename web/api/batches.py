"""Groups of releases that fail alike, and batches: one approval for many plans."""

from typing import Any

from django.db.models import Exists, OuterRef
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from recovery import deciding_batches, proposing_batches
from recovery.batches import models
from recovery.batches.notices import batch_facts
from recovery.batches.overview import Overview, overview_of, shapes_of
from recovery.batches.queries import find_batch, visible_batches
from recovery.choices.available import OTHER_FIELDS
from recovery.models import State
from releases.failures import failure_groups
from releases.mirror.queries import visible_releases
from web.api.edit_shapes import ChartChange, edits_field
from web.api.endpoint import Endpoint, operation
from web.api.paging import Paged, by_offset, newest_first, page_of
from web.api.plan_shapes import Approval, Consent, PlanDetail
from web.api.releases import Place, matching
from web.api.shapes import Choice, Input, Output, Reason, strings
from web.summaries import markdown


class FailureFilter(Place, Paged):
    pass


class BatchFilter(Place, Paged):
    state = serializers.ListField(child=Choice(models.BatchState.values), required=False)


class WithShapes(Input):
    shapes = serializers.BooleanField(default=True, help_text="False leaves `shapes` empty.")


class BatchProposal(ChartChange, Reason):
    releases = strings(help_text=f"Up to {proposing_batches.MAX_RELEASES} ids, the canaries first.")
    direction = Choice(models.BatchDirection.values, required=False, help_text="By default finish.")
    edits = edits_field()
    confirm = serializers.ListField(child=Choice([OTHER_FIELDS]), default=list, max_length=1)
    restart = strings(required=False, max_length=0, help_text="`[]` restarts no pods.")
    timeout = serializers.IntegerField(required=False, help_text="Seconds that each wait may take.")
    canary = serializers.IntegerField(
        default=proposing_batches.CANARY, help_text="How many run first."
    )
    at_once = serializers.IntegerField(
        default=proposing_batches.AT_ONCE, help_text="How many run at a time."
    )


class Failure(Output):
    summary = serializers.CharField()
    releases = strings()
    chart = serializers.CharField()
    chart_version = serializers.CharField()
    cause = serializers.CharField()


class BatchPlan(Output):
    id = serializers.IntegerField()
    release = serializers.CharField()
    state = Choice(State.values)
    canary = serializers.BooleanField()
    skipped = serializers.BooleanField(source="is_skipped", help_text="It ended without a write.")
    observed = serializers.CharField(help_text="The release's condition after the plan.")
    error = serializers.CharField()


class LeftOut(Output):
    release = serializers.CharField(source="ref")
    reason = serializers.CharField(source="left_out")


class PlanOfShape(Output):
    id = serializers.IntegerField(source="plan_id")
    release = serializers.CharField(source="ref")
    differences = strings(help_text="From the example, apart from the release's own names.")


class Shape(Output):
    example = PlanDetail()
    plans = PlanOfShape(many=True, source="members")


class BatchPowers(Output):
    approve = serializers.BooleanField()
    break_glass = serializers.BooleanField()
    reject = serializers.BooleanField()
    cancel = serializers.BooleanField()
    why_not_approve = serializers.CharField()


class Batch(Output):
    id = serializers.IntegerField(source="batch.pk")
    state = Choice(models.BatchState.values, source="batch.state")
    digest = serializers.CharField(source="batch.digest", help_text="Empty while planning.")
    summary = serializers.CharField(source="batch.summary")
    direction = Choice(models.BatchDirection.values, source="batch.direction")
    reason = serializers.CharField(source="batch.reason")
    proposer = serializers.CharField(source="batch.proposer_name")
    canary = serializers.IntegerField(source="batch.canary")
    at_once = serializers.IntegerField(source="batch.at_once")
    requested = serializers.IntegerField(help_text="Plans, left out, and still to be planned.")
    plans = BatchPlan(many=True)
    left_out = LeftOut(many=True)
    approvals = Approval(many=True)
    approvals_needed = serializers.IntegerField()
    error = serializers.CharField(source="batch.error", help_text="Why it stopped.")
    created_at = serializers.DateTimeField(source="batch.created_at")
    started_at = serializers.DateTimeField(source="batch.started_at", allow_null=True)
    finished_at = serializers.DateTimeField(source="batch.finished_at", allow_null=True)
    url = serializers.SerializerMethodField()
    markdown = serializers.SerializerMethodField()

    def get_url(self, overview: Overview) -> str:
        return self.absolute(overview.batch.get_absolute_url())

    def get_markdown(self, overview: Overview) -> str:
        batch = overview.batch
        lines = batch_facts(batch, overview.plans)
        return markdown(f"Batch {batch.pk}: {batch.state}", lines, self.get_url(overview))


class BatchDetail(Batch):
    shapes = serializers.SerializerMethodField(help_text="Each distinct kind of plan, once.")
    may = serializers.SerializerMethodField(help_text="What the caller can do with it now.")

    @extend_schema_field(Shape(many=True))
    def get_shapes(self, overview: Overview) -> Any:
        shapes = shapes_of(overview.batch) if self.context["with_shapes"] else []
        return Shape(shapes, many=True, context=self.context).data

    @extend_schema_field(BatchPowers)
    def get_may(self, overview: Overview) -> dict[str, Any]:
        return BatchPowers(
            deciding_batches.decisions_on(self.context["caller"], overview.batch)
        ).data


class Failures(Endpoint):
    @operation(
        "list_failures",
        "Groups of releases that fail in the same way, largest first",
        query=FailureFilter,
        answer=page_of(Failure),
    )
    def get(self, request: Request) -> Response:
        groups: Any = failure_groups(matching(visible_releases(self.caller), self.query))
        return self.page(Failure, groups, by_offset)


class BatchEndpoint(Endpoint):
    def show(self, batch: models.Batch, status: int = 200) -> Response:
        context = {**self._context(), "with_shapes": self.query.get("shapes", True)}
        return Response(BatchDetail(overview_of(self.caller, batch), context=context).data, status)


class Batches(BatchEndpoint):
    @operation(
        "list_batches", "List batches, newest first", query=BatchFilter, answer=page_of(Batch)
    )
    def get(self, request: Request) -> Response:
        batches = visible_batches(self.caller)
        if "state" in self.query:
            batches = batches.filter(state__in=self.query["state"])
        if place := {
            name: self.query[name] for name in ("cluster", "namespace") if name in self.query
        }:
            members = models.Member.objects.filter(batch=OuterRef("pk"), left_out="", **place)
            batches = batches.filter(Exists(members))

        def overviews(rows: Any, limit: int, cursor: Any) -> tuple[list[Overview], Any]:
            found, following = newest_first(rows, limit, cursor)
            return [overview_of(self.caller, batch) for batch in found], following

        return self.page(Batch, batches, overviews)

    @operation(
        "propose_batch",
        "Propose one plan for each release; workers plan them",
        body=BatchProposal,
        answer=BatchDetail,
        status=201,
    )
    def post(self, request: Request) -> Response:
        return self.show(proposing_batches.propose_batch(caller=self.caller, **self.body), 201)


class OneBatch(BatchEndpoint):
    @operation("get_batch", "A batch and its progress", query=WithShapes, answer=BatchDetail)
    def get(self, request: Request, id: int) -> Response:
        return self.show(find_batch(self.caller, id))


class Approve(BatchEndpoint):
    @operation("approve_batch", "Approve every plan of a batch", body=Consent, answer=BatchDetail)
    def post(self, request: Request, id: int) -> Response:
        batch = find_batch(self.caller, id)
        return self.show(
            deciding_batches.approve_batch(caller=self.caller, batch=batch, **self.body)
        )


class Reject(BatchEndpoint):
    @operation("reject_batch", "Reject a proposed batch", body=Reason, answer=BatchDetail)
    def post(self, request: Request, id: int) -> Response:
        batch = find_batch(self.caller, id)
        return self.show(
            deciding_batches.reject_batch(caller=self.caller, batch=batch, **self.body)
        )


class Cancel(BatchEndpoint):
    @operation("cancel_batch", "Cancel; runs stop at safe steps", body=Reason, answer=BatchDetail)
    def post(self, request: Request, id: int) -> Response:
        batch = find_batch(self.caller, id)
        return self.show(
            deciding_batches.cancel_batch(caller=self.caller, batch=batch, **self.body)
        )
