"""One address for runbooks: from a namespace and a pod or a workload to the release's page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from access.caller import caller_of
from access.refusals import BadInput, NotFound
from access.roles import Role
from releases.mirror.queries import visible_clusters
from releases.owners import LABELS, Owners, object_named_by
from web.pages.responses import word_in
from web.summaries import release_path


@require_safe
def find(request: HttpRequest) -> HttpResponse:
    caller, cluster_name = caller_of(request), word_in(request, "cluster")
    named = object_named_by({name: word_in(request, name) for name in ("namespace", *LABELS)})
    if named is None:
        raise BadInput(f"Give a namespace in the address, and one of: {', '.join(LABELS)}.")
    found = [
        release
        for cluster in visible_clusters(caller)
        if cluster_name in ("", cluster.name)
        and caller.may(Role.VIEWER, cluster.name, named.namespace)
        if (release := Owners(cluster).release_of(named))
        if caller.may(Role.VIEWER, cluster.name, release.namespace)
    ]
    if not found:
        raise NotFound(f"No release within your grants has {named} in that namespace.")
    if len(found) > 1:
        refs = ", ".join(each.ref for each in found)
        raise BadInput(f"Several clusters have it: {refs}. Add cluster=NAME to the address.")
    return redirect(release_path(found[0]))
