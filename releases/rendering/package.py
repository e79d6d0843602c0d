"""A chart's files, from a package or a record, made safe to give to Helm. Pure.

They stay in memory and reach Helm as one archive, because their names are untrusted.
"""

import base64
import hashlib
import io
import json
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from releases.helm.manifest import documents_in, dump_yaml
from releases.helm.record import Record
from releases.helm.yamlreader import BadYaml, Budget, read_yaml
from releases.kube.fields import items_at, mapping_at
from releases.kube.identity import Json

MAX_PACKAGE_BYTES = 16 << 20
MAX_UNPACKED_BYTES = 100 << 20
MAX_FILES = 20_000
SCHEMA = "values.schema.json"

_SUBCHART = re.compile(r"(?:charts/[^/]+/)*charts/[^/]+\.tgz")
_DRAFT = re.compile(
    r"https?://json-schema\.org/(?:draft-0[467]/|draft/20(?:19-09|20-12)/)?schema#?"
)
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


class BadChart(ValueError):
    pass


@dataclass(frozen=True)
class Chart:
    files: dict[str, bytes] = field(repr=False)
    digest: str

    @classmethod
    def of_package(cls, package: bytes) -> "Chart":
        left = [MAX_UNPACKED_BYTES, MAX_FILES]
        try:
            chart = cls(dict(_unpacked(package, "", left)), digest_of(package))
        except (tarfile.TarError, zlib.error, EOFError, OSError, RecursionError):
            raise BadChart(
                "This is not a packaged chart. Give the .tgz file that `helm package` or "
                "`helm pull` writes."
            ) from None
        if not (chart.name and chart.version):
            raise BadChart("This archive has no Chart.yaml with a name and a version.")
        return chart

    @classmethod
    def of_record(cls, record: Record) -> "Chart":
        """Without subcharts, which no record holds."""
        chart = mapping_at(record.raw, "chart")
        stored = [*items_at(chart, "files"), *items_at(chart, "templates")]
        stored += [{"name": SCHEMA, "data": chart["schema"]}] if chart.get("schema") else []
        try:
            files = {_plain(it["name"]): base64.b64decode(it.get("data") or "") for it in stored}
        except (ValueError, TypeError, KeyError, AttributeError):
            raise BadChart("The files of the chart in the record cannot be read.") from None
        files = {name: data for name, data in files.items() if not name.startswith("charts/")}
        files["Chart.yaml"] = dump_yaml(mapping_at(chart, "metadata")).encode()
        files["values.yaml"] = dump_yaml(record.chart_values).encode()
        return cls(files, digest_of(json.dumps(chart, sort_keys=True).encode()))

    @cached_property
    def metadata(self) -> Json:
        try:
            text = self.files.get("Chart.yaml", b"").decode("utf-8-sig", errors="replace")
            return mapping_at(read_yaml(text, Budget()))
        except BadYaml as error:
            raise BadChart(f"Its Chart.yaml cannot be read: {error}.") from None

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or "")

    @property
    def version(self) -> str:
        return str(self.metadata.get("version") or "")

    def as_version(self, version: str) -> "Chart":
        """Flux adds a digest to the version of the chart that it fetched."""
        if version == self.version:
            return self
        metadata = dump_yaml(self.metadata | {"version": version}).encode()
        return Chart(self.files | {"Chart.yaml": metadata}, self.digest)

    @cached_property
    def archive(self) -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as archive:
            for name, data in self.files.items():
                content = _self_contained(data) if posixpath.basename(name) == SCHEMA else data
                member = tarfile.TarInfo(f"chart/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return packed.getvalue()


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def uses_subcharts(record: Record) -> bool:
    sources = [each.source for each in documents_in(record.manifest)]
    sources += [each.path for each in record.hooks]
    is_listed = items_at(record.raw, "chart", "metadata", "dependencies")
    return bool(is_listed) or any(each.split("/")[1:2] == ["charts"] for each in sources)


def is_by_same_makers(chart: Chart, record: Record) -> bool:
    """Charts of one name from two repositories can be unrelated, and share version numbers."""
    old = mapping_at(record.raw, "chart", "metadata")
    named = [key for key in ("maintainers", "sources") if old.get(key) and chart.metadata.get(key)]
    return any(old[key] == chart.metadata[key] for key in named) or not named


def has_locked_subcharts(record: Record) -> bool:
    """Only Chart.lock tells of a subchart that is switched off."""
    return bool(items_at(record.raw, "chart", "lock", "dependencies"))


def _plain(name: str) -> str:
    """Spelt in the one way in which Helm reads it as it is."""
    return posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")


def _unpacked(package: bytes, under: str, left: list[int]) -> Iterator[tuple[str, bytes]]:
    """A packaged subchart becomes a folder, so that its schema is seen. `left` is bytes, files."""
    with tarfile.open(fileobj=io.BytesIO(package), mode="r:gz") as archive:
        for member in archive:
            left[:] = left[0] - member.size, left[1] - 1
            if min(left) < 0:
                raise BadChart(
                    f"A chart may unpack to {MAX_UNPACKED_BYTES >> 20} MiB in {MAX_FILES:,} "
                    "files, and this one is larger."
                )
            name = under + _plain(member.name).partition("/")[2]
            if name != under and member.isfile() and (file := archive.extractfile(member)):
                if _SUBCHART.fullmatch(name):
                    yield from _unpacked(file.read(), f"{name[:-4]}-files/", left)
                else:
                    yield name, file.read()


def _self_contained(schema: bytes) -> bytes:
    """Helm would follow a reference to a file or an address, and quote what it found."""

    def is_outside(key: str, value: Any) -> bool:
        if not isinstance(value, str):
            return False
        if key == "$schema":
            return not _DRAFT.fullmatch(value)
        return key in (*_REFERENCES, "$id", "id") and not value.startswith("#")

    def without(node: Json) -> Json:
        return {key: value for key, value in node.items() if not is_outside(key, value)}

    try:
        return json.dumps(json.loads(schema.strip() or b"{}", object_hook=without)).encode()
    except (ValueError, RecursionError):
        raise BadChart(f"A {SCHEMA} of the chart is not JSON.") from None
