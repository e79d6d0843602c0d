"""What the pages for an edit, a deploy, an undo and an uninstall share: preview, then propose."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from access.caller import caller_of
from access.refusals import Refusal
from access.roles import Role
from recovery.comparing import preview_plan
from recovery.plans.queries import open_plans_of
from recovery.proposing import propose_plan
from releases.kube.client import KubeError
from releases.mirror.queries import find_release
from web.pages.choices import chosen_in, form_for, layout_of
from web.pages.middleware import as_refusal
from web.pages.release import posted_form, switch_controller
from web.pages.resource import whole_resource
from web.pages.responses import Context, respond


def proposal_page(
    request: HttpRequest,
    template: str,
    context: Context,
    *,
    confirm: Callable[[], list[str]] = list,
    **fields: Any,
) -> HttpResponse:
    """`fields` say what the plan is for, as in `preview_plan`. `confirm` gives what the page's own
    inputs confirm, or refuses."""
    caller, ref = caller_of(request), fields["ref"]
    cluster, namespace, _ = ref.split("/")
    refusal = None
    if request.method == "POST":
        caller.require(Role.OPERATOR, cluster, namespace)
        try:
            if request.POST.get("do") != "propose":
                switch_controller(request, caller, find_release(caller, ref))
                return redirect(request.get_full_path())
            chosen = chosen_in(request.POST)
            chosen["confirm"] += confirm()
            return redirect(propose_plan(caller=caller, **fields, **chosen))
        except (Refusal, KubeError) as error:
            refusal = as_refusal(error)
    if "resource" in request.GET:
        comparison = preview_plan(caller=caller, **fields).comparison
        return whole_resource(request, comparison, context)
    return respond(request, template, context | preview(request, **fields), refusal=refusal)


def preview(request: HttpRequest, *, page_url: str = "", **fields: Any) -> Context:
    """The context of parts/proposal.html."""
    caller, ref = caller_of(request), fields["ref"]
    cluster, namespace, _ = ref.split("/")
    posted = posted_form(request)
    context = {
        "live": True,
        "layout": layout_of(request),
        "may_propose": caller.may(Role.OPERATOR, cluster, namespace),
        "open_plans": open_plans_of(caller, ref)[:3],
        "posted": posted,
    }
    try:
        compared = preview_plan(caller=caller, **fields)
    except (Refusal, KubeError) as error:
        refusal = as_refusal(error)
        # Only a cluster that did not answer is worth trying again.
        return context | {"problem" if refusal.status >= 500 else "unavailable": refusal}
    query = "create_namespace=1&" if fields.get("create_namespace") else ""
    return context | form_for(compared, posted, page_url=page_url or f"{request.path}?{query}")
