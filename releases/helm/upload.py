"""Reads what a person uploads as an upgrade: the output of `helm template` or of a dry-run."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from releases.helm.manifest import (
    MAX_UPLOAD_BYTES,
    Document,
    ManifestError,
    ManifestTooLarge,
    only_value,
    parse_manifest,
)
from releases.helm.record import Record, UnreadableRecord, checked

DRY_RUN_COMMAND = "helm upgrade --install RELEASE CHART -n NAMESPACE --dry-run=server -o json"
USE_OUTPUT = f"Use the output of `{DRY_RUN_COMMAND}`, or of `helm template`."
_NOT_RENDERED = f"This is a chart template that has not been rendered. {USE_OUTPUT}"
TOO_LARGE = (
    f"The file is larger than {MAX_UPLOAD_BYTES >> 20} MiB, which is too large to be one Helm "
    f"release. {USE_OUTPUT}"
)

# What Helm prints ahead of its output, on stdout or on a stderr that was saved with it.
_LEADING_MESSAGES = re.compile(
    r"(?:(?:Pulled: |Digest: |%YAML |(?i:warning): |level=[A-Z]+ |\w+\.go:\d+: |[IW]\d{4} \d).*+\n"
    # No manifest starts with a sentence, such as "Saving 1 charts". Its error follows after a tab.
    r"|(?:\.\.\.)?[A-Z][a-z]++ [\w\"].*+\n(?:\t.*+\n)*+"
    r"|\S++ contains an underscore\.\n\s*+OCI artifact (?:.*+\n){4}"
    r"|[ \t]*+\n)*+"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_HEADER = re.compile(r"^NAME:\s*(\S+).*\n(?:LAST DEPLOYED:.*\n)?NAMESPACE:\s*(\S+)", re.MULTILINE)
_HOOKS, _MANIFEST, _NOTES = (
    re.compile(rf"^{title}:[ \t]*$", re.MULTILINE) for title in ("HOOKS", "MANIFEST", "NOTES")
)
# Each occurs once in an output: of a dry-run as text, as JSON and as YAML.
_ONCE_AN_OUTPUT = re.compile(
    r"^(?:LAST DEPLOYED: .*\nNAMESPACE: |  first_deployed: )"
    r'|(?<!\\)"info":\s*\{[^{}]{0,200}"first_deployed"',
    re.MULTILINE,
)
_CHART_FILE = re.compile(r"[^/]+/(?:templates|charts)/")
_HIDDEN_SECRET = re.compile(r"^# HIDDEN: The Secret output", re.MULTILINE)
_TEMPLATE_ACTION = re.compile(
    r"\{\{-?\s*(?:\$?\.(?:Values|Release|Chart|Capabilities|Files)\b"
    r"|(?:if|range|with|include|template|define|toYaml|tpl|required|default)\s|/\*)"
)


@dataclass(frozen=True)
class Upload:
    # Hooks too, as in the output of `helm template`.
    documents: tuple[Document, ...] = field(repr=False)
    # The whole release record, chart and values included: only `-o json` and `-o yaml` print it.
    record: Record | None = field(default=None, repr=False)
    # The release that a dry-run was for. `helm template` does not say.
    name: str = ""
    namespace: str = ""

    def mismatch(self, name: str, namespace: str, target_namespace: str) -> str:
        """Why it cannot be used for this release; empty if it can. A dry-run names the namespace
        of the resources, which need not be that of the records."""
        if self.name in ("", name) and self.namespace in ("", namespace, target_namespace):
            return ""
        return (
            f"This dry-run is for the release {self.name[:60]} in the namespace "
            f"{self.namespace[:70]}, not for {name} in {namespace}. Run it again with that "
            "name and namespace."
        )


def parse_upload(data: bytes) -> Upload:
    """However a shell or an editor saved it. An error says what the file is instead."""
    if len(data) > MAX_UPLOAD_BYTES:
        raise ManifestTooLarge(TOO_LARGE)
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")) or data[257:262] == b"ustar":
        raise ManifestError(
            "This is a packaged chart or another archive. To deploy a chart, upload it under "
            f"Change values on the release's page. To check one, give it to Helm. {USE_OUTPUT}"
        )
    text = _text_of(data)
    _require_one_output(len(_ONCE_AN_OUTPUT.findall(_COLOUR.sub("", text))))
    upload = _from_dry_run_text(text) or _from_documents(text)
    if _HIDDEN_SECRET.search(upload.record.manifest if upload.record else text):
        raise ManifestError(
            "This dry-run leaves out the chart's Secrets, so the upgrade would seem to delete "
            "them. Run it again without --hide-secret."
        )
    if not upload.documents:
        raise ManifestError(f"The file holds no resource. {USE_OUTPUT}")
    return upload


def _text_of(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, errors="replace")
        index, line = before.count("\n---") + 1, before.count("\n") + 1
        raise ManifestError(
            f"Document {index}, line {line}: this is not {error.encoding.upper()} text. "
            "Save Helm's output as UTF-8."
        ) from None
    # CR CR LF is a line break that was converted twice.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files joined with `cat` keep each one's byte-order mark.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _from(text: str, start: int) -> str:
    """The text from there on, with its lines still numbered as in the file."""
    return "\n" * text.count("\n", 0, start) + text[start:]


def _from_dry_run_text(text: str) -> Upload | None:
    """A header, then the sections HOOKS, MANIFEST and NOTES. The notes are free text."""
    manifest = _MANIFEST.search(text)
    head = text[: manifest.start()] if manifest else text
    hooks = _HOOKS.search(head)
    header = _HEADER.search(_COLOUR.sub("", head[: hooks.start()] if hooks else head))
    if manifest is None:
        if header:
            raise ManifestError(f"This is a release's status, with no manifest. {USE_OUTPUT}")
        return None
    notes = _NOTES.search(text, manifest.end())
    sections = f"{head}---{text[manifest.end() : notes.start() if notes else None]}"
    documents = parse_manifest(_from(sections, hooks.end() if hooks else manifest.start()))
    return Upload(tuple(documents), None, *(header.groups() if header else ()))


def _from_documents(text: str) -> Upload:
    messages = _LEADING_MESSAGES.match(text)
    text = _from(text, messages.end() if messages else 0)
    try:
        documents = parse_manifest(text)
    except ManifestTooLarge:
        raise
    except ManifestError as error:
        value = only_value(text)
        if isinstance(value, dict) and "info" in value and value.keys() & {"manifest", "chart"}:
            return _from_record(value)
        raise ManifestError(_what_it_is(text, value, error)) from None
    # A template whose actions all stand between quotes is valid YAML.
    if any(_TEMPLATE_ACTION.search(it.body["metadata"].get("name") or "") for it in documents):
        raise ManifestError(_NOT_RENDERED)
    _require_one_output(_template_outputs(documents))
    return Upload(tuple(documents))


def _template_outputs(documents: list[Document]) -> int:
    """One output of `helm template` is of one chart. It may repeat a resource, but not most."""
    counts = Counter(
        (it.source, it.body["kind"], *map(str, map(it.body["metadata"].get, ("namespace", "name"))))
        for it in documents
        if _CHART_FILE.match(it.source)
    )
    repeated = sum(count > 1 for count in counts.values())
    if repeated > 1 and 2 * repeated >= len(counts):
        return max(counts.values())
    return len({source.partition("/")[0] for source, *_ in counts})


def _require_one_output(count: int) -> None:
    if count > 1:
        raise ManifestError(
            f"This file holds {count} outputs of Helm, one after the other. Keep only the one "
            "that you mean: save it with > and not with >>."
        )


def _from_record(raw: dict[str, Any]) -> Upload:
    try:
        record = checked(raw)
    except UnreadableRecord as error:
        raise ManifestError(f"This release record cannot be read: {error}.") from None
    documents = _parse_part("its manifest", record.manifest)
    for number, hook in enumerate(record.hooks, 1):
        parsed = _parse_part(f"its hook number {number}", hook.manifest)
        documents += [replace(each, source=hook.path) for each in parsed]
    # `helm status -o json` prints a record without its chart.
    whole = record if record.chart_name and record.name else None
    return Upload(tuple(documents), whole, record.name, record.namespace)


def _parse_part(part: str, text: str) -> list[Document]:
    try:
        return parse_manifest(text)
    except ManifestError as error:
        raise type(error)(f"In this release record, {part} cannot be read. {error}") from None


def _what_it_is(text: str, value: Any, error: ManifestError) -> str:
    """The message for a file that holds no valid manifests. It never quotes the file."""
    if text.lstrip().startswith("Error: "):
        return "This is an error message from Helm. Fix that error, and run Helm again."
    keys = value.keys() if isinstance(value, dict) else set()
    if "kind" not in keys and {"apiVersion", "name", "version"} <= keys:
        return f"This is a chart's Chart.yaml. Give its folder to Helm as CHART. {USE_OUTPUT}"
    if keys and not ("apiVersion" in keys or {"kind", "metadata"} <= keys):
        return (
            "This looks like a values file, not like rendered manifests. Give it to Helm with -f. "
            f"{USE_OUTPUT}"
        )
    if _TEMPLATE_ACTION.search(text) and "# Source: " not in text:
        return f"{_NOT_RENDERED} {error}"
    return str(error)
