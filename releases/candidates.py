"""Rendered manifests of an upgrade that has not been run, or that Helm refused to store."""

import re
import zlib
from uuid import UUID

from django.db import transaction

from access.caller import Caller
from access.refusals import BadInput, NotFound, TooLarge
from access.roles import Role
from audit.keyring import seal, unseal
from audit.trail import record
from releases.base import base_of
from releases.compare.result import Subject
from releases.compare.target import Target
from releases.helm.manifest import ManifestError, ManifestTooLarge
from releases.helm.upload import parse_upload
from releases.models import Candidate, Cluster, Health, Release

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_RELEASE = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")


def submit_candidate(*, caller: Caller, ref: str, upload: bytes) -> Candidate:
    """The release need not exist yet."""
    cluster_name, namespace, name = (*ref.split("/", 2), "", "")[:3]
    cluster = Cluster.objects.filter(name=cluster_name).first() if ref.isprintable() else None
    if cluster is None or not caller.may(Role.VIEWER, cluster.name, namespace):
        raise NotFound("There is no such cluster, or you have no grant for that namespace.")
    if not cluster.covers(namespace):
        raise NotFound(f"Refloat does not follow that namespace of {cluster.name}.")
    caller.require(Role.OPERATOR, cluster.name, namespace)
    if not _NAMESPACE.fullmatch(namespace) or not _RELEASE.fullmatch(name):
        raise BadInput("Namespace and release are named by lower-case letters, digits and dashes.")
    try:
        parsed = parse_upload(upload)
    except ManifestTooLarge as error:
        raise TooLarge(str(error)) from None
    except ManifestError as error:
        raise BadInput(str(error)) from None
    release = _installed(cluster, namespace, name)
    if mismatch := parsed.mismatch(name, namespace, release.target_namespace if release else ""):
        raise BadInput(mismatch)
    payload = seal(zlib.compress(upload, 1))
    with transaction.atomic():
        candidate = cluster.candidates.create(
            namespace=namespace, name=name, created_by=caller.user, payload=payload
        )
        detail = {"candidate": str(candidate.pk), "resources": len(parsed.documents)}
        record(actor=caller.actor, action="candidate.uploaded", release=ref, detail=detail)
    return candidate


def find_candidate(caller: Caller, candidate_id: str | UUID) -> Candidate:
    scope = caller.scope(Role.VIEWER, cluster_field="cluster__name", namespace_field="namespace")
    try:
        return Candidate.objects.select_related("cluster").get(scope, pk=UUID(str(candidate_id)))
    except (ValueError, Candidate.DoesNotExist):
        raise NotFound("There is no such candidate, or it is outside your grants.") from None


def candidate_subject(candidate: Candidate) -> Subject:
    upload = parse_upload(zlib.decompress(unseal(bytes(candidate.payload))))
    release = _installed(candidate.cluster, candidate.namespace, candidate.name)
    base, last_good = base_of(release) if release else ((), None)
    namespace = (release and release.target_namespace) or candidate.namespace
    return Subject(
        candidate.name,
        namespace,
        Target.of_candidate(upload.documents, upload.record),
        base,
        last_good,
    )


def _installed(cluster: Cluster, namespace: str, name: str) -> Release | None:
    releases = cluster.releases.exclude(health=Health.UNINSTALLED)
    return releases.filter(namespace=namespace, name=name).first()
