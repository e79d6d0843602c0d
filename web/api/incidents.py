"""Incidents, and the work that recoveries have left unfinished."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.plans.queries import find_plan
from recovery.unfinished import dismiss_unfinished, unfinished_plans
from releases.acknowledging import MAX_NOTE, acknowledge
from releases.incidents import find_incident, incidents_under, visible_incidents
from web.api.endpoint import Endpoint, operation
from web.api.fix_shapes import Fix, PullRequest
from web.api.incident_shapes import Incident
from web.api.paging import Paged, newest_first, page_of
from web.api.plans import newest_with_fixes
from web.api.shapes import Choice, Input, Note, Output, strings
from web.incidents import fixes_in, incident_markdown, timeline_of


class IncidentFilter(Paged):
    release = serializers.CharField(
        required=False, max_length=800, help_text="An id, or just CLUSTER or CLUSTER/NAMESPACE."
    )
    state = Choice(["open", "closed"], required=False)


class IncidentCause(Output):
    code = serializers.CharField()
    title = serializers.CharField()
    detail = serializers.CharField()
    fix = serializers.CharField()
    inferred = serializers.BooleanField()
    seen_at = serializers.DateTimeField()


class TimelineItem(Output):
    at = serializers.DateTimeField()
    kind = Choice(
        [
            "revision",
            "condition",
            "cause",
            "warning",
            "alert",
            "pause",
            "plan",
            "approval",
            "incident",
        ]
    )
    state = serializers.CharField()
    text = serializers.CharField()
    actor = serializers.CharField(help_text="Empty unless a person or a bot did it.")
    revision = serializers.IntegerField(allow_null=True)
    plan = serializers.IntegerField(allow_null=True)


class IncidentHistory(Output):
    causes = IncidentCause(many=True)
    timeline = TimelineItem(many=True)
    pull_requests = PullRequest(many=True)
    markdown = serializers.CharField()


class IncidentDetail(Incident, IncidentHistory):
    pass


class UnfinishedWork(Output):
    plan = serializers.IntegerField(source="pk")
    release = serializers.CharField(source="ref")
    since = serializers.DateTimeField(source="finished_at", allow_null=True)
    still_differs = strings()
    will_fail_again = strings()
    fix = Fix(allow_null=True)
    pull_request = PullRequest(allow_null=True)


class Incidents(Endpoint):
    @operation(
        "list_incidents",
        "List incidents, newest first",
        query=IncidentFilter,
        answer=page_of(Incident),
    )
    def get(self, request: Request) -> Response:
        incidents = incidents_under(visible_incidents(self.caller), self.query.get("release", ""))
        if "state" in self.query:
            incidents = incidents.filter(closed_at__isnull=self.query["state"] == "open")
        return self.page(Incident, incidents.defer("causes"), newest_first)


class OneIncident(Endpoint):
    @operation("get_incident", "An incident's causes and timeline", answer=IncidentDetail)
    def get(self, request: Request, id: int) -> Response:
        incident = find_incident(self.caller, id)
        shown = self.answer(Incident, incident).data
        timeline = timeline_of(self.caller, incident)
        markdown = incident_markdown(incident, timeline, shown["url"])
        history = {"causes": incident.ranked_causes, "timeline": timeline, "markdown": markdown}
        history["pull_requests"] = [it for it in fixes_in(timeline) if it.pull_url]
        return Response({**shown, **self.answer(IncidentHistory, history).data})


class Acknowledgement(Input):
    note = serializers.CharField(required=False, allow_blank=True, max_length=MAX_NOTE)
    silence_seconds = serializers.IntegerField(
        required=False, help_text="How long its notifications wait. 0 ends a silence."
    )


class Acknowledge(Endpoint):
    @operation("acknowledge_incident", "Take an incident", body=Acknowledgement, answer=Incident)
    def post(self, request: Request, id: int) -> Response:
        incident = find_incident(self.caller, id)
        return self.answer(
            Incident, acknowledge(caller=self.caller, incident=incident, **self.body)
        )


class Unfinished(Endpoint):
    @operation(
        "list_unfinished",
        "Work that recoveries have left unfinished",
        query=Paged,
        answer=page_of(UnfinishedWork),
    )
    def get(self, request: Request) -> Response:
        return self.page(UnfinishedWork, unfinished_plans(self.caller), newest_with_fixes)


class Dismiss(Endpoint):
    @operation(
        "dismiss_unfinished", "Dismiss a plan's unfinished work", body=Note, answer=UnfinishedWork
    )
    def post(self, request: Request, id: int) -> Response:
        plan, reason = find_plan(self.caller, id), self.body.get("reason", "")
        dismissed = dismiss_unfinished(caller=self.caller, plan=plan, reason=reason)
        return self.answer(UnfinishedWork, dismissed)
