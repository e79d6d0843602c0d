"""Compares a release with a target. It reads and rehearses, and never writes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from releases.compare.blockers import blockers_of
from releases.compare.context import CompareContext, Rehearsal, Unchecked
from releases.compare.display import present
from releases.compare.drift import Drift
from releases.compare.explaining import judge_and_explain
from releases.compare.inventory import Entry, Inventory
from releases.compare.judgement import Judgement
from releases.compare.listing import listed
from releases.compare.objects import essence, is_marked, marks
from releases.compare.ownership import inherited_fields, manager_of, settled_fields
from releases.compare.renewal import renewed
from releases.compare.result import FLUX_MANAGER, Comparison, Resource, Style, Subject, Verdict
from releases.compare.supplied import own_secrets
from releases.compare.target import Origin
from releases.compare.writes import Writes
from releases.helm.storage import Storage
from releases.kube.client import KubeClient, KubeError, Write
from releases.kube.discovery import BadName, Discovery
from releases.kube.identity import Identity, Json, group_of
from releases.kube.permissions import chart_hint
from releases.kube.schema import Schemas
from releases.masking.secrets import secrets_of

THREADS = 8
# How often a resource is judged again when others write to it meanwhile.
ROUNDS = 4


def everything(identity: Identity) -> bool:
    return True


class Comparer:
    """`trusted` is for someone who can read the live secrets anyway: only then is a candidate's
    secret value compared. `server_side` overrides the release's own apply method."""

    def __init__(
        self,
        client: KubeClient,
        subject: Subject,
        *,
        may_see: Callable[[Identity], bool] = everything,
        trusted: bool = False,
        server_side: bool | None = None,
        creates_namespace: bool = False,
        storage: Storage | None = None,
    ) -> None:
        self.client, self.subject, self.discovery = client, subject, Discovery(client)
        self._may_see, self._trusted = may_see, trusted
        self._server_side, self._creates_namespace = server_side, creates_namespace
        self._storage = storage or Storage("secret", subject.namespace)
        self._read_for_style: dict[Identity, Json] = {}

    def compare(self) -> Comparison:
        """Raises KubeError if the cluster cannot be reached at all."""
        self._read_for_style.clear()
        context = self._context
        entries = context.inventory.entries.values()
        with ThreadPoolExecutor(THREADS) as pool:
            read = listed(self.client, (it for it in entries if self._may_see(it.identity)), pool)
            read = self._read_for_style | read
            judged = list(pool.map(lambda it: self._judged(it, read.get(it.identity)), entries))
        resources = tuple(filter(None, judged))
        blockers = list(blockers_of(context, resources))
        texts = tuple(each.text for each in blockers)
        unknowns = tuple(each.text for each in blockers if not each.certain)
        return Comparison(self.subject, self.style, resources, texts, unknowns)

    def resource(self, identity: Identity) -> Resource:
        """Read and rehearsed again. An extra one that is gone by now is in sync."""
        entry = self._inventory.entries[identity]
        return self._judged(entry, tolerant=False) or Resource(
            identity, Verdict.IN_SYNC, "It is gone, or no longer this release's.", entry.api
        )

    @cached_property
    def style(self) -> Style:
        subject, server_side = self.subject, self._server_side
        if server_side is None:
            # With no record at all, the stricter method: the default since Helm 4.
            newest = subject.base[-1] if subject.base else subject.target.record
            given = subject.target.record if subject.target.is_candidate else None
            # A dry-run says how its Helm would apply. That of an install has not seen the release.
            if given and (given.status != "pending-install" or not subject.base):
                newest = given
            server_side = newest is None or newest.apply_method == "ssa"
        # In an order that no target changes, so that every comparison finds the same name.
        entries = sorted(self._inventory.entries.values(), key=lambda entry: entry.identity)
        for entry in [each for each in entries if each.history and self._may_see(each.identity)]:
            try:
                live = entry.api and self.client.get(entry.api.path_of(entry.identity))
            except BadName:
                continue
            except KubeError as error:
                if error.status in (0, 401):
                    raise
                continue
            if not live:
                continue
            self._read_for_style[entry.identity] = live
            ours = is_marked(live, subject.name, subject.namespace)
            if ours and (manager := manager_of(live, server_side=server_side)):
                return Style(server_side, manager)
        by_flux = any("helm.toolkit.fluxcd.io/name" in each.manifest for each in subject.base)
        return Style(server_side, FLUX_MANAGER if by_flux else "helm")

    def creation(self, identity: Identity, body: Json) -> Write:
        """Follow it with the ownership writes: where no apply can express `body`, it is a POST."""
        writes = self._writes(identity, body)
        if self.style.server_side and self.client.rehearse(writes.apply(body)).status != 500:
            return writes.apply(body)
        return writes.create(body)

    def next_ownership_write(self, identity: Identity, live: Json) -> Write | None:
        """After a repair, makes Helm's apply the owner of what its update wrote."""
        return self._settling(identity, live, adopt=False)

    def next_inheriting_write(self, identity: Identity, live: Json, old: Json) -> Write | None:
        """After a create, gives the fields that come from `old` back to their managers."""
        desired = self._inventory.entries[identity].desired or {}
        entries = inherited_fields(live, old, desired, self.style)
        if entries is None:
            return None
        return self._writes(identity, live).metadata(live, {"managedFields": entries})

    def merged_for_create(self, identity: Identity, old: Json) -> Json:
        """A replacement's body, for a stored plan that has only the target's document."""
        entry = self._inventory.entries[identity]
        assert entry.desired is not None
        shape = self._context.schemas.shape(old["apiVersion"], identity.kind)
        merged = Drift(self._context, entry, old, entry.desired, shape).merged
        return renewed(merged, old, entry.desired)

    def next_adoption_write(self, identity: Identity, live: Json) -> Write | None:
        name, namespace = self.subject.name, self.subject.namespace
        if not is_marked(live, name, namespace):
            return self._writes(identity, live).metadata(live, marks(name, namespace))
        return self._settling(identity, live, adopt=True)

    def _settling(self, identity: Identity, live: Json, *, adopt: bool) -> Write | None:
        if not self.style.server_side:
            return None
        desired = self._inventory.entries[identity].desired or {}
        entries = settled_fields(live, desired, self.style.manager, adopt=adopt)
        if entries is None:
            return None
        return self._writes(identity, live).metadata(live, {"managedFields": entries})

    def _writes(self, identity: Identity, obj: Json) -> Writes:
        entry = self._inventory.entries.get(identity)
        api = entry.api if entry else Discovery(self.client).find(obj["apiVersion"], obj["kind"])
        if api is None:
            raise KubeError(f"The cluster serves no {obj['apiVersion']} {obj['kind']}.", 404)
        return Writes(api, identity, self.style)

    @cached_property
    def _inventory(self) -> Inventory:
        return Inventory(self.discovery, self.subject)

    @cached_property
    def _context(self) -> CompareContext:
        subject, target = self.subject, self.subject.target
        unstored = () if target.origin == Origin.REVISION else target.documents
        return CompareContext(
            client=self.client,
            discovery=self.discovery,
            schemas=Schemas(self.client),
            subject=subject,
            inventory=self._inventory,
            style=self.style,
            may_see=self._may_see,
            secrets=secrets_of(subject.stored_records),
            own_secrets=own_secrets(subject, [each.body for each in unstored]),
            trusted=self._trusted,
            creates_namespace=self._creates_namespace,
            storage=self._storage,
        )

    def _judged(
        self, entry: Entry, live: Json | None = None, *, tolerant: bool = True
    ) -> Resource | None:
        """`live` is the object, if it has been read already. Unless `tolerant`, a server that does
        not answer raises KubeError, to be tried again."""
        context, identity = self._context, entry.identity
        good = next((past.document for past in entry.history if past.succeeded), None)
        if not self._may_see(identity):
            reason = "It is outside your grants, so it was not read."
            return Resource(
                identity,
                Verdict.UNKNOWN,
                reason,
                blocker=reason,
                hidden=True,
                document=entry.document,
                origin=good,
            )
        found: Judgement | None
        try:
            if entry.failure:
                raise Unchecked(entry.failure)
            if entry.api is None:
                found = _kind_not_served(entry)
            else:
                writes = Writes(entry.api, identity, self.style)
                live = live or self.client.get(writes.path)
                live, found = self._judge_until_stable(writes, entry, live)
        except BadName as error:
            malformed = Judgement(Verdict.REJECTED, f"It is malformed: {error}.")
            found = malformed if entry.document else None
        except Unchecked as error:
            found = Judgement(Verdict.UNKNOWN, str(error), origin=good)
        except KubeError as error:
            if error.status in (0, 401) and not tolerant:
                raise
            lacking = "Refloat lacks permission to read it" if error.status == 403 else ""
            if lacking and entry.api:
                lacking += chart_hint(self.client, [("get", entry.api)], identity.namespace)
            reason = f"{lacking or 'It could not be checked'}: {error}"
            found = Judgement(Verdict.UNKNOWN, reason, origin=good)
        return present(context, entry, live, found) if found else None

    def _judge_until_stable(
        self, writes: Writes, entry: Entry, live: Json | None
    ) -> tuple[Json | None, Judgement | None]:
        for _ in range(ROUNDS):
            rehearsal = Rehearsal(self._context, writes, live)
            try:
                found = judge_and_explain(rehearsal, entry)
            except Unchecked:
                if not rehearsal.raced or (now := self.client.get(writes.path)) == live:
                    raise
            else:
                if not rehearsal.raced or (found and found.verdict == Verdict.IN_SYNC):
                    return live, found
                if _same_but_for_status(live, now := self.client.get(writes.path)):
                    return live, found
            live = now
        raise Unchecked("It kept changing while it was being checked. Pause what writes to it.")


def _same_but_for_status(one: Json | None, other: Json | None) -> bool:
    if one is None or other is None:
        return one is other
    return one["metadata"]["uid"] == other["metadata"]["uid"] and essence(one) == essence(other)


def _kind_not_served(entry: Entry) -> Judgement | None:
    if entry.document is None:
        return None
    api_version = entry.document.body["apiVersion"]
    fix = "Install its CRD again" if "." in group_of(api_version) else "Correct its kind"
    return Judgement(
        Verdict.REJECTED,
        f"The cluster serves no {entry.identity.kind} of {api_version}, nor of another version. "
        f"{fix}, or drop it from the chart.",
    )
