"""The frame around every page."""

from django import template
from django.template import RequestContext
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from access.caller import caller_of
from releases.clusters import default_cluster_problem
from web.pages.responses import Context
from web.pages.status import status_for

register = template.Library()

_PLANS = ("/approvals/", "/plans/", "/batches/")
_UNDER = {"triage": ("/releases/", "/candidates/"), "inbox": _PLANS, "plans": _PLANS}


@register.simple_tag(takes_context=True)
def site_status(context: RequestContext) -> Context:
    request = context.request
    return status_for(caller_of(request)) if request.user.is_authenticated else {}


@register.simple_tag(takes_context=True)
def section(context: RequestContext, name: str) -> SafeString:
    """The attributes of a link in the navigation."""
    path, url = context.request.path, reverse(name)
    if path == url:
        return format_html('href="{}" aria-current="page"', url)
    if path.startswith(_UNDER.get(name, url)):
        return format_html('href="{}" aria-current="true"', url)
    return format_html('href="{}"', url)


@register.simple_tag(takes_context=True)
def no_cluster_reason(context: RequestContext) -> str:
    # The exact problem names paths on the server, which are an admin's business.
    problem = default_cluster_problem() if caller_of(context.request).is_admin else ""
    return problem or "No cluster has been added, or none is within your grants."
