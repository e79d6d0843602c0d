"""What an unfinished attempt has already done to the cluster."""

from releases.compare.result import Resource, Verdict
from releases.diagnosis.scene import Scene
from releases.helm.manifest import ManifestError, parse_manifest
from releases.helm.record import Record
from releases.kube.identity import Identity, Json, group_of


def changed_by_attempt(scene: Scene) -> list[tuple[Resource, bool]]:
    """The resources whose document differs from the last good one, and whether each is new."""
    good = _documents(scene.comparison.subject.last_good, scene.story.namespace)
    changed = []
    for resource in scene.comparison.resources:
        if resource.document and not resource.hidden and resource.verdict != Verdict.EXTRA:
            body = resource.document.body
            before = good.get(_identity(body, scene.story.namespace))
            if before != body:
                changed.append((resource, before is None))
    return changed


def already_applied(scene: Scene) -> tuple[str, ...]:
    if scene.story.attempt is None:
        return ()
    home = scene.story.namespace
    return tuple(
        f"{describe(resource.identity, home)} was {'created' if new else 'updated'}."
        for resource, new in changed_by_attempt(scene)
        if resource.verdict == Verdict.IN_SYNC
    )


def describe(identity: Identity, home: str) -> str:
    elsewhere = identity.namespace not in ("", home)
    return f"{identity} in namespace {identity.namespace}" if elsewhere else str(identity)


def _documents(record: Record | None, namespace: str) -> dict[Identity, Json]:
    try:
        documents = parse_manifest(record.manifest) if record else []
    except ManifestError:
        return {}
    return {_identity(each.body, namespace): each.body for each in documents}


def _identity(body: Json, namespace: str) -> Identity:
    metadata = body.get("metadata") or {}
    return Identity(
        group_of(str(body.get("apiVersion"))),
        str(body.get("kind")),
        str(metadata.get("namespace") or namespace),
        str(metadata.get("name")),
    )
