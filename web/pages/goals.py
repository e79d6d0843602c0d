"""The pages that propose a deploy, an undo and an uninstall."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from access.caller import caller_of
from access.refusals import BadInput
from recovery.goals.uninstall import Uninstall
from recovery.plans.queries import find_plan
from releases.candidates import find_candidate
from releases.mirror.queries import find_release
from web.pages.proposals import proposal_page
from web.pages.responses import Context


@require_http_methods(["GET", "HEAD", "POST"])
def deploy(request: HttpRequest, pk: str) -> HttpResponse:
    upload = find_candidate(caller_of(request), pk)
    context = {"upload": upload, "name": upload.name, "propose_label": "Propose the deploy"}
    creates = "create_namespace" in request.GET or "create_namespace" in request.POST
    is_new = not upload.cluster.releases.filter(namespace=upload.namespace, name=upload.name)
    context |= {"is_new": is_new, "hidden": [("create_namespace", "1")] * creates}
    fields: Context = {
        "ref": upload.ref,
        "goal": "deploy",
        "candidate": pk,
        "create_namespace": creates,
    }
    return proposal_page(request, "deploy", context | {"creates_namespace": creates}, **fields)


@require_http_methods(["GET", "HEAD", "POST"])
def undo(request: HttpRequest, pk: int) -> HttpResponse:
    plan = find_plan(caller_of(request), pk)
    context = {"plan": plan, "name": plan.name, "propose_label": "Propose the undo"}
    return proposal_page(request, "undo", context, ref=plan.ref, goal="undo", undo=plan.pk)


@require_http_methods(["GET", "HEAD", "POST"])
def uninstall(request: HttpRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    release = find_release(caller_of(request), f"{cluster}/{namespace}/{name}")

    def confirm() -> list[str]:
        if request.POST.get("release_name", "").strip() != release.name:
            raise BadInput(f'To uninstall "{release.name}", type its name where the form asks.')
        return [Uninstall.name]

    context = {"release": release, "propose_label": "Propose the uninstall"}
    fields = {"ref": release.ref, "goal": Uninstall.name}
    return proposal_page(request, "uninstall", context, confirm=confirm, **fields)
