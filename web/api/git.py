"""A release's source in Git, and a plan's patch and pull request."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from access.refusals import NotFound
from recovery.batches.queries import find_batch
from recovery.git import pull_requests, sources
from recovery.git.hosts import link_to
from recovery.plans.queries import find_plan
from releases.mirror.queries import find_release, visible_releases
from releases.models import Source as SourceRow
from web.api.endpoint import Endpoint, operation
from web.api.fix_shapes import PullRequest
from web.api.plan_shapes import PlanDetail
from web.api.releases import Place, matching, ref_of
from web.api.shapes import Input, Output, strings


class NewSource(Input):
    repository = serializers.CharField(max_length=500, help_text="As an admin added it.")
    branch = serializers.CharField(max_length=255)
    path = serializers.CharField(
        max_length=1000, help_text="May hold {cluster}, {namespace} and {name}."
    )


class NewSources(NewSource, Place):
    releases = strings(required=False, max_length=sources.MAX_RELEASES, help_text="By default all.")


class ProposedSource(Output):
    repository = serializers.CharField()
    branch = serializers.CharField()
    path = serializers.CharField()


class Source(ProposedSource):
    release = serializers.CharField(source="ref")
    url = serializers.SerializerMethodField()

    def get_url(self, source: SourceRow) -> str:
        return link_to(source)


class SourceList(Output):
    results = Source(many=True)


class Patch(Output):
    patch = serializers.CharField(help_text="A unified diff, masked. Empty if nothing changes.")
    left_out = strings(help_text="The paths of the values that it does not change.")
    reasons = serializers.DictField(child=serializers.CharField(), help_text="Why, by path.")
    snippet = serializers.CharField()


class PullRequestList(Output):
    results = PullRequest(many=True)
    problems = strings(help_text="Why others could not be opened.")


class OneSource(Endpoint):
    @operation("get_source", "The file that holds the release's values", answer=Source)
    def get(self, request: Request, **ref: str) -> Response:
        source = sources.source_of(find_release(self.caller, ref_of(ref)).ref)
        if source is None:
            raise NotFound(
                "This release has no source yet. An approver can set it.", code="no_source"
            )
        return self.answer(Source, source)

    @operation("set_source", "Set it", body=NewSource, answer=Source)
    def put(self, request: Request, **ref: str) -> Response:
        release = find_release(self.caller, ref_of(ref))
        (source,) = sources.set_sources(caller=self.caller, releases=[release], **self.body)
        return self.answer(Source, source)

    @operation("remove_source", "Forget it", status=204)
    def delete(self, request: Request, **ref: str) -> Response:
        sources.remove_source(caller=self.caller, release=find_release(self.caller, ref_of(ref)))
        return Response(status=204)


class SourceProposal(Endpoint):
    @operation("propose_source", "A Flux release's source, from the cluster", answer=ProposedSource)
    def get(self, request: Request, **ref: str) -> Response:
        found = sources.proposed_source(self.caller, find_release(self.caller, ref_of(ref)))
        if found is None:
            raise NotFound("Flux's objects lead to none of the added repositories.")
        return self.answer(ProposedSource, found)


class Sources(Endpoint):
    @operation("set_sources", "Set many by a pattern", body=NewSources, answer=SourceList)
    def post(self, request: Request) -> Response:
        body = self.body
        releases = (
            [find_release(self.caller, each) for each in body["releases"]]
            if "releases" in body
            else list(matching(visible_releases(self.caller), body)[: sources.MAX_RELEASES + 1])
        )
        place = {name: body[name] for name in ("repository", "branch", "path")}
        results = sources.set_sources(caller=self.caller, releases=releases, **place)
        return self.answer(SourceList, {"results": results})


class PlanPatch(Endpoint):
    @operation("get_patch", "The plan's fix as a diff of its source", answer=Patch)
    def get(self, request: Request, id: int) -> Response:
        plan = find_plan(self.caller, id)
        return self.answer(Patch, pull_requests.patch_of(caller=self.caller, plan=plan))


class PlanPullRequest(Endpoint):
    @operation("open_pull_request", "Open the fix's pull request, once", answer=PlanDetail)
    def post(self, request: Request, id: int) -> Response:
        pull_requests.open_pull_request(caller=self.caller, plan=find_plan(self.caller, id))
        return self.answer(PlanDetail, find_plan(self.caller, id))


class BatchPullRequests(Endpoint):
    @operation("open_pull_requests", "Open one for each repository", answer=PullRequestList)
    def post(self, request: Request, id: int) -> Response:
        batch = find_batch(self.caller, id)
        problems = pull_requests.open_pull_requests(caller=self.caller, batch=batch)
        results = pull_requests.pull_requests_of(self.caller, batch)
        return self.answer(PullRequestList, {"results": results, "problems": problems})
