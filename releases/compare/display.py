"""Turns a judgement into the masked resource that everything else sees. Pure."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from releases.compare.context import CompareContext
from releases.compare.inventory import Entry
from releases.compare.judgement import NO_CHANGE, Judgement
from releases.compare.objects import essence
from releases.compare.result import Change, Patch, Resource, Verdict
from releases.compare.supplied import combined, unedited_leaves
from releases.helm.manifest import dump_yaml
from releases.kube.fields import (
    Path,
    differences,
    overlap,
    path_text,
    value_at,
)
from releases.kube.identity import Json
from releases.masking.hiding import HIDDEN, mask_blind_pair, mask_object, mask_pair, redact_with
from releases.masking.secrets import Secrets, secrets_of

MAX_REASON = 2000
_FIRST = {key: rank for rank, key in enumerate(("apiVersion", "kind", "name", "metadata"))}
_QUOTED_VALUE = re.compile(rf"^Invalid value: [\w.*&\[\]]*?{re.escape(HIDDEN)}: ")


def as_text(masked: Json | None) -> str:
    """YAML whose keys stand in the same order whoever wrote the object."""
    return "" if masked is None else dump_yaml(_ordered(masked))


def present(context: CompareContext, entry: Entry, live: Json | None, found: Judgement) -> Resource:
    sides = _Sides(context, entry, live, found)

    def safe(text: str) -> str:
        return text if text in ("", NO_CHANGE) else _masked(text, sides.secrets_in_messages)

    def changes() -> Iterable[Path]:
        if found.outcome is None or sides.are_the_same:
            return ()
        old, new = sides.masked
        return differences(old, new) if old and new else ()

    def change(path: Path) -> Change:
        old, new = sides.masked
        reasons = [why for each, why in found.immutable.items() if overlap(path, each)]
        return Change(
            path=path_text(path),
            live=value_at(old, path),
            target=value_at(new, path),
            immutable=bool(reasons),
            reason=_QUOTED_VALUE.sub("", safe(reasons[0].partition("\n")[0])) if reasons else "",
            owner=next((by for each, by in found.owners.items() if overlap(path, each)), ""),
            steps=path,
        )

    def safe_patch(patch: Patch | None) -> Patch | None:
        return patch and replace(patch, fails_again=safe(patch.fails_again))

    held = found.owners if found.verdict == Verdict.IN_SYNC else {}
    return Resource(
        identity=entry.identity,
        verdict=found.verdict,
        reason=safe(found.reason),
        api=entry.api,
        changes=tuple(map(change, changes())),
        patch=safe_patch(found.patch),
        forced_patch=safe_patch(found.forced_patch),
        replacement=found.replacement,
        forced_replacement=found.forced_replacement,
        blind=found.blind,
        delete_refusal=safe(found.delete_refusal),
        recreate_refusal=safe(found.recreate_refusal),
        held=tuple((path_text(path), by) for path, by in held.items()),
        owned_by=found.owned_by,
        managed_by=safe(found.managed_by),
        after=found.after,
        unchecked=tuple(map(safe, found.unchecked)),
        blocker=safe(found.blocker),
        other_blockers=tuple(map(safe, found.other_blockers)),
        namespace_refusal=safe(found.namespace_refusal),
        malformed=found.malformed,
        fails_again=safe(found.fails_again),
        refused_fields=tuple(map(path_text, found.refused_fields)),
        unserved=entry.unserved,
        live_text=lambda: sides.live_text,
        target_text=lambda: sides.live_text if sides.are_the_same else as_text(sides.masked[1]),
        text_of=lambda it: as_text(
            _Sides(context, entry, live, replace(found, outcome=it)).masked[1]
        ),
        live=live,
        desired=entry.desired,
        document=entry.document,
        origin=found.origin,
    )


class _Sides:
    """Masks on first use: of a large release, most resources are in sync and never looked at."""

    def __init__(
        self, context: CompareContext, entry: Entry, live: Json | None, found: Judgement
    ) -> None:
        self._context, self._entry, self._live = context, entry, live
        self._in_sync = found.verdict == Verdict.IN_SYNC
        self._before = essence(live) if live else None
        self._after = found.outcome or (essence(entry.desired) if entry.desired else None)
        self._supplied = context.blind_paths(entry)

    @property
    def are_the_same(self) -> bool:
        return self._in_sync and self._before is not None and self._after is not None

    @cached_property
    def live_text(self) -> str:
        return as_text(self.masked[0])

    @cached_property
    def masked(self) -> tuple[Json | None, Json | None]:
        context, desired, supplied = self._context, self._entry.desired, self._supplied
        before, after, stored, own = self._before, self._after, self._stored, context.own_secrets
        secrets = stored | own
        if before is None or after is None:
            old = before and mask_object(before, stored)
            new = after and mask_object(after, own if supplied else secrets)
        elif self.are_the_same:
            old = new = mask_object(before, stored)
        elif supplied:
            old, new = mask_blind_pair(before, after, stored, own)
        else:
            old, new = mask_pair(before, after, secrets)
        if supplied and not context.target.is_uploaded and after and desired and new is not old:
            # Only the edited fields are the user's. The rest is masked as a stored revision.
            rest = mask_pair(before, after, secrets)[1] if before else mask_object(after, secrets)
            new = combined(after, rest, new, unedited_leaves(essence(desired), supplied))
        return old, new

    @cached_property
    def secrets_in_messages(self) -> Secrets:
        stored = self._stored
        if self._supplied and not self._in_sync:
            # An error quotes what the user supplied, and a gap in the quote would confirm a guess.
            given = [value_at(self._entry.desired, path) for path in self._supplied]
            stored = stored.less(json.dumps(given, ensure_ascii=False))
        return stored | self._context.own_secrets

    @cached_property
    def _stored(self) -> Secrets:
        return self._context.secrets | secrets_of(objects=[self._live] if self._live else [])


def masked_about_upload(context: CompareContext, body: Json, text: str) -> str:
    """For an error that may quote an uploaded document: a gap in it must confirm no guess."""
    stored = context.secrets.less(json.dumps(body, ensure_ascii=False))
    return _masked(text, stored | context.own_secrets)


def _masked(text: str, secrets: Secrets) -> str:
    text = redact_with(text, secrets)
    return text if len(text) <= MAX_REASON else text[:MAX_REASON] + "…"


def _ordered(node: Any) -> Any:
    if isinstance(node, dict):
        keys = sorted(node, key=lambda key: (_FIRST.get(key, len(_FIRST)), key))
        return {key: _ordered(node[key]) for key in keys}
    return [_ordered(each) for each in node] if isinstance(node, list) else node
