"""Reads manifests as Kubernetes does, and writes them so that it reads the same back."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml
from cachetools import LRUCache, cached

from releases.helm.jsonreader import read_json_stream
from releases.helm.scalars import resolve
from releases.helm.yamlreader import BadYaml, Budget, OverLimit, read_yaml

MAX_UPLOAD_BYTES = 16 * 1024 * 1024
MAX_RESOURCES = 5000
MAX_DOCUMENTS = 4 * MAX_RESOURCES
# How much text a process keeps parsed. It takes about ten times that in memory.
CACHED_CHARACTERS = 4 * 1024 * 1024
CRDS_FOLDER = re.compile(r"[^/]+/(?:charts/[^/]+/)*crds/")

_SEPARATOR = re.compile(r"^---(.*)\n?", re.MULTILINE)
_SOURCE = re.compile(r"# Source: (.*)\n")
_PREAMBLE = re.compile(r"(?:[ \t]*+(?:#.*+)?\n)*+")


class ManifestError(ValueError):
    """The message names the document and line, and never quotes the manifest."""


class ManifestTooLarge(ManifestError):
    pass


@dataclass(frozen=True)
class Document:
    """One resource. `index` and `line` count from 1; the items of a List share them."""

    body: dict[str, Any] = field(repr=False)
    source: str = ""
    # As written, less the "# Source:" line. Empty where there is no text of this resource alone.
    text: str = field(default="", repr=False)
    index: int = 0
    line: int = 0


def parse_manifest(text: str, *, shared: bool = False) -> list[Document]:
    """With `shared`, a document that revisions repeat is parsed once. Never change its body."""
    values = _shared_values if shared else _values
    documents: list[Document] = []
    budget = Budget()
    index, source = 0, ""
    for count, (line, chunk) in enumerate(_chunks(text.replace("\r\n", "\n"))):
        if count > MAX_DOCUMENTS:
            raise ManifestTooLarge(f"The manifest has more than {MAX_DOCUMENTS:,} documents.")
        # Helm names the source of each document of a template, but of a crds/ file only once.
        source = source if CRDS_FOLDER.match(source) else ""
        if match := _SOURCE.match(chunk):
            source, chunk, line = match[1].strip(), chunk[match.end() :], line + 1
        try:
            for offset, value, own_text in values(chunk, budget):
                for body in _resources(value, offset):
                    kept = own_text if body is value else ""
                    documents.append(Document(body, source, kept, index + 1, line + offset))
                    if len(documents) > MAX_RESOURCES:
                        raise OverLimit(f"there are more than {MAX_RESOURCES:,} resources", offset)
                index += 1
        except BadYaml as error:
            kind = ManifestTooLarge if isinstance(error, OverLimit) else ManifestError
            where = f"Document {index + 1}" + (f" ({source[:200]})" if source else "")
            raise kind(f"{where}, line {line + error.line}: {error}.") from None
    return documents


def only_value(text: str) -> Any:
    """What the text holds if it is a single YAML or JSON value of any shape; otherwise None."""
    budget = Budget()
    values = (value for _, chunk in _chunks(text) for _, value, _ in _values(chunk, budget))
    try:
        first = next(values, None)
        return first if next(values, None) is None else None
    except BadYaml:
        return None


def render_manifest(documents: Iterable[Document]) -> str:
    parts = []
    for document in documents:
        source = f"# Source: {document.source}\n" if document.source else ""
        text = document.text or dump_yaml(document.body)
        parts.append(f"---\n{source}{text}" + ("" if text.endswith("\n") else "\n"))
    return "".join(parts)


def dump_yaml(value: Any, *, indent: int = 2) -> str:
    text: str = yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30, indent=indent
    )
    return text[:-4] if text.endswith("\n...\n") else text


def _skip(pattern: re.Pattern[str], text: str) -> int:
    return match.end() if (match := pattern.match(text)) else 0


def _chunks(text: str) -> Iterator[tuple[int, str]]:
    """Kubernetes splits at every line that starts with ---, before it reads any YAML."""
    start, line = 0, 1
    for match in _SEPARATOR.finditer(text):
        yield line, text[start : match.start()]
        line += text.count("\n", start, match.start())
        rest = match[1].strip()
        if rest and not rest.startswith("#"):
            # Helm starts the next document right after the dashes.
            start = match.end(1) - len(match[1].lstrip())
        else:
            start, line = match.end(), line + 1
    rest = text[start:]
    yield line, rest if rest.endswith("\n") else rest + "\n"


def _values(chunk: str, budget: Budget) -> Iterator[tuple[int, Any, str]]:
    """Each value with the line on which it starts, and the text that may stand for it."""
    start = _skip(_PREAMBLE, chunk)
    if start == len(chunk):
        return
    if chunk[start:].lstrip().startswith(("{", "[")):
        try:
            values = read_json_stream(chunk, start, budget)
        except json.JSONDecodeError as error:
            # YAML's flow style starts the same way.
            if re.match(r'[\s\[]*\{\s*"', chunk[start:]) and not _is_one_yaml_value(chunk):
                raise BadYaml(f"invalid JSON: {error.msg}", error.lineno - 1) from None
        else:
            yield from ((line, value, "") for line, value in values)
            return
    if (value := read_yaml(chunk, budget)) is not None:
        yield chunk.count("\n", 0, start), value, chunk


def _shared_values(chunk: str, budget: Budget) -> Iterable[tuple[int, Any, str]]:
    with suppress(BadYaml):
        _, values, left = _parsed(chunk)
        if budget.spend_as(left):
            return values
    # Read again, so that the error is the one that this manifest's own limits give.
    return _values(chunk, budget)


@cached(LRUCache(CACHED_CHARACTERS, lambda parsed: parsed[0]), lock=threading.Lock())
def _parsed(chunk: str) -> tuple[int, list[tuple[int, Any, str]], Budget]:
    values = list(_values(chunk, left := Budget()))
    return len(chunk) + left.aliased_size + 100, values, left


def _is_one_yaml_value(chunk: str) -> bool:
    try:
        read_yaml(chunk, Budget())
    except BadYaml:
        return False
    return True


def _resources(value: Any, line: int) -> Iterator[dict[str, Any]]:
    if not isinstance(value, dict):
        raise BadYaml("expected a Kubernetes object, with apiVersion, kind and metadata", line)
    for key in ("kind", "apiVersion"):
        if not isinstance(value.get(key), str) or not value[key]:
            raise BadYaml(f"the object has no {key}", line)
    kind = value["kind"]
    if kind == "List" or (kind.endswith("List") and "items" in value):
        items = value.get("items") or []
        if not isinstance(items, list):
            raise BadYaml("the items of a List must be a list", line)
        implied = {"apiVersion": value["apiVersion"], "kind": kind.removesuffix("List")}
        for item in items:
            untyped = isinstance(item, dict) and not item.keys() & implied.keys()
            yield from _resources({**implied, **item} if untyped else item, line)
        return
    metadata = value.get("metadata")
    if not isinstance(metadata, dict) or all(
        metadata.get(key) in (None, "") for key in ("name", "generateName")
    ):
        raise BadYaml("the object has no metadata.name", line)
    for key in ("name", "generateName", "namespace"):
        if not isinstance(metadata.get(key), str | None):
            raise BadYaml(f"metadata.{key} must be text; quote it", line)
    for key in ("labels", "annotations"):
        if not isinstance(metadata.get(key), dict | None):
            raise BadYaml(f"metadata.{key} must be a mapping", line)
    yield value


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Any, text: str) -> Any:
    style = None
    if re.search("[\r\x85\u2028\u2029\ufeff]", text) or not isinstance(resolve(text), str):
        style = '"'
    elif "\n" in text:
        # Blank lines at a block's end are lost wherever a document is trimmed.
        style = '"' if text.endswith("\n\n") or text[0].isspace() else "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


@lru_cache(maxsize=8)
def documents_in(manifest: str) -> tuple[Document, ...]:
    """Shared between callers, so never change one. Nothing if the manifest does not parse."""
    try:
        return tuple(parse_manifest(manifest, shared=True))
    except ManifestError:
        return ()
