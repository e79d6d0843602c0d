"""The mirror of Helm's records, with each release's health and condition."""

from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from audit import keyring
from audit.fields import SealedField
from audit.keys import check_keys
from releases.helm.history import Attempt, is_recovery, is_rollback, last_good, to_finish
from releases.helm.record import Record, UnreadableRecord, unpack
from releases.helm.storage import Storage
from releases.models.clusters import Cluster
from releases.workloads.judge import Condition

if TYPE_CHECKING:
    from releases.models.alerts import Alert

# In place of a revision's resourceVersion, so that the mirror fetches it again.
DAMAGED = "damaged"
# An alert that begins so soon after an upgrade speaks against that upgrade.
_SOON_AFTER = timedelta(days=1)


class Health(models.TextChoices):
    """Worst first."""

    LOOPING = "looping"
    FAILED = "failed"
    STUCK = "stuck"
    BLOCKED = "blocked"
    UNREADABLE = "unreadable"
    IN_PROGRESS = "in_progress", "In progress"
    HEALTHY = "healthy"
    UNINSTALLED = "uninstalled"


TROUBLED = (Health.LOOPING, Health.FAILED, Health.STUCK, Health.BLOCKED, Health.UNREADABLE)
NOT_SERVING = (Condition.DOWN, Condition.DEGRADED)
IS_BROKEN = Q(health__in=TROUBLED) | Q(condition__in=NOT_SERVING)
NEEDS_ATTENTION = IS_BROKEN | ~Q(firing="")
NOT_CHECKED = "Refloat has not checked its workloads yet."


def severity_of(health: str, condition: str, *, is_firing: bool = False) -> int:
    """Lower is worse: down; looping, stuck; degraded, alerting; failed but serving; the rest."""
    position = Health.values.index(health)
    if condition == Condition.DOWN:
        return position
    # A failed release whose condition is unknown may be down.
    unchecked_failure = health == Health.FAILED and condition == Condition.UNKNOWN
    if health in (Health.LOOPING, Health.STUCK) or unchecked_failure:
        return 10 + position
    return (20 if condition == Condition.DEGRADED or is_firing else 30) + position


class Release(models.Model):
    cluster = models.ForeignKey(Cluster, on_delete=models.CASCADE, related_name="releases")
    # Where the records are stored, as in `helm -n`. Unlike what a record says, it cannot be forged.
    namespace = models.CharField(max_length=253)
    name = models.CharField(max_length=253)
    # Where the resources go by default, by the newest record's own word. Flux may set it apart.
    target_namespace = models.CharField(max_length=253, blank=True)

    revision = models.PositiveIntegerField(default=0)
    status = models.CharField(max_length=32, blank=True)
    health = models.CharField(max_length=16, choices=Health.choices)
    # `health` is what Helm thinks of the release, and `condition` is whether it works.
    condition = models.CharField(max_length=16, default=Condition.UNKNOWN.value)
    condition_reason = models.TextField(default=NOT_CHECKED)
    condition_since = models.DateTimeField(default=timezone.now)
    # Kept while the condition is unknown, so that the end of the outage is still announced.
    down_since = models.DateTimeField(null=True, blank=True)
    # The names of its firing alerts.
    firing = models.TextField(blank=True, default="", db_default="")
    # `severity_of` those, so that an index can order by it.
    severity = models.PositiveSmallIntegerField(default=0)
    # When `severity` or `changed_at` last changed, and their recent values (see mirror/order.py).
    reranked_at = models.DateTimeField(null=True, blank=True, db_index=True)
    earlier_ranks = models.JSONField(default=list, blank=True)
    last_good_revision = models.PositiveIntegerField(null=True, blank=True)
    cause = models.CharField(max_length=64, blank=True)
    # The kinds and fields that the cause is about. Releases that fail alike have the same text.
    failure = models.TextField(blank=True)
    summary = models.TextField(blank=True)
    chart = models.CharField(max_length=253, blank=True)
    chart_version = models.CharField(max_length=128, blank=True)
    app_version = models.CharField(max_length=128, blank=True)
    changed_at = models.DateTimeField(default=timezone.now)
    # When its last record was deleted.
    gone_at = models.DateTimeField(null=True, blank=True)

    # "apiVersion kind", one a line: all in the newest manifest, and those that are not served.
    apis = models.TextField(blank=True)
    unserved = models.TextField(blank=True)
    # What its condition depends on (see workloads/expected.py); empty until that is read.
    expected = models.TextField(blank=True)
    reassess_at = models.DateTimeField(null=True, blank=True, db_index=True)
    # When Helm's view of it went bad. That is announced once, however often it fails after.
    troubled_since = models.DateTimeField(null=True, blank=True)
    # When a rollback or uninstall followed. A retry loop does that too, so it may fail again.
    calm_since = models.DateTimeField(null=True, blank=True)

    # The controller that was paused in Refloat, until it is resumed.
    paused_controller = models.TextField(blank=True)
    paused_by = models.CharField(max_length=150, blank=True)
    paused_at = models.DateTimeField(null=True, blank=True, db_index=True)
    # The last plan whose unfinished work was dismissed.
    dismissed_plan = models.PositiveBigIntegerField(default=0)
    # Rises with each write, so that a slower reader of the cluster cannot undo a faster one.
    stamp = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "namespace", "name"], name="one_release")
        ]
        indexes = [
            models.Index(fields=["severity", "-changed_at", "id"], name="releases_worst_first"),
            models.Index(fields=["health"], name="releases_by_health"),
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def ref(self) -> str:
        return f"{self.cluster.name}/{self.namespace}/{self.name}"

    @property
    def storage_namespace(self) -> str:
        return self.namespace

    @property
    def storage(self) -> Storage:
        return Storage(self.cluster.storage_driver, self.namespace)

    @property
    def is_troubled(self) -> bool:
        """By Helm's view, by its live state, or by an alert."""
        return self.health in TROUBLED or self.condition in NOT_SERVING or bool(self.firing)

    @property
    def firing_alerts(self) -> "list[Alert]":
        return list(self.alerts.all()) if self.firing else []

    def set_severity(self) -> None:
        self.severity = severity_of(self.health, self.condition, is_firing=bool(self.firing))

    def revision_to_finish(self) -> int | None:
        return to_finish([each.attempt for each in self.loaded_history.values()])

    def revision_to_go_back_to(self) -> int | None:
        """The last good one; or the one before, if an alert followed the upgrade to it."""
        if not self.firing or self.last_good_revision != self.revision:
            return self.last_good_revision
        attempts = [it.attempt for it in self.loaded_history.values() if it.number <= self.revision]
        *earlier, newest = attempts
        follows = any(newest.at <= it.since < newest.at + _SOON_AFTER for it in self.firing_alerts)
        if not follows or is_rollback(newest) or is_recovery(newest.description):
            return self.revision
        others = (it for it in earlier if not it.content or it.content != newest.content)
        return last_good(others) or self.revision

    def history(self) -> "models.QuerySet[Revision]":
        """Ascending, deleted revisions included. Each payload is loaded on first use."""
        return self.revisions.filter(current=True).defer("payload").order_by("number")

    @cached_property
    def loaded_history(self) -> "dict[int, Revision]":
        """By number. Read once, so that all parts of a page or a plan see the same revisions."""
        return {each.number: each for each in self.history()}

    def refresh_from_db(self, *arguments: Any, **options: Any) -> None:
        # Django also calls this to load one deferred field.
        if not options.get("fields"):
            vars(self).pop("loaded_history", None)
        super().refresh_from_db(*arguments, **options)


class Revision(models.Model):
    release = models.ForeignKey(Release, on_delete=models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    # False once a reinstall has begun a new history, or Helm has reused the number.
    current = models.BooleanField(default=True)
    uid = models.CharField(max_length=64, blank=True)
    resource_version = models.CharField(max_length=64, blank=True)

    status = models.CharField(max_length=32)
    description = models.TextField(blank=True)
    succeeded = models.BooleanField(default=False)
    # Whether its workloads became ready after Helm deployed it; null if Refloat did not see.
    came_up = models.BooleanField(null=True, blank=True)
    # Its pods stopped while it was the deployed revision, and did not come back.
    went_down = models.BooleanField(null=True, blank=True)
    # A keyed digest of its manifest; null if that was stored before it had one.
    content = models.CharField(max_length=16, null=True, blank=True)  # noqa: DJ001
    # Why the record or its manifest cannot be read.
    problem = models.TextField(blank=True)
    chart_version = models.CharField(max_length=128, blank=True)
    app_version = models.CharField(max_length=128, blank=True)
    installed_at = models.DateTimeField(null=True, blank=True)
    deployed_at = models.DateTimeField(default=timezone.now)
    uninstalled_at = models.DateTimeField(null=True, blank=True)
    deleted_at = models.DateTimeField(null=True, blank=True)

    labels = models.JSONField(default=dict, blank=True)
    annotations = models.JSONField(default=dict, blank=True)
    owner_references = models.JSONField(default=list, blank=True)
    # The gzipped JSON, or no bytes if that did not decode; sealed either way.
    payload = SealedField()
    # What `releases.compare.base.outline` gives, once a comparison has needed it. Nullable, since
    # SQLite would otherwise copy the whole table to add it.
    outline = models.TextField(null=True, blank=True)  # noqa: DJ001

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["release", "number"], condition=Q(current=True), name="one_revision"
            )
        ]

    def __str__(self) -> str:
        return f"revision {self.number}"

    @property
    def attempt(self) -> Attempt:
        uninstalling = self.status in ("uninstalling", "uninstalled")
        return Attempt(
            number=self.number,
            status=self.status,
            description=self.description,
            at=(uninstalling and self.uninstalled_at) or self.deployed_at,
            succeeded=self.succeeded,
            deleted=self.deleted_at is not None,
            readable=not self.problem,
            installed_at=self.installed_at,
            never_came_up=self.came_up is False,
            came_up=bool(self.came_up),
            went_down=bool(self.went_down),
            content=self.content or "",
        )

    @property
    def changed_at(self) -> datetime:
        """For a failure, when Helm gave up, which can be a whole timeout after it began."""
        began, written = self.attempt.at, str(self.labels.get("modifiedAt", ""))
        if self.status != "failed" or not (written.isdecimal() and len(written) <= 10):
            return began
        # The label has whole seconds, and its writer's clock may run ahead.
        return max(began, min(datetime.fromtimestamp(int(written), UTC), timezone.now()))

    def record(self) -> Record:
        """Raises UnreadableRecord if it did not decode. Its manifest may still not parse."""
        try:
            packed = keyring.unseal(bytes(self.payload))
        except keyring.KeyProblem:
            # Raises if it is the keys that are wrong.
            check_keys()
            if self.deleted_at:
                raise
            self._fetch_again()
            raise keyring.KeyProblem(
                f"Refloat's copy of revision {self.number} is damaged, so it is being fetched "
                "from the cluster again. Try again in a few seconds."
            ) from None
        if not packed:
            raise UnreadableRecord(self.problem)
        return unpack(packed)

    def _fetch_again(self) -> None:
        Revision.objects.filter(pk=self.pk).update(resource_version=DAMAGED)
        # The new stamp keeps a mirror that is saving this release from undoing that.
        Release.objects.filter(pk=self.release_id).update(
            reassess_at=timezone.now(), stamp=models.F("stamp") + 1
        )
