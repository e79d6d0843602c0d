"""Chart repositories, and the packaged charts that were fetched from them or uploaded."""

from django.db import models
from django.utils import timezone

from audit.fields import SealedField
from releases.models.releases import Release


class ChartRepository(models.Model):
    name = models.CharField(max_length=63, unique=True)
    url = models.TextField()
    username = models.TextField(blank=True)
    password = SealedField()
    # PEM, if the system does not trust its certificate.
    authority = models.TextField(blank=True)
    # For an OCI registry without TLS.
    plain_http = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_oci(self) -> bool:
        return self.url.startswith("oci://")


class ChartPackage(models.Model):
    """It has either a repository, or the one release that it was uploaded for."""

    repository = models.ForeignKey(ChartRepository, models.CASCADE, "packages", null=True)
    release = models.ForeignKey(Release, models.CASCADE, "packages", null=True)
    name = models.TextField()
    version = models.TextField()
    app_version = models.TextField(blank=True)
    digest = models.CharField(max_length=71)
    # False if whoever uploaded it may not reveal secrets: a template can print them.
    sees_secrets = models.BooleanField(default=True)
    stored_at = models.DateTimeField(default=timezone.now)
    payload = SealedField()

    class Meta:
        ordering = ["-stored_at"]

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def origin(self) -> str:
        return f"the repository {self.repository}" if self.repository else "an upload"
