"""Builds JSON values from libyaml's events, by Kubernetes' rules and within limits.

PyYAML's own composer recurses in C without a limit, and its constructor follows YAML 1.1.
"""

import base64
import binascii
import copy
import math
import re
from dataclasses import dataclass
from typing import Any

import yaml

from releases.helm.scalars import Scalar, as_json_number, as_key, resolve

MAX_DEPTH = 100
MAX_VALUES = 1_000_000
MAX_ALIASED_VALUES = 100_000
MAX_ALIASED_CHARACTERS = 16 * 1024 * 1024
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES: dict[str, tuple[type, ...]] = {
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "null": (type(None),),
}
_HINTS = (
    ("(?m)^```", "remove the Markdown fence"),
    ("(?m)^ *\t", "indent with spaces, not tabs"),
    ("\xa0", "replace the no-break space with an ordinary one"),
    ("(?m)^ *//", "// starts no comment in YAML or JSON"),
)


class BadYaml(ValueError):
    """`line` counts from 0. The message never quotes the text, which may be a secret."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


class OverLimit(BadYaml):
    pass


@dataclass
class Budget:
    """Shared by all documents of one manifest."""

    values: int = MAX_VALUES
    aliased_values: int = MAX_ALIASED_VALUES
    aliased_characters: int = MAX_ALIASED_CHARACTERS

    @property
    def aliased_size(self) -> int:
        """About how many characters its aliases have added."""
        return 10 * (MAX_ALIASED_VALUES - self.aliased_values)

    def spend_as(self, other: "Budget") -> bool:
        """Spends what `other` has spent, unless that is more than is left."""
        left = (
            self.values - (MAX_VALUES - other.values),
            self.aliased_values - (MAX_ALIASED_VALUES - other.aliased_values),
            self.aliased_characters - (MAX_ALIASED_CHARACTERS - other.aliased_characters),
        )
        if min(left) < 0:
            return False
        self.values, self.aliased_values, self.aliased_characters = left
        return True


def read_yaml(text: str, budget: Budget) -> Any:
    """The first document of `text`, or None if there is none."""
    try:
        return _Reader(text, budget).document()
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, (error.problem, error.context)))
        mark = error.problem_mark
        # An unclosed quote or bracket, or a key without a colon, is noticed only lines later.
        if (mark and mark.index >= len(text)) or error.context == "while scanning a simple key":
            mark = error.context_mark or mark
        line = mark.line if mark else 0
        if "nesting depth" in problem:
            raise OverLimit(TOO_DEEP, line) from None
        raise BadYaml(problem + _hint(text, line), line) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n")
        raise BadYaml("a control character is not allowed here", line) from None
    except UnicodeError:
        raise BadYaml("the text is not valid Unicode", 0) from None


def _hint(text: str, line: int) -> str:
    """libyaml's messages do not name what pasting and editing commonly leave behind."""
    nearby = "\n".join(text.split("\n", line + 1)[max(0, line - 1) : line + 1])
    return next((f"; {hint}" for pattern, hint in _HINTS if re.search(pattern, nearby)), "")


class _Reader:
    def __init__(self, text: str, budget: Budget) -> None:
        self._next: Any = yaml.CBaseLoader(text).get_event
        self._budget = budget
        self._anchors: dict[str, Any] = {}

    def document(self) -> Any:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        value = self._value(self._next(), 0)
        self._next()
        return value

    def _value(self, event: Any, depth: int) -> Any:
        value = self._node(event, depth)
        if type(value) is int or type(value) is float:
            if not math.isfinite(value):
                raise _bad("infinity and NaN have no JSON form; quote the value", event)
            return as_json_number(value)
        return value

    def _node(self, event: Any, depth: int) -> Any:
        self._budget.values -= 1
        if self._budget.values < 0:
            raise _over(f"there are more than {MAX_VALUES:,} values", event)
        kind = type(event)
        value: Any
        if kind is yaml.ScalarEvent:
            if event.tag:
                value = _tagged(event)
            else:
                value = event.value if event.style else resolve(event.value)
        elif kind is yaml.AliasEvent:
            return self._alias(event, depth)
        elif depth >= MAX_DEPTH:
            raise _over(TOO_DEEP, event)
        else:
            # An alias inside its own anchor must not find an older one of that name.
            self._anchors.pop(event.anchor, None)
            read = self._mapping if kind is yaml.MappingStartEvent else self._sequence
            value = read(depth + 1)
        if event.anchor:
            self._anchors.setdefault(event.anchor, value)
            if kind is yaml.ScalarEvent:
                self._anchors[event.anchor] = value
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._node(event, depth)
            if type(key) is not str:
                if key is None or isinstance(key, dict | list):
                    raise _bad("a key must be text; is a template left unrendered?", event)
                key = as_key(key)
            value = self._value(self._next(), depth)
            if key == "<<" and _is_merge(event):
                # Unlike in YAML 1.1, a merge also overrides the keys that stand before it.
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _bad("<< needs a mapping or a list of mappings", event)
                    mapping.update(source)
            else:
                mapping[key] = value
        return mapping

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _bad("an alias names no finished anchor; quote a value starting with *", event)
        budget = self._budget
        pending = [(self._anchors[event.anchor], depth)]
        while pending:
            value, level = pending.pop()
            budget.aliased_values -= 1
            if isinstance(value, str):
                budget.aliased_characters -= len(value)
            elif isinstance(value, dict | list):
                if level >= MAX_DEPTH:
                    raise _over(TOO_DEEP, event)
                children = [*value, *value.values()] if isinstance(value, dict) else value
                pending.extend((child, level + 1) for child in children)
            if budget.aliased_values < 0 or budget.aliased_characters < 0:
                raise _over(
                    f"aliases expand to more than {MAX_ALIASED_VALUES:,} values "
                    f"or {MAX_ALIASED_CHARACTERS >> 20} MiB",
                    event,
                )
        return copy.deepcopy(self._anchors[event.anchor])


def _is_merge(event: Any) -> bool:
    return type(event) is yaml.ScalarEvent and (event.implicit[0] or event.tag == _TAG + "merge")


def _tagged(event: Any) -> Scalar:
    tag = event.tag.removeprefix(_TAG)
    if tag == "binary":
        try:
            data = base64.b64decode(event.value.replace("\n", ""), validate=True)
        except (binascii.Error, ValueError):
            raise _bad("a !!binary value is not base64", event) from None
        return data.decode(errors="replace")
    if tag not in _TAGGED_TYPES:
        return str(event.value)
    value = resolve(event.value)
    if type(value) not in _TAGGED_TYPES[tag]:
        raise _bad(f"the value does not fit its !!{tag} tag", event)
    return value


def _bad(problem: str, event: Any) -> BadYaml:
    return BadYaml(problem, event.start_mark.line)


def _over(problem: str, event: Any) -> OverLimit:
    return OverLimit(problem, event.start_mark.line)
