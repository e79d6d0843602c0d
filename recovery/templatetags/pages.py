"""The small parts that every template shares."""

from datetime import UTC, datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

register = template.Library()

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon icon-{0}" aria-hidden="true"><use href="#i-{0}"/></svg>', name
    )


@register.filter
def ago(moment: datetime | None) -> str:
    """A short age, with the exact time on hover."""
    if not moment:
        return "never"
    seconds = (timezone.now() - moment).total_seconds()
    words = "just now"
    for unit, size in _UNITS:
        if abs(seconds) >= size:
            span = f"{int(abs(seconds) // size)} {unit}"
            words = f"{span} ago" if seconds > 0 else f"in {span}"
            break
    exact = moment.astimezone(UTC)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        exact.isoformat(timespec="seconds"),
        f"{exact:%Y-%m-%d %H:%M:%S} UTC",
        words,
    )
