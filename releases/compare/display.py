"""The masked form of a comparison: its changes, its two texts, and the server's words. Pure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from releases.compare.masking import (
    NOT_COMPARED,
    Concealed,
    conceal,
    mask_blind_pair,
    mask_object,
    mask_pair,
    redact_with,
)
from releases.compare.result import Change, Resource
from releases.compare.secrets import Secrets, secrets_of
from releases.helm.manifest import dump_yaml
from releases.kube.fields import Path, differences, leaves, overlap, path_text, value_at, with_value
from releases.kube.identity import Json

MAX_REASON = 600
_FIRST = ("apiVersion", "kind", "name", "namespace", "metadata")
# The server repeats the refused value before it says what is wrong with it.
_ECHO = re.compile(r"^(?:Invalid value|Forbidden): (?:.*: (?=[^:]*$))?", re.DOTALL)


@dataclass(frozen=True)
class Sides:
    """Unmasked. Either is None where there is no such object."""

    before: Json | None = field(default=None, repr=False)
    after: Json | None = field(default=None, repr=False)
    immutable: Mapping[Path, str] = field(default_factory=dict, repr=False)
    owners: Mapping[Path, str] = field(default_factory=dict)
    # For a candidate: where the live object holds a secret, which is never compared.
    blind: tuple[Path, ...] = ()


def concealed_paths(live: Json, desired: Json, secrets: Secrets) -> dict[Path, str]:
    """Where the live object holds a secret and the target has a text, with the kind of place."""
    hidden = conceal(live, secrets | secrets_of(objects=[live]))
    return {
        path: found.place
        for path in leaves(desired)
        if isinstance(found := value_at(hidden, path), Concealed)
    }


def displayed(resource: Resource, sides: Sides, secrets: Secrets, own: Secrets | None) -> Resource:
    """`own`: for a candidate, the secrets that it holds itself. Masking its text by any other
    would tell its author what the cluster holds."""
    present = [each for each in (sides.before, sides.after) if each]
    secrets |= secrets_of(objects=present) if present else Secrets()
    before, after = _masked(sides, secrets, own)

    def words(text: str) -> str:
        text = redact_with(text, secrets if own is None else own) if text else ""
        return text if len(text) <= MAX_REASON else f"{text[:MAX_REASON]}…"

    paths: list[Path] = []
    if before is not None and after is not None:
        paths = list(differences(*((before, after) if own else (sides.before, sides.after))))
    changes = tuple(
        Change(
            path_text(path),
            value_at(before, path),
            value_at(after, path),
            immutable=any(overlap(path, each) for each in sides.immutable),
            reason=words(_ECHO.sub("", _about(path, sides.immutable))),
            owner=_about(path, sides.owners),
        )
        for path in paths
    )
    patches = {
        name: patch and replace(patch, fails_again=words(patch.fails_again))
        for name, patch in (("patch", resource.patch), ("forced_patch", resource.forced_patch))
    }
    same = before == after
    live_text = _text(before)
    return replace(
        resource,
        reason=words(resource.reason),
        blocker=words(resource.blocker),
        delete_refusal=words(resource.delete_refusal),
        recreate_refusal=words(resource.recreate_refusal),
        unchecked=tuple(words(each) for each in resource.unchecked),
        changes=changes,
        live_text=live_text,
        target_text=live_text if same else _text(after),
        patch=patches["patch"],
        forced_patch=patches["forced_patch"],
    )


def _masked(sides: Sides, secrets: Secrets, own: Secrets | None) -> tuple[Json | None, Json | None]:
    if sides.before is None or sides.after is None:
        return (
            sides.before and mask_object(sides.before, secrets),
            sides.after and mask_object(sides.after, secrets if own is None else own),
        )
    if own is None:
        return mask_pair(sides.before, sides.after, secrets)
    before, after = mask_blind_pair(sides.before, sides.after, secrets, own)
    for path in sides.blind:
        after = with_value(after, path, NOT_COMPARED)
    return before, after


def _about(path: Path, notes: Mapping[Path, str]) -> str:
    return next((note for each, note in notes.items() if overlap(path, each)), "")


def _text(obj: Json | None) -> str:
    return dump_yaml(_ordered(obj)) if obj else ""


def _ordered(node: Any) -> Any:
    if isinstance(node, list):
        return [_ordered(each) for each in node]
    if not isinstance(node, dict):
        return node
    keys = [*(key for key in _FIRST if key in node), *sorted(node.keys() - _FIRST)]
    return {key: _ordered(node[key]) for key in keys}
