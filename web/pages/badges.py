"""The word, icon and tone of each state. Colour is never the only signal."""

from typing import NamedTuple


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

# What stands for "healthy" on a release that is down or degraded, so that it is not green.
DEPLOYED = Badge("Deployed", "check", "calm")

CONDITION = {
    "down": Badge("Down", "warn", "bad"),
    "degraded": Badge("Degraded", "warn", "warn"),
    "unknown": Badge("Not checked", "help", "calm"),
    "serving": Badge("Serving", "pulse", "good"),
}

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
    "health": {**HEALTH, "deployed": DEPLOYED},
    "condition": CONDITION,
    "verdict": VERDICT,
    "plan": PLAN,
    "batch": {
        **PLAN,
        "planning": Badge("Planning", "spinner", "info"),
        "partial": Badge("Partly done", "warn", "warn"),
    },
    "step": STEP,
    "delivery": DELIVERY,
}


def look_of(family: str, state: str) -> Badge:
    return _FAMILIES[family].get(state) or Badge(str(state), "help", "calm")
