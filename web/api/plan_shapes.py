"""A plan as it is asked for and as it is shown."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from recovery import models
from recovery.deciding import powers_over
from recovery.planning.timeouts import MAX_SECONDS
from recovery.plans.outcomes import is_recovered
from recovery.plans.queries import open_plans_of, rejected_before, release_of
from recovery.secret_changes import secret_changes
from recovery.steps.actions import Action, Direction
from web.api.edit_shapes import MAX_OPEN_PLANS, AppliedEdit, OpenPlan, Purpose, Rendering
from web.api.fix_shapes import Fix, PullRequest
from web.api.outcome_shapes import NO_OUTCOME, Outcome
from web.api.paging import Paged
from web.api.shapes import Choice, Input, Note, Output, Reason, strings
from web.summaries import markdown, plan_lines, plan_title

MOST_CHOICES = 10_000


def _seconds(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=MAX_SECONDS, **options)


class PlanFilter(Paged):
    release = serializers.CharField(required=False, help_text="CLUSTER/NAMESPACE/NAME")
    cluster = serializers.CharField(required=False, max_length=253)
    namespace = serializers.CharField(required=False, max_length=253)
    state = serializers.ListField(child=Choice(models.State.values), required=False)
    proposer = serializers.CharField(required=False, max_length=150)

    def validate_release(self, ref: str) -> str:
        if ref.count("/") != 2:
            raise serializers.ValidationError("A release's id is CLUSTER/NAMESPACE/NAME.")
        return ref


class Proposal(Purpose, Reason):
    actions = serializers.DictField(
        child=Choice(Action),
        default=dict,
        help_text="By key or Kind/name. A resource left out takes its recommended action.",
    )
    confirm = strings(default=list, max_length=MOST_CHOICES)
    take_fields = strings(default=list, max_length=MOST_CHOICES)
    skip_hooks = strings(default=list, max_length=MOST_CHOICES)
    restart = strings(
        required=False,
        allow_null=True,
        max_length=MOST_CHOICES,
        help_text="Workloads whose pods are restarted. By default those that read a ConfigMap or "
        "Secret that an edit changes.",
    )
    timeout = _seconds(required=False, allow_null=True, help_text="Seconds, for each wait.")


class Confirmations(Input):
    confirm = strings(
        default=list, max_length=MOST_CHOICES, help_text="The old plan's are never carried over."
    )


class Consent(Note):
    digest = serializers.CharField(max_length=200, help_text="Of the plan as the approver saw it.")
    break_glass = serializers.BooleanField(
        default=False, help_text="An admin approves their own plan; needs a reason."
    )


class Extension(Note):
    seconds = _seconds(help_text="Added to the wait that is running now.")


class Remark(Input):
    text = serializers.CharField(max_length=4000)


class Step(Output):
    position = serializers.IntegerField()
    operation = serializers.CharField()
    resource_key = serializers.CharField()
    description = serializers.CharField()
    irreversible = serializers.BooleanField(help_text="The first is the point of no return.")
    state = Choice(models.StepState.values)
    result = serializers.CharField()
    started_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)
    deadline = serializers.DateTimeField(allow_null=True, help_text="When its wait gives up.")


class StepDetail(Step):
    manifest = serializers.CharField(help_text="Masked YAML of what it creates or deletes.")


class Approval(Output):
    approver = serializers.CharField(source="approver_name")
    via = serializers.CharField(help_text="The bot that carried it.")
    break_glass = serializers.BooleanField()
    reason = serializers.CharField()
    at = serializers.DateTimeField()


class Comment(Output):
    id = serializers.IntegerField()
    author = serializers.CharField(source="author_name")
    text = serializers.CharField()
    at = serializers.DateTimeField()


class Backup(Output):
    id = serializers.IntegerField()
    kind = serializers.CharField()
    namespace = serializers.CharField()
    name = serializers.CharField()
    at = serializers.DateTimeField()
    expired = serializers.BooleanField()


class SecretChange(Output):
    resource = serializers.CharField(source="identity", help_text="Its kind and name.")
    namespace = serializers.CharField(source="identity.namespace")
    changed = strings(help_text="Paths whose values differ from the live ones.")
    same = strings()


class Powers(Output):
    approve = serializers.BooleanField()
    break_glass = serializers.BooleanField()
    reject = serializers.BooleanField()
    cancel = serializers.BooleanField()
    replan = serializers.BooleanField()
    comment = serializers.BooleanField()
    download_backups = serializers.BooleanField()
    extend = serializers.BooleanField()
    force_stop = serializers.BooleanField()
    why_not_approve = serializers.CharField()


class RejectedPlan(Output):
    id = serializers.IntegerField()
    error = serializers.CharField(help_text="Who rejected it, and why.")


class Plan(Output):
    id = serializers.IntegerField()
    release = serializers.CharField(source="ref")
    state = Choice(models.State.values)
    digest = serializers.CharField()
    summary = serializers.CharField()
    direction = Choice(Direction)
    target = serializers.IntegerField(allow_null=True)
    candidate = serializers.SerializerMethodField()
    goal = serializers.CharField(source="choices.goal", allow_null=True, help_text="As proposed.")
    undo = serializers.IntegerField(source="choices.undo", allow_null=True)
    edits = AppliedEdit(source="choices.edits", many=True, default=list)
    rendering = Rendering(source="choices.rendering", allow_null=True)
    reason = serializers.CharField()
    proposer = serializers.CharField(source="proposer_name")
    via = serializers.CharField(
        source="proposer_via", help_text="The bot or agent that carried it."
    )
    impact = serializers.DictField(child=strings())
    will_fail_again = strings(help_text="Why the same chart will be refused again, if it will.")
    still_differs = strings()
    fix = Fix(allow_null=True, help_text="Null if the release's source needs no change.")
    pull_request = PullRequest(allow_null=True)
    outcome = serializers.SerializerMethodField()
    recovered = serializers.SerializerMethodField(
        help_text="Whether the release was seen to serve after it. Null while it is open, and for "
        "an adoption or an uninstall."
    )
    steps = Step(many=True)
    approvals = Approval(many=True)
    approvals_needed = serializers.IntegerField()
    needs_admin = serializers.BooleanField()
    timeout = serializers.IntegerField(source="wait_seconds", help_text="Seconds, for each wait.")
    error = serializers.CharField(help_text="Why it failed, went stale or was rejected.")
    stale_changes = strings()
    cancel_requested = serializers.BooleanField()
    revision = serializers.IntegerField(allow_null=True, help_text="The one that it wrote.")
    batch = serializers.IntegerField(source="member.batch_id", allow_null=True)
    replaces = serializers.IntegerField(source="replaces_id", allow_null=True)
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()
    started_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)
    url = serializers.SerializerMethodField()
    markdown = serializers.SerializerMethodField()

    @extend_schema_field(Outcome)
    def get_outcome(self, plan: models.Plan) -> dict[str, Any]:
        return Outcome(NO_OUTCOME | plan.outcome).data

    def get_recovered(self, plan: models.Plan) -> bool | None:
        return is_recovered(plan)

    def get_candidate(self, plan: models.Plan) -> str | None:
        return plan.candidate or None

    def get_url(self, plan: models.Plan) -> str:
        return self.absolute(plan.get_absolute_url())

    def get_markdown(self, plan: models.Plan) -> str:
        return markdown(plan_title(plan), plan_lines(plan), self.get_url(plan))


class PlanDetail(Plan):
    choices = serializers.DictField(help_text="The proposal, with every action listed.")
    resources = serializers.ListField(
        child=serializers.DictField(),
        help_text="Each with its verdict, action and changes. `applied` is false on a change "
        "where the live value stays.",
    )
    steps = StepDetail(many=True)
    comments = Comment(many=True)
    backups = Backup(many=True)
    may = serializers.SerializerMethodField(help_text="What the caller can do with it now.")

    open_plans = serializers.SerializerMethodField(help_text="The release's other open plans.")
    rejected_before = serializers.SerializerMethodField(help_text="For the same trouble.")
    firing = serializers.SerializerMethodField(help_text="The release's alerts, while it is open.")
    secret_changes = serializers.SerializerMethodField(
        help_text="Which supplied secret values really change. Only for an approver (audited)."
    )

    @extend_schema_field(SecretChange(many=True))
    def get_secret_changes(self, plan: models.Plan) -> Any:
        changes = secret_changes(caller=self.context["caller"], plan=plan)
        return SecretChange(changes, many=True).data

    @extend_schema_field(OpenPlan(many=True))
    def get_open_plans(self, plan: models.Plan) -> Any:
        others = open_plans_of(self.context["caller"], plan.ref).exclude(pk=plan.pk)
        return OpenPlan(others[:MAX_OPEN_PLANS], many=True).data

    @extend_schema_field(RejectedPlan(allow_null=True))
    def get_rejected_before(self, plan: models.Plan) -> Any:
        earlier = rejected_before(self.context["caller"], plan)
        return earlier and RejectedPlan(earlier).data

    def get_firing(self, plan: models.Plan) -> str:
        release = release_of(self.context["caller"], plan) if plan.is_open else None
        return release.firing if release else ""

    @extend_schema_field(Powers)
    def get_may(self, plan: models.Plan) -> dict[str, Any]:
        return Powers(powers_over(self.context["caller"], plan)).data
