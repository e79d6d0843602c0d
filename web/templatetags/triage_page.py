"""Triage's rows. Everyone polls the same ones, so each is rendered once while it stays the same."""

import threading
from collections.abc import Hashable

from cachetools import LRUCache, cached
from django import template
from django.template.loader import render_to_string

from recovery.models import Plan
from releases.models import Alert, Incident, Release
from releases.models.releases import NOT_CHECKED

register = template.Library()

_ROWS_KEPT = 2000


def _all_that_is_shown(
    release: Release, plan: Plan | None, alerts: list[Alert], taken: Incident | None
) -> Hashable:
    columns = [value for name, value in vars(release).items() if name != "_state"]
    return (
        release.ref,
        *(value for value in columns if isinstance(value, Hashable)),
        plan and (plan.pk, plan.state),
        tuple((each.name, each.summary) for each in alerts),
        taken and (taken.acknowledged_by, taken.note),
    )


@register.simple_tag
@cached(LRUCache(_ROWS_KEPT), key=_all_that_is_shown, lock=threading.Lock())
def release_cells(
    release: Release, plan: Plan | None, alerts: list[Alert], taken: Incident | None
) -> str:
    context = {"release": release, "plan": plan, "alerts": alerts, "taken": taken}
    has_reason = release.condition_reason != NOT_CHECKED
    return render_to_string("pages/parts/release_cells.html", {**context, "has_reason": has_reason})
