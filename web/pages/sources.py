"""A release's source in Git, and a plan's patch."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_safe

from access.caller import caller_of
from access.refusals import Refusal
from access.roles import Role
from recovery.git import sources
from recovery.git.hosts import link_to
from recovery.git.pull_requests import patch_of
from recovery.plans.queries import find_plan
from releases.mirror.queries import find_release
from releases.models import GitRepository, Health
from web.pages.responses import Context, respond

_FIELDS = ("repository", "branch", "path")


@require_http_methods(["GET", "HEAD", "POST"])
def source(request: HttpRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    caller, refusal = caller_of(request), None
    release = find_release(caller, f"{cluster}/{namespace}/{name}")
    typed = {each: request.POST.get(each, "") for each in _FIELDS}
    if request.method == "POST":
        try:
            if request.POST.get("do") == "remove":
                sources.remove_source(caller=caller, release=release)
                return redirect(request.path)
            others = release.cluster.releases.exclude(health=Health.UNINSTALLED).exclude(
                pk=release.pk
            )
            scope = request.POST.get("scope")
            others = others.filter(namespace=namespace) if scope == "namespace" else others
            chosen = [
                each
                for each in (others if scope in ("namespace", "cluster") else ())
                if caller.may(Role.APPROVER, cluster, each.namespace)
                and not sources.source_of(each.ref)
            ]
            count = len(sources.set_sources(caller=caller, releases=[release, *chosen], **typed))
            messages.success(request, f"The source of {count} release{'s' * (count > 1)} is set.")
            return redirect(request.path)
        except Refusal as error:
            refusal = error
    known = sources.source_of(release.ref)
    proposed = None if known or refusal else sources.proposed_source(caller, release)
    if not refusal and (start := known or proposed):
        typed = {each: str(getattr(start, each)) for each in _FIELDS}
    may_set = caller.may(Role.APPROVER, cluster, namespace)
    context: Context = {"release": release, "tab": "source", "typed": typed, "may_set": may_set}
    context |= {"source": known, "link": known and link_to(known), "proposed": proposed}
    context["repositories"] = list(GitRepository.objects.defer("token")) if may_set else []
    return respond(request, "source", context, refusal=refusal)


@require_safe
def patch(request: HttpRequest, pk: int) -> HttpResponse:
    caller = caller_of(request)
    plan = find_plan(caller, pk)
    try:
        return respond(
            request, "patch", {"plan": plan, "patch": patch_of(caller=caller, plan=plan)}
        )
    except Refusal as refusal:
        return respond(request, "patch", {"plan": plan}, refusal=refusal)
