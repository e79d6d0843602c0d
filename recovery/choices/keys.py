"""A resource is named by its key, or as `Kind/name`. Pure."""

from collections.abc import Collection, Iterable

from access.refusals import BadInput
from releases.kube.identity import Identity


def key_of(name: str, identities: Iterable[Identity]) -> str:
    """The key that `name` stands for; `name` itself if it is no `Kind/name` of these."""
    kind, _, rest = name.strip().partition("/")
    found = {it for it in identities if (it.kind.lower(), it.name) == (kind.lower(), rest)}
    if len(found) > 1:
        keys = ", ".join(f"{each.key} ({_place(each)})" for each in sorted(found))
        raise BadInput(f"{name[:300]} names {len(found)} resources. Use one of the keys: {keys}.")
    return found.pop().key if found else name


def name_of(key: str, identities: Collection[Identity]) -> str:
    """`Kind/name`, unless that would name several of these."""
    name = next((f"{it.kind}/{it.name}" for it in identities if it.key == key), key)
    try:
        key_of(name, identities)
    except BadInput:
        return key
    return name


def _place(identity: Identity) -> str:
    place = f"namespace {identity.namespace}" if identity.namespace else "cluster-wide"
    return f"{place}, group {identity.group}" if identity.group else place
