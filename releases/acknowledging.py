"""Taking an incident, and holding back the notifications that would only repeat it."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from access.caller import Caller
from access.refusals import BadInput, Conflict
from access.roles import Role
from audit.trail import record
from notifications.holding import ALL_CLEAR, Hold, move_held, times_begun
from notifications.models import Event
from releases.incidents import REOPENS_WITHIN, incidents_of, lock_release_of
from releases.models import Incident, Release
from releases.storable import storable

MAX_SILENCE = timedelta(days=7)
MAX_NOTE = 1000


def acknowledge(
    *, caller: Caller, incident: Incident, note: str = "", silence_seconds: int | None = None
) -> Incident:
    """Whoever does it last has it. Without `silence_seconds` a silence stays, and 0 ends it."""
    caller.require(Role.OPERATOR, incident.cluster, incident.namespace)
    if len(note) > MAX_NOTE or not 0 <= (silence_seconds or 0) <= MAX_SILENCE.total_seconds():
        raise BadInput(
            f"A note may have {MAX_NOTE} characters, and a silence last {MAX_SILENCE.days} days."
        )
    now = timezone.now()
    with transaction.atomic():
        lock_release_of(incident)
        incident.refresh_from_db()
        if incident.closed_at:
            raise Conflict(f"Incident {incident.pk} has closed, so there is nothing to take.")
        incident.acknowledged_by, incident.acknowledged_at = caller.actor.name, now
        incident.note = storable(note.strip(), MAX_NOTE)
        if silence_seconds is not None:
            incident.silenced_until = now + timedelta(seconds=silence_seconds)
            move_held(incident.ref, incident.silenced_until)
        incident.save()
        detail = {"incident": incident.pk, "note": incident.note, "silence": silence_seconds}
        record(
            actor=caller.actor, action="incident.acknowledged", release=incident.ref, detail=detail
        )
    return incident


def hold_for(release: Release, event: Event) -> Hold | None:
    """None unless its latest incident is silenced, or the release keeps failing and recovering."""
    incident, now = incidents_of(release).defer("causes").first(), timezone.now()
    if incident is None or (incident.closed_at and incident.closed_at < now - REOPENS_WITHIN):
        return None
    if incident.silenced_until and incident.is_silenced:
        return Hold(incident.silenced_until)
    # An incident stays open in between if an alert fires, or its revision has not come up yet.
    since = max(incident.opened_at, now - 2 * REOPENS_WITHIN)
    is_good_news = event in ALL_CLEAR
    flaps = incident.reopenings or times_begun(release.ref, event, since) + (not is_good_news) > 1
    return Hold(now + REOPENS_WITHIN * is_good_news) if flaps else None
