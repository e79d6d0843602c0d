"""The word, icon and tone of each state. Colour is never the only signal."""

from typing import NamedTuple

from releases.models import TROUBLED, Health, Release


class Badge(NamedTuple):
    label: str
    icon: str
    tone: str


HEALTH = {
    "looping": Badge("Looping", "loop", "loop"),
    "failed": Badge("Failed", "bad", "bad"),
    "stuck": Badge("Stuck", "clock", "warn"),
    "blocked": Badge("Blocked", "ban", "warn"),
    "unreadable": Badge("Unreadable", "help", "warn"),
    "in_progress": Badge("In progress", "spinner", "info"),
    "healthy": Badge("Healthy", "good", "good"),
    "uninstalled": Badge("Uninstalled", "minus", "calm"),
}

CONDITION = {
    "down": Badge("Down", "warn", "bad"),
    "degraded": Badge("Degraded", "warn", "warn"),
    "unknown": Badge("Not checked", "help", "calm"),
    "serving": Badge("Serving", "pulse", "good"),
}

ALERTING = Badge("Alerting", "bell", "bad")

# In the order in which a release's page lists them: what blocks it comes first.
VERDICT = {
    "immutable": Badge("Immutable field", "lock", "bad"),
    "rejected": Badge("Rejected", "ban", "bad"),
    "unowned": Badge("Not owned", "warn", "warn"),
    "conflict": Badge("Field conflict", "people", "warn"),
    "unknown": Badge("Not checked", "help", "warn"),
    "failing": Badge("In sync, but failing", "bad", "bad"),
    "missing": Badge("Missing", "plus", "info"),
    "extra": Badge("Not in the target", "minus", "calm"),
    "patchable": Badge("Can be patched", "pencil", "info"),
    "in_sync": Badge("In sync", "good", "good"),
}

PLAN = {
    "proposed": Badge("Awaiting approval", "clock", "warn"),
    "queued": Badge("Queued", "clock", "info"),
    "running": Badge("Running", "spinner", "info"),
    "succeeded": Badge("Succeeded", "good", "good"),
    "failed": Badge("Failed", "bad", "bad"),
    "stale": Badge("Stale", "warn", "warn"),
    "rejected": Badge("Rejected", "ban", "calm"),
    "cancelled": Badge("Cancelled", "minus", "calm"),
}

BATCH = {
    **PLAN,
    "planning": Badge("Planning", "spinner", "info"),
    "partial": Badge("Partly done", "warn", "warn"),
}

STEP = {
    "pending": Badge("Not started", "circle", "calm"),
    "running": Badge("Running", "spinner", "info"),
    "succeeded": Badge("Done", "good", "good"),
    "failed": Badge("Failed", "bad", "bad"),
    "cancelled": Badge("Cancelled", "minus", "calm"),
    "skipped": Badge("Skipped", "minus", "calm"),
}

DELIVERY = {
    "pending": Badge("Waiting", "clock", "warn"),
    "sent": Badge("Sent", "good", "good"),
    "failed": Badge("Failed", "bad", "bad"),
}

ACTION_LABELS = {
    "patch": "Patch",
    "recreate": "Orphan and recreate",
    "create": "Create",
    "adopt": "Adopt",
    "prune": "Prune",
    "abandon": "Abandon",
    "migrate": "Move the data",
}

_FAMILIES = {
    "health": HEALTH,
    "condition": CONDITION,
    "verdict": VERDICT,
    "plan": PLAN,
    "batch": BATCH,
    "step": STEP,
    "delivery": DELIVERY,
}


def look_of(family: str, state: str) -> Badge:
    return _FAMILIES[family].get(state) or Badge(str(state), "help", "calm")


def state_of(release: Release) -> Badge:
    """The one state that a page gives a release: the worst that is true of it."""
    health, condition = release.health, release.condition
    blocks_upgrades = health in (Health.LOOPING, Health.STUCK)
    if condition == "down" or (condition == "degraded" and not blocks_upgrades):
        return CONDITION[condition]
    if release.firing and health not in TROUBLED:
        return ALERTING
    return CONDITION[condition] if health == Health.HEALTHY else HEALTH[health]
