"""The end of a container's log: for operators, masked, audited, and never stored."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

from django.utils import timezone

from access.caller import Caller
from access.refusals import BadInput, NotFound, Unavailable
from access.roles import Role
from audit.models import Entry
from audit.trail import record
from releases.evidence.mounted import secrets_of_pods
from releases.evidence.pods import describe_pod
from releases.evidence.workloads import find_pods
from releases.kube.builtin import PODS
from releases.kube.client import MAX_TEXT_BYTES, KubeClient, KubeError
from releases.kube.identity import Json
from releases.masking.hiding import redact_log, redact_with
from releases.masking.secrets import Secrets, secrets_of
from releases.models import Release

DEFAULT_LINES = 100
MAX_LINES = 1000
MAX_CHARACTERS = 200_000
AUDIT_ACTION = "logs.read"
# A diagnosis repeats itself on an open page, and each repeat would add an entry.
_AUDIT_REPEATS_AFTER = timedelta(minutes=10)
# Colour codes would split a secret in two, and other control characters garble a terminal.
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Log:
    namespace: str
    pod: str
    container: str
    previous: bool
    text: str = field(repr=False)


def read_log(
    *,
    caller: Caller,
    release: Release,
    pod: str,
    namespace: str = "",
    container: str = "",
    previous: bool = False,
    lines: int = DEFAULT_LINES,
) -> Log:
    """Only of the release's own pods and hooks. By default, of the pod's failing container."""
    cluster = release.cluster.name
    caller.require(Role.OPERATOR, cluster, release.namespace)
    if not 1 <= lines <= MAX_LINES:
        raise BadInput(f"Ask for 1 to {MAX_LINES:,} lines.")
    client = release.cluster.connect()
    found = find_pods(caller, release, client)
    matches = [
        (each.raw, describe_pod(each, owner, is_hook, str))
        for each, owner, is_hook in found.pods
        if each.name == pod and namespace in ("", each.identity.namespace)
    ]
    if not matches:
        raise NotFound("This release has no such pod. It may have been deleted or replaced.")
    if len({it.namespace for _, it in matches}) > 1:
        raise BadInput("Several namespaces have a pod of that name. Give the namespace too.")
    live, described = matches[0]
    caller.require(Role.OPERATOR, cluster, described.namespace)
    containers = sorted(described.containers, key=lambda it: (not it.failing, it.is_init))
    chosen = next((it for it in containers if container in ("", it.name)), None)
    if chosen is None and containers:
        raise NotFound(
            f"Pod {pod} has only these containers: {', '.join(it.name for it in containers)}."
        )
    if chosen is None or not chosen.has_log:
        raise NotFound(
            f"The container has not started, so it has no log. {pod}'s events may say why."
        )
    if previous and not chosen.has_previous_log:
        raise NotFound(f"Container {chosen.name} has not restarted, so it has no previous log.")
    text = _tail(client, live, chosen.name, secrets_of(found.records), lines, previous=previous)
    _audit(caller, release, _detail(live, chosen.name, previous=previous))
    return Log(described.namespace, pod, chosen.name, previous, text)


@dataclass(frozen=True)
class HookLogs:
    """Reads a failed hook's log for a diagnosis, under the same rules as `read_log`."""

    caller: Caller
    release: Release

    def may_read(self, pod: Json) -> bool:
        namespaces = (self.release.namespace, pod["metadata"]["namespace"])
        return all(
            self.caller.may(Role.OPERATOR, self.release.cluster.name, it) for it in namespaces
        )

    def tail(self, client: KubeClient, pod: Json, container: str, secrets: Secrets) -> str:
        try:
            text = _tail(client, pod, container, secrets, 40)
        except (Unavailable, NotFound) as refusal:
            return f"({refusal.detail})"
        detail = _detail(pod, container, previous=False)
        recent = Entry.objects.filter(
            action=AUDIT_ACTION,
            release=self.release.ref,
            actor=self.caller.actor.name,
            at__gt=timezone.now() - _AUDIT_REPEATS_AFTER,
        )
        if detail not in recent.values_list("detail", flat=True):
            _audit(self.caller, self.release, detail)
        return text or "(The log is empty.)"


def _tail(
    client: KubeClient,
    pod: Json,
    container: str,
    secrets: Secrets,
    lines: int,
    *,
    previous: bool = False,
) -> str:
    try:
        secrets |= secrets_of_pods(client, [pod])
    except KubeError:
        raise Unavailable(
            "The log is not shown: Refloat cannot read the pod's Secrets and ConfigMaps, "
            "so it could not hide their values."
        ) from None
    path = f"{PODS.path(pod['metadata']['namespace'], pod['metadata']['name'])}/log"
    query = {"container": container, "tailLines": str(lines), "previous": str(previous).lower()}
    try:
        text = client.text(path, **query)
    except KubeError as error:
        why = redact_with(str(error), secrets)
        raise Unavailable(f"The log could not be read: {why}") from None
    if text is None:
        raise NotFound("The log is gone: the pod was deleted, or its node no longer has it.")
    if len(text.encode(errors="replace")) >= MAX_TEXT_BYTES:
        # Half a secret would not be recognised.
        text = f"{text.rpartition(chr(10))[0]}\n(The rest is cut off. Ask for fewer lines.)"
    return redact_log(_CONTROL.sub("", text), secrets).rstrip()[-MAX_CHARACTERS:]


def _detail(pod: Json, container: str, *, previous: bool) -> Json:
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    return {"pod": name, "container": container, "previous": previous, "scopes": [namespace]}


def _audit(caller: Caller, release: Release, detail: Json) -> None:
    record(actor=caller.actor, action=AUDIT_ACTION, release=release.ref, detail=detail)
