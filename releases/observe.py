"""From the mirror's rows to a comparison, within the caller's grants."""

from dataclasses import dataclass, field

from access.caller import Caller
from access.refusals import BadInput, Forbidden
from access.roles import Role
from audit.trail import record
from releases.base import base_of
from releases.compare.comparer import Comparer
from releases.compare.result import Comparison, Subject
from releases.compare.target import Target
from releases.helm.manifest import ManifestError
from releases.helm.record import Record, UnreadableRecord
from releases.helm.storage import Storage
from releases.kube.identity import Json
from releases.models import Cluster, Release, Revision
from releases.storable import storable

MAX_REASON = 4000


@dataclass(frozen=True)
class Revealed:
    values: Json = field(repr=False)
    notes: str = field(repr=False)


def revision_of(release: Release, number: int) -> Revision:
    if (revision := release.loaded_history.get(number)) is None:
        raise BadInput(f"{release.name} has no revision {number}.")
    return revision


def record_of(release: Release, number: int) -> Record:
    try:
        return revision_of(release, number).record()
    except UnreadableRecord as error:
        raise BadInput(f"Revision {number} cannot be read: {error}") from None


def subject_of(release: Release, target: int | None) -> Subject:
    base, last_good = base_of(release)
    chosen = record_of(release, release.revision if target is None else target)
    try:
        wanted = Target.of_revision(chosen)
    except ManifestError as error:
        raise BadInput(f"Revision {chosen.version} cannot be read: {error}") from None
    namespace = chosen.namespace or release.namespace
    return Subject(release.name, namespace, wanted, base, last_good)


def comparer_for(
    *,
    caller: Caller,
    cluster: Cluster,
    namespace: str,
    subject: Subject,
    creates_namespace: bool = False,
) -> Comparer:
    """`namespace` holds the records. Whoever can write a Secret can forge one, so each resource is
    authorised by itself."""
    # Loads the grants now: the comparison's threads must not reach for the database.
    caller.may_anywhere(Role.VIEWER)
    return Comparer(
        cluster.connect(),
        subject,
        may_see=lambda identity: caller.may(Role.VIEWER, cluster.name, identity.namespace),
        creates_namespace=creates_namespace,
        storage=Storage(cluster.storage_driver, namespace),
    )


def compare_release(*, caller: Caller, release: Release, target: int | None = None) -> Comparison:
    caller.require(Role.VIEWER, release.cluster.name, release.namespace)
    subject = subject_of(release, target)
    return comparer_for(
        caller=caller, cluster=release.cluster, namespace=release.namespace, subject=subject
    ).compare()


def may_reveal(caller: Caller, release: Release, namespace: str = "") -> bool:
    """Whether the caller could see its secret values anyway."""
    where = release.cluster.name, namespace or release.namespace
    return caller.is_person and caller.may(Role.APPROVER, *where)


def reveal_values(*, caller: Caller, release: Release, revision: int, reason: str) -> Revealed:
    caller.require(Role.APPROVER, release.cluster.name, release.namespace)
    if not caller.is_person:
        raise Forbidden("Values may hold secrets, so a bot fetches them only for a person.")
    if not (reason := reason.strip()) or len(reason) > MAX_REASON:
        raise BadInput(f"Write a reason of up to {MAX_REASON} characters: it goes on the record.")
    revealed = record_of(release, revision)
    detail = {"revision": revision, "reason": storable(reason, MAX_REASON)}
    record(actor=caller.actor, action="values.revealed", release=release.ref, detail=detail)
    return Revealed(revealed.values, revealed.notes)
