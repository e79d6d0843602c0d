import uuid
from fnmatch import fnmatchcase

from django.db import models
from django.utils import timezone

from audit.fields import SealedField


class Event(models.TextChoices):
    TROUBLE = "release.trouble", "Release in trouble"
    MENDED = "release.mended", "Release fixed without a plan"
    DOWN = "release.down", "Release down"
    UP = "release.up", "Release up again"
    REMOVED = "release.removed", "Release removed"
    APPROVAL_WANTED = "plan.proposed", "Approval wanted"
    RECOVERED = "plan.succeeded", "Recovery finished"
    FAILED = "plan.failed", "Recovery failed"
    STALE = "plan.stale", "Plan went stale"
    BATCH_PROPOSED = "batch.proposed", "Approval wanted for a batch"
    BATCH_SUCCEEDED = "batch.succeeded", "Batch finished"
    BATCH_PARTIAL = "batch.partial", "Batch finished in part"
    BATCH_FAILED = "batch.failed", "Batch failed"
    BATCH_STALE = "batch.stale", "Batch went stale"
    BATCH_REJECTED = "batch.rejected", "Batch rejected"
    BATCH_CANCELLED = "batch.cancelled", "Batch cancelled"


# A route that takes any of these is waiting for the event, so it takes that too.
_AWAITED_BY: dict[str, tuple[str, ...]] = {
    Event.REMOVED: (Event.UP, Event.MENDED),
    Event.BATCH_PARTIAL: (Event.BATCH_SUCCEEDED, Event.BATCH_FAILED),
    Event.BATCH_REJECTED: (Event.BATCH_PROPOSED,),
    Event.BATCH_CANCELLED: (Event.BATCH_PROPOSED, Event.BATCH_STALE),
}
# As Apprise names them, each with the attribute that holds the key of an incident.
ON_CALL_SERVICES = {
    "Pager Duty": "dedup",
    "Opsgenie": "alias",
    "Jira": "alias",
    "Splunk On-Call": "entity_id",
}


class Kind(models.TextChoices):
    WEBHOOK = "webhook", "Signed JSON webhook"
    SLACK = "slack", "Slack, with Approve and Reject buttons"
    APPRISE = "apprise", "Apprise (Teams, PagerDuty, mail and more)"


class Route(models.Model):
    """Where the events of some clusters and namespaces go."""

    name = models.SlugField(max_length=63, unique=True)
    kind = models.CharField(max_length=16, choices=Kind)
    # All that is ever shown of the URL, since most services put their token in it.
    destination = models.CharField(max_length=300)
    url = SealedField()
    secret = SealedField()
    cluster = models.CharField(max_length=253, default="*")
    namespace = models.CharField(max_length=253, default="*")
    # Empty for every event.
    events = models.JSONField(default=list)
    created_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def tracks_incidents(self) -> bool:
        """Its receiver opens and resolves an incident for each release, so nothing is merged."""
        return self.kind == Kind.APPRISE and self.destination in ON_CALL_SERVICES

    def covers(self, cluster: str, namespace: str) -> bool:
        return fnmatchcase(cluster, self.cluster) and fnmatchcase(namespace, self.namespace)

    def takes(self, event: str, cluster: str, namespace: str) -> bool:
        names = {event, *_AWAITED_BY.get(event, ())}
        # A batch's event takes the place of its plans' events.
        names |= {name.replace("batch.", "plan.") for name in names}
        is_wanted = not self.events or not names.isdisjoint(self.events)
        return is_wanted and self.covers(cluster, namespace)


class Notification(models.Model):
    """Something that happened, in words that are already masked."""

    # Receivers see this, and tell a repeated delivery by it.
    uid = models.UUIDField(default=uuid.uuid4)
    dedupe_key = models.CharField(max_length=64, unique=True)
    event = models.CharField(max_length=32)
    cluster = models.CharField(max_length=253)
    namespace = models.CharField(max_length=253)
    # CLUSTER/NAMESPACE/NAME
    release = models.TextField()
    title = models.TextField()
    text = models.TextField()
    path = models.TextField()
    data = models.JSONField(default=dict)
    # The lines that a message needs besides `text` to have an Approve button.
    details = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.title


class DeliveryState(models.TextChoices):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"


class Delivery(models.Model):
    notification = models.ForeignKey(
        Notification, on_delete=models.CASCADE, related_name="deliveries"
    )
    route = models.ForeignKey(Route, on_delete=models.CASCADE, related_name="deliveries")
    state = models.CharField(max_length=16, choices=DeliveryState, default=DeliveryState.PENDING)
    attempts = models.PositiveSmallIntegerField(default=0)
    # Deliveries of one route with the same text here are sent as one: see grouping.py.
    group = models.TextField(blank=True)
    # It may yet be withdrawn, and holds up no other: see holding.py.
    is_held = models.BooleanField(default=False)
    # The next attempt; while a worker is sending, the end of its claim.
    due_at = models.DateTimeField(default=timezone.now)
    # When its latest attempt ended.
    tried_at = models.DateTimeField(null=True)
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["state", "due_at"])]

    def __str__(self) -> str:
        return f"delivery {self.pk}"
