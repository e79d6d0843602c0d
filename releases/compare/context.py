"""What every resource of one comparison shares, and the dry-runs for one of them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from releases.compare.inventory import Entry, Inventory
from releases.compare.objects import essence
from releases.compare.ports import rehearse_blanks_first
from releases.compare.result import Style, Subject
from releases.compare.target import Target
from releases.compare.writes import Writes
from releases.helm.storage import Storage
from releases.kube.client import KubeClient, Reply, Write
from releases.kube.discovery import Discovery
from releases.kube.fields import Path, restored, value_at
from releases.kube.identity import Identity, Json
from releases.kube.permissions import chart_hint, lacks
from releases.kube.schema import Schemas
from releases.masking.secrets import Secrets

_VERBS = {"POST": "create", "PATCH": "patch", "DELETE": "delete"}


class Unchecked(Exception):
    """The server gave no judgement. The text is unmasked."""


class NotPermitted(Unchecked):
    """Refloat's own credentials fall short, which trying again does not fix."""


@dataclass(frozen=True, repr=False)
class CompareContext:
    client: KubeClient
    discovery: Discovery
    schemas: Schemas
    subject: Subject
    inventory: Inventory
    style: Style
    may_see: Callable[[Identity], bool]
    # Those of the stored revisions, and those of an upload.
    secrets: Secrets
    own_secrets: Secrets
    # Whoever asks can read the live secrets anyway.
    trusted: bool
    creates_namespace: bool
    # Where Helm keeps its records, which a quota may count.
    storage: Storage

    @property
    def target(self) -> Target:
        return self.subject.target

    @property
    def is_candidate(self) -> bool:
        return self.target.is_candidate

    def blind_paths(self, entry: Entry) -> tuple[Path, ...]:
        """The parts of its document that must not be compared with a secret value."""
        return () if self.trusted else self.target.supplied_paths(entry.document)


@dataclass(repr=False)
class Rehearsal:
    context: CompareContext
    writes: Writes
    live: Json | None
    # Whether an answer showed that the object was written to since it was read.
    raced: bool = field(default=False, init=False)

    def attempt(self, write: Write) -> Reply:
        """The server's judgement of the write itself, or Unchecked."""
        reply = self.context.client.rehearse(write)
        if reply.status == 422:
            reply = rehearse_blanks_first(self.context.client, write, reply)
        # Only a patch is answered 500 for its own fault, a wrong type.
        broken = reply.status > 500 or (reply.status == 500 and write.method != "PATCH")
        if broken or reply.status in (401, 408, 429):
            raise Unchecked(f"The API server could not check it: {reply.message}")
        if reply.status == 403 and (missing := self._lacking(write, reply)):
            who = self.context.client.writer_name
            raise NotPermitted(f"{who} lacks {missing}, even for a dry-run: {reply.message}")
        if self.live is not None and write.method == "PATCH":
            version = ("metadata", "resourceVersion")
            moved = reply.ok and value_at(reply.body, version) != value_at(self.live, version)
            self.raced |= moved or not reply.ok
        return reply

    def outcome(self, reply: Reply, wanted: Json) -> Json:
        """The object that a passed write would leave."""
        after = essence(reply.body)
        if self.writes.identity.kind != "Service" or self.writes.identity.group:
            return after
        # A dry-run allocates nothing, and answers with made-up addresses and ports.
        ports = range(len(value_at(after, ("spec", "ports")) or ()))
        held = {each.get("nodePort") for each in value_at(self.live, ("spec", "ports")) or ()}
        made_up = [
            path
            for path in (
                *(("spec", key) for key in ("clusterIP", "clusterIPs", "healthCheckNodePort")),
                *(("spec", "ports", index, "nodePort") for index in ports),
            )
            if not value_at(wanted, path)
            and not (
                value_at(after, path) in held
                if path[-1] == "nodePort"
                else value_at(self.live, path)
            )
        ]
        settled: Json = restored(after, wanted, made_up)
        return settled

    def _lacking(self, write: Write, reply: Reply) -> str:
        api, identity = self.writes.api, self.writes.identity
        verbs = [_VERBS[write.method]] + (["create"] if self.live is None else [])
        for verb in dict.fromkeys(verbs):
            if missing := lacks(self.context.client, verb, api, identity.namespace, identity.name):
                return missing
        if "attempting to grant RBAC permissions not currently held" in reply.message:
            hint = chart_hint(self.context.client, [("escalate", api)], identity.namespace)
            return f"the permissions that this would grant, and the right to escalate or bind{hint}"
        return ""


def causes_of(reply: Reply) -> list[Json]:
    return [] if reply.ok else list(value_at(reply.body, ("details", "causes")) or ())


def fields_of(reply: Reply) -> frozenset[str]:
    return frozenset(str(cause.get("field", "")) for cause in causes_of(reply))
