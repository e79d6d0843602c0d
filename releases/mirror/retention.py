"""How long the mirror keeps what the cluster no longer has."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Count, F, QuerySet
from django.utils import timezone

from releases.models import Candidate, ChartPackage, Release, Revision

BATCH = 200


def retention_period() -> timedelta:
    return timedelta(days=settings.REFLOAT_RETENTION_DAYS)


def apply_retention() -> int:
    """Drops old deleted revisions and candidates, and returns how many.

    What is still in the cluster stays, and so does every release's last good revision.
    """
    cutoff = timezone.now() - retention_period()
    limit = settings.REFLOAT_RETENTION_REVISIONS
    last_good = Revision.objects.filter(current=True, number=F("release__last_good_revision"))
    deleted = Revision.objects.exclude(deleted_at=None).exclude(pk__in=last_good.values("pk"))

    dropped = _drop(
        deleted, list(deleted.filter(deleted_at__lt=cutoff).values_list("pk", flat=True))
    )
    over_limit = deleted.values("release").annotate(count=Count("pk")).filter(count__gt=limit)
    for release in list(over_limit.values_list("release", flat=True)):
        newest_first = deleted.filter(release=release).order_by("-deployed_at", "-number")
        dropped += _drop(deleted, list(newest_first.values_list("pk", flat=True)[limit:]))
    Release.objects.filter(gone_at__lt=cutoff, revisions=None).delete()
    ChartPackage.objects.filter(stored_at__lt=cutoff).only("pk").delete()
    return dropped + Candidate.objects.filter(created_at__lt=cutoff).only("pk").delete()[0]


def _drop(deleted: QuerySet[Revision], keys: list[int]) -> int:
    """In batches, so that no other writer waits long."""
    batches = (keys[start : start + BATCH] for start in range(0, len(keys), BATCH))
    return sum(deleted.filter(pk__in=batch).only("pk").delete()[0] for batch in batches)
