"""What Refloat's own account may do in a cluster."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from access.caller import caller_of
from access.refusals import NotFound
from access.roles import Role
from releases.kube.client import KubeError
from releases.masking.hiding import redact
from releases.mirror.queries import visible_clusters
from releases.permissions import check_permissions, update_command


@require_safe
def permissions(request: HttpRequest, name: str) -> HttpResponse:
    caller = caller_of(request)
    cluster = visible_clusters(caller).filter(name=name).first()
    if cluster is None:
        raise NotFound("There is no such cluster, or you have no grant on it.")
    caller.require(Role.ADMIN, name, None)
    context: dict[str, object] = {"cluster": cluster, "update_command": update_command(cluster)}
    try:
        context["report"] = check_permissions(cluster)
    except KubeError as error:
        context["problem"] = redact(str(error))
    return render(request, "access/permissions.html", context)
