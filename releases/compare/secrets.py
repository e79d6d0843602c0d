"""Which places in an object hold a secret, and which values are therefore known to be secret."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from releases.compare.objects import documents_in
from releases.helm.record import Record
from releases.kube.identity import Json

Span = tuple[int, int]

# A shorter value would match all over ordinary text, and the gaps would give it away.
SHORTEST_SECRET = 4
# From this length on, a value is also hidden inside a longer word.
DISTINCTIVE = 8

_WORDS = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|pin)|secret|token|credential|dsn|salt"
    r"|(?:api|access|private|secret|signing|encryption|license|master|auth|tls|account|routing"
    r"|service|integration|shared|session|hmac)[-_.]?key|(?:slack[-_]?api|webhook)[-_]?url"
    r"|erlang[-_]?cookie"
    r"|authorization|connection[-_]?string)s?(?:[-_.]?(?:base|base64|b64|hash|value|data))?"
)
_SECRET_KEY = re.compile(rf"{_WORDS}$", re.I)
_REFERENCE_KEY = re.compile(r"(?:existing|pull)\w*secret|secret[-_]?(?:name|ref)|proxy_pass", re.I)
_ENV_KEY = re.compile(r"(?:^env|Env)(?:s|Vars?|ironment(?:Variables)?)?$")
_COPY_ANNOTATION = re.compile(r"last-applied|/(?:original|applied)$")
_ASSIGNMENT = re.compile(
    rf"""{_WORDS}\\?["']?[ \t]*[:=]>?[ \t]*"""
    r"""(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|([^\s"'|>{\[][^\n]*))""",
    re.I,
)
_EMBEDDED = (
    re.compile(rf"""-{_WORDS} +["']?([^\s"'-][^\s"']*)""", re.I),
    re.compile(r"://[^\s/:@]{0,200}:([^\s/]{1,500})@"),
    # A chat webhook's path is its credential.
    re.compile(r"://(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/([\w/-]+)"),
    re.compile(r"\bBearer ([\w.~+/=-]{8,})"),
    re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*((?:[^-]|-(?!----))+)"),
)
_PLAIN_WORD = re.compile(r"[a-z]+")
_LABEL_MAPS = ("labels", "matchLabels", "selector")
_IDENTIFIER_KEY = re.compile(r"^(?:name|port|targetPort|mountPath)$|[a-z]Name$")
_MAY_EMBED = re.compile(r"[:= ]")
# What follows "password: " in an error about that field is no password.
_PROSE = re.compile(
    r"(?:Invalid|Required|Unsupported|Duplicate) value|Forbidden|Too (?:long|many)|Not found"
    r"|(?:un)?expected |field |failed |cannot |secrets? \"|\[hidden|(?:true|false|null)\s*$"
)
# Nor is what follows the kind in Helm's "cannot patch … with kind Secret: ".
_KIND = re.compile(r'(?:" with kind |, Kind=|be handled as a )\w*\Z')


def looks_secret(key: object) -> bool:
    return isinstance(key, str) and _looks_secret(key[-80:])


@lru_cache(maxsize=4096)
def _looks_secret(key: str) -> bool:
    return bool(_SECRET_KEY.search(key)) and not _REFERENCE_KEY.search(key)


def embedded_spans(text: str) -> list[Span]:
    """Where a config file, an argument or a URL gives a value under a secret-looking key."""
    if not _MAY_EMBED.search(text):
        return []
    spans = [match.span(1) for pattern in _EMBEDDED for match in pattern.finditer(text)]
    position = 0
    while match := _ASSIGNMENT.search(text, position):
        value, before = match.lastindex or 0, text[max(match.start() - 80, 0) : match.start()]
        if _PROSE.match(match[value]) or _KIND.search(before):
            position = match.start(value)
        else:
            spans.append(match.span(value))
            position = match.end()
    return spans


def is_secret(obj: Json) -> bool:
    return obj.get("kind") == "Secret"


def map_scalars(obj: Json, visit: Callable[[Any, str], Any]) -> Json:
    """A copy with each scalar replaced by `visit(value, place)`.

    `place` is "secret", "env", "copy" (a whole object in an annotation) or "" for an ordinary one.
    """

    def walk(node: Any, place: str, key: str) -> Any:
        if isinstance(node, dict):
            return {
                name: walk(each, place or child(node, name, key), name)
                for name, each in node.items()
            }
        if isinstance(node, list):
            return [
                walk(each, place or item(each, before, key), key)
                for before, each in zip([None, *node], node, strict=False)
            ]
        return node if node is None or node == "" else visit(node, place)

    def child(node: Json, name: str, key: str) -> str:
        value = node[name]
        if name == "stringData" or (name == "data" and is_secret(node)):
            return "secret"
        if key == "annotations" and _COPY_ANNOTATION.search(name):
            return "copy"
        if name == "value" and looks_secret(node.get("name")):
            return "secret"
        if name == "value" and _ENV_KEY.search(key):
            return "env"
        if isinstance(value, dict | list | bool):
            return ""
        if looks_secret(name):
            return "secret"
        return "env" if _ENV_KEY.search(key) and "name" not in node else ""

    def item(value: Any, before: Any, key: str) -> str:
        if isinstance(value, dict | list):
            return ""
        if looks_secret(before) and before.startswith("-") and not str(value).startswith("-"):
            return "secret"
        return "env" if _ENV_KEY.search(key) else ""

    if obj.get("kind") == "CustomResourceDefinition":
        # Its schema speaks of passwords but holds none, and can be a megabyte long.
        return {**obj, **walk({"metadata": obj.get("metadata")}, "", "")}
    walked: Json = walk(obj, "", "")
    return walked


@dataclass(frozen=True, repr=False)
class Secrets:
    """Values to hide, in every spelling."""

    # Hidden wherever they stand.
    certain: frozenset[str] = frozenset()
    # Env values and a release's other values, unless the manifest shows them anyway: hidden in
    # messages and logs, but no reason to blank an ordinary field.
    possible: frozenset[str] = frozenset()

    def __or__(self, other: "Secrets") -> "Secrets":
        return Secrets(self.certain | other.certain, self.possible | other.possible)

    def less(self, text: str) -> "Secrets":
        """Without the values that `text` holds."""
        return Secrets(
            frozenset(each for each in self.certain if each not in text),
            frozenset(each for each in self.possible if each not in text),
        )


def known_spans(text: str, values: Iterable[str]) -> Iterator[Span]:
    for value in values:
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            inside_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
            if len(value) >= DISTINCTIVE or not inside_word:
                yield start, end
            start = text.find(value, start + 1)


def secrets_of(records: Iterable[Record] = (), objects: Iterable[Json] = ()) -> Secrets:
    found = _Found.among(objects).secrets()
    for record in records:
        manifests = (record.manifest, *(hook.manifest for hook in record.hooks))
        found |= _secrets_of_release(manifests, json.dumps(record.values))
    return found


@lru_cache(maxsize=8)
def _secrets_of_release(manifests: tuple[str, ...], values: str) -> Secrets:
    found = _Found.among(each.body for text in manifests for each in documents_in(text))
    found.add_values(json.loads(values), secret=False)
    return found.secrets()


class _Found:
    def __init__(self) -> None:
        self.certain: set[str] = set()
        self.possible: set[str] = set()
        self.shown: list[str] = []
        self.names: set[str] = set()
        self.identifiers: set[str] = set()

    @classmethod
    def among(cls, objects: Iterable[Json]) -> "_Found":
        found = cls()
        for obj in objects:
            map_scalars(obj, found.add_scalar)
            found.names.update(_names(obj))
            found.shown.extend(_keys(obj))
            found.identifiers.update(_identifiers(obj))
            if is_secret(obj) and isinstance(obj.get("data"), dict):
                for value in obj["data"].values():
                    found.add_scalar(_decoded(value), "secret")
        return found

    def add_scalar(self, value: Any, place: str) -> None:
        if isinstance(value, bool) or place == "copy":
            return
        text = str(value)
        self.certain.update(text[start:end] for start, end in embedded_spans(text))
        if place == "secret":
            self.certain.update((text, text.strip()))
        if place:
            self.possible.update((text, *(line.strip() for line in text.splitlines())))
        else:
            self.shown.append(text)

    def add_values(self, node: Any, *, secret: bool) -> None:
        if isinstance(node, dict):
            named = looks_secret(node.get("name"))
            for key, each in node.items():
                inherited = secret and key not in ("name", "namespace", "type", "mountPath")
                self.add_values(
                    each, secret=inherited or looks_secret(key) or (named and key == "value")
                )
        elif isinstance(node, list):
            for each in node:
                self.add_values(each, secret=secret)
        elif node is not None:
            self.add_scalar(node, "secret" if secret else "env")

    def secrets(self) -> Secrets:
        # Hiding the user name "postgres" in "Deployment postgres" would only point at it.
        names, shown = "\n".join(self.names), "\n".join(self.shown)
        # Likewise "admin" in the key "admin-user", or in a label.
        identifiers = "\n".join(self.identifiers)
        certain = {
            each
            for each in self.certain
            if len(each.strip()) >= SHORTEST_SECRET
            and each not in names
            and not (_PLAIN_WORD.fullmatch(each) and each in identifiers)
            and each.lower() not in ("true", "false", "null", "none")
        }
        possible = {
            each for each in self.possible if len(each) >= DISTINCTIVE and each not in shown
        }
        return Secrets(_spellings(certain), _spellings(possible - certain))


def _names(node: Any, key: str = "") -> Iterator[str]:
    if isinstance(node, dict) and key != "openAPIV3Schema":
        for name, each in node.items():
            named = key == "metadata" and name in ("name", "namespace")
            if isinstance(each, str) and (named or name in ("image", "apiVersion", "kind")):
                yield each
            elif name not in ("data", "stringData"):
                yield from _names(each, name)
    elif isinstance(node, list):
        for each in node:
            yield from _names(each, key)


def _identifiers(node: Any, key: str = "") -> Iterator[str]:
    """The keys, labels and references by which objects find one another."""
    if isinstance(node, dict) and key != "openAPIV3Schema":
        for name, each in node.items():
            yield name
            if not isinstance(each, str):
                yield from _identifiers(each, name)
            elif key not in ("data", "stringData") and (
                key in _LABEL_MAPS or _IDENTIFIER_KEY.search(name)
            ):
                yield each
    elif isinstance(node, list):
        for each in node:
            yield from _identifiers(each, key)


def _keys(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from node
        node = [each for key, each in node.items() if key != "openAPIV3Schema"]
    for each in node if isinstance(node, list) else ():
        yield from _keys(each)


def _decoded(value: Any) -> str:
    try:
        return base64.b64decode(str(value)).decode()
    except ValueError:
        return ""


def _spellings(values: Iterable[str]) -> frozenset[str]:
    spellings = set()
    for value in values:
        data = value.encode(errors="replace")
        encoded = base64.b64encode(data).decode()
        spellings |= {value, encoded, encoded.rstrip("="), json.dumps(value)[1:-1], quote(data, "")}
    return frozenset(spellings)
