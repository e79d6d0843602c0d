"""Releases as the mirror knows them, and why they are in trouble."""

from typing import Any

from django.db.models import Count, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from access.refusals import BadInput, Unavailable
from recovery.suggesting import Ways, find_ways
from releases.diagnosis.report import Diagnosis, diagnose, recorded_causes
from releases.diagnosis.summary import CAUSES
from releases.incidents import open_incident, remember_causes
from releases.kube.client import KubeError
from releases.masking.hiding import redact
from releases.mirror.order import page_by_key
from releases.mirror.queries import find_release, visible_releases
from releases.models import Health
from releases.models import Release as ReleaseRow
from releases.search import search_releases
from releases.workloads.judge import Condition
from web.api.controller_shapes import Controller
from web.api.endpoint import Endpoint, operation
from web.api.incident_shapes import Incident
from web.api.paging import Paged, page_of
from web.api.shapes import Choice, Input, Output, strings
from web.summaries import markdown, release_lines, release_path, release_title


class Place(Input):
    cluster = serializers.CharField(required=False, max_length=253)
    namespace = serializers.CharField(required=False, max_length=253)


class ReleaseFilter(Place, Paged):
    name = serializers.CharField(required=False, max_length=253)
    health = serializers.ListField(child=Choice(Health.values), required=False)
    condition = serializers.ListField(child=Choice(Condition), required=False)
    cause = serializers.ListField(child=Choice(CAUSES), required=False)
    q = serializers.CharField(
        required=False,
        max_length=4000,
        help_text="Words that must each occur in its id, chart and version, cause or error.",
    )
    cursor = serializers.CharField(  # type: ignore[assignment]
        required=False, max_length=80, help_text="Opaque: follow `next`."
    )


class Depth(Input):
    live = serializers.BooleanField(default=True, help_text="False leaves the cluster unasked.")


class Alert(Output):
    name = serializers.CharField()
    since = serializers.DateTimeField()
    summary = serializers.CharField()


class Release(Output):
    id = serializers.CharField(source="ref")
    cluster = serializers.CharField(source="cluster.name")
    namespace = serializers.CharField()
    name = serializers.CharField()
    revision = serializers.IntegerField()
    status = serializers.CharField(help_text="Helm's status of the newest revision.")
    health = Choice(Health.values, help_text="What Helm thinks of it.")
    condition = Choice(Condition, help_text="Whether it works.")
    condition_reason = serializers.CharField()
    condition_since = serializers.DateTimeField()
    alerts = Alert(source="firing_alerts", many=True, help_text="Those that are firing.")
    paused_by = serializers.CharField(help_text="Who paused its controller in Refloat, if anyone.")
    paused_at = serializers.DateTimeField(
        allow_null=True, help_text="Or when Refloat first saw it."
    )
    last_good_revision = serializers.IntegerField(allow_null=True)
    summary = serializers.CharField()
    cause = serializers.CharField()
    chart = serializers.CharField()
    chart_version = serializers.CharField()
    changed_at = serializers.DateTimeField(allow_null=True)
    url = serializers.SerializerMethodField()
    markdown = serializers.SerializerMethodField()

    def get_url(self, release: ReleaseRow) -> str:
        return self.absolute(release_path(release))

    def get_markdown(self, release: ReleaseRow) -> str:
        return markdown(release_title(release), release_lines(release), self.get_url(release))


class Revision(Output):
    revision = serializers.IntegerField(source="number")
    status = serializers.CharField()
    description = serializers.CharField()
    succeeded = serializers.BooleanField()
    chart_version = serializers.CharField()
    app_version = serializers.CharField()
    deployed_at = serializers.DateTimeField(allow_null=True)
    deleted_at = serializers.DateTimeField(allow_null=True)
    problem = serializers.CharField(help_text="Why its record cannot be read, if it cannot.")


class Evidence(Output):
    # A serializer has a `label` of its own.
    title = serializers.CharField(source="label")
    text = serializers.CharField()


class Cause(Output):
    code = serializers.CharField()
    title = serializers.CharField()
    detail = serializers.CharField()
    fix = serializers.CharField()
    inferred = serializers.BooleanField()
    resource_key = serializers.CharField()
    evidence = Evidence(many=True)


class Suggestion(Output):
    title = serializers.CharField()
    request = serializers.JSONField(help_text="The body for `POST plans/`, less `reason`.")
    condition = serializers.ChoiceField(
        list(Condition), source="predicted.condition", help_text="As it is predicted afterwards."
    )
    reason = serializers.CharField(source="predicted.reason")
    risks = strings(help_text="What its plan would warn of.")


class Findings(Output):
    revisions = Revision(many=True)
    revision_to_finish = serializers.IntegerField(
        allow_null=True, help_text="The newest upgrade that did not work, rollbacks aside."
    )
    revision_to_go_back_to = serializers.IntegerField(
        allow_null=True, help_text="The last good one, unless an alert followed its upgrade."
    )
    incident = Incident(allow_null=True, help_text="The open one.")
    controller = Controller(allow_null=True, help_text="Null unless `live`.")
    causes = Cause(many=True)
    suggestions = Suggestion(
        many=True,
        help_text="The ways out that the planner accepts, best first. Empty unless `live`. A "
        "controller that manages the release has to be paused first.",
    )
    headline = serializers.CharField()
    outages = strings()
    applied = strings(help_text="What the failed attempt has already changed.")
    unchecked = strings()
    live = serializers.BooleanField(help_text="False if the causes rest on Helm's records alone.")
    synced_at = serializers.DateTimeField(allow_null=True)


class ReleaseDetail(Release, Findings):
    pass


class HealthCounts(Output):
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="By health.")
    conditions = serializers.DictField(child=serializers.IntegerField())


def matching(releases: QuerySet[ReleaseRow], query: dict[str, Any]) -> QuerySet[ReleaseRow]:
    lookups = {
        "cluster": "cluster__name",
        "namespace": "namespace",
        "name": "name",
        "health": "health__in",
        "condition": "condition__in",
        "cause": "cause__in",
    }
    releases = releases.filter(**{lookups[name]: query[name] for name in lookups if name in query})
    return search_releases(releases, query.get("q", ""))


class Releases(Endpoint):
    @operation(
        "list_releases", "List releases, worst first", query=ReleaseFilter, answer=page_of(Release)
    )
    def get(self, request: Request) -> Response:
        releases = matching(visible_releases(self.caller), self.query)
        return self.page(Release, releases, page_by_key)


class Counts(Endpoint):
    @operation(
        "count_releases", "Count releases by health and condition", query=Place, answer=HealthCounts
    )
    def get(self, request: Request) -> Response:
        releases = matching(visible_releases(self.caller), self.query).order_by()
        counts = dict.fromkeys(Health.values, 0)
        conditions = {each.value: 0 for each in Condition}
        found = releases.values_list("health", "condition").annotate(Count("pk"))
        for health, condition, count in found:
            counts[health] += count
            conditions[condition] += count
        return self.answer(HealthCounts, {"counts": counts, "conditions": conditions})


class OneRelease(Endpoint):
    @operation(
        "get_release", "A release, its revisions and causes", query=Depth, answer=ReleaseDetail
    )
    def get(self, request: Request, **ref: str) -> Response:
        release = find_release(self.caller, ref_of(ref))
        diagnosis, ways = self._diagnose(release)
        if live := ways is not None:
            remember_causes(release, diagnosis.causes)
        revisions = list(release.loaded_history.values())
        known = {"revisions": revisions, "synced_at": release.cluster.synced_at}
        findings = {**vars(diagnosis), **known, "live": live}
        findings["revision_to_finish"] = release.revision_to_finish()
        findings["revision_to_go_back_to"] = release.revision_to_go_back_to()
        findings["incident"] = open_incident(release)
        findings["controller"] = ways.controller if ways else None
        findings["suggestions"] = ways.suggestions if ways else []
        shown = self.answer(Release, release).data
        lines = release_lines(release, diagnosis.causes, diagnosis.outages)
        shown["markdown"] = markdown(release_title(release), lines, shown["url"])
        return Response({**shown, **self.answer(Findings, findings).data})

    def _diagnose(self, release: ReleaseRow) -> tuple[Diagnosis, Ways | None]:
        unchecked: tuple[str, ...] = ()
        if self.query["live"]:
            try:
                ways = find_ways(caller=self.caller, release=release)
                # The first is the failed attempt, which the diagnosis is about.
                first = next((each.comparison for each in ways.compared.values()), None)
                return diagnose(caller=self.caller, release=release, comparison=first), ways
            except (KubeError, BadInput, Unavailable) as error:
                unchecked = (f"The cluster was not compared: {redact(str(error))}",)
        recorded = Diagnosis(release.summary, causes=recorded_causes(release), unchecked=unchecked)
        return recorded, None


def ref_of(path: dict[str, str]) -> str:
    return f"{path['cluster']}/{path['namespace']}/{path['name']}"
