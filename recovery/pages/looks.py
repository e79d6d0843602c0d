"""The word, icon and tone of each state. Colour is never the only signal."""

from typing import NamedTuple


class Look(NamedTuple):
    label: str
    icon: str
    tone: str


HEALTH = {
    "looping": Look("Looping", "loop", "loop"),
    "failed": Look("Failed", "bad", "bad"),
    "stuck": Look("Stuck", "clock", "warn"),
    "blocked": Look("Blocked", "ban", "warn"),
    "unreadable": Look("Unreadable", "help", "warn"),
    "in_progress": Look("In progress", "spinner", "info"),
    "healthy": Look("Healthy", "good", "good"),
    "uninstalled": Look("Uninstalled", "minus", "calm"),
}

# In the order in which a release's page lists them: what blocks it comes first.
VERDICT = {
    "immutable": Look("Immutable field", "lock", "bad"),
    "rejected": Look("Rejected", "ban", "bad"),
    "unowned": Look("Not owned", "warn", "warn"),
    "conflict": Look("Field conflict", "people", "warn"),
    "unknown": Look("Not checked", "help", "warn"),
    "failing": Look("In sync, but failing", "bad", "bad"),
    "missing": Look("Missing", "plus", "info"),
    "extra": Look("Not in the target", "minus", "calm"),
    "patchable": Look("Can be patched", "pencil", "info"),
    "in_sync": Look("In sync", "good", "good"),
}

PLAN = {
    "proposed": Look("Awaiting approval", "clock", "warn"),
    "queued": Look("Queued", "clock", "info"),
    "running": Look("Running", "spinner", "info"),
    "succeeded": Look("Succeeded", "good", "good"),
    "failed": Look("Failed", "bad", "bad"),
    "stale": Look("Stale", "warn", "warn"),
    "rejected": Look("Rejected", "ban", "calm"),
    "cancelled": Look("Cancelled", "minus", "calm"),
}

STEP = {
    "pending": Look("Not started", "circle", "calm"),
    "running": Look("Running", "spinner", "info"),
    "succeeded": Look("Done", "good", "good"),
    "failed": Look("Failed", "bad", "bad"),
    "skipped": Look("Skipped", "minus", "calm"),
}

DELIVERY = {
    "pending": Look("Waiting", "clock", "warn"),
    "sent": Look("Sent", "good", "good"),
    "failed": Look("Failed", "bad", "bad"),
}

ACTION_LABELS = {
    "patch": "Patch",
    "recreate": "Orphan and recreate",
    "create": "Create",
    "adopt": "Adopt",
    "prune": "Prune",
    "abandon": "Abandon",
}

_FAMILIES = {"health": HEALTH, "verdict": VERDICT, "plan": PLAN, "step": STEP, "delivery": DELIVERY}


def look_of(family: str, state: str) -> Look:
    return _FAMILIES[family].get(state) or Look(str(state), "help", "calm")
