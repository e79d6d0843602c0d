"""The verdict on a resource of the target that is in the cluster."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from releases.compare.context import Rehearsal, Unchecked, causes_of, fields_of
from releases.compare.creating import deletion_refusal, replacement_refusal
from releases.compare.drift import Drift
from releases.compare.helm_patch import why_no_patch
from releases.compare.inplace import Attempt, InPlace
from releases.compare.judgement import NO_CHANGE, Judgement
from releases.compare.lookahead import look_ahead
from releases.compare.next_upgrade import merge_refusal
from releases.compare.objects import essence
from releases.compare.probing import refused_paths
from releases.compare.replacing import Replacing
from releases.compare.result import Patch, Verdict
from releases.compare.services import CLUSTER_IP, address_refusal, stays_headless
from releases.compare.writes import guarded
from releases.kube.client import Reply
from releases.kube.fields import (
    Path,
    differences,
    is_under,
    overlap,
    path_text,
    resolve,
    restored,
    value_at,
)
from releases.kube.identity import Json
from releases.kube.managed import entries_of

_HEADLESS = "a headless Service cannot be given an address"


class Existing:
    def __init__(self, rehearsal: Rehearsal, drift: Drift) -> None:
        self._rehearsal, self._drift, self._context = rehearsal, drift, rehearsal.context
        self._in_place = InPlace(rehearsal, drift)
        # The server answers 200 to dropping `clusterIP: None`, and drops nothing.
        self._stays_headless = stays_headless(drift.before, drift.merged)
        # Whether a dry-run has shown already that Helm's own write passes.
        self._helm_passes = False

    def judge(self) -> Judgement:
        found, drift = self._verdict(), self._drift
        problem = ""
        if not self._context.style.server_side:
            problem = why_no_patch(drift.recorded, drift.desired, drift.before, drift.shape)
        if problem and found.blocker:
            return replace(found, other_blockers=(*found.other_blockers, problem))
        return replace(found, helm_refusal=problem) if problem else found

    def _verdict(self) -> Judgement:
        drift = self._drift
        if self._is_in_sync():
            return self._with_helms_refusal(self._in_sync())
        attempt = self._in_place.find(drift.desired, drift.merged)
        if attempt.reply.ok and (not self._stays_headless or self._context.is_candidate):
            return self._passed(attempt)
        return self._refused(attempt)

    def as_merged(self) -> Json:
        """The target side when the server has given none."""
        drift = self._drift
        shown = set(drift.without_defaults())
        return self._in_place.at_live(drift.merged, [p for p in drift.paths if p not in shown])

    def _is_in_sync(self) -> bool:
        drift, style = self._drift, self._context.style
        if not drift.only_defaults_differ:
            # Helm's client-side merge sends nothing when it finds nothing to send.
            skipped = not style.server_side and drift.shape.is_known
            same = drift.before == drift.merged and "stringData" not in drift.desired
            return same and skipped and self._context.is_candidate
        others = (
            entry["manager"] != style.manager and entry.get("subresource") != "status"
            for entry in entries_of(drift.live)
        )
        if not drift.paths and not (style.server_side and any(others)):
            return True
        try:
            attempt = self._in_place.without(list(drift.delegated))
        except Unchecked:
            return True
        self._helm_passes = not (drift.delegated or attempt.helm_refusal)
        if not attempt.reply.ok:
            return True
        # Once Helm has changed its method, an apply can drop a default of zero and bring it back.
        after = self._outcome(attempt)
        return all(
            path in drift.delegated
            or (
                value_at(drift.desired, path) is None
                and not (value_at(drift.before, path) or value_at(after, path))
            )
            for path in differences(drift.before, after)
        )

    def _in_sync(self, helm_refusal: str = "") -> Judgement:
        left = [f"{path_text(p)} is set by {by}" for p, by in self._drift.delegated.items() if by]
        reason = f"Nothing would change; {'; '.join(left)}." if left else NO_CHANGE
        return Judgement(Verdict.IN_SYNC, reason, self._drift.before, helm_refusal=helm_refusal)

    def _with_helms_refusal(self, found: Judgement) -> Judgement:
        """A field that the chart renders but leaves to the server or a controller is no
        difference, yet Helm sends it all the same."""
        drift = self._drift
        fields: list[Path] = []
        if self._context.is_candidate:
            return found
        try:
            if not self._context.style.server_side:
                refusal, fields = merge_refusal(self._rehearsal, drift, drift.desired, drift.before)
            elif drift.paths and not self._helm_passes:
                refusal = self._in_place.find(drift.desired, drift.merged).helm_refusal
            else:
                return found
        except Unchecked:
            return found
        if refusal and (held := self._in_place.conflicts):
            reason = f"{found.reason} Helm's own apply conflicts over that."
            return replace(found, reason=reason, owners=held, helm_refusal=refusal)
        if not refusal:
            return found
        return replace(
            found,
            reason=f"{found.reason} But {_refused_over(fields, refusal)}.",
            helm_refusal=_refused_over(fields, refusal),
            fails_again=_refused_over(fields, refusal),
            refused_fields=tuple(fields),
        )

    def _outcome(self, attempt: Attempt) -> Json:
        return self._rehearsal.outcome(attempt.reply, attempt.wanted)

    def _changes(self, attempt: Attempt) -> list[Path]:
        return list(differences(self._drift.before, self._outcome(attempt)))

    def _owned_by_others(self, changes: list[Path]) -> dict[Path, str]:
        held = self._drift.delegated | self._in_place.conflicts
        return {
            path: owner
            for path, owner in held.items()
            if owner and any(overlap(path, each) for each in changes)
        }

    def _passed(self, attempt: Attempt) -> Judgement:
        changes = self._changes(attempt)
        if not changes:
            return self._in_sync(attempt.helm_refusal)
        address = address_refusal(self._context, self._drift.desired, self._drift.live)
        found = Judgement(
            Verdict.PATCHABLE,
            "It can be changed in place.",
            self._outcome(attempt),
            patch=self._patch(attempt),
            helm_refusal=attempt.helm_refusal or address,
            unchecked=(address,) if address else (),
        )
        if conflicting := self._owned_by_others(changes):
            leaving = self._in_place.without(list(conflicting))
            held = "; ".join(
                f"{path_text(path)} belongs to {by}" for path, by in conflicting.items()
            )
            return replace(
                found,
                verdict=Verdict.CONFLICT,
                reason=f"The target changes fields that another manager owns: {held}.",
                owners=conflicting,
                patch=self._patch(leaving, left=list(conflicting)),
                forced_patch=found.patch,
            )
        if attempt.helm_refusal:
            reason = "A repair changes it in place, although Helm's own write is refused"
            return replace(found, reason=f"{reason}: {attempt.helm_refusal}")
        return found

    def _refused(self, attempt: Attempt) -> Judgement:
        drift, refusal = self._drift, attempt.reply
        found = Judgement(Verdict.REJECTED, "", self.as_merged(), helm_refusal=attempt.helm_refusal)
        invalid, no_room = replacement_refusal(self._rehearsal, drift.desired, refusal)
        if invalid and drift.entry.unserved and self._is_own_revision():
            note = "Its fields were not compared: the served version spells them differently."
            return replace(self._in_sync(), unchecked=(note,))
        if invalid:
            # The create says what is wrong with the object, the update what cannot change.
            changes = (
                f"{cause['field']}: {cause.get('message', '')}"
                for cause in causes_of(refusal)
                if refusal.status == 422 and cause.get("field") not in (None, "patch")
                if f"{cause['field']}: " not in invalid
            )
            return replace(
                found,
                reason=f"It could not be recreated either: {invalid}",
                other_blockers=(*changes, *self._conflicts()),
            )
        if refusal.status in (404, 409, 500):
            raise Unchecked(f"The API server could not check it: {refusal.message}")
        if not self._in_place.update(drift.desired, drift.before).reply.ok:
            return replace(found, reason=f"Every update of it is denied: {refusal.message}")

        kept = self._probe(attempt)
        if not kept:
            raise Unchecked(f"It was refused once and then accepted: {refusal.message}")
        immutable = self._flagged(attempt, kept)
        keeping = self._in_place.update(
            drift.desired, self._in_place.at_live(attempt.wanted, [*kept])
        )
        outcome = self._outcome(keeping) if keeping.reply.ok else keeping.wanted
        conflicting = self._owned_by_others(list(differences(drift.before, outcome)))
        conflicting = {
            path: by for path, by in conflicting.items() if not any(overlap(path, k) for k in kept)
        }
        outcome = restored(outcome, attempt.wanted, kept)
        replacement = forced = None
        if not self._context.is_candidate:
            replacing = Replacing(self._rehearsal, drift, attempt.wanted, refusal, outcome)
            replacement = replacing.replacement(conflicting)
            forced = replacing.replacement(forced=True) if conflicting else None
            outcome = replacing.for_diff(forced or replacement, kept)
        new = replacement.body if replacement else drift.desired
        predicted = look_ahead(self._context, drift.entry.identity, new, drift.live)
        propagation = "Background" if drift.entry.identity.kind == "Service" else "Orphan"
        names = ", ".join(map(path_text, list(immutable)[:5]))
        more = f" and {len(immutable) - 5} more" if len(immutable) > 5 else ""
        return replace(
            found,
            verdict=Verdict.IMMUTABLE,
            reason=f"{names}{more} cannot be changed in place.",
            outcome=outcome,
            replacement=replacement,
            forced_replacement=forced,
            other_blockers=self._conflicts(unless=kept),
            immutable=immutable,
            owners=self._in_place.conflicts | conflicting,
            patch=self._keeping(attempt, list(kept), list(conflicting)),
            forced_patch=self._keeping(attempt, list(kept), []) if conflicting else None,
            delete_refusal=deletion_refusal(self._rehearsal, propagation),
            recreate_refusal=no_room or predicted.refusal or predicted.hazard,
            unchecked=predicted.unchecked,
        )

    def _conflicts(self, unless: Collection[Path] = ()) -> tuple[str, ...]:
        return tuple(
            f"{path_text(path)} is owned by another manager, {manager}"
            for path, manager in self._in_place.conflicts.items()
            if not any(overlap(path, each) for each in unless)
        )

    def _is_own_revision(self) -> bool:
        history, document = self._drift.entry.recent_history, self._drift.entry.document
        same = (document is not None and past.document.body == document.body for past in history)
        return bool(history) and all(same)

    def _probe(self, attempt: Attempt) -> dict[Path, Reply]:
        def holding_back(paths: list[Path]) -> Reply:
            wanted = self._in_place.at_live(attempt.wanted, paths)
            reply = self._in_place.update(attempt.body, wanted).reply
            if reply.status == 500:
                raise Unchecked(f"The API server could not check it: {reply.message}")
            return reply

        kept = {}
        if not attempt.reply.ok:
            paths = list(differences(self._drift.before, attempt.wanted))
            kept = refused_paths(paths, holding_back, lambda it: not _alike(it, attempt.reply))
        return {CLUSTER_IP: attempt.reply, **kept} if self._stays_headless else kept

    def _flagged(self, attempt: Attempt, kept: dict[Path, Reply]) -> dict[Path, str]:
        """Those of the kept fields that are refused themselves, not for another's sake."""
        named = [
            max(resolve(attempt.wanted, name), resolve(self._drift.before, name), key=len)
            for name in fields_of(attempt.reply)
        ]
        alike = [path for path in kept if _alike(kept[path], attempt.reply)] or list(kept)
        exact = [path for path in alike if any(overlap(path, each) for each in named)]
        if self._stays_headless:
            others = (path for path in exact if path != CLUSTER_IP)
            return {CLUSTER_IP: _HEADLESS} | {p: _why(kept[p], attempt.reply) for p in others}
        return {path: _why(kept[path], attempt.reply) for path in exact or alike}

    def _keeping(self, refused: Attempt, kept: list[Path], left: list[Path]) -> Patch | None:
        drift = self._drift
        good = next((past for past in drift.entry.history if past.succeeded), None)
        origin = good.document if good else drift.origin
        earlier = origin.body if origin else {}
        wanted = self._in_place.at_live(refused.wanted, [*kept, *left])
        body = restored(drift.desired, {}, left)
        if value_at(body, ("stringData",)):
            body, earlier = essence(body), essence(earlier) if earlier else {}
        # An apply removes what it owned and now omits, so it repeats the live value of those.
        theirs = [path for path in kept if value_at(earlier, path) in (None, "")]
        holding = self._in_place.at_live(body, kept)
        for each in (restored(holding, {}, theirs), holding):
            attempt = self._in_place.find(each, wanted)
            if attempt.reply.ok and not any(
                is_under(path, held) for path in self._changes(attempt) for held in kept
            ):
                return self._patch(attempt, kept=kept, left=left, earlier=earlier)
        return None

    def _patch(
        self,
        attempt: Attempt,
        *,
        kept: list[Path] | None = None,
        left: list[Path] | None = None,
        earlier: Json | None = None,
    ) -> Patch | None:
        if not attempt.reply.ok:
            return None
        drift, server_side = self._drift, self._context.style.server_side
        kept, left = kept or [], left or []
        written = drift.entry.document.body if drift.entry.document else {}
        plain = essence(written) if kept and "stringData" in written else written
        recorded = restored(plain, earlier or {}, kept)
        fails_again = ""
        if kept and not (self._stays_headless and len(kept) == 1):
            fails_again = f"the chart still changes {', '.join(map(path_text, kept[:5]))}"
        elif left and self._context.style.fails_on_conflicts:
            fails_again = f"the chart still conflicts over {', '.join(map(path_text, left[:5]))}"
        elif attempt.inexpressible:
            fails_again = "server-side apply cannot express it, as when a list repeats a key"
        if not server_side and not self._context.is_candidate:
            with suppress(Unchecked):
                after = self._outcome(attempt)
                refusal, fields = merge_refusal(self._rehearsal, drift, recorded, after)
                fails_again = refusal and (fails_again or _refused_over(fields, refusal))
        repaired = bool(attempt.helm_refusal) and "force" not in attempt.write.query
        return Patch(
            write=guarded(attempt.write, drift.live) if self._changes(attempt) else None,
            recorded=None if recorded == plain else recorded,
            result=attempt.reply.body,
            kept=tuple(map(path_text, kept)),
            left=tuple(map(path_text, left)),
            repaired=repaired,
            fails_again=fails_again,
        )


def _refused_over(fields: list[Path], refusal: str) -> str:
    if not fields:
        return refusal.rstrip(".")
    return f"Helm's own patch changes {', '.join(map(path_text, fields[:5]))}, and is refused"


def _alike(probe: Reply, refusal: Reply) -> bool:
    """Whether part of the change is refused for a reason that the whole was."""
    if fields_of(refusal):
        return bool(fields_of(probe) & fields_of(refusal))
    return probe.status == refusal.status and not fields_of(probe)


def _why(probe: Reply, refusal: Reply) -> str:
    """One of the whole change's causes: a probe has more, which come from taking it apart."""
    shared = (each for each in causes_of(refusal) if str(each.get("field", "")) in fields_of(probe))
    messages = [str(each.get("message", "")) for each in shared]
    repeated = [each for each in messages if each.rpartition(": ")[2] in probe.message]
    return (repeated or messages or [probe.message])[0]
