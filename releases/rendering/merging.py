"""From the render of the changed values to the manifest to deploy. Pure.

It is that render, but with the stored passwords and certificates, and with what a post-renderer or
an earlier plan put into the stored manifest.
"""

import base64
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from releases.helm.manifest import render_manifest
from releases.helm.record import Record
from releases.kube.fields import Path, differences, mapping_at, path_text, value_at, with_value
from releases.kube.identity import Json
from releases.masking.secrets import decoded, is_secret
from releases.rendering.baseline import DIGEST, NAME, Baseline, Cause, Difference
from releases.rendering.generated import Generated, is_alike
from releases.rendering.pairing import Part, paired, parts_of

_HASH = re.compile(r"\$2[aby]\$\d\d\$")


@dataclass
class Merged:
    record: Record
    # Where it may differ from the stored revision, by the position of the document. Hooks are last.
    edited: dict[int, tuple[Path, ...]] = field(default_factory=dict)
    # Generated fields that keep their stored value.
    kept: list[tuple[Part, Path]] = field(default_factory=list)
    carried: list[Difference] = field(default_factory=list)
    # Those of the baseline's differences that the change writes over.
    overwritten: list[Difference] = field(default_factory=list)
    # With stand-ins: fields that need a real secret, and may not get it.
    need_secrets: list[str] = field(default_factory=list)
    # Fields in which the change cannot be told from generated text.
    inseparable: list[str] = field(default_factory=list)
    # Resources that the chart renders, and that something took out of the stored manifest.
    left_out: list[Part] = field(default_factory=list)


class Merge:
    def __init__(
        self,
        baseline: Baseline,
        renders: Sequence[Record],
        generated: Generated,
        *,
        blind: bool,
        changes_secret: bool,
        is_edited: bool,
    ) -> None:
        """`renders` are one or two of the changed values. `blind`: they had stand-ins.
        `changes_secret`: a secret value changes. `is_edited`: a plan edited the stored manifest."""
        self._baseline, self._generated, self._blind = baseline, generated, blind
        self._parts, other = (parts_of(it, baseline.namespace) for it in (renders[0], renders[-1]))
        self._changes_secret = changes_secret
        surplus = [] if is_edited else [each for each in baseline.surplus if each.hook is None]
        left_out = paired(self._parts, surplus, renamed=False)
        self._parts = [each for each in self._parts if each not in left_out]
        self._again = paired(self._parts, other, renamed=True)
        self._stored = paired(self._parts, baseline.stored, renamed=False)
        self._hashes: list[str] = []
        self._bodies = {each: each.body for each in self._parts}
        self._merged = Merged(renders[0], left_out=list(left_out))

    def merged(self) -> Merged:
        self._keep_generated()
        # The hash may as well be of a generated password, which stays.
        if any(is_secret(part.body) for part, _ in self._merged.kept):
            self._merged.inseparable += self._hashes
        carried = defaultdict(list)
        for each in self._baseline.caused_by(Cause.ADDED, Cause.ALTERED, Cause.HARMLESS):
            carried[each.stored].append(each)
        common = self._on_every_resource()
        for position, part in enumerate(self._parts):
            if stored := self._stored.get(part):
                self._carry(part, carried[stored])
            else:
                for path, value in common if part.hook is None else ():
                    self._set(part, path, value_at(part.body, path) or value)
            if paths := self._edited(part, stored):
                self._merged.edited[position] = paths
        self._merged.record = self._record()
        return self._merged

    def _set(self, part: Part, path: Path, value: Any) -> None:
        self._bodies[part] = with_value(self._bodies[part], path, value)

    def _before(self, part: Part) -> tuple[Json, Json, Json]:
        """As it is stored, and as the stored values render twice."""
        stored = self._stored.get(part)
        if stored is None or stored not in self._baseline.rendered:
            return {}, {}, {}
        one, other = self._baseline.rendered[stored]
        return stored.body, one.body, other.body

    def _keep_generated(self) -> None:
        fields = [
            (part, path)
            for part, other in self._again.items()
            for path in differences(part.body, other.body)
            if path != NAME
        ]

        # A password is learnt from the field that holds nothing else, and then found in the others.
        def rank(each: tuple[Part, Path]) -> tuple[bool, int]:
            stored = value_at(self._before(each[0])[0], each[1])
            return stored is None, len(str(stored))

        for part, path in sorted(fields, key=rank):
            bodies = (*self._before(part), part.body, self._again[part].body)
            self._set(part, path, self._kept(part, path, [value_at(it, path) for it in bodies]))

    def _kept(self, part: Part, path: Path, values: list[Any]) -> Any:
        stored, old, _, new, _ = values
        is_data = is_secret(part.body) and path[0] in ("data", "stringData")
        is_encoded = is_data and path[0] == "data"
        # Only stand-ins can be the same in both: the change does not reach this field.
        if stored is not None and old == new:
            return stored
        if self._blind and not is_data:
            if DIGEST.fullmatch(str(new)):
                return new
            self._merged.need_secrets.append(f"{path_text(path)} of {part}")
            return new
        texts = [
            decoded(it or "") if is_encoded else it if isinstance(it, str) else "" for it in values
        ]
        was, olds, news = texts[0], (texts[1], texts[2]), (texts[3], texts[4])
        if self._changes_secret and _HASH.search(was):
            # `htpasswd` salts afresh, so the hash of a new password looks like any other.
            self._hashes.append(f"{path_text(path)} of {part}")
            return new
        text = None
        if all(news):
            text = self._generated.kept(was, olds, news) if was else self._generated.known(news)
        if text is None and self._blind and stored is None:
            self._merged.need_secrets.append(f"{path_text(path)} of {part}")
        if text is None and stored is not None and all(olds) and not is_alike(olds, news):
            self._merged.inseparable.append(f"{path_text(path)} of {part}")
        if stored is not None:
            self._merged.kept.append((part, path))
            if text in (None, was):
                self._generated.learn(news, was)
                return stored
        if not all(news):
            return new
        text = text or self._generated.replaced(news[0], 0)
        return base64.b64encode(text.encode()).decode() if is_encoded else text

    def _carry(self, part: Part, found: list[Difference]) -> None:
        stored, old, _ = self._before(part)
        if found and old == part.body and not self._baseline.caused_by(Cause.MOVED_ON):
            # Whole, so that a list keeps the order that a post-renderer gave it.
            self._bodies[part] = stored
        for each in found:
            above = [each.path[:at] for at in range(len(each.path))]
            if any(value_at(old, it) and value_at(part.body, it) is None for it in above):
                continue
            is_untouched = value_at(part.body, each.path) == value_at(old, each.path)
            if is_untouched:
                self._set(part, each.path, value_at(stored, each.path))
            if each.cause != Cause.HARMLESS:
                is_same = value_at(self._bodies[part], each.path) == value_at(stored, each.path)
                (self._merged.carried if is_same else self._merged.overwritten).append(each)

    def _on_every_resource(self) -> list[tuple[Path, Any]]:
        """The labels and annotations that a post-renderer would give a new resource too."""
        resources = [each.body for each in self._baseline.stored if each.hook is None]
        added = {it.path for it in self._baseline.caused_by(Cause.ADDED) if len(it.path) == 3}
        return [
            (path, value)
            for where in ("labels", "annotations")
            for key, value in mapping_at(
                resources[0] if resources else {}, "metadata", where
            ).items()
            if (path := ("metadata", where, key)) in added
            and all(value_at(each, path) == value for each in resources)
        ]

    def _edited(self, part: Part, stored: Part | None) -> tuple[Path, ...]:
        if stored is None:
            return ((),)
        paths = list(differences(stored.body, self._bodies[part]))
        if self._blind:
            # Whether a template's own text equals a stored secret must not show.
            paths += differences(self._before(part)[1], part.body)
        return tuple(dict.fromkeys(paths))

    def _record(self) -> Record:
        raw = dict(self._merged.record.raw)
        raw["hooks"] = [dict(each) for each in raw.get("hooks") or () if each]
        documents = {
            part: part.document if body == part.body else replace(part.document, body=body, text="")
            for part, body in self._bodies.items()
        }
        changed = [part for part, each in documents.items() if each is not part.document]
        for hook in {part.hook for part in (*changed, *self._merged.left_out)}:
            text = render_manifest(each for part, each in documents.items() if part.hook == hook)
            if hook is None:
                raw["manifest"] = text
            else:
                raw["hooks"][hook]["manifest"] = text.removeprefix("---\n")
        return Record(raw)
