"""What differs between the values of two revisions, masked. Pure.

Values often hold passwords, so a text is shown only where the masked manifest shows it already.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from releases.helm.given_values import over
from releases.helm.record import Record
from releases.kube.fields import Named, Path, children, differences, path_text, value_at
from releases.kube.identity import Json
from releases.masking.hiding import CHANGED, HIDDEN, Concealed, conceal, mask_text
from releases.masking.secrets import SHORTEST_SECRET, Secrets, decoded, is_secret, keys_in
from releases.masking.sensitive import describes_a_secret, looks_plain, looks_secret, may_be_secret


@dataclass(frozen=True)
class ValueChange:
    """An absent value is None."""

    path: str
    before: Any
    after: Any
    # Nobody set it: the chart's own default changed.
    is_default: bool = False


class ManifestText:
    """The text of a revision's documents, split into what masking shows and what it hides."""

    def __init__(
        self,
        documents: Iterable[Json],
        visible: Collection[Json],
        secrets: Secrets,
        typed: str = "",
    ) -> None:
        """`visible` are the documents that the caller may see. `typed` is text of theirs: to
        hide a stored secret in that would confirm a guess."""
        self.secrets = secrets
        shown: list[str] = []
        hidden: list[str] = []
        by_name = defaultdict(list)
        self._keys: set[str] = set()
        for document in visible:
            self._keys.update(keys_in(document))
            by_name[_name(document)].append(document)
        for document in documents:
            is_visible = document in by_name[_name(document)]
            for scalar in _scalars(conceal(document, secrets)):
                if isinstance(scalar, Concealed):
                    hidden += scalar.hidden if any(scalar.clear) else [str(scalar.value)]
                if is_visible:
                    shown.append(scalar.shown() if isinstance(scalar, Concealed) else str(scalar))
            if is_secret(document):
                hidden += map(decoded, children(document.get("data")).values())
        self._shown_text, self._hidden_text = "\0".join(shown), "\0".join(hidden)
        self._hidden_values = {each.strip() for each in hidden if each.strip() not in typed}

    def shows(self, text: str) -> bool:
        text = text.strip()
        # A chart may put "v" before a version.
        forms = (text, f"v{text}") if text[:1].isdigit() else (text,)
        return any(_holds(self._shown_text, each) for each in forms)

    def has_key(self, text: str) -> bool:
        """As a label's name is, which a chart may take from a value."""
        return text in self._keys

    def hides(self, text: str) -> bool:
        if len(text) >= SHORTEST_SECRET and text in self._hidden_values:
            return True
        return _holds(self._hidden_text, text) and not self.shows(text)


def values_diff(
    old: Record, new: Record, old_text: ManifestText, new_text: ManifestText
) -> list[ValueChange]:
    """Of the values that Helm rendered with: the user's over the chart's. The user's come first."""
    before, after = (over(each.chart_values, each.values) for each in (old, new))
    changes = []
    for path in differences(before, after):
        was = _masked(value_at(before, path), path, old_text)
        now = _masked(value_at(after, path), path, new_text)
        if now == was and isinstance(now, str):
            now = now.replace(HIDDEN, CHANGED)
        is_set = any(_sets(each.values, path) for each in (old, new))
        changes.append(ValueChange(shown_path(path, old_text, new_text), was, now, not is_set))
    return sorted(changes, key=lambda change: change.is_default)


def masked_values(values: Json, manifest: ManifestText) -> Json:
    masked: Json = _masked(values, (), manifest)
    return masked


def masked_defaults(node: Any, secrets: Secrets, path: Path = ()) -> Any:
    """A chart's own values are public, unless they hold a password."""
    if isinstance(node, dict | list):
        below = {k: masked_defaults(v, secrets, (*path, k)) for k, v in children(node).items()}
        return below if isinstance(node, dict) else list(below.values())
    if isinstance(node, bool) or not node:
        return node
    if _is_under_a_secret(path):
        return HIDDEN
    return mask_text(node, secrets) if isinstance(node, str) else node


def secret_paths(node: Any, manifest: ManifestText, path: Path = ()) -> list[Path]:
    """The hidden values, less plain words that are hidden only because no manifest shows them."""
    if isinstance(node, dict | list):
        below = children(node).items()
        return [it for key, each in below for it in secret_paths(each, manifest, (*path, key))]
    text = str(node)
    has_part = any(mask_text(text, manifest.secrets, lead) != text for lead in (None, ""))
    is_plain = looks_plain(text) and not (
        has_part or _is_under_a_secret(path) or manifest.hides(text)
    )
    return [] if is_plain or _masked(node, path, manifest) == node else [path]


def _name(document: Json) -> str:
    return str(value_at(document, ("metadata", "name")))


def _scalars(node: Any) -> Iterator[Any]:
    if isinstance(node, dict | list):
        for each in node.values() if isinstance(node, dict) else node:
            yield from _scalars(each)
    elif node is not None:
        yield node


def _sets(given: Any, path: Path) -> bool:
    if not path or not isinstance(given, dict):
        return True
    return path[0] in given and _sets(given[path[0]], path[1:])


def _masked(value: Any, path: Path, manifest: ManifestText) -> Any:
    if value is None or isinstance(value, bool) or value in ("", [], {}):
        return value
    if _is_under_a_secret(path):
        return HIDDEN
    if isinstance(value, list):
        return [_masked(each, (*path, step), manifest) for step, each in children(value).items()]
    if isinstance(value, dict):
        return {
            _shown_key(key, manifest): _masked(each, (*path, key), manifest)
            for key, each in value.items()
        }
    text = str(value)
    shown = mask_text(text, manifest.secrets)
    if not manifest.shows(shown):
        shown = mask_text(text, manifest.secrets, lead="")
    if manifest.hides(text) or shown == HIDDEN:
        return HIDDEN
    if isinstance(value, str):
        return shown if manifest.shows(shown) or manifest.has_key(shown) else HIDDEN
    return value if manifest.shows(text) or not may_be_secret(_names(path)[-1]) else HIDDEN


def _names(path: Path) -> list[str]:
    """`env[DB_PASSWORD].value` is named by its item."""
    names = [each.name if isinstance(each, Named) else each for each in path]
    return [each for each in names if isinstance(each, str) and each != "value"] or [""]


def _is_under_a_secret(path: Path) -> bool:
    *above, name = _names(path)
    return looks_secret(name) or (any(map(looks_secret, above)) and not describes_a_secret(name))


def _is_secret_key(key: str, manifest: ManifestText) -> bool:
    """A Secret may hold a whole config file, whose ordinary keys are no secret."""
    return not looks_plain(key) and manifest.hides(key)


def _shown_key(key: str, manifest: ManifestText) -> str:
    return HIDDEN if _is_secret_key(key, manifest) else mask_text(key, manifest.secrets)


def shown_path(path: Path, old: ManifestText, new: ManifestText) -> str:
    """A key can be a secret too, as in `tokens: {THE-TOKEN: alice}`."""
    steps = list(path)
    for index, step in enumerate(path):
        name = step.name if isinstance(step, Named) else str(step)
        under_a_secret = any(map(looks_secret, _names(path[:index]))) and not looks_plain(name)
        if under_a_secret or _is_secret_key(name, old) or _is_secret_key(name, new):
            steps[index] = Named("hidden")
    return mask_text(path_text(tuple(steps)), new.secrets)


def _holds(text: str, value: str) -> bool:
    """As a whole word or number: "1.5" is in "web:1.5", but not in "11.5"."""
    word = re.escape(value)
    return value in text and bool(re.search(rf"{word}(?<![^\W_]{word})(?![^\W_])", text))
