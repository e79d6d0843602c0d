"""When to notify that a release has failed. A loop that runs for hours is one notification."""

from collections.abc import Iterable
from datetime import datetime
from urllib.parse import quote

from notifications.holding import withdraw
from notifications.models import Event
from notifications.on_call import OUTAGE, TROUBLE, trouble_opened_by
from notifications.queue import enqueue
from releases.acknowledging import hold_for
from releases.failures import notification_group
from releases.fixes.tracking import undone_note
from releases.helm.history import LOOP_WINDOW, Attempt, is_recovery, is_rollback
from releases.models import TROUBLED, Health, Release

_HEADLINES: dict[str, str] = {
    Health.LOOPING: "is failing in a loop",
    Health.FAILED: "has failed",
    Health.STUCK: "is stuck",
    Health.BLOCKED: "cannot be upgraded",
    Health.UNREADABLE: "cannot be read",
}


def starts_trouble(
    release: Release, successes: Iterable[Attempt], newest: Attempt | None, now: datetime
) -> bool:
    """Updates `troubled_since` from the new health and the revisions that have just succeeded."""
    quiet_for_long = release.calm_since is not None and now - release.calm_since > LOOP_WINDOW
    if release.health == Health.HEALTHY and newest:
        successes = [*successes, newest]
    # A loop uninstalls in every turn too, but only what never worked.
    was_removed = release.status == "uninstalled" and release.last_good_revision is not None
    if quiet_for_long or was_removed or any(not is_rollback(each) for each in successes):
        release.troubled_since = release.calm_since = None
    if release.health not in TROUBLED:
        if release.troubled_since and release.health != Health.IN_PROGRESS:
            release.calm_since = release.calm_since or now
        if release.calm_since:
            # The end has to be announced even if nothing else happens to the release.
            ends_at = release.calm_since + LOOP_WINDOW
            release.reassess_at = min(release.reassess_at or ends_at, ends_at)
        return False
    opens = release.troubled_since is None
    release.troubled_since, release.calm_since = release.troubled_since or now, None
    return opens


def announce_trouble(release: Release) -> None:
    headline = _HEADLINES[release.health]
    text = f"{release.summary}\n{undone_note(release)}".strip()
    _announce(Event.TROUBLE, release, headline, text, release.troubled_since)


def announce_end(release: Release, began: datetime, successes: Iterable[Attempt]) -> None:
    """A plan announces its own success."""
    if any(is_recovery(each.description) for each in successes):
        withdraw(release.ref, Event.TROUBLE)
    else:
        text = f"Revision {release.revision} is {release.status}."
        _announce(Event.MENDED, release, "is no longer in trouble", text, began)


def announce_late_recovery(release: Release) -> None:
    """For a release that serves after all, although its plan ended as not recovered."""
    if not release.troubled_since and trouble_opened_by(release.ref) == Event.FAILED:
        text, since = f"Revision {release.revision} is serving.", release.condition_since
        _announce(Event.MENDED, release, "is no longer in trouble", text, since, on_call_only=True)


def announce_removal(
    release: Release, headline: str, *, down_since: datetime | None, troubled_since: datetime | None
) -> None:
    """Nothing else will be heard of it, so what was announced has to end here."""
    began = {OUTAGE: down_since, TROUBLE: troubled_since}
    if ends := [name for name, since in began.items() if since]:
        text = f"Its {' and its '.join(ends)} {'are' if len(ends) > 1 else 'is'} no longer tracked."
        _announce(Event.REMOVED, release, headline, text, down_since or troubled_since, ends=ends)


def _announce(
    event: Event,
    release: Release,
    headline: str,
    text: str,
    began: datetime | None,
    *,
    on_call_only: bool = False,
    **data: object,
) -> None:
    enqueue(
        event=event,
        cluster=release.cluster.name,
        namespace=release.namespace,
        release=release.ref,
        title=f"{release.ref} {headline}",
        text=text,
        path=f"/releases/{quote(release.ref)}/",
        dedupe_key=f"{release.ref} {began}",
        data={
            "health": release.health,
            "revision": release.revision,
            "cause": release.cause,
            **data,
        },
        group=None if event == Event.REMOVED else notification_group(release, event),
        incidents_only=on_call_only,
        hold=None if event == Event.REMOVED else hold_for(release, event),
    )
