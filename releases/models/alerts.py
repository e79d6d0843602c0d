"""Alerts that Alertmanager has sent, for as long as they fire."""

from django.db import models
from django.utils import timezone

from releases.models.clusters import Cluster
from releases.models.releases import Release


class Alert(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, "alerts")
    # None if its labels lead to no release.
    release = models.ForeignKey(Release, models.CASCADE, "alerts", null=True)
    namespace = models.CharField(max_length=253, blank=True)
    fingerprint = models.CharField(max_length=64)
    name = models.CharField(max_length=200)
    summary = models.TextField(blank=True)
    since = models.DateTimeField()
    first_sent_at = models.DateTimeField(default=timezone.now)
    last_sent_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        ordering = ["since", "pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "namespace", "fingerprint"], name="one_alert"
            )
        ]

    def __str__(self) -> str:
        return self.name
