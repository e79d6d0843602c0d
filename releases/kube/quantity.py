"""Kubernetes quantities, in which 1Gi equals 1024Mi. Pure."""

import re
from decimal import Decimal

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)([KMGTPE]i|[numkMGTPE])?")
_DECIMAL = dict(zip("numkMGTPE", (-9, -6, -3, 3, 6, 9, 12, 15, 18), strict=True))


def amount(value: object) -> Decimal | None:
    """None for what is no quantity."""
    if not isinstance(value, str | int | float) or not (match := _NUMBER.fullmatch(str(value))):
        return None
    number, suffix = Decimal(match[1]), match[2] or ""
    if suffix.endswith("i"):
        return number * Decimal(1024) ** ("KMGTPE".index(suffix[0]) + 1)
    return number.scaleb(_DECIMAL.get(suffix, 0))


def same_amount(one: object, other: object) -> bool:
    return amount(one) is not None and amount(one) == amount(other)
