"""One revision of a release as Helm stores it: base64 of gzip of JSON."""

import base64
import binascii
import gzip
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pybase64
from isal import isal_zlib

from releases.helm.jsonreader import count_values

MAX_RECORD_BYTES = 32 * 1024 * 1024
# Bounds the memory of the parsed JSON, which its size alone does not: "[]," costs 64 bytes.
MAX_RECORD_VALUES = 1_000_000
MAX_RECORD_DEPTH = 100

_CONTAINERS = frozenset((dict, list))
_GZIP_MAGIC = b"\x1f\x8b\x08"


class UnreadableRecord(ValueError):
    """The message never quotes the record."""


@dataclass(frozen=True)
class Hook:
    name: str
    kind: str
    manifest: str = field(repr=False)
    events: tuple[str, ...] = ()
    weight: int = 0
    delete_policies: tuple[str, ...] = ()
    phase: str = ""
    started_at: datetime | None = None
    completed_at: datetime | None = None
    path: str = ""


@dataclass(frozen=True)
class Record:
    """A view of `raw`, which stays whole so that keys of a newer Helm survive a copy."""

    raw: dict[str, Any] = field(repr=False)

    @property
    def name(self) -> str:
        return _text(self.raw, "name")

    @property
    def namespace(self) -> str:
        """Where the resources go by default. Only a claim: the record may be stored elsewhere."""
        return _text(self.raw, "namespace")

    @property
    def version(self) -> int:
        return int(self.raw.get("version") or 0)

    @property
    def status(self) -> str:
        return _text(self.raw, "info", "status") or "unknown"

    @property
    def description(self) -> str:
        """May quote whole objects, secrets included: redact it before it is shown or stored."""
        return _text(self.raw, "info", "description")

    @property
    def manifest(self) -> str:
        return _text(self.raw, "manifest")

    @property
    def hooks(self) -> tuple[Hook, ...]:
        return tuple(_hook(each) for each in self.raw.get("hooks") or () if each)

    @property
    def apply_method(self) -> str:
        return "ssa" if self.raw.get("apply_method") == "ssa" else "csa"

    @property
    def values(self) -> dict[str, Any]:
        """What the user supplied, without the chart's defaults."""
        return _mapping(self.raw, "config")

    @property
    def chart_values(self) -> dict[str, Any]:
        return _mapping(self.raw, "chart", "values")

    @property
    def notes(self) -> str:
        return _text(self.raw, "info", "notes")

    @property
    def chart_name(self) -> str:
        return _text(self.raw, "chart", "metadata", "name")

    @property
    def chart_version(self) -> str:
        return _text(self.raw, "chart", "metadata", "version")

    @property
    def app_version(self) -> str:
        return _text(self.raw, "chart", "metadata", "appVersion")

    @property
    def chart_annotations(self) -> dict[str, str]:
        annotations = _mapping(self.raw, "chart", "metadata", "annotations")
        return {key: value for key, value in annotations.items() if isinstance(value, str)}

    @property
    def deployed_at(self) -> datetime | None:
        """When the attempt began, whether or not it succeeded."""
        return parse_time(_text(self.raw, "info", "last_deployed"))

    @property
    def installed_at(self) -> datetime | None:
        """The same in every revision of one installation."""
        return parse_time(_text(self.raw, "info", "first_deployed"))

    @property
    def uninstalled_at(self) -> datetime | None:
        return parse_time(_text(self.raw, "info", "deleted"))


def decode(payload: str) -> Record:
    return unpack(packed_bytes(payload))


def encode(record: Record) -> str:
    text = json.dumps(record.raw, separators=(",", ":"), ensure_ascii=False)
    packed = gzip.compress(text.encode(errors="backslashreplace"), mtime=0)
    return base64.b64encode(packed).decode()


def packed_bytes(payload: str) -> bytes:
    try:
        # Go's decoder skips line breaks, and `base64` without -w0 writes them.
        return pybase64.b64decode(payload.replace("\n", "").replace("\r", ""), validate=True)
    except (binascii.Error, ValueError):
        raise UnreadableRecord("it is not base64") from None


def unpack(packed: bytes) -> Record:
    data = _gunzip(packed) if packed.startswith(_GZIP_MAGIC) else packed
    if len(data) > MAX_RECORD_BYTES:
        raise UnreadableRecord(f"it unpacks to more than {MAX_RECORD_BYTES >> 20} MiB")
    text = data.decode(errors="replace")
    if len(text) > MAX_RECORD_VALUES and count_values(text) > MAX_RECORD_VALUES:
        raise UnreadableRecord(f"it holds more than {MAX_RECORD_VALUES:,} values")
    try:
        raw = json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise UnreadableRecord("its JSON is nested too deeply") from None
    except ValueError:
        raise UnreadableRecord("it is not JSON") from None
    return checked(raw)


def checked(raw: Any) -> Record:
    """Raises UnreadableRecord unless Helm could read this as a release."""
    if not isinstance(raw, dict) or not isinstance(raw.get("info"), dict):
        raise UnreadableRecord("its JSON is not a Helm release")
    _check(raw, _SHAPE, "")
    _check_depth(raw)
    return Record(raw)


def parse_time(text: str) -> datetime | None:
    """None for an unset time, which Helm writes as "", omits, or writes as year 1."""
    try:
        moment = datetime.fromisoformat(text)
        if moment.year < 1971 or moment.tzinfo is None:
            return None
        return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _gunzip(packed: bytes) -> bytes:
    inflater = isal_zlib.decompressobj(wbits=31)
    try:
        data = inflater.decompress(packed, MAX_RECORD_BYTES + 1)
    except isal_zlib.error:  # type: ignore[misc]
        raise UnreadableRecord("its gzip data is damaged") from None
    if not inflater.eof and len(data) <= MAX_RECORD_BYTES:
        raise UnreadableRecord("its gzip data is damaged or cut short")
    return data


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


# Helm itself cannot decode a record in which one of these has another type. Null is always allowed.
_SHAPE: dict[str, Any] = {
    "name": str,
    "namespace": str,
    "version": int,
    "manifest": str,
    "config": dict,
    "info": {"status": str, "description": str, "notes": str},
    "chart": {"metadata": dict, "values": dict},
    "hooks": [
        {
            "name": str,
            "kind": str,
            "manifest": str,
            "weight": int,
            "events": [str],
            "delete_policies": [str],
            "last_run": dict,
        }
    ],
}


def _check(value: Any, shape: Any, path: str) -> None:
    if value is None:
        return
    fits = type(value) in (shape, type(shape))
    if not fits:
        raise UnreadableRecord(f"its field {path.lstrip('.')} has the wrong type")
    if isinstance(shape, dict):
        for key, inner in shape.items():
            _check(value.get(key), inner, f"{path}.{key}")
    elif isinstance(shape, list):
        for item in value:
            _check(item, shape[0], path)


def _check_depth(raw: dict[str, Any]) -> None:
    """Whoever copies or masks a record recurses through it."""
    level: list[Any] = [raw]
    for _ in range(MAX_RECORD_DEPTH):
        children = [each.values() if type(each) is dict else each for each in level]
        level = [it for each in children for it in each if type(it) in _CONTAINERS]
        if not level:
            return
    raise UnreadableRecord("its JSON is nested too deeply")


def _hook(raw: dict[str, Any]) -> Hook:
    return Hook(
        name=_text(raw, "name"),
        kind=_text(raw, "kind"),
        manifest=_text(raw, "manifest"),
        events=tuple(filter(None, raw.get("events") or ())),
        weight=raw.get("weight") or 0,
        delete_policies=tuple(filter(None, raw.get("delete_policies") or ())),
        phase=_text(raw, "last_run", "phase"),
        started_at=parse_time(_text(raw, "last_run", "started_at")),
        completed_at=parse_time(_text(raw, "last_run", "completed_at")),
        path=_text(raw, "path"),
    )


def _at(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(raw: dict[str, Any], *keys: str) -> str:
    return value if isinstance(value := _at(raw, keys), str) else ""


def _mapping(raw: dict[str, Any], *keys: str) -> dict[str, Any]:
    return value if isinstance(value := _at(raw, keys), dict) else {}
