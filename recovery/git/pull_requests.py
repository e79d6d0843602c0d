"""Shows a plan's fix as a patch, opens its pull request, and follows that.

The branch is named after the plan, and every step looks first at what the host has. So a repeat,
also after a kill, finishes the same pull request.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from access.caller import Caller
from access.refusals import Conflict, Refusal
from access.roles import Role
from audit.trail import SYSTEM, Actor
from recovery.batches.models import Batch
from recovery.git.description import Entry, describe
from recovery.git.hosts import File, Host, PullRequest, Rejected, host_of
from recovery.git.layout import CannotPatch
from recovery.git.patching import Patched, masked_diff, patched
from recovery.git.sources import source_of
from recovery.models import Plan
from recovery.plans.lifecycle import audit
from recovery.plans.queries import visible_plans
from releases.fixes.tracking import difference_in, fixes_of
from releases.models import Fix, FixState, Source

logger = logging.getLogger(__name__)

# An open pull request is asked about less often as it ages.
SOONEST, LATEST = timedelta(seconds=10), timedelta(minutes=10)


@dataclass(frozen=True)
class Patch:
    patch: str
    left_out: list[str]
    reasons: dict[str, str]
    snippet: str


@dataclass(frozen=True)
class _Item:
    plan: Plan
    fix: Fix
    source: Source = field(repr=False)

    def applied_to(self, text: str) -> Patched:
        earlier = (
            fixes_of(self.fix.ref).filter(plan__lt=self.fix.plan).exclude(state=FixState.PLANNED)
        )
        known = [difference_in(each) for each in earlier[:10]]
        try:
            return patched(text, self.fix.name, self.fix.namespace, difference_in(self.fix), known)
        except CannotPatch as why:
            raise Conflict(
                f"{self.source.path} cannot be patched. {why}", code="no_patch"
            ) from None


def patch_of(*, caller: Caller, plan: Plan) -> Patch:
    item = _item(caller, plan)
    old = _read(host_of(item.source.repository), item.source.branch, item.source.path).text
    result = item.applied_to(old)
    patch = masked_diff(item.source.path, old, result.text, difference_in(item.fix).secrets)
    return Patch(patch, list(result.left_out), result.left_out, item.fix.snippet)


def open_pull_request(*, caller: Caller, plan: Plan) -> Fix:
    """In a batch, it holds the fixes of all the batch's plans for the same repository."""
    item = _item(caller, plan)
    if item.fix.pull_url:
        _check(item.fix)
    elif not item.fix.is_to_do:
        raise Conflict(_WHY_NOT[item.fix.state].format(plan=plan.pk, by=item.fix.settled_by))
    else:
        batch = plan.member.batch if hasattr(plan, "member") else None
        others = _groups(caller, batch).get(_place(item), []) if batch else []
        _open(caller, [item, *(it for it in others if it.plan.pk != plan.pk)], batch)
    item.fix.refresh_from_db()
    return item.fix


def open_pull_requests(*, caller: Caller, batch: Batch) -> list[str]:
    """One for each repository and branch. Gives the reasons for those that it could not open."""
    problems = []
    groups = _groups(caller, batch)
    if not groups and not pull_requests_of(caller, batch):
        raise Conflict("No plan of this batch has both a fix to commit and a source.")
    for items in groups.values():
        try:
            _open(caller, items, batch)
        except Refusal as refusal:
            problems.append(refusal.detail)
    return problems


def fixes_in(caller: Caller, batch: Batch) -> QuerySet[Fix]:
    plans = visible_plans(caller).filter(member__batch=batch)
    return Fix.objects.filter(plan__in=plans.values("pk")).order_by("plan")


def pull_requests_of(caller: Caller, batch: Batch) -> list[Fix]:
    """A fix for each."""
    opened = fixes_in(caller, batch).exclude(pull_url="").defer("payload")
    return list({each.pull_url: each for each in opened}.values())


def follow_pull_requests() -> None:
    now, failing = timezone.now(), set()
    watched = Fix.objects.filter(pull_state="open", pull_repository__isnull=False)
    for fix in {it.pull_url: it for it in watched.select_related("pull_repository")}.values():
        pause = min(max((now - (fix.pull_opened_at or now)) / 100, SOONEST), LATEST)
        is_due = fix.pull_checked_at is None or fix.pull_checked_at + pause <= now
        # Of several workers, one asks.
        mine = watched.filter(pull_url=fix.pull_url, pull_checked_at=fix.pull_checked_at)
        if is_due and fix.pull_repository_id not in failing and mine.update(pull_checked_at=now):
            try:
                _check(fix)
            except Refusal as refusal:
                failing.add(fix.pull_repository_id)
                logger.warning("Cannot follow a pull request: %s", refusal.detail)


_WHY_NOT: dict[str, str] = {
    FixState.PLANNED: "Plan {plan} has not run to its end, so there is nothing to commit yet.",
    FixState.CARRIED: "Revision {by} shows that the release's source has this fix already.",
    FixState.REPLACED: "A later plan has replaced this fix. Open the pull request of that one.",
    FixState.DISMISSED: "This fix was dismissed.",
}


def _item(caller: Caller, plan: Plan) -> _Item:
    caller.require(Role.OPERATOR, plan.cluster, plan.namespace)
    if (fix := Fix.objects.filter(plan=plan.pk).first()) is None:
        raise Conflict(f"Plan {plan.pk} changes nothing that its source says.", code="no_fix")
    if (source := source_of(plan.ref)) is None:
        raise Conflict(
            "Refloat does not know which file holds this release's values. An approver can set "
            "that on the release's page, under Source. Or copy the fix from the plan's page.",
            code="no_source",
        )
    return _Item(plan, fix, source)


def _place(item: _Item) -> tuple[int, str]:
    return item.source.repository_id, item.source.branch


def _groups(caller: Caller, batch: Batch) -> dict[tuple[int, str], list[_Item]]:
    if batch.is_open:
        raise Conflict(f"Batch {batch.pk} has not ended. Its fixes go into one pull request then.")
    groups = defaultdict(list)
    waiting = [it.plan for it in fixes_in(caller, batch).filter(pull_url="") if it.is_to_do]
    for plan in visible_plans(caller).filter(pk__in=waiting).order_by("pk"):
        with suppress(Refusal):
            item = _item(caller, plan)
            groups[_place(item)].append(item)
    return groups


def _open(caller: Caller, items: Sequence[_Item], batch: Batch | None) -> None:
    source = items[0].source
    host, owner = host_of(source.repository), batch or items[0].plan
    # The digest is this installation's own, so two Refloats can share a repository.
    mark = hashlib.sha256(f"{owner.digest} {source.branch}".encode()).hexdigest()[:8]
    branch = f"refloat/{'batch' if batch else 'plan'}-{owner.pk}-{mark}"
    pull = host.find(branch)
    if batch and pull and pull.state != "open" and Fix.objects.filter(pull_url=pull.url).exists():
        # These releases got their source after the batch's pull request had ended.
        for each in items:
            _open(caller, [each], None)
        return
    entries: list[Entry] = []
    if pull is None or pull.state == "open":
        entries, items = _worth_committing(host, items)
        if pull is None:
            with suppress(Rejected):
                host.create_branch(branch, source.branch)
        for each in items:
            _commit(host, branch, each)
    if pull is None:
        try:
            pull = host.open(branch, source.branch, *describe(entries))
        except Rejected:
            if (pull := host.find(branch)) is None:
                raise
    now = timezone.now()
    whole = {it.fix.pk for it in entries if it.result and not it.result.left_out}
    for each in items:
        fields = {
            "pull_repository": source.repository,
            "pull_branch": branch,
            "pull_opened_at": now,
            "pull_is_whole": each.fix.pk in whole and not [*difference_in(each.fix).chart_lines()],
        }
        _note(
            Fix.objects.filter(pk=each.fix.pk, pull_url=""), pull, "opened", caller.actor, **fields
        )


def _worth_committing(host: Host, items: Sequence[_Item]) -> tuple[list[Entry], list[_Item]]:
    """As the base branch has them. Raises the first reason if no file would change."""
    entries, worth, refusals = [], [], []
    for item in items:
        try:
            result = item.applied_to(_read(host, item.source.branch, item.source.path).text)
            if not result.changed:
                why = " ".join(f"{name}: {it}" for name, it in result.left_out.items())
                only_chart = not (
                    difference_in(item.fix).values or difference_in(item.fix).versions
                )
                why = why or (" ".join(item.fix.lines) if only_chart else "It has the fix already.")
                raise Conflict(
                    f"Nothing in {item.source.path} can be changed. {why}", code="no_patch"
                )
        except Conflict as refusal:
            refusals.append(refusal)
            entries.append(Entry(item.plan, item.fix, item.source.path, None, refusal.detail))
        else:
            worth.append(item)
            entries.append(Entry(item.plan, item.fix, item.source.path, result))
    if not worth:
        raise refusals[0]
    return entries, worth


def _commit(host: Host, branch: str, item: _Item) -> None:
    path = item.source.path
    message = f"Keep the fix of Refloat plan {item.plan.pk} for {item.fix.name}"
    for is_last in (False, True):
        file = _read(host, branch, path)
        if (text := item.applied_to(file.text).text) == file.text:
            return
        try:
            host.commit(branch, path, File(text, file.version), message)
        except Rejected:
            if is_last:
                raise
        else:
            return


def _read(host: Host, branch: str, path: str) -> File:
    if (file := host.read(branch, path)) is None:
        raise Conflict(
            f"{host.url} has no file {path} on the branch {branch}, or Refloat's token may not "
            "read it.",
            code="no_file",
        )
    return file


def _check(fix: Fix) -> None:
    if not (fix.pull_repository and fix.pull_number) or fix.pull_state == "merged":
        return
    if pull := host_of(fix.pull_repository).get(fix.pull_number):
        same = Fix.objects.filter(pull_url=fix.pull_url).exclude(pull_state=pull.state)
        _note(same, pull, "reopened" if pull.state == "open" else pull.state, SYSTEM)


def _note(fixes: QuerySet[Fix], pull: PullRequest, what: str, actor: Actor, **more: object) -> None:
    fields = {"pull_number": pull.number, "pull_url": pull.url, "pull_state": pull.state, **more}
    for fix in list(fixes.defer("payload")):
        with transaction.atomic():
            if fixes.filter(pk=fix.pk).update(pull_checked_at=timezone.now(), **fields):
                plan = Plan.objects.defer("script").get(pk=fix.plan)
                audit(plan, f"pull_request.{what}", actor=actor, detail={"url": pull.url})
