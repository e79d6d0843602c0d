"""The releases and clusters that a caller may see. Pages, API and chat all start here."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from access.caller import Caller
from access.refusals import NotFound
from access.roles import Role
from releases.mirror.retention import retention_period
from releases.models import Alert, Cluster, Release

_BULKY = ("expected", "earlier_ranks")


def visible_releases(caller: Caller) -> QuerySet[Release]:
    """Worst first. One whose records are all gone is listed for the retention period."""
    recent = Q(gone_at=None) | Q(gone_at__gte=timezone.now() - retention_period())
    return _granted(caller).filter(recent).order_by("severity", "-changed_at", "id")


def find_release(caller: Caller, ref: str) -> Release:
    parts = ref.split("/")
    if len(parts) == 3 and ref.isprintable():
        cluster, namespace, name = parts
        found = _granted(caller).filter(cluster__name=cluster, namespace=namespace, name=name)
        if release := found.first():
            return release
    raise NotFound("There is no such release, or you have no grant for its namespace.")


def visible_clusters(caller: Caller) -> QuerySet[Cluster]:
    names = Cluster.objects.values_list("name", flat=True)
    granted = [name for name in names if caller.may_somewhere_in(Role.VIEWER, name)]
    return Cluster.objects.filter(name__in=granted)


def _granted(caller: Caller) -> QuerySet[Release]:
    scope = caller.scope(Role.VIEWER, cluster_field="cluster__name", namespace_field="namespace")
    return Release.objects.filter(scope).select_related("cluster").defer(*_BULKY)


def visible_alerts(caller: Caller) -> QuerySet[Alert]:
    scope = caller.scope(Role.VIEWER, cluster_field="cluster__name", namespace_field="namespace")
    return Alert.objects.filter(scope).select_related("cluster", "release__cluster")
