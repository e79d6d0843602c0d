"""Triage's rows. Everyone polls the same ones, so each is rendered once while it stays the same."""

import threading
from collections.abc import Hashable

from cachetools import LRUCache, cached
from django import template
from django.template.loader import render_to_string

from recovery.models import Plan
from releases.models import NOT_SERVING, Release
from web.templatetags.pages import age

register = template.Library()

_ROWS_KEPT = 2000


@register.simple_tag
def release_cells(release: Release, plan: Plan | None) -> str:
    in_trouble = release.condition in NOT_SERVING
    return _cells(release, plan, age(release.condition_since) if in_trouble else "")


def _all_that_is_shown(release: Release, plan: Plan | None, trouble_for: str) -> Hashable:
    columns = [value for name, value in vars(release).items() if name != "_state"]
    hashable = (value for value in columns if isinstance(value, Hashable))
    return release.ref, *hashable, plan and (plan.pk, plan.state), trouble_for


@cached(LRUCache(_ROWS_KEPT), key=_all_that_is_shown, lock=threading.Lock())
def _cells(release: Release, plan: Plan | None, trouble_for: str) -> str:
    context = {"release": release, "plan": plan, "trouble_for": trouble_for}
    return render_to_string("pages/parts/release_cells.html", context)
