"""Finds each document of one render in another. Pure."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from releases.helm.manifest import Document, documents_in
from releases.helm.record import Record
from releases.kube.identity import Json


@dataclass(frozen=True, eq=False)
class Part:
    """A resource of a record's manifest, or of one of its hooks."""

    document: Document
    hook: int | None
    namespace: str

    @property
    def body(self) -> Json:
        return self.document.body

    @property
    def name(self) -> str:
        return str(self.body["metadata"].get("name") or "")

    def __str__(self) -> str:
        return f"{self.body['kind']} {self.name[:100]}"


def parts_of(record: Record, namespace: str) -> list[Part]:
    found: list[tuple[Document, int | None]] = [(it, None) for it in documents_in(record.manifest)]
    hooks = enumerate(record.hooks)
    found += [(it, index) for index, hook in hooks for it in documents_in(hook.manifest)]
    return [Part(it, hook, it.body["metadata"].get("namespace") or namespace) for it, hook in found]


def paired(these: Sequence[Part], those: Sequence[Part], *, renamed: bool) -> dict[Part, Part]:
    """With `renamed`, those that are left over pair up by their template: a name can be random."""
    keys: list[Callable[[Part], Hashable]] = [lambda it: (it.namespace, it.name)]
    keys += [lambda it: it.document.source] if renamed else []
    pairs: dict[Part, Part] = {}
    for key in keys:
        taken, waiting = set(pairs.values()), defaultdict(list)
        for part in those:
            if part not in taken:
                waiting[part.body["kind"], part.hook is None, key(part)].append(part)
        for part in these:
            alike = waiting[part.body["kind"], part.hook is None, key(part)]
            if alike and part not in pairs:
                pairs[part] = alike.pop(0)
    return pairs
