from django.conf import settings
from django.db import models
from django.utils import timezone

from audit.fields import SealedField
from recovery.models import Plan


class BatchState(models.TextChoices):
    """A plan's states, one before them, and one for a mixed end."""

    PLANNING = "planning"
    PROPOSED = "proposed"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    # Some of its plans succeeded, and the others were skipped.
    PARTIAL = "partial"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    STALE = "stale"


APPROVED = (BatchState.QUEUED, BatchState.RUNNING)
OPEN = (BatchState.PLANNING, BatchState.PROPOSED, *APPROVED)


class BatchDirection(models.TextChoices):
    FINISH = "finish", "Finish the upgrade"
    BACK = "back", "Go back to the last good revision"


class Batch(models.Model):
    direction = models.CharField(max_length=16, choices=BatchDirection)
    reason = models.TextField()
    # JSON: the edits, values and chart version for each plan. A value may be a secret.
    edits = SealedField()
    edit_count = models.PositiveSmallIntegerField(default=0)
    timeout = models.PositiveIntegerField(null=True)
    canary = models.PositiveSmallIntegerField()
    at_once = models.PositiveSmallIntegerField()
    # How many releases were asked for, with those that are left out.
    requested = models.PositiveSmallIntegerField()
    digest = models.CharField(max_length=128, blank=True)

    proposer = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    proposer_name = models.CharField(max_length=150)
    # If a bot proposed it: who made the bot's token. For the two-person rule, that is the proposer.
    token_maker = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    # For the audit entries of its plans, which a worker writes later.
    proposer_via = models.CharField(max_length=150, blank=True)
    proposer_address = models.TextField(blank=True)

    state = models.CharField(
        max_length=16, choices=BatchState, default=BatchState.PLANNING, db_index=True
    )
    # Once it is stopped: the state that it takes when its running plans have ended.
    ends_as = models.CharField(max_length=16, choices=BatchState, blank=True)
    error = models.TextField(blank=True)

    created_at = models.DateTimeField(default=timezone.now)
    woken_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"batch {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/batches/{self.pk}/"

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def summary(self) -> str:
        edits = f", with {self.edit_count} edit{'s' * (self.edit_count > 1)}"
        return self.get_direction_display() + (edits if self.edit_count else "")


class Member(models.Model):
    """One release of a batch: it has a plan, is left out, or is still to be planned."""

    batch = models.ForeignKey(Batch, on_delete=models.CASCADE, related_name="members")
    position = models.PositiveSmallIntegerField()
    cluster = models.CharField(max_length=253)
    namespace = models.CharField(max_length=253)
    name = models.CharField(max_length=253)

    plan = models.OneToOneField(Plan, null=True, on_delete=models.PROTECT, related_name="member")
    # Why it has no plan.
    left_out = models.TextField(blank=True)
    # A worker is planning it. After this time, another may try.
    claimed_until = models.DateTimeField(null=True)
    # Plans with the same number do the same kind of thing. `differences` are from the first.
    shape = models.PositiveSmallIntegerField(default=0)
    differences = models.JSONField(default=list)

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["batch", "position"], name="member_position")
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def ref(self) -> str:
        return f"{self.cluster}/{self.namespace}/{self.name}"


UNPLANNED = models.Q(plan=None, left_out="")


def batch_id_of(plan: Plan) -> int | None:
    member: Member | None = getattr(plan, "member", None)
    return member.batch_id if member else None
