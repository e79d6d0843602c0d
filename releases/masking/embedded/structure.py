"""Which scalars of a parsed config file are secrets, whatever its format. Pure."""

from collections.abc import Iterator
from enum import IntEnum

from releases.masking.embedded.formats import Node
from releases.masking.sensitive import (
    ERROR_TEXT,
    describes_a_secret,
    is_placeholder,
    looks_random,
    looks_secret,
)


class Secrecy(IntEnum):
    NONE = 0
    # Only its look speaks for it, so a label with the same text stays readable.
    DOUBTFUL = 1
    # Hidden where it stands, but no reason to hide the same word in every other field.
    LIKELY = 2
    CERTAIN = 3


def scalars_of(node: Node, secrecy: Secrecy = Secrecy.NONE) -> Iterator[tuple[Node, Secrecy]]:
    if node.text and not is_placeholder(node.text) and not ERROR_TEXT.match(node.text):
        yield node, secrecy
    texts = {child.key.lower(): child.text for child in node.children if child.text}
    before = ""
    for child in node.children:
        yield from scalars_of(child, _secrecy(child, before, texts, secrecy))
        before = child.text


def _secrecy(child: Node, before: str, siblings: dict[str, str], parent: Secrecy) -> Secrecy:
    key = child.key.lower()
    if not key:
        is_argument = before.startswith("-") and looks_secret(before)
        if is_argument and not child.text.startswith("--"):
            return Secrecy.CERTAIN
        return min(parent, Secrecy.LIKELY)
    # Many a sentence parses as YAML, and its first half is no key.
    if looks_secret(child.key) and " " not in key:
        return Secrecy.CERTAIN
    if key == "value" and looks_secret(siblings.get("name") or siblings.get("key")):
        return Secrecy.CERTAIN
    if key in ("data", "stringdata") and siblings.get("kind") == "Secret":
        return Secrecy.CERTAIN
    is_reference = key == "key" and siblings.keys() & {"name", "value", "path"}
    if describes_a_secret(key) or (is_reference and not looks_random(child.text)):
        return Secrecy.NONE
    return min(parent, Secrecy.LIKELY)
