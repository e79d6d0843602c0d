"""Uploaded candidates."""

import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from audit.fields import SealedField
from releases.models.clusters import Cluster


class Candidate(models.Model):
    """Rendered manifests of an upgrade or install that has not been run."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    cluster = models.ForeignKey(Cluster, on_delete=models.CASCADE, related_name="candidates")
    namespace = models.CharField(max_length=253)
    name = models.CharField(max_length=253)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.SET_NULL, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    payload = SealedField()

    def __str__(self) -> str:
        return f"candidate for {self.ref}"

    @property
    def ref(self) -> str:
        return f"{self.cluster.name}/{self.namespace}/{self.name}"
