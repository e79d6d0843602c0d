"""Reads JSON manifests within the same limits as YAML ones."""

import json
import math
import re
from typing import Any

from releases.helm.scalars import as_json_number
from releases.helm.yamlreader import MAX_DEPTH, MAX_VALUES, TOO_DEEP, BadYaml, Budget, OverLimit

_SPACE = re.compile(r"\s*")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


def count_values(text: str) -> int:
    """Nearly exact, and without building them."""
    return sum(map(_STRING.sub("", text).count, ",[{"))


def read_json_stream(text: str, position: int, budget: Budget) -> list[tuple[int, Any]]:
    """Values that follow one another, as `jq` writes them, or stand in one array, by line."""
    line = text.count("\n", 0, position)
    budget.values -= count_values(text)
    if budget.values < 0:
        raise OverLimit(f"there are more than {MAX_VALUES:,} values", line)
    values: list[tuple[int, Any]] = []
    counted = position
    while (position := _after_space(text, position)) < len(text):
        line += text.count("\n", counted, position)
        counted = position
        try:
            value, position = json.JSONDecoder().raw_decode(text, position)
        except json.JSONDecodeError as error:
            if values:
                raise BadYaml(f"invalid JSON: {error.msg}", error.lineno - 1) from None
            raise
        except RecursionError:
            raise OverLimit(TOO_DEEP, line) from None
        except ValueError:
            raise BadYaml("a number is too large", line) from None
        value = _normalised(value, 0, line)
        values.extend((line, each) for each in (value if isinstance(value, list) else [value]))
    return values


def _after_space(text: str, position: int) -> int:
    return match.end() if (match := _SPACE.match(text, position)) else position


def _normalised(value: Any, depth: int, line: int) -> Any:
    if isinstance(value, str):
        return _LONE_SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        raise OverLimit(TOO_DEEP, line)
    if isinstance(value, list):
        return [_normalised(item, depth + 1, line) for item in value]
    if isinstance(value, dict):
        return {
            _normalised(key, depth, line): _normalised(item, depth + 1, line)
            for key, item in value.items()
        }
    if type(value) in (int, float):
        if abs(value) > 1.7e308 or math.isnan(value):
            raise BadYaml("a number is too large or not a number", line)
        return as_json_number(value)
    return value
