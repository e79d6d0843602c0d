"""Proposing a batch: one request for a plan for each of many releases."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from django.db import transaction
from django.db.models import Q

from access.caller import Caller
from access.refusals import BadInput, Conflict, Forbidden, NotFound, Refusal
from access.roles import Role
from audit.keyring import seal, unseal
from recovery import models
from recovery.batches.lifecycle import audit
from recovery.batches.models import OPEN, UNPLANNED, Batch, BatchDirection, Member
from recovery.batches.tasks import wake_planners
from recovery.choices.edits.applying import MAX_EDITS
from recovery.choices.edits.edit import Edit
from recovery.goals.registry import check_fields
from recovery.goals.request import Request
from recovery.planning.timeouts import require_seconds
from recovery.plans.reasons import required_text
from releases.kube.identity import Json
from releases.mirror.queries import visible_releases

MAX_RELEASES = 500
MAX_AT_ONCE = 50
CANARY, AT_ONCE = 1, 5


def propose_batch(
    *,
    caller: Caller,
    releases: Sequence[str],
    reason: str,
    direction: str = BatchDirection.FINISH,
    edits: Sequence[Edit] = (),
    values: Json | None = None,
    chart_version: str = "",
    exact_integers: bool = False,
    confirm: Sequence[str] = (),
    restart: Sequence[str] | None = None,
    canary: int = CANARY,
    at_once: int = AT_ONCE,
    timeout: int | None = None,
) -> Batch:
    """Returns at once. Workers then plan each release, with its recommended actions."""
    reason, refs = required_text(reason), list(dict.fromkeys(releases))
    if caller.is_agent:
        # The workers that plan it would act with all of the account's roles.
        raise Forbidden("An agent proposes one plan at a time, and no batch.")
    if not 1 <= len(refs) <= MAX_RELEASES:
        raise BadInput(f"A batch takes 1 to {MAX_RELEASES} releases, and this has {len(refs)}.")
    if direction not in BatchDirection.values:
        raise BadInput(f"The direction is one of: {', '.join(BatchDirection.values)}.")
    if not 0 <= canary <= MAX_RELEASES or not 1 <= at_once <= MAX_AT_ONCE:
        raise BadInput(
            f"A batch has 0 to {MAX_RELEASES} canaries, and runs 1 to {MAX_AT_ONCE} plans at once."
        )
    if timeout is not None:
        require_seconds(timeout, "The timeout")
    if len(edits) > MAX_EDITS:
        raise BadInput(f"A plan takes at most {MAX_EDITS} edits.")
    asked: Json = {
        "edits": [asdict(edit) for edit in edits],
        "confirm": list(confirm),
        "values": values,
    }
    asked |= {"chart_version": chart_version, "exact_integers": exact_integers}
    asked |= {} if restart is None else {"restart": list(restart)}
    check_fields(Request("", edits=tuple(edits), values=values, chart_version=chart_version))
    members = _members(caller, refs)
    with transaction.atomic():
        batch = Batch.objects.create(
            direction=direction,
            reason=reason,
            edits=seal(json.dumps(asked).encode()),
            edit_count=len(edits) + bool(values) + bool(chart_version),
            timeout=timeout,
            canary=canary,
            at_once=at_once,
            requested=len(members),
            proposer=caller.user,
            token_maker_id=caller.token_maker_id,
            proposer_name=caller.actor.name,
            proposer_via=caller.actor.via,
            proposer_address=caller.actor.address,
        )
        detail = {"reason": reason, "summary": batch.summary, "releases": refs}
        # This locks the audit trail, so of two requests at once, the second sees the first.
        audit(batch, "batch.requested", actor=caller.actor, detail=detail)
        _leave_out_repeats(batch, members)
        for member in members:
            member.batch = batch
        Member.objects.bulk_create(members)
        transaction.on_commit(lambda: wake_planners(batch.pk))
    return batch


def _members(caller: Caller, refs: list[str]) -> list[Member]:
    """Refuses the batch if the caller may propose for none of the releases."""
    members = []
    for position, ref in enumerate(refs, 1):
        parts = ref.split("/")
        if len(parts) != 3 or not ref.isprintable() or not all(0 < len(p) < 254 for p in parts):
            raise BadInput(f"{ref[:80]!r} is not a release's id, which is CLUSTER/NAMESPACE/NAME.")
        members.append(
            Member(position=position, cluster=parts[0], namespace=parts[1], name=parts[2])
        )
    named = visible_releases(caller).filter(name__in={member.name for member in members})
    visible = set(named.values_list("cluster__name", "namespace", "name"))
    refusals = []
    for member in members:
        try:
            if (member.cluster, member.namespace, member.name) not in visible:
                raise NotFound("There is no such release, or you have no grant for its namespace.")
            caller.require(Role.OPERATOR, member.cluster, member.namespace)
        except Refusal as refusal:
            member.left_out = refusal.detail
            refusals.append(refusal)
    if len(refusals) == len(members):
        raise refusals[0]
    return members


def _leave_out_repeats(batch: Batch, members: list[Member]) -> None:
    """Of two plans that do the same to a release, one would go stale."""
    others = Batch.objects.filter(state__in=OPEN, ends_as="", direction=batch.direction)
    edits = unseal(bytes(batch.edits))
    alike = [each for each in others if unseal(bytes(each.edits)) == edits]
    still_open = UNPLANNED | Q(plan__state__in=models.OPEN)
    waiting = {it.ref: it.batch_id for it in Member.objects.filter(still_open, batch__in=alike)}
    repeats = [each for each in members if each.ref in waiting and not each.left_out]
    for member in repeats:
        member.left_out = f"Batch {waiting[member.ref]} already does the same to it."
    if all(member.left_out for member in members):
        raise Conflict(
            f"Batch {waiting[repeats[0].ref]} already does this, and is still open. Go on with "
            "that one, or cancel it first.",
            code="duplicate_batch",
        )
