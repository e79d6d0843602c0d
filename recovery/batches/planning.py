"""A worker's part in proposing a batch: one ordinary plan for each release, then the digest."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError, DataError, transaction
from django.utils import timezone

from access.caller import Caller
from access.refusals import Conflict, Forbidden, NotFound, Refusal
from audit.keyring import KeyProblem, unseal
from recovery.batches.lifecycle import lock, set_state, stop
from recovery.batches.models import UNPLANNED, Batch, BatchDirection, BatchState, Member
from recovery.batches.queries import plans_of
from recovery.batches.shapes import sort_into_shapes
from recovery.choices.edits.edit import Edit
from recovery.goals.request import Request
from recovery.models import Plan
from recovery.planning.gathering import locate_now
from recovery.proposing import propose_plan
from releases.kube.client import KubeError
from releases.masking.hiding import redact
from releases.models import Release

logger = logging.getLogger(__name__)

# How many releases of one batch are planned at a time.
PLANNERS = 3
# After this long a task makes room for others, and is sent again.
TURN_SECONDS = 3
# In an edit's `resource` and `path`, since most charts name things after the release.
RELEASE_NAME = "{release}"


class _AlreadyPlanned(Exception):
    """By another worker; or the batch was cancelled."""


def plan_some(batch_id: int) -> bool:
    """Whether to call it again. Any number of workers may call it at once."""
    batch = Batch.objects.filter(pk=batch_id, state=BatchState.PLANNING).first()
    if batch is None:
        return False
    deadline = time.monotonic() + TURN_SECONDS
    while member := _claim(batch):
        _plan_or_leave_out(batch, member)
        if time.monotonic() > deadline:
            return True
    if not batch.members.filter(UNPLANNED).exists():
        _finish_planning(batch)
    return False


def _claim(batch: Batch) -> Member | None:
    with transaction.atomic():
        lock(batch, with_plans=False)
        now, unplanned = timezone.now(), batch.members.filter(UNPLANNED)
        member = unplanned.exclude(claimed_until__gt=now).first()
        if member is None or unplanned.filter(claimed_until__gt=now).count() >= PLANNERS:
            return None
        member.claimed_until = now + timedelta(seconds=settings.REFLOAT_LEASE_SECONDS)
        member.save(update_fields=["claimed_until"])
        Batch.objects.filter(pk=batch.pk).update(woken_at=now)
    return member


def _plan_or_leave_out(batch: Batch, member: Member) -> None:
    unplanned = Member.objects.filter(UNPLANNED, pk=member.pk)

    def join(plan: Plan) -> None:
        lock(batch, with_plans=False)
        if not unplanned.update(plan=plan):
            raise _AlreadyPlanned
        Plan.objects.filter(pk=plan.pk).update(token_maker=batch.token_maker_id)

    try:
        _propose(batch, member, join)
    except _AlreadyPlanned:
        pass
    except Refusal as refusal:
        unplanned.update(left_out=refusal.detail)
    except KubeError as error:
        unplanned.update(left_out=f"Its cluster could not be read: {redact(str(error))}")
    except DataError:
        # Another try would fail too, and the batch would never be proposed.
        logger.exception("A plan could not be stored", extra={"release": member.ref})
        unplanned.update(left_out="The database refused its plan. Refloat's log says why.")
    except (DatabaseError, KeyProblem):
        # The claim runs out, and the release is tried again.
        raise
    except Exception as bug:
        logger.exception("Planning raised an unexpected error", extra={"release": member.ref})
        unplanned.update(
            left_out=f"Refloat hit an internal error ({type(bug).__name__}); see its log."
        )


def _propose(batch: Batch, member: Member, join: Callable[[Plan], None]) -> None:
    if batch.proposer is None:
        raise Forbidden("The proposer's account no longer exists.")
    caller = Caller.of(batch.proposer, via=batch.proposer_via, address=batch.proposer_address)
    stored = json.loads(unseal(bytes(batch.edits)))
    # Stored formats 1 and 2 hold only the list of edits.
    asked = stored if isinstance(stored, dict) else {"edits": stored}
    edits = [Edit(**each) for each in asked.pop("edits")]
    location = locate_now(caller, Request(member.ref))
    propose_plan(
        caller=caller,
        ref=member.ref,
        reason=batch.reason,
        target=_target(batch, location.release),
        edits=[
            replace(
                edit,
                resource=edit.resource.replace(RELEASE_NAME, member.name),
                path=edit.path.replace(RELEASE_NAME, member.name),
            )
            for edit in edits
        ],
        timeout=batch.timeout,
        location=location,
        when_stored=join,
        **asked,
    )


def _target(batch: Batch, release: Release | None) -> int:
    if release is None:
        raise NotFound("The release no longer exists.")
    if batch.direction == BatchDirection.BACK:
        if (target := release.revision_to_go_back_to()) is None:
            raise Conflict("It has no good revision to go back to.")
        if target == release.revision and not batch.edit_count:
            raise Conflict("Its newest revision is its last good one.")
        return target
    if to_finish := release.revision_to_finish():
        return to_finish
    if not batch.edit_count:
        raise Conflict("It has no failed upgrade to finish.")
    return release.revision


def _finish_planning(batch: Batch) -> None:
    plans = plans_of(batch).select_related("member").prefetch_related("steps")
    members, digests = [], []
    for plan, shape, differences in sort_into_shapes(plans.iterator(chunk_size=50)):
        members.append(Member(pk=plan.member.pk, shape=shape, differences=differences))
        digests.append((plan.pk, plan.digest))
    with transaction.atomic():
        lock(batch, with_plans=False)
        if batch.state != BatchState.PLANNING:
            return
        if not members:
            stop(batch, BatchState.FAILED, "Every release was left out.")
            return
        Member.objects.bulk_update(members, ["shape", "differences"], batch_size=100)
        # The plans' digests are keyed, so this one gives away no value.
        covered = json.dumps([batch.pk, batch.canary, batch.at_once, digests])
        batch.digest = hashlib.sha256(covered.encode()).hexdigest()
        set_state(batch, BatchState.PROPOSED)
