"""The small parts that every template shares."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache

from django import template
from django.conf import settings
from django.template import RequestContext
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from recovery.models import Plan
from releases.models import Release
from web.incidents import span
from web.pages.badges import ACTION_LABELS, Badge, look_of, state_of

register = template.Library()

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon icon-{0}" aria-hidden="true"><use href="#i-{0}"/></svg>', name
    )


@register.simple_tag
def look(family: str, state: str) -> Badge:
    return look_of(family, state)


@register.simple_tag
def badge(family: str, state: str) -> SafeString:
    return _as_html(look_of(family, state))


@register.simple_tag
def state_badge(release: Release) -> SafeString:
    return _as_html(state_of(release))


@register.simple_tag
def state_tone(release: Release) -> str:
    return state_of(release).tone


def _as_html(look: Badge) -> SafeString:
    return format_html('<span class="badge {}">{}{}</span>', look.tone, icon(look.icon), look.label)


@register.simple_tag
def poll(url: str, seconds: int) -> SafeString:
    """The attributes of an element that keeps itself up to date; with 0 seconds, no longer."""
    return format_html(
        'data-poll hx-get="{}" hx-trigger="{}" hx-sync="this:drop" hx-ext="morph" hx-swap="morph"',
        url,
        f"every {seconds}s" if seconds else "none",
    )


@register.simple_tag
def release_url(release: Release | Plan, view: str = "release") -> str:
    return reverse(view, args=release.ref.split("/", 2))


@register.simple_tag(takes_context=True)
def direction(context: RequestContext, revision: int) -> SafeString:
    """The attributes of a link that compares the release with another revision."""
    url = f"{context.request.path}?target={revision}&layout={context['layout']}&live=1"
    return format_html(
        'href="{0}#recovery" hx-get="{0}" hx-target="#recovery" hx-swap="outerHTML" '
        'hx-sync="#recovery:replace" hx-indicator="#recovery" hx-replace-url="{1}" '
        'aria-current="{2}"',
        url,
        url.removesuffix("&live=1"),
        "true" if revision == context["target"] else "false",
    )


@register.simple_tag(takes_context=True)
def absolute(context: RequestContext, path: str) -> str:
    site: str = settings.REFLOAT_PUBLIC_URL
    return site.rstrip("/") + path if site else context.request.build_absolute_uri(path)


@register.filter
def ticks(text: str) -> SafeString:
    """Plain text in which `this` is set as code."""
    return SafeString(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def action_label(action: str) -> str:
    return ACTION_LABELS.get(action, action)


@register.filter
def age(moment: datetime) -> str:
    return span(max(timezone.now() - moment, timedelta()))


@register.filter
def ago(moment: datetime | None) -> str:
    """A short age, with the exact time on hover."""
    if not moment:
        return "never"
    seconds = (timezone.now() - moment).total_seconds()
    words = "just now"
    for unit, size in _UNITS:
        if abs(seconds) >= size:
            length = f"{int(abs(seconds) // size)} {unit}"
            words = f"{length} ago" if seconds > 0 else f"in {length}"
            break
    exact = moment.astimezone(UTC)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        exact.isoformat(timespec="seconds"),
        f"{exact:%Y-%m-%d %H:%M:%S} UTC",
        words,
    )
