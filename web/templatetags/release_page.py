"""Filters for the release's page and its proposal form."""

import json
import re
from typing import Any

from django import template
from django.http import QueryDict
from django.template import RequestContext
from django.utils.text import Truncator

from access.caller import caller_of
from access.refusals import Refusal
from access.roles import Role
from releases.helm.scalars import resolve
from releases.models import Release

register = template.Library()

_RESOURCE_KEY = re.compile(r" ?\(key [0-9a-f]{20}\)")


@register.simple_tag(takes_context=True)
def operates(context: RequestContext, release: Release) -> bool:
    return caller_of(context.request).may(Role.OPERATOR, release.cluster.name, release.namespace)


@register.filter
def as_value(value: Any) -> str:
    """A Helm value. A text that YAML would read as a number is quoted: that is often the fault."""
    if value is None:
        return "(not set)"
    is_bare = isinstance(value, str) and value == value.strip() and resolve(value) == value
    return Truncator(value if is_bare else json.dumps(value, ensure_ascii=False)).chars(500)


@register.filter
def without_keys(text: str) -> str:
    """A refusal names resource keys for the API's callers. A page has a form for that."""
    return _RESOURCE_KEY.sub("", text)


@register.filter
def dangers(posted: QueryDict, refusal: Refusal | None) -> list[tuple[str, str]]:
    """What a refusal asks to confirm, and what was confirmed in answer to an earlier one."""
    confirmed = posted.getlist("confirm") if posted else []
    earlier = {key: str(posted[f"danger-{key}"]) for key in confirmed if f"danger-{key}" in posted}
    return list((earlier | dict(getattr(refusal, "confirmations", ()))).items())
