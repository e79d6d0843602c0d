"""Parses a config file that is held in a string into one kind of tree. Pure.

Nothing says which format a string has, so each parser that could apply is tried.
"""

import configparser
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import yaml

from releases.masking.sensitive import Span

MAX_DEPTH = 60

_SECTION = re.compile(r"^[ \t]*\[[^\n]+\][ \t]*\r?$", re.M)
_ASSIGNMENT = re.compile(r"""^[ \t]*[\w."-]+[ \t]*=""", re.M)
_XML_PROLOG = re.compile(r"<\?xml[^<>]*>|<!DOCTYPE[^<>\[]*>")


@dataclass(repr=False)
class Node:
    """A scalar has `text`. A list's items have no `key`, and keys may repeat."""

    key: str = ""
    text: str = ""
    children: list["Node"] = field(default_factory=list)
    # Where the scalar is in the file, if its parser says so.
    span: Span | None = None


def trees_of(text: str) -> Iterator[Node]:
    start = int(text.startswith("\ufeff"))
    body = text[start:]
    if body.lstrip().startswith("<"):
        yield from _xml(body)
    elif ":" in body or body.lstrip().startswith(("[", "-")):
        yield _yaml(body, start)
    if _ASSIGNMENT.search(body) or _SECTION.search(body):
        yield from _toml_or_ini(body)


def _yaml(text: str, offset: int) -> Node:
    """JSON too. After a syntax error, as in a template, the tree holds what came before it."""
    root = Node()
    # Each open collection, and whether it is a mapping.
    stack = [(root, False)]
    anchors: dict[str, Node] = {}
    key: str | None = None
    with suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionEndEvent):
                stack.pop()
            if not isinstance(event, yaml.NodeEvent):
                continue
            parent, is_mapping = stack[-1]
            if is_mapping and key is None:
                if isinstance(event, yaml.CollectionStartEvent):
                    break
                key = getattr(event, "value", "") or "?"
                continue
            node, key = _yaml_node(event, key or "", offset, anchors), None
            parent.children.append(node)
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append((node, isinstance(event, yaml.MappingStartEvent)))
                if len(stack) > MAX_DEPTH:
                    break
    return root


def _yaml_node(event: Any, key: str, offset: int, anchors: dict[str, Node]) -> Node:
    if isinstance(event, yaml.AliasEvent):
        original = anchors.get(event.anchor or "", Node())
        return Node(key, original.text, span=original.span)
    node = Node(key)
    if isinstance(event, yaml.ScalarEvent):
        marks: Any = event.start_mark, event.end_mark
        node.text, node.span = event.value, (marks[0].index + offset, marks[1].index + offset)
        anchors[event.anchor or ""] = node
    return node


def _toml_or_ini(text: str) -> Iterator[Node]:
    try:
        yield _from_value("", tomllib.loads(text), 0)
    except (ValueError, RecursionError):
        if not _SECTION.search(text):
            return
        ini = configparser.RawConfigParser(strict=False, default_section="\0")
        # It reads on past a line that it does not understand, and reports it at the end.
        with suppress(configparser.Error):
            ini.read_string(f"[top]\n{text}")
        yield _from_value("", {name: dict(ini[name]) for name in ini.sections()}, 0)


def _from_value(key: str, value: Any, depth: int) -> Node:
    if not isinstance(value, dict | list):
        return Node(key, str(value))
    items = value.items() if isinstance(value, dict) else (("", each) for each in value)
    below = (
        [_from_value(name, each, depth + 1) for name, each in items] if depth < MAX_DEPTH else []
    )
    return Node(key, children=below)


def _xml(text: str) -> Iterator[Node]:
    # Inside the added root, which lets a fragment parse, no entity can be declared.
    with suppress(ElementTree.ParseError, UnicodeError):
        yield _from_element(ElementTree.fromstring(f"<_>{_XML_PROLOG.sub('', text)}</_>"), 0)


def _from_element(element: ElementTree.Element, depth: int) -> Node:
    key, text = element.tag.rpartition("}")[2], (element.text or "").strip()
    below = [Node(name.rpartition("}")[2], value) for name, value in element.items()]
    if depth < MAX_DEPTH:
        below += [_from_element(each, depth + 1) for each in element]
    if not below:
        return Node(key, text)
    return Node(key, children=[*below, Node("value", text)] if text else below)
