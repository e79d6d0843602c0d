"""Opens and closes incidents, and keeps their causes and events.

The `note_` functions join the transaction that has just saved, and so locked, the release's row.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from access.caller import Caller
from access.refusals import NotFound
from access.roles import Role
from releases.diagnosis.catalogue import Code
from releases.diagnosis.cause import Cause
from releases.helm.history import PENDING
from releases.kube.identity import Json
from releases.models import NOT_SERVING, Alert, Health, Incident, Release, Revision
from releases.storable import storable
from releases.workloads.documents import documents_of
from releases.workloads.judge import Condition, Problem
from releases.workloads.pods import Event

# The code of the cause that a firing alert adds.
ALERT = "alert"
MAX_CAUSES = 50
MAX_WARNINGS = 30
# A release that fails again so soon has not recovered.
REOPENS_WITHIN = timedelta(minutes=5)
_COUNT = re.compile(r" \d+ \w+")
_REVISIONS_BEFORE_OPENING = 20
FAILING = (Health.FAILED, Health.LOOPING, Health.STUCK)
FINISHED = (Health.HEALTHY, Health.BLOCKED)


def visible_incidents(caller: Caller) -> QuerySet[Incident]:
    scope = caller.scope(Role.VIEWER, cluster_field="cluster", namespace_field="namespace")
    return Incident.objects.filter(scope)


def find_incident(caller: Caller, pk: int) -> Incident:
    if incident := visible_incidents(caller).filter(pk=min(pk, 2**62)).first():
        return incident
    raise NotFound("There is no such incident, or you have no grant for its namespace.")


def incidents_under(incidents: QuerySet[Incident], ref: str) -> QuerySet[Incident]:
    """`ref` is a release's id, or just CLUSTER or CLUSTER/NAMESPACE; empty for all."""
    parts = storable(ref, 800).strip("/").split("/", 2) if ref else []
    return incidents.filter(**dict(zip(("cluster", "namespace", "name"), parts, strict=False)))


def incidents_of(release: Release) -> QuerySet[Incident]:
    return Incident.objects.filter(
        cluster=release.cluster.name, namespace=release.namespace, name=release.name
    )


def open_incident(release: Release) -> Incident | None:
    return incidents_of(release).filter(closed_at=None).first()


def note_revisions(release: Release, changed: Iterable[Revision], now: datetime) -> None:
    """After Helm's records or the release's health have changed."""
    incident = open_incident(release) or _open_if_due(release)
    if incident is None:
        return
    # The upgrade that causes an outage begins before it, and may end after it has begun.
    pending = incident.events.filter(state__in=PENDING).values_list("revision", flat=True)
    shown = {release.revision, *pending}
    for revision in changed:
        if revision.changed_at >= incident.opened_at or revision.number in shown:
            _add_revision(incident, revision)
    if release.health in FAILING and release.cause:
        _add_cause(incident, Cause(release.cause, release.summary, "", ""), "helm", now)
    _close_if_due(incident, release, now)
    incident.save()


def note_condition(release: Release, problems: Sequence[Problem], now: datetime) -> Incident | None:
    """After the condition or its reason has changed."""
    incident = open_incident(release) or _open_if_due(release)
    if incident is None:
        return None
    at = max(release.condition_since, incident.opened_at)
    last = incident.events.filter(kind="condition").last()
    if last is None or last.state != release.condition:
        _add_condition(incident, release, at)
    if release.condition == Condition.DOWN:
        incident.down_since = incident.down_since or at
    else:
        _end_outage(incident, at)
    for problem in problems:
        title = replace(problem, cause="").sentence([release.namespace]).rstrip(".")
        _add_cause(incident, Cause(problem.symptom.value, title, "", ""), "live", now)
    _note_causes(
        incident, [it for it in problems if it.identity.namespace == release.namespace], now
    )
    _close_if_due(incident, release, at)
    incident.save()
    return incident


def note_alert(release: Release, alert: Alert, *, is_firing: bool) -> None:
    now = timezone.now()
    if incident := open_incident(release) or _open_if_due(release):
        text = f"The alert {alert.name} " + (
            f"fires. {alert.summary}" if is_firing else "has ended."
        )
        state = "firing" if is_firing else "resolved"
        at = max(alert.since, incident.opened_at) if is_firing else now
        incident.events.create(at=at, kind="alert", state=state, text=text.strip())
        if is_firing:
            cause = Cause(ALERT, f"The alert {alert.name} fired", alert.summary, "")
            _add_cause(incident, cause, "live", now)
        _close_if_due(incident, release, now)
        incident.save()


def lock_release_of(incident: Incident) -> None:
    """The lock that the mirror holds while it writes the incident."""
    key = {"namespace": incident.namespace, "name": incident.name}
    rows = Release.objects.select_for_update(of=["self"])
    list(rows.filter(cluster__name=incident.cluster, **key).values("pk"))


def close_if_settled(release: Release) -> None:
    """After its deployed revision has been seen to come up."""
    if incident := open_incident(release):
        _close_if_due(incident, release, timezone.now())
        incident.save()


def add_warnings(incident: Incident, warnings: Iterable[Event]) -> None:
    """Masked already. Kubernetes keeps them for an hour, and a postmortem comes later."""
    kept = incident.events.filter(kind="warning").values_list("text", flat=True)
    # Pods that replace each other say the same thing under new names.
    said = {text.partition(": ")[2] for text in kept}
    for each in warnings:
        text = storable(f"{each.about}: {' '.join(str(each).split())}", 600)
        if (message := text.partition(": ")[2]) not in said and len(said) < MAX_WARNINGS:
            said.add(message)
            state = storable(each.reason, 32)
            incident.events.create(at=each.last_seen, kind="warning", state=state, text=text)


def remember_causes(release: Release, causes: Iterable[Cause]) -> None:
    """Adds what a diagnosis found to the open incident, if any. Evidence is never stored."""
    incident = open_incident(release)
    if incident is None or len(incident.causes) >= MAX_CAUSES:
        return
    known = {(it["code"], it["title"]) for it in incident.causes if it["source"] == "diagnosis"}
    new = [it for it in causes if (it.code, it.title) not in known and it.code != Code.IN_PROGRESS]
    if any(it.resource_key for it in new):
        # All who may see the release see its incident, whatever else they have a grant for.
        keys = _keys_in_own_namespace(release)
        new = [it for it in new if not it.resource_key or it.resource_key in keys]
    if new:
        add_causes(incident, new, "diagnosis")


def add_causes(incident: Incident, causes: Iterable[Cause], source: str) -> None:
    with transaction.atomic():
        lock_release_of(incident)
        incident.refresh_from_db(fields=["causes"])
        for cause in causes:
            _add_cause(incident, cause, source, timezone.now())
        incident.save(update_fields=["causes"])


def known_causes(release: Release) -> list[Cause]:
    """What diagnoses have found during the open incident, oldest first."""
    incident = open_incident(release)
    return [
        Cause(it["code"], it["title"], it["detail"], it["fix"], it["inferred"])
        for it in (incident.causes if incident else ())
        if it["source"] == "diagnosis"
    ]


def is_same_title(one: str, other: str) -> bool:
    """A count, as in "after 3 restarts", rises while the cause stays the same."""
    return _COUNT.sub("", one) == _COUNT.sub("", other)


def close_unwatched(incidents: QuerySet[Incident]) -> None:
    """For releases that Refloat is about to forget, which nothing else would close."""
    for incident in incidents.filter(closed_at=None):
        _close(incident, timezone.now(), "Refloat no longer watches this release.")
        incident.save()


def _open_if_due(release: Release) -> Incident | None:
    failing = release.health in FAILING
    alerts = release.firing_alerts if release.health != Health.UNINSTALLED else []
    if not failing and release.condition != Condition.DOWN and not alerts:
        return None
    recent = list(release.history().order_by("-number")[:_REVISIONS_BEFORE_OPENING])
    good = next((index for index, it in enumerate(recent) if it.succeeded), len(recent))
    attempts = [it.changed_at for it in recent[:good]]
    failed_at = [min(attempts, default=release.changed_at)] if failing else []
    down_at = [release.condition_since] * (release.condition == Condition.DOWN)
    began = min(failed_at + down_at + [each.since for each in alerts])
    last = incidents_of(release).first()
    last_closed = last.closed_at if last else None
    incident = _reopened(last, began) or Incident.objects.create(
        cluster=release.cluster.name,
        namespace=release.namespace,
        name=release.name,
        chart=release.chart,
        chart_version=release.chart_version,
        opened_at=max(began, last_closed or began),
    )
    for revision in reversed(recent[: good + 1]):
        _add_revision(incident, revision)
    if release.condition in NOT_SERVING:
        _add_condition(incident, release, max(release.condition_since, incident.opened_at))
    return incident


def _reopened(incident: Incident | None, began: datetime) -> Incident | None:
    if not (incident and incident.closed_at):
        return None
    # An alert that Refloat hears of only now may have begun long before.
    again = began if began >= incident.closed_at else timezone.now()
    if again - incident.closed_at > REOPENS_WITHIN:
        return None
    incident.events.filter(kind="incident", state="closed").delete()
    incident.closed_at, incident.reopenings = None, incident.reopenings + 1
    return incident


def _close_if_due(incident: Incident, release: Release, at: datetime) -> None:
    deployed = f"Revision {release.revision} is deployed"
    troubles = incident.events.filter(kind="condition", state__in=NOT_SERVING)
    if release.health == Health.UNINSTALLED:
        _close(incident, at, "The release is uninstalled.")
    elif release.health not in FINISHED or release.firing:
        return
    elif release.condition == Condition.SERVING:
        # Until the new revision has come up, "serving" is about the pods of the one before.
        came_up = release.history().filter(number=release.revision, came_up=True)
        if release.condition_since >= release.changed_at or came_up.exists():
            _close(incident, at, f"{deployed} and serving.")
    # To lose sight of an outage is not to end it.
    elif release.condition == Condition.UNKNOWN and not troubles.exists():
        _close(incident, at, f"{deployed}. Its condition is unknown.")


def _close(incident: Incident, at: datetime, why: str) -> None:
    latest = incident.events.aggregate(at=Max("at"))["at"]
    incident.closed_at = at = max(at, incident.opened_at, latest or at)
    _end_outage(incident, at)
    incident.events.create(at=at, kind="incident", state="closed", text=f"Closed. {why}")


def _note_causes(incident: Incident, problems: Sequence[Problem], now: datetime) -> None:
    titles = [
        each.cause.replace("Its pods", f"Pods of {each.identity}", 1).rstrip(".")
        for each in problems
        if each.cause
    ]
    for title in titles:
        _add_cause(incident, Cause(Code.NOT_READY.value, title, "", ""), "pods", now)
    text = storable(f"Cause: {'. '.join(titles[:3])}.", 1000)
    last = incident.events.filter(kind="cause").last() if titles else None
    if titles and (last is None or last.text != text):
        incident.events.create(at=now, kind="cause", state="found", text=text)


def _end_outage(incident: Incident, at: datetime) -> None:
    if incident.down_since:
        incident.past_down_seconds += max((at - incident.down_since).total_seconds(), 0)
        incident.down_since = None


def _add_condition(incident: Incident, release: Release, at: datetime) -> None:
    text = f"{release.condition.capitalize()}. {release.condition_reason}"
    incident.events.create(at=at, kind="condition", state=release.condition, text=text)


def _add_revision(incident: Incident, revision: Revision) -> None:
    """One event a revision, at its start, which says how it ended."""
    attempt = revision.attempt
    state = "failed" if attempt.failed else revision.status
    state = "deployed" if state == "superseded" and revision.succeeded else state
    chart = f" (chart {revision.chart_version})" if revision.chart_version else ""
    description = " ".join((revision.problem or revision.description).split())
    text = storable(f"Revision {revision.number}{chart}: {state}. {description}", 400).strip()
    incident.events.update_or_create(
        kind="revision",
        revision=revision.number,
        at=attempt.at,
        defaults={"state": state, "text": text},
    )


def _add_cause(incident: Incident, cause: Cause, source: str, now: datetime) -> None:
    entry: Json = {
        "code": cause.code,
        "title": storable(cause.title, 500),
        "detail": storable(cause.detail, 2000),
        "fix": storable(cause.fix, 2000),
        "inferred": cause.inferred,
        "source": source,
    }
    for known in incident.causes:
        # A loop's summary counts its attempts, so it is the same cause under a new title.
        same_loop = cause.code == Code.LOOP and known["source"] == source
        if known["code"] == cause.code and (
            is_same_title(known["title"], entry["title"]) or same_loop
        ):
            if source in ("diagnosis", known["source"]):
                known.update(entry)
            return
    if len(incident.causes) < MAX_CAUSES:
        incident.causes.append({**entry, "seen_at": now.isoformat()})


def _keys_in_own_namespace(release: Release) -> set[str]:
    revisions = release.history().filter(problem="").order_by("-number")[:3]
    names = (
        it for each in revisions for it in documents_of(each.record(), release.target_namespace)
    )
    return {each.key for each in names if each.namespace == release.namespace}
