"""The live comparison with its choices, for a revision or a candidate, and the controller."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from access.caller import Caller
from recovery.choices.available import Offer, ReleaseComparison
from recovery.comparing import compare_with_candidate, compare_with_revision, preview_plan
from recovery.pausing import pause_release, resume_release
from recovery.planning.preflight import upgrade_warnings, whole_upgrade_warnings
from recovery.planning.repeating import edit_json
from recovery.planning.suggested_edits import suggested_edits
from recovery.plans.queries import open_plans_of
from recovery.steps.actions import Action, Direction
from releases.candidates import find_candidate, submit_candidate
from releases.compare import result
from releases.compare.result import Result
from releases.helm.manifest import MAX_UPLOAD_BYTES
from releases.helm.upload import TOO_LARGE
from releases.mirror.queries import find_release
from releases.models import Candidate as CandidateRow
from web.api.controller_shapes import Controller
from web.api.edit_shapes import (
    MAX_OPEN_PLANS,
    AppliedEdit,
    OpenPlan,
    Purpose,
    Rendering,
    SuggestedEdit,
)
from web.api.endpoint import Endpoint, Upload, operation
from web.api.releases import ref_of
from web.api.shapes import Choice, Input, Output, Reason, revision_number, strings


class Detail(Input):
    yaml = serializers.BooleanField(default=False, help_text="Add both sides as masked YAML.")


class DiffQuery(Detail):
    target = revision_number(required=False, help_text="By default the newest revision.")


class Change(Output):
    path = serializers.CharField()
    live = serializers.JSONField(allow_null=True)
    target = serializers.JSONField(allow_null=True)
    immutable = serializers.BooleanField()
    reason = serializers.CharField()
    owner = serializers.CharField(help_text="The field manager that holds it against Helm.")


def by_action(help_text: str) -> serializers.DictField:
    return serializers.DictField(child=serializers.CharField(), help_text=help_text)


class Resource(Output):
    key = serializers.CharField()
    group = serializers.CharField()
    kind = serializers.CharField()
    namespace = serializers.CharField(help_text="Empty for a cluster-scoped resource.")
    name = serializers.CharField()
    verdict = Choice(result.Verdict)
    reason = serializers.CharField()
    actions = serializers.ListField(child=Choice(Action))
    recommended = Choice(Action, allow_null=True)
    changes = Change(many=True)
    consequences = by_action("What each available action would do.")
    withheld = by_action("Why an action is not available.")
    confirmations = by_action("Actions that need the key in the plan's `confirm`, and why.")
    failing = serializers.CharField(help_text="Why it fails though in sync; needs confirming.")
    unchecked = strings()
    live_yaml = serializers.CharField(required=False)
    target_yaml = serializers.CharField(required=False)


class Hook(Output):
    name = serializers.CharField(help_text="May go in a plan's `skip_hooks`.")
    kind = serializers.CharField()
    event = serializers.CharField()
    description = serializers.CharField()


class Restart(Output):
    key = serializers.CharField(source="identity.key", help_text="May go in a plan's `restart`.")
    kind = serializers.CharField(source="identity.kind")
    name = serializers.CharField(source="identity.name")
    reads = strings(help_text="The ConfigMaps and Secrets of its pods that the target changes.")
    recommended = serializers.BooleanField(help_text="Whether a plan restarts it by default.")
    withheld = serializers.CharField(help_text="Why it cannot be restarted, if so.")


class Diff(Output):
    target = serializers.IntegerField(allow_null=True)
    direction = Choice(Direction)
    ok = serializers.BooleanField(help_text="Whether `helm upgrade` to this would be accepted.")
    result = Choice(Result, help_text="`unknown` if a part could not be checked.")
    blockers = strings(help_text="What would stop `helm upgrade`.")
    unknowns = strings(help_text="Those of `blockers` that only could not be checked.")
    warnings = strings(help_text="What `helm upgrade` would accept, but loses data or cannot work.")
    obstacles = strings(help_text="Why no plan can be proposed now.")
    resources = Resource(many=True)
    hooks = Hook(many=True)
    restarts = Restart(many=True)
    controller = Controller(allow_null=True)
    goal = serializers.CharField(help_text="finish, back, adopt, deploy, undo or uninstall.")
    confirmation = serializers.CharField(help_text="If set, a plan needs `goal` in its `confirm`.")
    edits = AppliedEdit(many=True)
    other_fields = strings(help_text="If there are any, a plan needs `other-fields` in `confirm`.")
    rendering = Rendering(allow_null=True, help_text="Set if Helm rendered the target.")
    suggested_edits = SuggestedEdit(many=True, help_text="Evident fixes.")
    open_plans = OpenPlan(many=True, help_text="Read these before proposing another.")


class Candidate(Diff):
    id = serializers.CharField()
    deployable = serializers.BooleanField(help_text="Whether the goal `deploy` can take it.")


def _diff(caller: Caller, ref: str, compared: ReleaseComparison, with_yaml: bool) -> dict[str, Any]:
    return {
        "goal": compared.goal,
        "confirmation": compared.confirmation,
        "edits": [edit_json(each) for each in compared.edits],
        "other_fields": compared.other_fields,
        "rendering": compared.rendering and asdict(compared.rendering),
        "suggested_edits": [asdict(each) for each in suggested_edits(compared)],
        "open_plans": open_plans_of(caller, ref)[:MAX_OPEN_PLANS],
        "deployable": compared.comparison.target.record is not None,
        "target": compared.target,
        "direction": compared.direction,
        "ok": compared.comparison.ok,
        "result": compared.comparison.result,
        "blockers": compared.comparison.blockers,
        "unknowns": compared.comparison.unknowns,
        "warnings": upgrade_warnings(compared.comparison),
        "obstacles": compared.obstacles,
        "resources": [
            _resource(r, compared.offers, with_yaml) for r in compared.comparison.resources
        ],
        "hooks": compared.hooks,
        "restarts": compared.restarts,
        "controller": compared.controller,
    }


def _checked(caller: Caller, candidate: CandidateRow, with_yaml: bool) -> dict[str, Any]:
    compared = compare_with_candidate(caller=caller, candidate=candidate)
    warnings, _ = whole_upgrade_warnings(candidate.cluster.connect(), compared.comparison)
    diff = _diff(caller, candidate.ref, compared, with_yaml)
    return {**diff, "id": candidate.pk, "warnings": warnings}


def _resource(
    resource: result.Resource, offers: Mapping[str, Offer], with_yaml: bool
) -> dict[str, Any]:
    offer = offers.get(resource.key, Offer())
    sides = {}
    if with_yaml:
        sides = {"live_yaml": resource.live_text, "target_yaml": resource.target_text}
    return {
        **vars(resource.identity),
        **vars(offer),
        **sides,
        "key": resource.key,
        "verdict": resource.verdict,
        "reason": resource.reason,
        "actions": offer.actions,
        "changes": resource.changes,
        "unchecked": resource.unchecked,
    }


class LiveDiff(Endpoint):
    @operation("diff_release", "Compare the cluster with a revision", query=DiffQuery, answer=Diff)
    def get(self, request: Request, **ref: str) -> Response:
        release = find_release(self.caller, ref_of(ref))
        compared = compare_with_revision(
            caller=self.caller, release=release, target=self.query.get("target")
        )
        return self.answer(Diff, _diff(self.caller, release.ref, compared, self.query["yaml"]))


class Candidates(Endpoint):
    @operation(
        "submit_candidate",
        "Compare the cluster with rendered manifests",
        query=Detail,
        upload=Upload("application/yaml", MAX_UPLOAD_BYTES, TOO_LARGE),
        answer=Candidate,
        status=201,
    )
    def post(self, request: Request, **ref: str) -> Response:
        candidate = submit_candidate(caller=self.caller, ref=ref_of(ref), upload=self.upload)
        return self.answer(Candidate, _checked(self.caller, candidate, self.query["yaml"]), 201)


class OneCandidate(Endpoint):
    @operation("get_candidate", "Compare a candidate again", query=Detail, answer=Candidate)
    def get(self, request: Request, id: str) -> Response:
        candidate = find_candidate(self.caller, id)
        return self.answer(Candidate, _checked(self.caller, candidate, self.query["yaml"]))


class Preview(Endpoint):
    @operation(
        "preview_plan",
        "Compare as a plan would, without proposing it",
        query=Detail,
        body=Purpose,
        answer=Diff,
        remembered=False,
    )
    def post(self, request: Request) -> Response:
        compared = preview_plan(caller=self.caller, **self.body)
        return self.answer(Diff, _diff(self.caller, self.body["ref"], compared, self.query["yaml"]))


class Pause(Endpoint):
    @operation("pause_release", "Pause the release's controller", body=Reason, answer=Controller)
    def post(self, request: Request, **ref: str) -> Response:
        release = find_release(self.caller, ref_of(ref))
        return self.answer(
            Controller, pause_release(caller=self.caller, release=release, **self.body)
        )


class Resume(Endpoint):
    @operation("resume_release", "Resume the release's controller", body=Reason, answer=Controller)
    def post(self, request: Request, **ref: str) -> Response:
        release = find_release(self.caller, ref_of(ref))
        return self.answer(
            Controller, resume_release(caller=self.caller, release=release, **self.body)
        )
