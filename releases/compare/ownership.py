"""Who owns an object and its fields, and the writes that hand them to Helm."""

from releases.compare.objects import RELEASE_NAME, RELEASE_NAMESPACE, annotation, marks
from releases.compare.result import Style, Subject
from releases.helm.storage import DRIVERS, Storage
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import BadName, segment
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.kube.managed import (
    entries_of,
    locate,
    members,
    owners,
    set_by,
    slot_of,
    unchanged,
    with_members,
)

_ARGO_MANAGERS = ("argocd-controller", "argocd-application-controller")
_MARK_FIELDS = frozenset(
    ("f:metadata", f"f:{part}", f"f:{key}") for part, keys in marks("", "").items() for key in keys
)


def manager_of(live: Json, *, server_side: bool) -> str:
    """The program that stamped Helm's marks on it, unless a person did."""
    for entry in owners(live, ("metadata", "annotations", RELEASE_NAME)):
        name = str(entry.get("manager", ""))
        by_hand = name.startswith("kubectl") or name == "before-first-apply"
        if not by_hand and (entry["operation"] == "Apply" or not server_side):
            return name
    return ""


def is_own(entry: Json, manager: str) -> bool:
    return entry.get("manager") == manager and not entry.get("subresource")


def settled_fields(live: Json, applied: Json, manager: str, *, adopt: bool) -> list[Json] | None:
    """`managedFields` as if `manager` had applied `applied`; None if they are so already.

    What an update only carried over ends up with no owner, so the next apply neither drops it
    nor conflicts over it. With `adopt`, the applied fields are taken from other managers too.
    """
    entries = entries_of(live)
    before = {(each["manager"], each["operation"], members(each)) for each in entries}
    ours: set[tuple[str, ...]] = set(_MARK_FIELDS)
    settled = []
    for entry in entries:
        fields = members(entry)
        if is_own(entry, manager):
            ours |= fields if entry["operation"] == "Apply" else set_by(fields, applied)
        elif adopt and entry.get("subresource") != "status":
            ours |= set_by(fields, applied)
            if rest := frozenset(each for each in fields if locate(applied, each) is None):
                settled.append(with_members(entry, rest))
        else:
            settled.append(entry)
    own = {"manager": manager, "operation": "Apply", "apiVersion": live["apiVersion"]}
    settled.append(with_members(own, frozenset(ours)))
    after = {(each["manager"], each["operation"], members(each)) for each in settled}
    return None if after == before else settled


def inherited_fields(new: Json, old: Json, applied: Json, style: Style) -> list[Json] | None:
    """`managedFields` for the object that replaces `old`; None if they are so already.

    A create gives every field to its sender. Each that kept its value goes back to those who had
    it, and under server-side apply Helm keeps only what the chart renders.
    """
    inherited = [
        with_members(entry, fields)
        for entry in entries_of(old)
        if not is_own(entry, style.manager) and entry.get("subresource") != "status"
        if (fields := unchanged(members(entry), old, new))
    ]
    had = {it for entry in entries_of(old) if is_own(entry, style.manager) for it in members(entry)}
    theirs = {it for entry in inherited for it in members(entry)} - had - _MARK_FIELDS
    settled = {slot_of(entry): entry for entry in inherited}
    for entry in entries_of(new):
        fields = members(entry)
        if is_own(entry, style.manager):
            fields -= theirs
            if style.server_side:
                fields = frozenset(it for it in fields if locate(applied, it) is not None)
        elif earlier := settled.get(slot_of(entry)):
            fields |= members(earlier)
        settled[slot_of(entry)] = with_members(entry, fields)
    before = {slot_of(entry): members(entry) for entry in entries_of(new)}
    after = {slot: members(entry) for slot, entry in settled.items()}
    return None if not before or after == before else list(settled.values())


def other_owner(client: KubeClient, subject: Subject, live: Json) -> str:
    """NAMESPACE/NAME of another release whose marks it bears, unless that one is surely gone."""
    name, namespace = annotation(live, RELEASE_NAME), annotation(live, RELEASE_NAMESPACE)
    if not name or not namespace or (name, namespace) == (subject.name, subject.namespace):
        return ""
    # Flux keeps the records beside its HelmRelease.
    flux = value_at(live, ("metadata", "labels", "helm.toolkit.fluxcd.io/namespace"))
    selector = f"owner=helm,name={name},status notin (uninstalled,superseded)"
    try:
        for place in {namespace, flux or namespace}:
            for driver in DRIVERS:
                path = Storage(driver, segment(place)).collection_path
                pages = client.pages(path, metadata_only=True, labelSelector=selector)
                if any(page.get("items") for page in pages):
                    return f"{namespace}/{name}"
    except BadName:
        return ""
    except KubeError:
        return f"{namespace}/{name}"
    return ""


def argo_application(live: Json) -> str | None:
    """The Argo CD application that manages it, if one does; "" if its name is not known."""
    identity = Identity.of(live)
    application, _, tracked = annotation(live, "argocd.argoproj.io/tracking-id").partition(":")
    # Operators copy annotations to what they create, so Argo CD checks the ID against the object.
    type_, _, name = tracked.partition(":")
    if (type_, name.partition("/")[2]) == (f"{identity.group}/{identity.kind}", identity.name):
        return application
    labels = live["metadata"].get("labels") or {}
    if "argocd.argoproj.io/instance" in labels:
        return str(labels["argocd.argoproj.io/instance"])
    if any(entry["manager"] in _ARGO_MANAGERS for entry in entries_of(live)):
        return str(labels.get("app.kubernetes.io/instance", ""))
    return None
