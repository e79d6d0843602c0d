"""Puts a fix into the file that holds a release's values. Pure."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from recovery.git.layout import CannotPatch, Document, Node, documents_in
from recovery.git.rewriting import Path, rewritten
from releases.controllers.flux import release_name_of
from releases.fixes.difference import ABSENT, ChangedValue, Difference, given_at
from releases.kube.fields import mapping_at, value_at
from releases.masking.hiding import HIDDEN, mask_text
from releases.masking.secrets import SHORTEST_SECRET, Secrets
from releases.masking.sensitive import looks_secret
from releases.rendering.values import is_same, set_key

CHART_VERSION = "chart version"
_VERSION = {"HelmRelease": ("spec", "chart", "spec", "version"), "HelmChart": ("spec", "version")}
_BLANK = "\0"
_TEMPLATE = re.compile(r"\{\{|\$\{")


@dataclass
class Patched:
    text: str = field(repr=False)
    changed: list[str] = field(default_factory=list)
    # By the value's path: why.
    left_out: dict[str, str] = field(default_factory=dict)


def patched(
    text: str, name: str, namespace: str, fix: Difference, earlier: Sequence[Difference] = ()
) -> Patched:
    """`earlier` are fixes that the file may hold already. Raises CannotPatch for the whole file."""
    file, result = _File(text, name, namespace), Patched(text)
    wanted: list[tuple[str, Any]] = [(each.name, each) for each in fix.values]
    for label, change in [*wanted, *([(CHART_VERSION, None)] if fix.versions else [])]:
        before = file.text
        try:
            if change:
                known = [it.after for old in earlier for it in old.values if it.path == change.path]
                file.set_value(change, known, fix.secrets)
            elif fix.versions:
                file.set_version(*fix.versions, [it.versions[1] for it in earlier if it.versions])
        except CannotPatch as why:
            result.left_out[label] = str(why)
            file.text = before
        result.changed += [label] if file.text != before else []
    result.text = file.text
    return result


class _File:
    def __init__(self, text: str, name: str, namespace: str) -> None:
        self.text = text
        documents = documents_in(text)
        self._index = _position(documents, name, namespace)
        body = mapping_at(documents[self._index].value) if documents else {}
        self._kind = body["kind"] if _is_resource(body) else ""
        self._spec = mapping_at(body, "spec") if self._kind else {}
        if mapping_at(body, "sops").get("mac"):
            raise CannotPatch("The file is encrypted with SOPS, and a change would break its seal.")

    def set_version(self, before: str, after: str, known: list[str]) -> None:
        if not self._kind or (self._kind == "HelmRelease" and "chartRef" in self._spec):
            raise CannotPatch("This file does not say the chart's version. Change it where it is.")
        now = value_at(documents_in(self.text)[self._index].value, _VERSION[self._kind])
        # Flux adds a digest to the version that it fetched.
        olds = [it for each in (before, *known) for it in (each, each.partition("+")[0])]
        if str(now) not in (after, *olds):
            raise CannotPatch("The file has another version, a range, or none.")
        self.text = rewritten(self.text, self._index, _VERSION[self._kind], after)

    def set_value(self, change: ChangedValue, known: list[Any], secrets: list[str]) -> None:
        if change.changes_secret:
            raise CannotPatch("It is a secret, which never goes into a patch. Change it by hand.")
        if change.needs_set:
            raise CannotPatch("From a file, this chart prints such a number as a float. Quote it.")
        start, end, index, path = self._place_of(change.path)
        own = self.text[start:end]
        documents = documents_in(own)
        now = given_at(documents[index].value, path) if documents else ABSENT
        # What is to go, and is not here, may still come from somewhere else.
        if is_same(now, change.after) and now != ABSENT:
            return
        if now == change.after == ABSENT or not any(
            is_same(now, it) for it in (change.before, *known)
        ):
            raise CannotPatch(self._why_other(now))
        new = rewritten(own, index, path, change.after)
        if change.holds_secret and any(it in added for it in secrets for added in _added(own, new)):
            raise CannotPatch("The change would write a line that holds a secret.")
        self.text = self.text[:start] + new + self.text[end:]
        # What stands around a HelmChart's valuesContent must still be read as before.
        if start and self._content() != documents_in(new)[0].value:
            raise CannotPatch("It cannot be changed alone where it stands.")

    def _place_of(self, path: tuple[str, ...]) -> tuple[int, int, int, Path]:
        """The part of the text, the document in that part, and the path in that document."""
        whole = 0, len(self.text), self._index
        if self._kind != "HelmChart":
            return *whole, ("spec", "values", *path) if self._kind else path
        if set_key(path) in mapping_at(self._spec, "set"):
            return *whole, ("spec", "set", set_key(path))
        if not self._spec.get("valuesContent"):
            if "values" not in self._spec:
                raise CannotPatch("The HelmChart has no valuesContent to put it in.")
            return *whole, ("spec", "values", *path)
        if value_at(self._spec, ("values", *path)) is not None:
            return *whole, ("spec", "values", *path)
        node = documents_in(self.text)[self._index].root
        for step in ("spec", "valuesContent"):
            node = node.items[at] if (at := node.index_of(step)) is not None else node
        if node.style != "|":
            raise CannotPatch("The HelmChart's valuesContent is not a block that starts with |.")
        return self.text.index("\n", node.start) + 1, node.end, 0, path

    def _content(self) -> Any:
        text = value_at(documents_in(self.text)[self._index].value, ("spec", "valuesContent"))
        return next((each.value for each in documents_in(str(text))), None)

    def _why_other(self, now: Any) -> str:
        if isinstance(now, str) and _TEMPLATE.search(now):
            return "It comes from a template."
        if now != ABSENT:
            return "The file has moved on: it holds neither the old value nor the new one."
        if source := next((it for it in ("valuesFrom", "valuesSecrets") if it in self._spec), ""):
            return f"It is not in this file, so it probably comes from {source}."
        return "It is not in this file, so it comes from --set or another file, or was removed."


def _is_resource(body: Any) -> bool:
    return isinstance(body, dict) and {"apiVersion", "kind", "metadata"} <= body.keys()


def _position(documents: list[Document], name: str, namespace: str) -> int:
    filled = [at for at, each in enumerate(documents) if each.value is not None]
    if not any(_is_resource(each.value) for each in documents):
        if len(filled) > 1 or any(not isinstance(documents[at].value, dict) for at in filled):
            raise CannotPatch("The file is not one map of values.")
        return filled[0] if filled else 0
    found = [at for at in filled if _is_for(documents[at].value, name, namespace)]
    if len(found) != 1:
        raise CannotPatch(
            f"The file has {'more than one' if found else 'no'} HelmRelease or HelmChart for "
            f"the release {name}."
        )
    return found[0]


def _is_for(body: Any, name: str, namespace: str) -> bool:
    if not _is_resource(body) or body["kind"] not in tuple(_VERSION):
        return False
    spec, metadata = mapping_at(body, "spec"), mapping_at(body, "metadata")
    is_flux = body["kind"] == "HelmRelease"
    # A kustomization may add the namespace later.
    place = spec.get("storageNamespace" if is_flux else "targetNamespace") or metadata.get(
        "namespace"
    )
    own = release_name_of(body) if is_flux else metadata.get("name")
    return own == name and place in (None, namespace)


def _added(old: str, new: str) -> Iterator[str]:
    before, after = old.splitlines(), new.splitlines()
    for tag, _, _, start, end in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        yield from after[start:end] if tag != "equal" else ()


def masked_diff(path: str, old: str, new: str, secrets: Sequence[str]) -> str:
    """A unified diff. The lines around a change may hold secrets too."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", each) for each in (old, new))
    shown = [re.findall(r"[^\n]*\n|[^\n]+", _masked(each, secrets)) for each in (old, new)]
    lines = []
    for group in difflib.SequenceMatcher(None, before, after, False).get_grouped_opcodes(3):
        spans = (group[0][1], group[-1][2]), (group[0][3], group[-1][4])
        was, now = (f"{start + (end > start)},{end - start}" for start, end in spans)
        lines.append(f"@@ -{was} +{now} @@\n")
        for tag, start, end, new_start, new_end in group:
            lines += [(" " if tag == "equal" else "-") + it for it in shown[0][start:end]]
            lines += [f"+{it}" for it in shown[1][new_start:new_end]] if tag != "equal" else []
    ended = (it if it.endswith("\n") else f"{it}\n\\ No newline at end of file\n" for it in lines)
    return f"--- a/{path}\n+++ b/{path}\n{''.join(ended)}" if lines else ""


def _masked(text: str, secrets: Sequence[str]) -> str:
    """Line for line."""
    hidden: list[Node] = [
        node
        for document in documents_in(text)
        for path, node in document.root.scalars()
        if node.text and node.text not in ("true", "false")
        if node.text in secrets
        or any(map(looks_secret, path))
        or value_at(document.value, ("kind",)) == "Secret"
    ]
    # Masking a line would hide the mask again.
    for node in sorted(hidden, key=lambda it: -it.start):
        blank = re.sub(r"\S[^\r\n]*", _BLANK, text[node.start : node.end])
        text = text[: node.start] + blank + text[node.end :]
    parts = {part.strip() for each in secrets for part in each.splitlines()}
    known = Secrets.of(each for each in parts if len(each) >= SHORTEST_SECRET)
    return re.sub(r"[^\r\n]+", lambda line: mask_text(line[0], known), text).replace(_BLANK, HIDDEN)
