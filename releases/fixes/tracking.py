"""A fix stays open until a revision from Helm or a controller carries it."""

import logging
from collections.abc import Iterable

from django.db.models import QuerySet

from audit.keyring import KeyProblem, unseal
from releases.fixes.difference import Difference, Verdict
from releases.helm.history import is_recovery, is_rollback
from releases.helm.record import UnreadableRecord
from releases.models import TO_DO, Fix, FixState, Release, Revision

logger = logging.getLogger(__name__)


def fixes_of(ref: str) -> QuerySet[Fix]:
    cluster, namespace, name = ref.split("/", 2)
    return Fix.objects.filter(cluster=cluster, namespace=namespace, name=name)


def difference_in(fix: Fix) -> Difference:
    return Difference.model_validate_json(unseal(bytes(fix.payload)))


def deployed_by_source(revisions: Iterable[Revision]) -> Revision | None:
    """The newest that a pipeline or a controller rendered. `revisions` ascend."""
    own = (
        it for it in revisions if not (it.problem or is_recovery(it.description) or is_rollback(it))
    )
    return max(own, key=lambda it: it.number, default=None)


def open_fix(ref: str, plan: int, revision: int) -> None:
    """When a plan has written its revision. Its fix says all that earlier ones did."""
    earlier = fixes_of(ref).filter(state__in=TO_DO).exclude(plan=plan)
    fix, last = Fix.objects.filter(plan=plan).first(), earlier.first()
    earlier.update(state=FixState.REPLACED)
    if fix is None:
        return
    fix.state, fix.revision = FixState.OPEN, revision
    if last and last.pull_state in ("open", "merged") and difference_in(last) == difference_in(fix):
        for name in (each.attname for each in Fix._meta.fields if each.name.startswith("pull_")):
            setattr(fix, name, getattr(last, name))
    fix.save()
    cluster, namespace, name = ref.split("/", 2)
    # A pipeline may have run while the plan waited for its pods.
    for release in Release.objects.filter(cluster__name=cluster, namespace=namespace, name=name):
        note_fixes(release)


def note_fixes(release: Release) -> None:
    """After the release's revisions have changed."""
    for fix in fixes_of(release.ref).filter(state__in=TO_DO):
        revisions = list(release.history())
        # After a reinstall the numbers start again.
        is_same = any(it.number == fix.revision and is_recovery(it.description) for it in revisions)
        later = deployed_by_source(revisions)
        if later is None or later.number == fix.settled_by:
            continue
        if later.number < (fix.revision or 0) and (is_same or later.deployed_at <= fix.created_at):
            continue
        try:
            verdict = difference_in(fix).verdict_on(later.record())
        except (KeyProblem, UnreadableRecord):
            logger.warning("Cannot check a fix", extra={"release": release.ref, "plan": fix.plan})
            continue
        state = FixState.CARRIED if verdict == Verdict.CARRIES else FixState.UNDONE
        Fix.objects.filter(pk=fix.pk, state__in=TO_DO).update(state=state, settled_by=later.number)


def undone_note(release: Release) -> str:
    """For an alert; empty if no fix was undone."""
    fix = fixes_of(release.ref).filter(state=FixState.UNDONE).defer("payload").first()
    if fix is None:
        return ""
    return (
        f"Revision {fix.settled_by} undid the fix of plan {fix.plan}, which the release's source "
        f"does not have. {' '.join(fix.lines[:3])}"
    )


def resume_note(release: Release) -> str:
    fix = fixes_of(release.ref).filter(state__in=TO_DO).defer("payload").first()
    if fix is None or fix.is_merged:
        return ""
    return (
        f"Its source is not known to have the fix of plan {fix.plan}, so resuming will deploy the "
        f"failure again. {' '.join(fix.lines[:3])}"
    )
