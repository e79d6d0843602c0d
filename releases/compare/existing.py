"""The verdict on a resource that exists and is in the target."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from releases.compare.creating import (
    SecondLook,
    is_over_quota,
    node_ports,
    rehearse_create,
    would_replace,
)
from releases.compare.display import Sides
from releases.compare.inplace import InPlace, write_in_place, yielded
from releases.compare.inventory import Entry
from releases.compare.objects import essence, with_string_data_encoded
from releases.compare.probing import Probed, probe
from releases.compare.result import Patch, Resource, Verdict
from releases.compare.trial import Attempt, Trial, Unchecked, rehearse_delete
from releases.kube.client import Write
from releases.kube.fields import Path, differences, path_text, value_at, with_value
from releases.kube.identity import Identity, Json

Judged = tuple[Resource, Sides]


@dataclass(frozen=True)
class Existing:
    trial: Trial
    entry: Entry
    # All of the resource but its verdict.
    blank: Resource
    # The target's resources.
    coming: Collection[Identity]

    def judge(self) -> Judged:
        trial = self.trial
        if trial.merged == trial.now:
            return self._in_sync()
        theirs = yielded(trial)
        unchanged = all(path in theirs for path in differences(trial.now, trial.foreseen))
        try:
            found = write_in_place(trial)
        except Unchecked:
            if unchanged:
                return self._in_sync()
            raise
        if not found.attempt.ok:
            # An old document may no longer fit the served version, though it is what was applied.
            aged = self.blank.unserved and self.entry.last_good == self.entry.document
            return self._in_sync(found) if unchanged or aged else self._refused(found.attempt)
        if all(path in theirs for path in differences(trial.now, found.attempt.result)):
            return self._in_sync(found)
        left = found.taken if trial.style.server_side else theirs
        return self._leaving(found, left) if left else self._patchable(found)

    def _in_sync(self, found: InPlace | None = None) -> Judged:
        resource = replace(
            self.blank,
            verdict=Verdict.IN_SYNC,
            reason="It matches the target.",
            blocker=found.helm_refusal if found else "",
        )
        return resource, Sides(self.trial.now, self.trial.now)

    def _patchable(self, found: InPlace) -> Judged:
        reason = "It can be changed in place."
        if found.helm_refusal:
            reason = f"Helm's own write is refused, but a repair passes. {found.helm_refusal}"
        resource = replace(
            self.blank,
            verdict=Verdict.PATCHABLE,
            reason=reason,
            patch=self._whole(found),
            blocker=found.helm_refusal,
        )
        return resource, Sides(self.trial.now, found.attempt.result)

    def _whole(self, found: InPlace) -> Patch:
        return Patch(
            found.attempt.write,
            self.trial.desired,
            None,
            found.attempt.reply.body,
            repaired=bool(found.helm_refusal),
            fails_again=found.helm_refusal if found.inexpressible else "",
        )

    def _leaving(self, found: InPlace, left: dict[Path, str]) -> Judged:
        trial, server_side = self.trial, self.trial.style.server_side
        # An apply leaves a field by not naming it; a merge would take that for a removal.
        lesser = _taking(essence(trial.desired), left, None if server_side else trial.now)
        rest = write_in_place(trial.toward(lesser))
        names = _listed(left)
        patch = None
        if rest.attempt.ok and not rest.taken:
            patch = Patch(
                self._write_of(rest.attempt),
                lesser,
                self._recorded(left, None) if server_side else None,
                rest.attempt.reply.body,
                left=tuple(map(path_text, left)),
                repaired=bool(rest.helm_refusal),
                fails_again=f"the chart sets {names}, which another manager holds." * server_side,
            )
        resource = replace(
            self.blank,
            verdict=Verdict.CONFLICT,
            reason=f"The target sets {names}, held by {', '.join(sorted(set(left.values())))}.",
            patch=patch,
            forced_patch=self._whole(found),
            blocker=found.helm_refusal,
        )
        return resource, Sides(trial.now, found.attempt.result, owners=left)

    def _refused(self, refused: Attempt) -> Judged:
        trial = self.trial
        create = rehearse_create(
            trial.client, trial.api, trial.identity, trial.desired, node_ports(trial.live)
        )
        if is_over_quota(refused) or not would_replace(create):
            message = (refused if would_replace(create) else create).reply.message
            resource = replace(self.blank, verdict=Verdict.REJECTED, reason=message)
            return resource, Sides(trial.now, trial.foreseen)
        probed = probe(trial, refused)
        look = SecondLook(trial.client, trial.identity, trial.live, trial.desired, self.coming)
        recreate_refusal, unchecked = look.findings()
        resource = replace(
            self.blank,
            verdict=Verdict.IMMUTABLE,
            reason=f"{_listed(probed.immutable) or 'It'} cannot be changed in place.",
            patch=self._keeping(probed),
            delete_refusal=rehearse_delete(trial.client, trial.api, trial.identity),
            recreate_refusal=recreate_refusal,
            unchecked=unchecked,
        )
        return resource, Sides(trial.now, trial.foreseen, immutable=probed.immutable)

    def _keeping(self, probed: Probed) -> Patch | None:
        if (attempt := probed.attempt) is None:
            return None
        trial, kept = self.trial, probed.kept
        good = essence(self.entry.last_good.body) if self.entry.last_good else None
        applied = _taking(essence(trial.desired), kept, good)
        if trial.style.server_side:
            for body in (applied, _taking(applied, kept, trial.now)):
                if (apply := trial.apply(body)).ok and apply.result == attempt.result:
                    attempt = apply
                    break
        wanted = essence(trial.desired)
        # Helm's client merges a custom resource from the old manifest to the new, ignoring live.
        sends_all = trial.style.server_side or trial.schema.is_built_in
        resent = [
            path
            for path in kept
            if value_at(wanted, path) != value_at(good, path)
            or (sends_all and value_at(wanted, path) is not None)
        ]
        return Patch(
            self._write_of(attempt),
            applied,
            self._recorded(kept, good),
            attempt.reply.body,
            kept=tuple(map(path_text, kept)),
            fails_again=f"the chart still changes {_listed(resent)}." if resent else "",
        )

    def _write_of(self, attempt: Attempt) -> Write | None:
        return None if attempt.result == self.trial.now else attempt.write

    def _recorded(self, paths: Iterable[Path], source: Json | None) -> Json | None:
        assert self.entry.document is not None
        body = with_string_data_encoded(self.entry.document.body)
        recorded = _taking(body, paths, source)
        return None if recorded == body else recorded


def _taking(obj: Json, paths: Iterable[Path], source: Json | None) -> Json:
    """With the values that `source` has at these paths, or without any where it has none."""
    for path in paths:
        obj = with_value(obj, path, value_at(source, path))
    return obj


def _listed(paths: Iterable[Path], most: int = 5) -> str:
    texts = [path_text(path) for path in paths]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
