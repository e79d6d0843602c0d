from functools import cached_property

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from audit.fields import SealedField
from releases.models import Fix


class State(models.TextChoices):
    PROPOSED = "proposed"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    STALE = "stale"


ACTIVE = (State.QUEUED, State.RUNNING)
OPEN = (State.PROPOSED, *ACTIVE)
LEFT_WORK = Q(state="succeeded") & ~Q(still_differs=[], will_fail_again=[])


class Plan(models.Model):
    """What was proposed never changes; only the state and its outcome do."""

    # Names, not keys: a plan outlives its cluster's and its release's rows.
    cluster = models.CharField(max_length=253)
    namespace = models.CharField(max_length=253)
    name = models.CharField(max_length=253)

    direction = models.CharField(max_length=16)
    target = models.PositiveIntegerField(null=True)
    candidate = models.CharField(max_length=64, blank=True)
    # The newest revision when it was proposed; the plan writes the next one.
    newest = models.PositiveIntegerField(null=True)
    # Whose hooks it runs: "install", "upgrade", "rollback", or nobody's.
    operation = models.CharField(max_length=16, blank=True)
    reason = models.TextField()
    # The request's `actions` (every one spelled out), `confirm`, `take_fields` and `skip_hooks`.
    choices = models.JSONField(default=dict)
    summary = models.TextField()
    # Each touched resource: key, kind, namespace, name, verdict, action and masked changes.
    resources = models.JSONField(default=list)
    # Sentences under each of: data, downtime, restarts, addresses, jobs, unchecked, warnings.
    impact = models.JSONField(default=dict)
    still_differs = models.JSONField(default=list)
    # Why the same chart will be refused again; empty if it will not.
    will_fail_again = models.JSONField(default=list)
    # The predicted condition with its findings, and after the run the observed one.
    outcome = models.JSONField(default=dict)
    # A plan that writes Roles or bindings.
    needs_admin = models.BooleanField(default=False)
    digest = models.CharField(max_length=128)
    # Keyed digests of the things the plan rests on, by name, to tell which one changed.
    premises = models.JSONField(default=dict)
    # Seconds that each wait may take. None for a plan from before this could be chosen.
    timeout = models.PositiveIntegerField(null=True)
    # The steps' arguments and the records they work from.
    script = SealedField()

    proposer = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    proposer_name = models.CharField(max_length=150)
    # The bot or the agent that carried the proposal.
    proposer_via = models.CharField(max_length=150, blank=True, default="", db_default="")
    # If a bot proposed it: who made the bot's token. For the two-person rule, that is the proposer.
    token_maker = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    approvals_needed = models.PositiveSmallIntegerField(default=1)
    replaces = models.ForeignKey(
        "self", null=True, on_delete=models.SET_NULL, related_name="replacements"
    )

    state = models.CharField(max_length=16, choices=State, default=State.PROPOSED, db_index=True)
    # Why it failed, went stale, or was rejected or cancelled.
    error = models.TextField(blank=True)
    stale_changes = models.JSONField(default=list)
    # The revision that it wrote.
    revision = models.PositiveIntegerField(null=True)
    # The UID of that revision's record: someone else can write one with the same number.
    record_uid = models.CharField(max_length=64, blank=True)
    cancel_requested = models.TextField(blank=True)
    # For a running plan with an error: the state that it ends in once its record is closed.
    ending = models.CharField(max_length=16, choices=State, blank=True)

    # When the first attempt after the last good revision began.
    troubled_since = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    woken_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    lease_holder = models.CharField(max_length=64, blank=True)
    lease_until = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["cluster", "namespace", "name"]),
            # So that the list is sorted without reading every plan, each of which is large.
            models.Index(fields=["created_at", "id"], name="plans_by_age"),
            # Triage polls for these, and most plans are not among them.
            models.Index(fields=["state"], condition=LEFT_WORK, name="plans_that_left_work"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "namespace", "name"],
                condition=Q(state__in=["queued", "running"]),
                name="one_active_plan_a_release",
            )
        ]

    def __str__(self) -> str:
        return f"plan {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/plans/{self.pk}/"

    @property
    def ref(self) -> str:
        return f"{self.cluster}/{self.namespace}/{self.name}"

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def is_completed(self) -> bool:
        """Whether every step ran. It has failed all the same if the release does not serve."""
        return self.state == State.SUCCEEDED or bool(self.outcome.get("completed"))

    @cached_property
    def fix(self) -> Fix | None:
        """What the release's source must say for the next deploy to give the same result."""
        return Fix.objects.defer("payload").filter(plan=self.pk).first()

    @cached_property
    def writes_in(self) -> dict[str, bool]:
        """Its scopes, which never change: for each namespace, whether it writes there."""
        return {scope.namespace: scope.writes for scope in self.scopes.all()}

    @property
    def pull_request(self) -> Fix | None:
        return self.fix if self.fix and self.fix.pull_url else None

    @property
    def wait_seconds(self) -> int:
        return self.timeout or int(settings.REFLOAT_WAIT_SECONDS)


class Scope(models.Model):
    """A namespace that a plan reads or writes; empty for cluster-scoped resources."""

    plan = models.ForeignKey(Plan, on_delete=models.CASCADE, related_name="scopes")
    namespace = models.CharField(max_length=253, blank=True)
    writes = models.BooleanField(default=True)

    def __str__(self) -> str:
        return self.namespace or "cluster-wide"


class StepState(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


class Step(models.Model):
    plan = models.ForeignKey(Plan, on_delete=models.CASCADE, related_name="steps")
    position = models.PositiveIntegerField()
    operation = models.CharField(max_length=32)
    resource_key = models.CharField(max_length=64, blank=True)
    description = models.TextField()
    # The first such step is the plan's point of no return.
    irreversible = models.BooleanField(default=False)
    # Masked YAML of what it creates or deletes.
    manifest = models.TextField(blank=True)

    state = models.CharField(max_length=16, choices=StepState, default=StepState.PENDING)
    result = models.TextField(blank=True)
    # What the step noted before acting, so that another worker can finish it. No secret values.
    notes = models.JSONField(default=dict)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    # While it waits: when it gives up.
    deadline = models.DateTimeField(null=True)

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["plan", "position"], name="step_position")]

    def __str__(self) -> str:
        return self.description


class Approval(models.Model):
    plan = models.ForeignKey(Plan, on_delete=models.CASCADE, related_name="approvals")
    approver = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    approver_name = models.CharField(max_length=150)
    # The bot that carried the approval.
    via = models.CharField(max_length=150, blank=True)
    break_glass = models.BooleanField(default=False)
    reason = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["plan", "approver"], name="approve_once")]

    def __str__(self) -> str:
        return f"approval by {self.approver_name}"


class Comment(models.Model):
    plan = models.ForeignKey(Plan, on_delete=models.CASCADE, related_name="comments")
    author_name = models.CharField(max_length=150)
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"comment by {self.author_name}"


class Backup(models.Model):
    """An object as it stood before a plan patched or deleted it."""

    plan = models.ForeignKey(Plan, on_delete=models.CASCADE, related_name="backups")
    kind = models.CharField(max_length=253)
    namespace = models.CharField(max_length=253, blank=True)
    name = models.CharField(max_length=253)
    uid = models.CharField(max_length=64)
    payload = SealedField()
    at = models.DateTimeField(default=timezone.now)
    # The row stays, to say that there was a backup; its payload is empty.
    expired = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["plan", "uid"], name="back_up_once")]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Policy(models.Model):
    """A cluster without a row has the defaults."""

    cluster = models.CharField(max_length=253, unique=True)
    approvals = models.PositiveSmallIntegerField(default=1)
    break_glass = models.BooleanField(default=True)

    def __str__(self) -> str:
        return f"policy of {self.cluster}"


class Freeze(models.Model):
    """While this row exists, no plan starts."""

    by = models.CharField(max_length=150)
    reason = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"freeze by {self.by}"
