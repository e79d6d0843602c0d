"""Change values: edit them as YAML or choose another chart version, see the outcome, propose.

A value may be a secret, so the text travels in the form, never in the URL.
"""

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from access.caller import Caller, caller_of
from access.refusals import BadInput, Conflict, Refusal, TooLarge
from recovery.proposing import propose_plan
from releases.charts.editor import editor_for
from releases.charts.packages import TOO_LARGE, chart_versions, upload_chart
from releases.kube.client import KubeError
from releases.mirror.queries import find_release
from releases.models import Release
from releases.rendering.helm import NoHelm, find_helm
from releases.rendering.package import MAX_PACKAGE_BYTES
from web.pages.choices import chosen_in
from web.pages.middleware import as_refusal
from web.pages.proposals import preview
from web.pages.release import switch_controller
from web.pages.responses import Context, fragment_of, respond, revision_in


@require_http_methods(["GET", "HEAD", "POST"])
def change(request: HttpRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    caller = caller_of(request)
    release = find_release(caller, f"{cluster}/{namespace}/{name}")
    if fragment_of(request) == "versions":
        versions = chart_versions(caller=caller, release=release)
        return respond(request, "change", {"versions": versions}, fragments=("versions",))
    target = revision_in(request, "target") or release.revision
    form = request.POST if request.method == "POST" else request.GET
    restore, source = form.get("restore", ""), revision_in(request, "from")
    editor = editor_for(caller, release, target, restore=restore, source=source)
    text = request.POST.get("values", editor.text)
    version = request.POST.get("chart_version", editor.record.chart_version).strip()
    kept = [("restore", restore), ("from", source or "")]
    context: Context = {"release": release, "tab": "change", "target": target, "editor": editor}
    context |= {"text": text, "version": version, "kept": kept, "no_helm": _why_no_helm()}
    refusal, fields = None, {}
    try:
        if request.POST.get("do") == "upload":
            context["uploaded"] = uploaded = upload_chart(
                caller=caller, release=release, package=_package(request)
            )
            context["version"] = version = uploaded.version
        values = editor.change_in(text)
        if values or version not in ("", editor.record.chart_version):
            fields = {"ref": release.ref, "target": target, "values": values}
            fields["chart_version"] = version
        if response := _act(request, caller, release, fields, (text, version)):
            return response
    except (Refusal, KubeError) as error:
        refusal = as_refusal(error)
    if fields:
        whole = f"{reverse('release', args=(cluster, namespace, name))}?target={target}&"
        context |= preview(request, page_url=whole, **fields)
        context["hidden"] = [*kept, ("previewed", text), ("previewed_version", version)]
        context["propose_label"] = "Propose this change"
    return respond(request, "change", context | {"has_change": bool(fields)}, refusal=refusal)


def _act(
    request: HttpRequest, caller: Caller, release: Release, fields: Context, typed: tuple[str, str]
) -> HttpResponse | None:
    do, form = request.POST.get("do"), request.POST
    if do in ("pause", "resume"):
        switch_controller(request, caller, release)
    elif do in ("propose", "preview") and not fields:
        raise BadInput("Nothing has changed yet. Change a value, or choose another chart version.")
    elif do == "propose":
        if typed != (form.get("previewed"), form.get("previewed_version")):
            raise Conflict(
                "You changed the values after the preview, so nothing was proposed. This is the "
                "preview of what you typed. Read it, then propose."
            )
        return redirect(propose_plan(caller=caller, **fields, **chosen_in(form)))
    return None


def _package(request: HttpRequest) -> bytes:
    # Django has then discarded the file.
    if int(request.META.get("CONTENT_LENGTH") or 0) > settings.FILE_UPLOAD_MAX_MEMORY_SIZE:
        raise TooLarge(TOO_LARGE)
    if not isinstance(file := request.FILES.get("package"), UploadedFile):
        raise BadInput("Choose the .tgz file of the chart first.")
    return bytes(file.read(MAX_PACKAGE_BYTES + 1))


def _why_no_helm() -> str:
    try:
        find_helm(settings.REFLOAT_HELM)
    except NoHelm as error:
        return str(error)
    return ""
