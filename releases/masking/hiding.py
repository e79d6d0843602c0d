"""Hides secret values in texts and objects. Pure.

No mask is derived from its value, so there is nothing to guess against. Where two sides are shown
together, the second one says whether it differs from the first.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from releases.helm.record import Record
from releases.kube.fields import paired
from releases.kube.identity import Json
from releases.masking.dumps import base64_spans, dump_spans
from releases.masking.embedded.commands import flag_spans
from releases.masking.embedded.search import embedded_spans, split_at
from releases.masking.finder import Finder
from releases.masking.secrets import (
    Place,
    Secrets,
    known_spans,
    map_scalars,
    secrets_in,
    secrets_of,
)
from releases.masking.sensitive import Span

HIDDEN = "[hidden]"
CHANGED = "[hidden, changed]"
NOT_COMPARED = "[hidden, not compared]"

# Most descriptions are one of these, and need no manifest parsed.
_HELM_PHRASE = re.compile(
    r"|(?:Install|Upgrade|Uninstallation|Dry run) complete|Rollback to \d+|Preparing upgrade"
    r"|Initial install underway|Deletion in progress \(or silently failed\)"
)


def redact(text: str, records: Iterable[Record] = (), objects: Iterable[Json] = ()) -> str:
    """A message, event or log less dumped objects and the secrets of `records` and `objects`."""
    if _HELM_PHRASE.fullmatch(text):
        return text
    return redact_with(text, secrets_of(records, objects))


def redact_with(text: str, secrets: Secrets) -> str:
    """For many texts of one release: gather its secrets once with `secrets_of`."""
    known = list(known_spans(text, secrets.certain + secrets.possible))
    text = _split(text, [*dump_spans(text), *known]).shown()
    return _split(text, named_spans(text)).shown()


def redact_log(text: str, secrets: Secrets) -> str:
    """Unlike a message, a log keeps its JSON, since that is what many programs write."""
    known = known_spans(text, secrets.certain + secrets.possible)
    return _split(text, [*known, *named_spans(text), *base64_spans(text)]).shown()


def named_spans(text: str) -> list[Span]:
    """Not all that looks generated, since pods' names and UIDs do."""
    return [*embedded_spans(text), *(span for span, _ in flag_spans(text))]


def mask_text(text: str, secrets: Secrets, lead: str | None = None) -> str:
    """As a diff would show it in an ordinary field; or with a `lead`, in a command."""
    found = (span for span, _ in secrets_in(text, lead))
    return _split(text, [*found, *known_spans(text, secrets.certain)]).shown()


def mask_object(obj: Json, secrets: Secrets | None = None) -> Json:
    masked: Json = _shown(conceal(obj, secrets or secrets_of(objects=[obj])))
    return masked


def mask_pair(before: Json, after: Json, secrets: Secrets) -> tuple[Json, Json]:
    old = conceal(before, secrets)
    return _shown(old), _shown_beside(old, conceal(after, secrets), blind=False)


def mask_blind_pair(live: Json, after: Json, secrets: Secrets, own: Secrets) -> tuple[Json, Json]:
    """For a candidate, whose text is masked by its `own` secrets alone: any other would be a test
    of what the cluster holds."""
    old = conceal(live, secrets)
    return _shown(old), _shown_beside(old, conceal(after, own), blind=True)


@dataclass(frozen=True, repr=False)
class Concealed:
    """A scalar cut into the parts that may be shown and the hidden ones between them."""

    value: Any
    clear: tuple[str, ...]
    hidden: tuple[str, ...]

    def shown(self, marks: Iterable[str] | None = None) -> str:
        marks = [HIDDEN] * len(self.hidden) if marks is None else marks
        return "".join(text + mark for text, mark in zip(self.clear, [*marks, ""], strict=True))


def conceal(obj: Json, secrets: Secrets) -> Json:
    """A copy in which each scalar that holds a secret is a `Concealed`."""
    texts: list[str] = []
    if secrets.certain:
        map_scalars(obj, lambda value, *_: texts.append(str(value)))
    everything = "\n".join(texts)
    present = [Finder(value for each in secrets.certain for value in each.found_in(everything))]

    def visit(value: Any, place: Place, lead: str | None) -> Any:
        if place:
            return Concealed(value, ("", ""), (repr(value),))
        if not isinstance(value, str):
            return value
        spans = [*(span for span, _ in secrets_in(value, lead)), *known_spans(value, present)]
        return _split(value, spans) if spans else value

    return map_scalars(obj, visit)


def _split(text: str, spans: Iterable[Span]) -> Concealed:
    parts = split_at(text, spans)
    return Concealed(text, tuple(parts[::2]), tuple(parts[1::2]))


def _shown(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _shown(each) for key, each in node.items()}
    if isinstance(node, list):
        return [_shown(each) for each in node]
    return node.shown() if isinstance(node, Concealed) else node


def _shown_beside(old: Any, new: Any, *, blind: bool) -> Any:
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: _shown_beside(old.get(key), each, blind=blind) for key, each in new.items()}
    if isinstance(new, list) and isinstance(old, list):
        return [_shown_beside(was, each, blind=blind) for was, each in paired(old, new)]
    if not isinstance(old, Concealed) or new is None or isinstance(new, dict | list):
        return _shown(new)
    if old.value == (new.value if isinstance(new, Concealed) else new):
        return old.shown()
    if not isinstance(new, Concealed):
        return NOT_COMPARED if blind else new
    if blind:
        # Its trailing white space is what made it differ from the live value.
        alike = len(new.hidden) >= len(old.hidden)
        text = new.shown([NOT_COMPARED] * len(new.hidden))
        return text.rstrip() if alike else NOT_COMPARED
    was = [*old.hidden, *[None] * len(new.hidden)]
    return new.shown(HIDDEN if a == b else CHANGED for a, b in zip(new.hidden, was, strict=False))
