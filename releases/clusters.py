"""Adding and removing the clusters that Refloat follows."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import F, Q, QuerySet

from access.refusals import BadInput, Conflict, NotFound
from audit.trail import SYSTEM, Actor, record
from releases.helm.storage import DRIVERS, helm_driver
from releases.impersonation import DEFAULT_PREFIX, clean_prefix
from releases.incidents import close_unwatched
from releases.kube.client import KubeError
from releases.kube.config import Access, default_access, fingerprint_of
from releases.kube.kubeconfig import kubeconfig_paths
from releases.mirror.alerts import announce_removal
from releases.mirror.namespaces import advice_for
from releases.models import TROUBLED, Cluster, Incident, Release, Revision
from releases.pinning import Pin, pinned_client

logger = logging.getLogger(__name__)

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
# The other columns are the running mirror's.
_SETTINGS = (
    *("kubeconfig", "context", "in_cluster", "adopted", "namespaces", "storage_driver"),
    *("impersonate", "impersonation_prefix", "reach", "writes_cluster_scoped"),
    *("uid", "fingerprint", "error", "first_synced_at"),
)


def url_safe(context: str) -> str:
    """`arn:aws:eks:…:cluster/prod` becomes `arn-aws-eks-…-cluster-prod`."""
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", context).strip("._-")[-200:].lstrip("._-")
    return name or f"cluster-{hashlib.sha256(context.encode()).hexdigest()[:8]}"


def add_cluster(
    *,
    actor: Actor,
    name: str | None = None,
    context: str | None = None,
    kubeconfig: str | os.PathLike[str] | None = None,
    in_cluster: bool = False,
    namespaces: Iterable[str] | None = None,
    reach: Iterable[str] | None = None,
    writes_cluster_scoped: bool | None = None,
    storage_driver: str | None = None,
    impersonate: str | bool | None = None,
    update: bool = False,
    force: bool = False,
    check: Callable[[Cluster], None] = lambda cluster: None,
) -> Cluster:
    """With `update`, a cluster of that name keeps its pin, and each setting that is None.

    `impersonate` is whether plans run as their proposer, or else the prefix of those names.
    One that cannot be reached is added all the same, with `error` set, and pinned when it answers.
    `check` may refuse the new settings before they are saved.
    """
    if in_cluster and (context or kubeconfig):
        raise BadInput("Choose either the in-cluster account or a kubeconfig, not both.")
    if storage_driver not in (None, *DRIVERS):
        raise BadInput("The storage driver must be secret or configmap.")
    if name is not None and not _NAME.fullmatch(name):
        raise BadInput("A cluster's name has letters, digits, dots, dashes and underscores only.")
    given = Access(str(kubeconfig or ""), context or "", in_cluster)
    name = name or _access_for(given, Access())[1]
    cluster = Cluster.objects.filter(name=name).first() or Cluster(name=name)
    kept = cluster if update else Cluster()
    access, _ = _access_for(given, kept.access)
    named = {
        "namespaces": _namespace_names(namespaces),
        "reach": _namespace_names(reach, "*"),
        "writes_cluster_scoped": writes_cluster_scoped,
        "storage_driver": storage_driver,
        "impersonate": None if impersonate is None else impersonate is not False,
        "impersonation_prefix": _prefix(impersonate, kept),
    }
    wanted: dict[str, Any] = {
        field: getattr(kept, field) if value is None else value for field, value in named.items()
    }
    changed = {field for field, value in wanted.items() if getattr(cluster, field) != value}
    if cluster.pk and (changed or cluster.access != access) and not (update or cluster.adopted):
        raise Conflict(f"There is a cluster named {name} already. Pass --update to change it.")
    if cluster.pk and "storage_driver" in changed and cluster.releases.exists():
        raise Conflict(
            f"Cluster {name} is read through the {cluster.storage_driver} driver. To follow both "
            "kinds of record, add it under a second name."
        )
    if cluster.pk and wanted["namespaces"] and not force:
        _require_nothing_lost(cluster, wanted["namespaces"])
    if "namespaces" in changed:
        # What comes into view is no news.
        cluster.first_synced_at = None
    for field, value in {**wanted, "adopted": False}.items():
        setattr(cluster, field, value)
    _introduce(cluster, access)
    check(cluster)
    return _save(cluster, actor)


def remove_cluster(*, actor: Actor, name: str) -> None:
    """Forgets its releases. Plans and audit entries stay, and the cluster itself is not touched."""
    cluster = Cluster.objects.filter(name=name).first()
    if cluster is None:
        raise NotFound(f"There is no cluster named {name}. `refloat cluster list` shows them.")
    with transaction.atomic():
        # Locks out the mirror, which would otherwise add rows between the deletes.
        list(Cluster.objects.select_for_update().filter(pk=cluster.pk).values("pk"))
        list(cluster.releases.select_for_update().values("pk"))
        _announce_forgotten(cluster.releases.all())
        Revision.objects.filter(release__cluster=cluster).only("pk").delete()
        cluster.delete()
        close_unwatched(Incident.objects.filter(cluster=name))
        record(actor=actor, action="cluster.removed", detail={"cluster": name})


def adopt_default_cluster() -> Cluster | None:
    """Follows the current context, until a person has added a cluster of their choice.

    It asks the cluster nothing, so that a dead one cannot hold up the start.
    """
    if Cluster.objects.filter(adopted=False).exists():
        return None
    try:
        access, name = _fixed(default_access())
        fingerprint = fingerprint_of(access.resolve())
    except KubeError as error:
        logger.warning("No cluster to follow: %s", error)
        return None
    known = Cluster.objects.filter(name=name) or Cluster.objects.filter(fingerprint=fingerprint)
    cluster = known.first() or Cluster(name=name, adopted=True, storage_driver=helm_driver())
    if cluster.pk and cluster.access == access:
        return cluster
    cluster.kubeconfig, cluster.context = access.kubeconfig, access.context
    cluster.in_cluster = access.in_cluster
    try:
        return _save(cluster, SYSTEM)
    except Conflict:
        return Cluster.objects.filter(name=name).first()


def default_cluster_problem() -> str:
    """Why there is no cluster to adopt and what to do about it, or nothing if there is one."""
    try:
        fingerprint_of(default_access().resolve())
    except KubeError as error:
        return str(error)
    return ""


def _access_for(given: Access, kept: Access) -> tuple[Access, str]:
    """What `given` leaves out is as in `kept`, or else as kubectl has it."""
    try:
        if given.in_cluster or (kept.in_cluster and given == Access()):
            return _fixed(Access(in_cluster=True))
        kubeconfig, context = given.kubeconfig or kept.kubeconfig, given.context or kept.context
        return _fixed(default_access(kubeconfig, context))
    except KubeError as error:
        raise BadInput(str(error)) from None


def _namespace_names(names: Iterable[str] | None, *also_valid: str) -> list[str] | None:
    if names is None:
        return None
    names = sorted(set(names))
    if bad := [each for each in names if not _NAMESPACE.fullmatch(each) and each not in also_valid]:
        raise BadInput(f"{bad[0]!r} is not a valid namespace name.")
    return names


def _prefix(impersonate: str | bool | None, kept: Cluster) -> str | None:
    if impersonate is None or (impersonate is True and kept.impersonate):
        return None
    return DEFAULT_PREFIX if impersonate is True else clean_prefix(impersonate or "")


def _require_nothing_lost(cluster: Cluster, namespaces: list[str]) -> None:
    """All else that a mistyped namespace forgets is read again when that is put right."""
    only_copies = Revision.objects.filter(
        release__cluster=cluster,
        release__health__in=TROUBLED,
        number=F("release__last_good_revision"),
        current=True,
        deleted_at__isnull=False,
    ).exclude(release__namespace__in=namespaces)
    if found := only_copies.values_list("release__namespace", "release__name").first():
        raise Conflict(
            f"That would forget the last good revision of {'/'.join(found)}, which is in trouble "
            "and has it nowhere else. Name its namespace too, or add --force."
        )


def _fixed(access: Access) -> tuple[Access, str]:
    """Spelled out, so that another shell or a switch of context does not move it; and its name."""
    context = access.resolve()
    fingerprint_of(context)
    if not access.in_cluster:
        paths = os.pathsep.join(map(str, kubeconfig_paths(access.kubeconfig)))
        access = replace(access, kubeconfig=paths, context=context.name)
    return access, url_safe(context.name)


def _introduce(cluster: Cluster, access: Access) -> None:
    cluster.kubeconfig, cluster.context = access.kubeconfig, access.context
    cluster.in_cluster, cluster.error = access.in_cluster, ""
    try:
        _, seen = pinned_client(cluster.name, access, Pin())
    except KubeError as error:
        cluster.error = advice_for(error)
        _require_no_twin(cluster, Q(fingerprint=fingerprint_of(access.resolve())))
        return
    if not Pin(cluster.uid, cluster.fingerprint).admits(seen):
        raise Conflict(
            f"The name {cluster.name} belongs to another cluster. Choose a different name, or "
            f"run `refloat cluster remove {cluster.name}` first."
        )
    cluster.uid, cluster.fingerprint = seen.uid or cluster.uid, seen.fingerprint
    same = Q(uid=cluster.uid) if cluster.uid else Q(fingerprint=cluster.fingerprint)
    _require_no_twin(cluster, same)


def _require_no_twin(cluster: Cluster, same: Q) -> None:
    twins = Cluster.objects.filter(same, storage_driver=cluster.storage_driver)
    for twin in twins.exclude(name=cluster.name):
        # Two names for one release would let two plans run on it, under two sets of grants.
        apart = twin.namespaces and cluster.namespaces
        if not apart or set(twin.namespaces) & set(cluster.namespaces):
            raise Conflict(
                f"This cluster is already followed as {twin.name}. To change its settings, add "
                "it again under that name with --update."
            )


def _save(cluster: Cluster, actor: Actor) -> Cluster:
    action = "cluster.changed" if cluster.pk else "cluster.added"
    detail = {
        "cluster": cluster.name,
        "context": "in-cluster" if cluster.in_cluster else cluster.context,
        "namespaces": cluster.namespaces,
        "reach": cluster.reach,
        "writes_cluster_scoped": cluster.writes_cluster_scoped,
        "storage_driver": cluster.storage_driver,
        "impersonate": f"{cluster.impersonation_prefix}NAME" if cluster.impersonate else False,
    }
    try:
        with transaction.atomic():
            cluster.save(update_fields=_SETTINGS if cluster.pk else None)
            if cluster.namespaces:
                forgotten = cluster.releases.exclude(namespace__in=cluster.namespaces)
                _announce_forgotten(forgotten)
                forgotten.delete()
                incidents = Incident.objects.filter(cluster=cluster.name)
                close_unwatched(incidents.exclude(namespace__in=cluster.namespaces))
            record(actor=actor, action=action, detail=detail)
    except IntegrityError:
        raise Conflict(f"Someone else has just added a cluster named {cluster.name}.") from None
    return cluster


def _announce_forgotten(releases: QuerySet[Release]) -> None:
    for release in releases.exclude(down_since=None, troubled_since=None):
        announce_removal(
            release,
            "is no longer followed",
            down_since=release.down_since,
            troubled_since=release.troubled_since,
        )
