"""Where each value stands in a YAML text, from the parser's own positions. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from releases.helm.yamlreader import BadYaml, Budget, read_yaml


class CannotPatch(ValueError):
    """Says why, and quotes no value."""


@dataclass
class Node:
    # "map", "list", "scalar" or "alias".
    kind: str
    start: int
    end: int
    # A scalar's quote or block sign; for a map or a list, "flow" or "".
    style: str = ""
    anchor: str = ""
    text: str = ""
    # A map's keys, beside its values in `items`.
    keys: list["Node"] = field(default_factory=list)
    items: list["Node"] = field(default_factory=list)

    def index_of(self, step: str | int) -> int | None:
        """Of a key that stands twice, the last one counts."""
        if self.kind == "list":
            return step if isinstance(step, int) and step < len(self.items) else None
        found = (at for at, key in enumerate(self.keys) if key.text == step)
        return max(found, default=None)

    def scalars(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], "Node"]]:
        if self.kind == "scalar":
            yield path, self
        names = [each.text for each in self.keys]
        # As in `- name: PASSWORD`, followed by `value:`.
        named = (self.items[names.index("name")].text,) if "name" in names else ()
        for at, item in enumerate(self.items):
            step = () if not names else named if named and names[at] == "value" else (names[at],)
            yield from item.scalars((*path, *step))


@dataclass(frozen=True)
class Document:
    root: Node
    value: Any = field(repr=False)


def documents_in(text: str) -> list[Document]:
    found = []
    try:
        events = yaml.parse(text, Loader=yaml.SafeLoader)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                start = text.rfind("\n", 0, _marks(event)[0]) + 1
                root = _node(text, next(events), events)
                own = text[start : _marks(next(events))[0]].removeprefix("\ufeff")
                found.append(Document(root, read_yaml(own, Budget())))
    except (yaml.YAMLError, BadYaml, RecursionError):
        what = "is a template, or is not valid YAML" if "{{" in text else "is not valid YAML"
        raise CannotPatch(f"The file {what}.") from None
    return found


def _marks(event: Any) -> tuple[int, int]:
    return event.start_mark.index, event.end_mark.index


def _node(text: str, event: Any, events: Iterator[Any]) -> Node:
    start, end = _marks(event)
    if isinstance(event, yaml.AliasEvent):
        return Node("alias", start, end, anchor=event.anchor or "")
    if isinstance(event, yaml.ScalarEvent):
        if event.style in ("|", ">"):
            # The parser counts the empty lines that follow.
            end = start + len(text[start:end].rstrip("\r\n "))
            end += len(text[end:]) - len(text[end:].lstrip(" "))
        return Node("scalar", start, end, event.style or "", event.anchor or "", event.value)
    kind = "map" if isinstance(event, yaml.MappingStartEvent) else "list"
    node = Node(kind, start, end, "flow" if event.flow_style else "", event.anchor or "")
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        is_key = kind == "map" and len(node.keys) == len(node.items)
        (node.keys if is_key else node.items).append(_node(text, event, events))
    node.end = _marks(event)[1] if node.style else node.items[-1].end
    return node
