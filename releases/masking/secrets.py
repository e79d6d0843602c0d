"""Which places in an object hold a secret, and which values are therefore known to be secret."""

import base64
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from cachetools import LRUCache, cached

from releases.helm.manifest import CACHED_CHARACTERS, Document, documents_in
from releases.helm.record import Record
from releases.kube.identity import Json
from releases.masking.embedded.lines import Found
from releases.masking.embedded.search import doubtful_secrets, embedded_secrets, split_at
from releases.masking.embedded.structure import Secrecy
from releases.masking.finder import Finder
from releases.masking.sensitive import (
    Span,
    describes_a_secret,
    is_setting,
    is_switch,
    looks_plain,
    looks_random,
    looks_secret,
    may_be_secret,
)

# A shorter value would match all over ordinary text, and the gaps would give it away.
SHORTEST_SECRET = 4
# From this length on, a value is also hidden inside a longer word.
DISTINCTIVE = 8

_ENV_KEY = re.compile(r"(?:^env|Env)(?:s|Vars?|ironment(?:Variables)?)?$")
_COMMAND_KEY = re.compile(
    r"(?:^(?:command|cmd|arg|argument|flag|script)|Command|Arg|Flag|Script)s?$"
)
_COPY_ANNOTATION = re.compile(r"last-applied|/(?:original|applied)$")
_PLAIN_WORD = re.compile(r"[a-z]+")
_LABEL_MAPS = ("labels", "matchLabels", "selector")
_IDENTIFIER_KEY = re.compile(r"^(?:name|port|targetPort|mountPath)$|[a-z]Name$")


class Place(StrEnum):
    """Why a scalar of an object is hidden."""

    ORDINARY = ""
    SECRET = "secret"
    # It may be one, as an env value that does not look like a setting may.
    DOUBTFUL = "doubtful"
    # A whole object in an annotation.
    COPY = "copy"


def is_secret(obj: Json) -> bool:
    return obj.get("kind") == "Secret"


def secrets_in(text: str, lead: str | None) -> tuple[Found, ...]:
    """`lead` is as `map_scalars` gives it."""
    if lead is None and "\n" not in text.strip():
        return embedded_secrets(text)
    return embedded_secrets(text) + doubtful_secrets(text, lead or "")


def map_scalars(obj: Json, visit: Callable[[Any, Place, str | None], Any]) -> Json:
    """A copy with each scalar replaced by `visit(value, place, lead)`.

    Only a command's words and a ConfigMap's values have a `lead`: the words before, or the key.
    """

    def walk(node: Any, place: Place, key: str, lead: str | None, words: Sequence[Any] = ()) -> Any:
        if isinstance(node, dict):
            # A container's arguments continue its command.
            command = node["command"] if isinstance(node.get("command"), list) else ()
            return {
                name: walk(
                    each,
                    place or _field_place(node, name, key),
                    name,
                    "" if _COMMAND_KEY.search(name) else f"{name}: " if key == "data" else None,
                    command if name == "args" else (),
                )
                for name, each in node.items()
            }
        if isinstance(node, list):
            words, items = list(words), []
            for each in node:
                own = place or _item_place(each, words[-1] if words else None, key)
                items.append(walk(each, own, key, None if lead is None else _command_line(words)))
                words.append(each)
            return items
        return node if node is None or node == "" else visit(node, place, lead)

    if obj.get("kind") == "CustomResourceDefinition":
        # Its schema speaks of passwords but holds none, and can be a megabyte long.
        return {**obj, **walk({"metadata": obj.get("metadata")}, Place.ORDINARY, "", None)}
    walked: Json = walk(obj, Place.ORDINARY, "", None)
    return walked


def _command_line(words: Sequence[Any]) -> str:
    """The program and the latest arguments. Another program is in charge of a script's words."""
    kept = words if len(words) <= 12 else [words[0], *words[-11:]]
    return "".join(f"{it} " for it in kept if isinstance(it, str | int) and str(it).count(" ") == 0)


def _field_place(node: Json, name: str, key: str) -> Place:
    value = node[name]
    if name == "stringData" or (name == "data" and is_secret(node)):
        return Place.SECRET
    if key == "annotations" and _COPY_ANNOTATION.search(name):
        return Place.COPY
    if name == "value" and looks_secret(node.get("name")):
        return Place.SECRET
    if name == "value" and _ENV_KEY.search(key):
        return Place.ORDINARY if is_setting(node.get("name"), value) else Place.DOUBTFUL
    if isinstance(value, dict | list | bool):
        return Place.ORDINARY
    if looks_secret(name):
        return Place.SECRET
    if _ENV_KEY.search(key) and "name" not in node:
        return Place.ORDINARY if is_setting(name, value) else Place.DOUBTFUL
    if key == "data" and may_be_secret(name) and looks_random(str(value)):
        return Place.DOUBTFUL
    # As in `passwords: {alice: …}`, but not in a reference such as `password: {name: …, key: …}`.
    is_reference = describes_a_secret(name) or (name == "key" and not looks_random(str(value)))
    if looks_secret(key) and not is_reference:
        return Place.DOUBTFUL
    return Place.ORDINARY


def _item_place(value: Any, before: Any, key: str) -> Place:
    if isinstance(value, dict | list):
        return Place.ORDINARY
    if looks_secret(before) and before.startswith("-") and not str(value).startswith("--"):
        return Place.SECRET
    if _ENV_KEY.search(key):
        name, _, setting = str(value).partition("=")
        return Place.ORDINARY if setting and is_setting(name, setting) else Place.DOUBTFUL
    # A list under `secrets` holds their names.
    is_names = key.lower().endswith("secrets") and looks_plain(str(value))
    return Place.DOUBTFUL if looks_secret(key) and not is_names else Place.ORDINARY


@dataclass(frozen=True, repr=False)
class Secrets:
    """Values to hide, in every spelling. To join two is cheap, however many they hold."""

    # Hidden wherever they stand.
    certain: tuple[Finder, ...] = ()
    # Env values and a release's other values, unless the manifest shows them anyway: hidden in
    # messages and logs, but no reason to blank an ordinary field.
    possible: tuple[Finder, ...] = ()

    @classmethod
    def of(cls, certain: Iterable[str], possible: Iterable[str] = ()) -> "Secrets":
        return cls(*(tuple(filter(None, [Finder(each)])) for each in (certain, possible)))

    def __or__(self, other: "Secrets") -> "Secrets":
        return Secrets(
            tuple(dict.fromkeys(self.certain + other.certain)),
            tuple(dict.fromkeys(self.possible + other.possible)),
        )

    def less(self, text: str) -> "Secrets":
        """Without the values that `text` holds."""
        return Secrets(
            tuple(each.less(text) for each in self.certain),
            tuple(each.less(text) for each in self.possible),
        )


def known_spans(text: str, finders: Iterable[Finder]) -> Iterator[Span]:
    for start, end in (span for each in finders for span in each.spans(text)):
        inside_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
        if end - start >= DISTINCTIVE or not inside_word:
            yield start, end


def secrets_of(records: Iterable[Record] = (), objects: Iterable[Json] = ()) -> Secrets:
    found = _Found.among(objects).secrets()
    for record in records:
        manifests = (record.manifest, *(hook.manifest for hook in record.hooks))
        found |= _secrets_of_release(manifests, json.dumps(record.values))
    return found


# More than a comparison's base usually holds, or each comparison would push out its own.
@lru_cache(maxsize=32)
def _secrets_of_release(manifests: tuple[str, ...], values: str) -> Secrets:
    found = _Found()
    for document in (each for text in manifests for each in documents_in(text)):
        found.update(_found_in(document)[1] if document.text else _Found.among([document.body]))
    found.add_values(json.loads(values), secret=False)
    return found.secrets()


@cached(
    LRUCache(CACHED_CHARACTERS, lambda sized: sized[0]),
    key=lambda document: document.text,
    lock=threading.Lock(),
)
def _found_in(document: Document) -> tuple[int, "_Found"]:
    """With its size in the cache, where even an empty one takes room."""
    return 1000 + len(document.text), _Found.among([document.body])


class _Found:
    def __init__(self) -> None:
        self.certain: set[str] = set()
        self.possible: set[str] = set()
        self.shown: set[str] = set()
        self.names: set[str] = set()
        self.identifiers: set[str] = set()

    @classmethod
    def among(cls, objects: Iterable[Json]) -> "_Found":
        found = cls()
        for obj in objects:
            map_scalars(obj, found.add_scalar)
            found.names.update(_names(obj))
            found.shown.update(keys_in(obj))
            found.identifiers.update(_identifiers(obj))
            if is_secret(obj) and isinstance(obj.get("data"), dict):
                for value in obj["data"].values():
                    found.add_scalar(decoded(value), Place.SECRET)
        return found

    def update(self, other: "_Found") -> None:
        for name, values in vars(self).items():
            values.update(getattr(other, name))

    def add_scalar(self, value: Any, place: Place, lead: str | None = None) -> None:
        if isinstance(value, bool) or place == Place.COPY:
            return
        text = str(value)
        found = secrets_in(text, lead)
        for (start, end), secrecy in found:
            part = text[start:end]
            is_likely = secrecy == Secrecy.LIKELY and not looks_plain(part)
            is_certain = secrecy == Secrecy.CERTAIN or is_likely
            (self.certain if is_certain else self.possible).add(part)
            self.possible.update(line.strip() for line in part.splitlines())
        if place == Place.SECRET:
            self.certain.update((text, text.strip()))
        if place:
            self.possible.update((text, *(line.strip() for line in text.splitlines())))
        else:
            self.shown.update(split_at(text, (span for span, _ in found))[::2])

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
            self.add_scalar(node, Place.SECRET if secret else Place.DOUBTFUL)

    def secrets(self) -> Secrets:
        certain = {
            it for it in self.certain if len(it.strip()) >= SHORTEST_SECRET and not is_switch(it)
        }
        # Hiding the user name "postgres" in "Deployment postgres" would only point at it.
        certain -= Finder(certain).found_in("\n".join(self.names))
        # Likewise "admin" in the key "admin-user", or in a label.
        certain -= Finder(filter(_PLAIN_WORD.fullmatch, certain)).found_in(
            "\n".join(self.identifiers)
        )
        possible = {each for each in self.possible if len(each) >= DISTINCTIVE}
        possible -= Finder(possible).found_in("\n".join(self.shown))
        return Secrets.of(_spellings(certain), _spellings(possible - certain))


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


def keys_in(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from node
        node = [each for key, each in node.items() if key != "openAPIV3Schema"]
    for each in node if isinstance(node, list) else ():
        yield from keys_in(each)


def decoded(value: Any) -> str:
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
