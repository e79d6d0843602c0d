"""Prometheus metrics, read from the database: every web server gives the same answer."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.db.models import Count, DurationField, ExpressionWrapper, F, Q, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from recovery.models import Freeze, Plan, State
from recovery.steps.actions import Direction
from releases.models import Cluster, Health, Release
from releases.workloads.judge import Condition

_RECOVERY_BUCKETS = (60, 300, 900, 1800, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600)


def render_metrics() -> bytes:
    registry = CollectorRegistry()
    registry.register(_FromDatabase())
    return generate_latest(registry)


class _FromDatabase(Collector):
    def collect(self) -> Iterator[Metric]:
        clusters = list(Cluster.objects.order_by("name"))
        yield _releases(clusters, "refloat_releases", "health", Health.values)
        yield _releases(clusters, "refloat_releases_by_condition", "condition", list(Condition))
        yield from _mirror(clusters)
        yield from _plans()
        yield _time_to_recovery()


def _releases(clusters: list[Cluster], name: str, column: str, states: Sequence[str]) -> Metric:
    metric = GaugeMetricFamily(name, f"Helm releases by {column}.", labels=["cluster", column])
    rows = Release.objects.order_by().values_list("cluster", column).annotate(Count("pk"))
    counts = {(cluster, state): count for cluster, state, count in rows}
    for cluster in clusters:
        for state in states:
            metric.add_metric([cluster.name, state], counts.get((cluster.pk, state), 0))
    return metric


def _mirror(clusters: list[Cluster]) -> Iterator[Metric]:
    lag = GaugeMetricFamily(
        "refloat_mirror_lag_seconds",
        "Time since the mirror was last known to be up to date; +Inf before the first sync.",
        labels=["cluster"],
    )
    failing = GaugeMetricFamily(
        "refloat_mirror_failing", "1 if the cluster cannot be read.", labels=["cluster"]
    )
    now = timezone.now()
    for cluster in clusters:
        age = (now - cluster.synced_at).total_seconds() if cluster.synced_at else float("inf")
        lag.add_metric([cluster.name], max(age, 0))
        failing.add_metric([cluster.name], bool(cluster.error))
    yield lag
    yield failing


def _plans() -> Iterator[Metric]:
    metric = GaugeMetricFamily("refloat_plans", "Plans by state.", labels=["state"])
    counts = dict(Plan.objects.order_by().values_list("state").annotate(Count("pk")))
    for state in State.values:
        metric.add_metric([state], counts.get(state, 0))
    yield metric
    yield GaugeMetricFamily(
        "refloat_frozen", "1 while a freeze keeps plans from starting.", Freeze.objects.exists()
    )


def _time_to_recovery() -> Metric:
    since = Coalesce("troubled_since", "created_at")
    took = ExpressionWrapper(F("finished_at") - since, output_field=DurationField())
    within = {
        f"le{bound}": Count("pk", filter=Q(took__lte=timedelta(seconds=bound)))
        for bound in _RECOVERY_BUCKETS
    }
    # A plan of an older version has no observed condition.
    served = Q(outcome__observed="serving") | ~Q(outcome__has_key="observed")
    recoveries = Plan.objects.filter(served, state=State.SUCCEEDED)
    # An upload may be a first install, or go to a release that was well.
    recoveries = recoveries.filter(Q(candidate="") | Q(troubled_since__isnull=False))
    recoveries = recoveries.exclude(direction=Direction.ADOPT).annotate(took=took)
    found = recoveries.aggregate(**within, all=Count("pk"), total=Sum("took"))
    buckets = [(str(float(bound)), found[f"le{bound}"]) for bound in _RECOVERY_BUCKETS]
    return HistogramMetricFamily(
        "refloat_time_to_recovery_seconds",
        "From a release's failure until a plan had recovered it.",
        buckets=[*buckets, ("+Inf", found["all"])],
        sum_value=(found["total"] or timedelta()).total_seconds(),
    )
