"""Incidents, and what the mirror saw during them."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

_CAUSE_SOURCES = ("diagnosis", "helm", "pods", "live")


class Incident(models.Model):
    """From when a release fails or goes down until it is healthy and serving."""

    # Names, not keys: an incident outlives its cluster's and its release's rows.
    cluster = models.CharField(max_length=253)
    namespace = models.CharField(max_length=253)
    name = models.CharField(max_length=253)
    chart = models.CharField(max_length=253, blank=True)
    chart_version = models.CharField(max_length=128, blank=True)

    opened_at = models.DateTimeField(db_index=True)
    closed_at = models.DateTimeField(null=True, blank=True)
    # The outages that have ended, and the start of the one that has not.
    past_down_seconds = models.FloatField(default=0)
    down_since = models.DateTimeField(null=True, blank=True)
    # Each cause that was once known, oldest first: code, title, detail, fix, inferred, source,
    # seen_at.
    causes = models.JSONField(default=list)

    # How often it had closed, and came back soon after.
    reopenings = models.PositiveIntegerField(default=0)

    acknowledged_by = models.CharField(max_length=150, blank=True)
    acknowledged_at = models.DateTimeField(null=True, blank=True)
    note = models.TextField(blank=True)
    silenced_until = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["cluster", "namespace", "name"])]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "namespace", "name"],
                condition=Q(closed_at=None),
                name="one_open_incident_a_release",
            )
        ]

    def __str__(self) -> str:
        return f"incident {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/incidents/{self.pk}/"

    @property
    def ref(self) -> str:
        return f"{self.cluster}/{self.namespace}/{self.name}"

    @property
    def ranked_causes(self) -> list[dict[str, Any]]:
        """Those that explain the most come first, and symptoms last."""
        return sorted(self.causes, key=lambda it: _CAUSE_SOURCES.index(it["source"]))

    @property
    def is_silenced(self) -> bool:
        return self.silenced_until is not None and self.silenced_until > timezone.now()

    @property
    def duration(self) -> timedelta:
        return (self.closed_at or timezone.now()) - self.opened_at

    @property
    def downtime(self) -> timedelta:
        ongoing = timezone.now() - self.down_since if self.down_since else timedelta()
        return timedelta(seconds=self.past_down_seconds) + ongoing


class IncidentEvent(models.Model):
    """What the mirror saw during an incident. What people did is in the audit trail."""

    incident = models.ForeignKey(Incident, on_delete=models.CASCADE, related_name="events")
    at = models.DateTimeField()
    # "revision", "condition", "cause", "warning", "alert" or "incident".
    kind = models.CharField(max_length=16)
    # The revision's status, the condition, "found", the warning's reason, or "closed".
    state = models.CharField(max_length=32)
    revision = models.PositiveIntegerField(null=True, blank=True)
    text = models.TextField()

    class Meta:
        ordering = ["at", "id"]

    def __str__(self) -> str:
        return self.text
