"""Writes a release's condition, with the incident and the notifications that follow from it."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote

from django.db import transaction
from django.db.models import Case, Exists, F, OuterRef, When
from django.utils import timezone

from notifications.models import Event
from notifications.queue import enqueue
from releases.acknowledging import hold_for
from releases.failures import notification_group
from releases.fixes.tracking import undone_note
from releases.helm.history import last_good
from releases.incidents import FINISHED, close_if_settled, note_condition
from releases.kube.identity import Identity
from releases.mirror.alerts import announce_late_recovery
from releases.mirror.order import note_new_rank, rank_of
from releases.models import Cluster, Health, Incident, Release, Revision, severity_of
from releases.storable import storable
from releases.workloads.expected import from_text, to_text
from releases.workloads.judge import Condition
from releases.workloads.judge import Health as LiveHealth

_RANK = ("severity", "reranked_at", "earlier_ranks")


def save_condition(
    *, cluster: Cluster, pk: int, state: LiveHealth, since: datetime, quiet: bool
) -> Incident | None:
    """Returns the incident that the change is part of."""
    with transaction.atomic():
        release = _locked(cluster, pk)
        if release is None or release.status in ("uninstalling", "uninstalled"):
            return None
        before, before_since = release.condition, release.condition_since
        if before != Condition.UNKNOWN:
            since = max(since, before_since)
        if state.condition != before:
            release.condition, release.condition_since = state.condition.value, since
        release.condition_reason = storable(state.reason, 1000)
        rank = rank_of(release)
        release.set_severity()
        note_new_rank(release, rank)
        down_since = before_since if before == Condition.DOWN else release.down_since
        is_up = state.condition in (Condition.SERVING, Condition.DEGRADED)
        if state.condition == Condition.DOWN:
            down_since = release.condition_since
        release.down_since = None if is_up else down_since
        _save(release, "condition", "condition_reason", "condition_since", "down_since", *_RANK)
        incident = note_condition(release, state.problems, timezone.now())
        if state.condition == Condition.DOWN != before and not quiet:
            _announce(Event.DOWN, release, "is down", since, incident)
        elif is_up and down_since:
            headline = "is serving again" if not state.problems else "is up again, but degraded"
            _announce(Event.UP, release, headline, down_since, incident)
        if incident and state.condition == Condition.SERVING != before:
            announce_late_recovery(release)
        return incident


def save_first_serving(pks: Collection[int], reason: str) -> None:
    """For healthy releases whose condition was unknown, which is most of a first sync."""
    Release.objects.filter(pk__in=pks, health=Health.HEALTHY, condition=Condition.UNKNOWN).update(
        condition=Condition.SERVING.value,
        condition_reason=storable(reason, 1000),
        condition_since=timezone.now(),
        severity=_severity(Health.HEALTHY, Condition.SERVING),
        stamp=F("stamp") + 1,
    )


def save_standing(cluster: Cluster, pk: int, revision_pk: int, **findings: bool) -> None:
    """For `came_up` and `went_down`, which decide which revision is the last good one."""
    with transaction.atomic():
        if release := _locked(cluster, pk):
            Revision.objects.filter(pk=revision_pk).update(**findings)
            release.last_good_revision = last_good(each.attempt for each in release.history())
            _save(release, "last_good_revision")
            close_if_settled(release)


def save_came_up(cluster: Cluster, revision_pks: Collection[int]) -> None:
    """Most of them are the last good revision already, and take one write together."""
    revisions = Revision.objects.filter(pk__in=revision_pks, came_up=None)
    doubted = revisions.exclude(number=F("release__last_good_revision"))
    for pk, revision_pk in list(doubted.values_list("release", "pk")):
        save_standing(cluster, pk, revision_pk, came_up=True)
    revisions.update(came_up=True)


def save_working(pk: int, expected: str, services: Collection[Identity]) -> None:
    marked = (
        replace(it, has_worked=True) if it.identity in services else it
        for it in from_text(expected)
    )
    Release.objects.filter(pk=pk, expected=expected).update(
        expected=to_text(marked), stamp=F("stamp") + 1
    )


def close_settled_incidents(cluster: Cluster, pks: Collection[int]) -> None:
    """After the writes that are made for many releases at once."""
    incidents = Incident.objects.filter(
        cluster=cluster.name, namespace=OuterRef("namespace"), name=OuterRef("name"), closed_at=None
    )
    settled = cluster.releases.filter(
        Exists(incidents), pk__in=pks, health__in=FINISHED, condition=Condition.SERVING
    )
    for pk in list(settled.values_list("pk", flat=True)):
        with transaction.atomic():
            if release := _locked(cluster, pk):
                close_if_settled(release)


def forget_serving(cluster: Cluster) -> None:
    """For a cluster that has long been unreadable. What was down or degraded stays so."""
    serving = Release.objects.filter(cluster=cluster, condition=Condition.SERVING)
    for health in set(serving.values_list("health", flat=True).distinct()):
        serving.filter(health=health).update(
            condition=Condition.UNKNOWN.value,
            condition_reason="Refloat cannot read the cluster.",
            condition_since=timezone.now(),
            severity=_severity(health, Condition.UNKNOWN),
            stamp=F("stamp") + 1,
        )


def _severity(health: str, condition: str) -> Case:
    calm, firing = (severity_of(health, condition, is_firing=each) for each in (False, True))
    return Case(When(firing="", then=calm), default=firing)


def _locked(cluster: Cluster, pk: int) -> Release | None:
    release = Release.objects.select_for_update(no_key=True).filter(pk=pk).first()
    if release:
        release.cluster = cluster
    return release


def _save(release: Release, *fields: str) -> None:
    release.stamp += 1
    release.save(update_fields=[*fields, "stamp"])


def _announce(
    event: Event, release: Release, headline: str, down_since: datetime, incident: Incident | None
) -> None:
    undone = undone_note(release) if event == Event.DOWN else ""
    enqueue(
        event=event,
        cluster=release.cluster.name,
        namespace=release.namespace,
        release=release.ref,
        title=f"{release.ref} {headline}",
        text=f"{release.condition_reason}\n{undone}".strip(),
        path=f"/releases/{quote(release.ref)}/",
        dedupe_key=f"{release.ref} {down_since}",
        data={
            "condition": release.condition,
            "health": release.health,
            "revision": release.revision,
            "incident": incident and incident.pk,
        },
        group=notification_group(release, event),
        hold=hold_for(release, event),
    )
