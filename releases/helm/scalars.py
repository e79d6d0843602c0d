"""What an unquoted YAML scalar means to Kubernetes, which differs from YAML 1.1 and from 1.2."""

import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> list[str]:
    return [form for word in words for form in (word, word.capitalize(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "true", "on"), True),
    **dict.fromkeys(_spellings("n", "no", "false", "off"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{f"{sign}.{word}": math.inf for sign in ("", "+") for word in _spellings("inf")},
    **{f"-.{word}": -math.inf for word in _spellings("inf")},
}
_INTEGER = re.compile(r"([-+]?)(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]*)")
_SIGNED_BINARY = re.compile(r"0b([-+][01]{1,63})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")


def resolve(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] == ".":
        return _finite(text, text) if _FRACTION.fullmatch(text) else text
    if text[0] not in "0123456789+-":
        return text
    digits = text.replace("_", "")
    if len(digits) < 100 and (match := _INTEGER.fullmatch(digits)):
        sign, body = match.groups()
        value = int(sign + body, 8 if body[0] == "0" and body.isdigit() else 0)
        if -(2**63) <= value < (2**63 if sign else 2**64):
            return value
    if _FLOAT.fullmatch(digits):
        return _finite(digits, text)
    if match := _SIGNED_BINARY.fullmatch(digits):
        return int(match[1], 2)
    return text


def as_json_number(number: int | float) -> int | float:
    """Kubernetes goes through JSON, where 1.0 is written 1 and an integer has 64 bits."""
    if isinstance(number, float):
        if not number.is_integer() or abs(number) >= 1e21:
            return number
        number = int(Decimal(repr(number)))
    return number if -(2**63) <= number < 2**63 else float(number)


def as_key(value: str | int | float | bool) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return _float_key(value)
    return str(value)


def _finite(digits: str, otherwise: str) -> Scalar:
    return number if math.isfinite(number := float(digits)) else otherwise


def _single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def _float_key(number: float) -> str:
    """The shortest text that names the same 32-bit float, laid out as Go's %g does."""
    single = _single(number)
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    forms = (f"{single:.{places}e}" for places in range(9))
    shortest = next(form for form in forms if _single(float(form)) == single)
    exponent = int(shortest.partition("e")[2])
    return f"{Decimal(shortest):f}" if -4 <= exponent < 6 else shortest
