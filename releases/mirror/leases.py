"""Shares the clusters evenly among the running mirrors, and takes over from a dead one."""

import math
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from releases.models import Cluster, Mirror

# Two mirrors on one cluster only waste effort, so a lease can be short.
LONGEST_LEASE = 10


def lease_period() -> timedelta:
    return timedelta(seconds=min(settings.REFLOAT_LEASE_SECONDS, LONGEST_LEASE))


def renew_leases(holder: str) -> None:
    now = timezone.now()
    until = now + lease_period()
    if not Mirror.objects.filter(name=holder).update(alive_until=until):
        Mirror.objects.create(name=holder, alive_until=until)
        Mirror.objects.filter(alive_until__lt=now).delete()
    Cluster.objects.filter(lease_holder=holder).update(lease_until=until)


def take_share(holder: str) -> list[Cluster]:
    """The clusters that this mirror should follow now. Writes only when that changes."""
    now = timezone.now()
    clusters = list(Cluster.objects.all())
    others = Mirror.objects.filter(alive_until__gte=now).exclude(name=holder).count()
    share = math.ceil(len(clusters) / (others + 1))
    held = [each for each in clusters if each.lease_holder == holder]
    for surplus in held[share:]:
        Cluster.objects.filter(pk=surplus.pk, lease_holder=holder).update(
            lease_holder="", lease_until=None
        )
    del held[share:]
    free = Cluster.objects.filter(Q(lease_until=None) | Q(lease_until__lt=now))
    for each in clusters:
        wanted = len(held) < share and each.lease_holder != holder
        if wanted and (each.lease_until is None or each.lease_until < now):
            claim = {"lease_holder": holder, "lease_until": now + lease_period()}
            if free.filter(pk=each.pk).update(**claim):
                held.append(each)
    return held


def give_up_leases(holder: str) -> None:
    Mirror.objects.filter(name=holder).delete()
    Cluster.objects.filter(lease_holder=holder).update(lease_holder="", lease_until=None)
