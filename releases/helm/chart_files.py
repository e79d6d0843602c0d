"""The files of a chart that its record holds besides the templates."""

import base64

from releases.helm.manifest import Document, ManifestError, parse_manifest
from releases.helm.record import Record


def crds_of(record: Record) -> tuple[Document, ...]:
    """The documents in its crds/ folder. A record holds no subchart. Raises ManifestError."""
    files = (record.raw.get("chart") or {}).get("files")
    documents: list[Document] = []
    for each in files if isinstance(files, list) else ():
        name = str(each.get("name")) if isinstance(each, dict) else ""
        if name.startswith("crds/") and name.lower().endswith((".yaml", ".yml", ".json")):
            try:
                documents += parse_manifest(
                    base64.b64decode(each.get("data") or "").decode("utf-8-sig")
                )
            except (ManifestError, ValueError, TypeError) as error:
                raise ManifestError(
                    f"The chart's file {name[:200]} cannot be read. {error}"
                ) from None
    return tuple(documents)
