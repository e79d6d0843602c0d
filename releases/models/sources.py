"""Where a release's values are kept in Git, and the fixes that have to get there."""

from django.db import models
from django.utils import timezone

from audit.fields import SealedField


class GitHost(models.TextChoices):
    GITHUB = "github", "GitHub"
    GITLAB = "gitlab", "GitLab"
    GITEA = "gitea", "Gitea"


class GitRepository(models.Model):
    # Its web address.
    url = models.CharField(max_length=500, unique=True)
    kind = models.CharField(max_length=16, choices=GitHost)
    token = SealedField()

    class Meta:
        ordering = ["url"]

    def __str__(self) -> str:
        return self.url


class OfRelease(models.Model):
    # Names, not keys: these outlive an uninstall.
    cluster = models.CharField(max_length=253)
    namespace = models.CharField(max_length=253)
    name = models.CharField(max_length=253)

    class Meta:
        abstract = True

    @property
    def ref(self) -> str:
        return f"{self.cluster}/{self.namespace}/{self.name}"


class Source(OfRelease):
    """The file that holds a release's values."""

    repository = models.ForeignKey(GitRepository, models.CASCADE, "sources")
    branch = models.CharField(max_length=255)
    path = models.CharField(max_length=1000)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "namespace", "name"], name="one_source")
        ]

    def __str__(self) -> str:
        return self.path


class FixState(models.TextChoices):
    # Its plan has not run to its end.
    PLANNED = "planned"
    OPEN = "open"
    # A later deploy brought back what the fix had changed.
    UNDONE = "undone"
    CARRIED = "carried"
    REPLACED = "replaced"
    DISMISSED = "dismissed"


TO_DO = (FixState.OPEN, FixState.UNDONE)


class Fix(OfRelease):
    """How a plan's revision differs from what the release's source last deployed."""

    plan = models.PositiveBigIntegerField(unique=True)
    state = models.CharField(
        max_length=16, choices=FixState, default=FixState.PLANNED, db_index=True
    )
    created_at = models.DateTimeField(default=timezone.now)
    # The one that the plan wrote, and the one that carried or undid it.
    revision = models.PositiveIntegerField(null=True)
    settled_by = models.PositiveIntegerField(null=True)
    # Masked: a sentence for each thing to change, and the values as YAML.
    lines = models.JSONField(default=list)
    snippet = models.TextField(blank=True)
    # A `releases.fixes.difference.Difference`, with the real values.
    payload = SealedField()

    pull_repository = models.ForeignKey(GitRepository, models.SET_NULL, "+", null=True)
    pull_branch = models.CharField(max_length=255, blank=True)
    pull_number = models.PositiveBigIntegerField(null=True)
    pull_url = models.TextField(blank=True)
    # "open", "merged" or "closed".
    pull_state = models.CharField(max_length=16, blank=True, db_index=True)
    # Whether it leaves nothing of the fix out.
    pull_is_whole = models.BooleanField(default=False)
    pull_opened_at = models.DateTimeField(null=True)
    pull_checked_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-plan"]
        indexes = [models.Index(fields=["cluster", "namespace", "name"])]

    def __str__(self) -> str:
        return f"fix of plan {self.plan}"

    @property
    def is_merged(self) -> bool:
        return self.pull_state == "merged" and self.pull_is_whole

    @property
    def is_to_do(self) -> bool:
        return self.state in TO_DO
