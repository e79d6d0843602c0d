"""Masks what an earlier version masked and stored, by today's rules. Pure.

The secrets that it knew then are hidden already, so only the rules on the text itself are applied.
"""

import re
from collections.abc import Callable
from typing import Any

from releases.helm.manifest import dump_yaml, only_value
from releases.masking.embedded.search import split_at
from releases.masking.hiding import (
    CHANGED,
    HIDDEN,
    NOT_COMPARED,
    mask_object,
    mask_text,
    named_spans,
)
from releases.masking.secrets import Secrets

# The rules take a variable for harmless, and would take a mark's words for a secret.
_STAND_INS = {
    HIDDEN: "${REFLOAT.HIDDEN}",
    CHANGED: "${REFLOAT.CHANGED}",
    NOT_COMPARED: "${REFLOAT.BLIND}",
}
_LONE_ARGUMENT = re.compile(r"(?:command|args)\[\d+\]$")


def texts_again(node: Any) -> Any:
    """A message, or each one in a list or a mapping."""
    return _with_stand_ins(node, lambda it: _strings(it, _message))


def lines_again(lines: list[str]) -> list[str]:
    """Lines that quote a manifest."""
    return [_with_stand_ins(line, lambda it: mask_text(it, Secrets(), lead="")) for line in lines]


def edit_again(edit: dict[str, Any]) -> dict[str, Any]:
    """As a plan's choices and its audit entry hold it."""
    again = {side: value_again(edit["path"], edit[side]) for side in ("before", "after")}
    if again["after"] != edit["after"]:
        again |= {"set_flag": "", "values_snippet": ""}
    return edit | again


def value_again(path: str, value: Any) -> Any:
    """The value of the field at `path`, such as `spec.containers[web].args`."""
    is_one_word = isinstance(value, str) and len(value.split()) == 1
    if _LONE_ARGUMENT.search(path) and is_one_word and not value.startswith("--"):
        # The flag before it was not stored.
        return HIDDEN
    name = re.sub(r"(?:\[\d+\])+$", "", path).rpartition(".")[2]

    def mask(it: Any) -> Any:
        if path.startswith(("data.", "data[")):
            return mask_object({"data": {"file": it}}, Secrets())["data"]["file"]
        return mask_object({name: it}, Secrets())[name]

    return value if value in (HIDDEN, CHANGED, NOT_COMPARED) else _with_stand_ins(value, mask)


def manifest_again(text: str) -> str:
    body = only_value(text)
    if not isinstance(body, dict):
        return str(texts_again(text))
    masked = _with_stand_ins(body, lambda it: mask_object(it, Secrets()))
    return text if masked == body else dump_yaml(masked)


def _message(text: str) -> str:
    return HIDDEN.join(split_at(text, named_spans(text))[::2])


def _with_stand_ins(node: Any, mask: Callable[[Any], Any]) -> Any:
    for mark, stand_in in _STAND_INS.items():
        node = _replaced(node, mark, stand_in)
    node = mask(node)
    for mark, stand_in in _STAND_INS.items():
        node = _replaced(node, stand_in, mark)
    return node


def _replaced(node: Any, old: str, new: str) -> Any:
    return _strings(node, lambda text: text.replace(old, new))


def _strings(node: Any, change: Callable[[str], str]) -> Any:
    if isinstance(node, dict):
        return {key: _strings(each, change) for key, each in node.items()}
    if isinstance(node, list):
        return [_strings(each, change) for each in node]
    return change(node) if isinstance(node, str) else node
