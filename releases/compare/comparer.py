"""Compares a target with the cluster, resource by resource. It reads and rehearses, no more."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from releases.compare import ownership
from releases.compare.creating import node_ports, rehearse_create
from releases.compare.display import Sides, concealed_paths, displayed
from releases.compare.existing import Existing, Judged
from releases.compare.inventory import Entry, take_inventory
from releases.compare.objects import (
    RELEASE_NAME,
    RELEASE_NAMESPACE,
    essence,
    is_marked,
    marked,
    placed,
    with_preconditions,
)
from releases.compare.result import Comparison, Resource, Style, Subject, Verdict
from releases.compare.secrets import Secrets, secrets_of
from releases.compare.trial import Trial, Unchecked, client_may, rehearse_delete
from releases.helm.manifest import Document
from releases.kube.client import APPLY, MERGE_PATCH, KubeClient, KubeError, Write
from releases.kube.discovery import ApiResource, BadName, Discovery, segment
from releases.kube.fields import differences, value_at, with_value
from releases.kube.identity import Identity, Json
from releases.kube.merge import foreseen
from releases.kube.schemas import Schema, schema_of

THREADS = 8
_STOPS_HELM = (Verdict.IMMUTABLE, Verdict.REJECTED, Verdict.UNKNOWN)


class Comparer:
    def __init__(
        self,
        client: KubeClient,
        subject: Subject,
        *,
        may_see: Callable[[Identity], bool] = lambda _: True,
        blind: bool = False,
    ) -> None:
        """`blind`: the target is an upload, whose author must not learn what secrets are live."""
        self._client = client
        self._subject = subject
        self._blind = blind
        self.discovery = Discovery(client)
        self._entries = take_inventory(self.discovery, subject)
        self._visible = {identity for identity in self._entries if may_see(identity)}
        self._coming = {name for name, entry in self._entries.items() if entry.document}
        self._schemas: dict[ApiResource, Schema] = {}

    def compare(self) -> Comparison:
        # Settled first, so that the threads only read them.
        style, _, _ = self.style, self._secrets, self._own_secrets
        with ThreadPoolExecutor(THREADS) as pool:
            found = list(pool.map(self._examine, self._entries.values()))
        resources = tuple(each for each in found if each)
        blockers = [
            f"The stored release has {name} at an API version that the cluster does not serve."
            for name, entry in self._entries.items()
            if entry.unreadable_to_helm and not entry.serving.definition
        ]
        blockers += [f"{each.identity}: {each.blocker}" for each in resources if each.blocker]
        return Comparison(self._subject, style, resources, tuple(blockers))

    def resource(self, identity: Identity) -> Resource:
        """One of the target's, read and rehearsed afresh."""
        resource = self._examine(self._entries[identity])
        assert resource is not None
        return resource

    @cached_property
    def style(self) -> Style:
        newest = self._subject.base[-1] if self._subject.base else self._subject.target
        lives = (self._owned(entry) for entry in self._entries.values() if entry.bases)
        managers = (ownership.manager_of(live) for live in lives if live)
        return Style(
            server_side=newest is not None and newest.apply_method == "ssa",
            manager=next(filter(None, managers), ownership.DEFAULT_MANAGER),
        )

    def creation(self, identity: Identity, body: Json) -> Write:
        api, query = self._api(identity), {"fieldManager": self.style.manager}
        if self.style.server_side:
            return Write("PATCH", api.path_of(identity), body, APPLY, query)
        return Write("POST", api.collection(identity.namespace), body, query=query)

    def next_ownership_write(self, identity: Identity, live: Json) -> Write | None:
        """After a patch, until None: leaves field ownership as Helm would have."""
        if not self.style.server_side:
            return None
        path = self._api(identity).path_of(identity)
        return ownership.folding_write(path, live, self.style.manager)

    def next_adoption_write(self, identity: Identity, live: Json) -> Write | None:
        """Until None. The fields are handed over whatever the style, as Helm 4 may come next."""
        subject, path = self._subject, self._api(identity).path_of(identity)
        if not is_marked(live, subject.name, subject.namespace):
            marks = with_preconditions(marked({}, subject.name, subject.namespace), live, "uid")
            return Write("PATCH", path, marks, MERGE_PATCH, {"fieldManager": self.style.manager})
        trial = self._trial(self._entries[identity], live)
        try:
            applied = trial.apply(trial.desired, force=True)
            if not applied.ok:
                applied = trial.apply(self._as_rendered(trial), force=True)
        except Unchecked as error:
            raise KubeError(str(error), 503) from None
        if not applied.ok:
            return None
        return ownership.handing_write(path, live, applied.reply.body, self.style.manager)

    def _as_rendered(self, trial: Trial) -> Json:
        """The fields that the target renders, at their live values."""
        body = essence(trial.desired)
        for path in differences(trial.now, trial.foreseen):
            body = with_value(body, path, value_at(trial.now, path))
        return body

    @cached_property
    def _secrets(self) -> Secrets:
        target = self._subject.target
        return secrets_of([*self._subject.base, *([target] if target else [])]) | self._rendered

    @cached_property
    def _rendered(self) -> Secrets:
        is_upload = self._subject.target is None
        return secrets_of(objects=[it.body for it in self._subject.documents if is_upload])

    @property
    def _own_secrets(self) -> Secrets | None:
        return self._rendered if self._blind else None

    def _examine(self, entry: Entry) -> Resource | None:
        """None for what only the base has, unless it is still there and the release's own."""
        serving, identity = entry.serving, entry.identity
        blank = Resource(
            identity,
            Verdict.UNKNOWN,
            "",
            api=serving.api,
            unserved=serving.unserved and not serving.definition,
            document=entry.document,
        )
        if identity not in self._visible:
            reason = "It is outside your grants, so it was not read."
            hidden = replace(blank, reason=reason, blocker=reason, api=None, hidden=True)
            return hidden if entry.document else None
        try:
            live = self._read(entry)
            blank = replace(blank, live=live, origin=self._origin(entry, live))
            judged = self._judge(entry, blank) if entry.document else self._extra(blank)
        except BadName as error:
            rejected = replace(blank, verdict=Verdict.REJECTED, reason=str(error), api=None)
            judged = (rejected, Sides()) if entry.document else None
        except (Unchecked, KubeError) as error:
            judged = replace(blank, reason=f"It could not be checked. {error}"), Sides()
        if judged is None:
            return None
        resource, sides = judged
        if resource.verdict in _STOPS_HELM and entry.document:
            resource = replace(resource, blocker=resource.reason)
        elif resource.unserved and entry.document:
            resource = replace(resource, blocker="The cluster does not serve its API version.")
        return displayed(resource, sides, self._secrets, self._own_secrets)

    def _judge(self, entry: Entry, blank: Resource) -> Judged:
        assert entry.document is not None
        body = entry.document.body
        if entry.serving.api is None:
            reason = (
                f"The cluster has no kind {body['kind']} in {body['apiVersion']}. "
                "Install its CRD, or take it out of the chart."
            )
            return replace(blank, verdict=Verdict.REJECTED, reason=reason), Sides(after=body)
        blank = replace(blank, desired=self._desired(entry))
        if blank.live is None:
            return self._missing(entry, blank)
        if "deletionTimestamp" in blank.live["metadata"]:
            raise Unchecked("It is being deleted. Compare again once it has gone.")
        judge = self._blindly if self._blind else self._existing
        resource, sides = judge(entry, blank, self._trial(entry, blank.live))
        if not is_marked(blank.live, self._subject.name, self._subject.namespace):
            resource = self._unowned(entry, resource)
        return resource, sides

    def _existing(self, entry: Entry, blank: Resource, trial: Trial) -> Judged:
        return Existing(trial, entry, blank, self._coming).judge()

    def _blindly(self, entry: Entry, blank: Resource, trial: Trial) -> Judged:
        """Rehearses with the live secret values in place of the upload's, so that no answer
        depends on whether they match. Plain env values are rehearsed but never shown to match."""
        desired = essence(trial.desired)
        places = concealed_paths(trial.now, desired, self._secrets)
        swapped = [path for path, place in places.items() if place != "env"]
        for path in swapped:
            if isinstance(value_at(desired, path), str):
                desired = with_value(desired, path, value_at(trial.now, path))
        resource, sides = self._existing(entry, blank, trial.toward(desired))
        if swapped and trial.live.get("immutable") and resource.verdict not in _STOPS_HELM:
            reason = "It is immutable, and an upload's secret values are never compared with live."
            resource = replace(resource, verdict=Verdict.UNKNOWN, reason=reason)
        elif places and resource.verdict in (Verdict.IN_SYNC, Verdict.PATCHABLE):
            reason = resource.reason if resource.blocker else "It can be changed in place."
            resource = replace(resource, verdict=Verdict.PATCHABLE, reason=reason)
        unchecked = ("its secret values, which are never compared with an upload's",) * bool(
            swapped
        )
        resource = replace(resource, unchecked=resource.unchecked + unchecked)
        return resource, replace(sides, blind=tuple(places))

    def _unowned(self, entry: Entry, resource: Resource) -> Resource:
        name, namespace = (value_at(resource.live, it) for it in (RELEASE_NAME, RELEASE_NAMESPACE))
        other = (name, namespace) != (self._subject.name, self._subject.namespace)
        owner = f"{namespace}/{name}" if other and self._release_exists(namespace, name) else ""
        reason = (
            f"It belongs to the release {owner}."
            if owner
            else "It exists without this release's ownership marks."
        )
        beyond = resource.reason if resource.verdict in _STOPS_HELM else ""
        return replace(
            resource,
            verdict=Verdict.UNOWNED,
            reason=f"{reason} {beyond}".strip(),
            owned_by=owner,
            patch=resource.forced_patch or resource.patch,
            forced_patch=None,
            # Helm checks the marks only of what is new to the release.
            blocker=beyond or resource.blocker if entry.last_good else f"{reason} {beyond}".strip(),
        )

    def _release_exists(self, namespace: str | None, name: str | None) -> bool:
        """What cannot be ruled out counts. Flux may keep the records in another namespace."""
        if not name or not namespace:
            return False
        selector = f"owner=helm,name={name},status!=uninstalled"
        try:
            return any(
                page["items"]
                for kind in ("secrets", "configmaps")
                for page in self._client.pages(
                    self._records_path(kind, namespace), metadata_only=True, labelSelector=selector
                )
            )
        except (KubeError, BadName):
            return True

    def _records_path(self, plural: str, namespace: str) -> str:
        api = ApiResource("v1", "", plural)
        everywhere = self._subject.base and client_may(self._client, "list", api, "")
        return api.collection("" if everywhere else namespace)

    def _missing(self, entry: Entry, blank: Resource) -> Judged:
        assert blank.api is not None
        assert blank.desired is not None
        identity, sides = entry.identity, Sides(after=essence(blank.desired))
        missing = replace(blank, verdict=Verdict.MISSING, reason="It is not in the cluster.")
        if definition := entry.serving.definition:
            waits = "It cannot be checked until its CRD exists, which Helm does not wait for."
            return replace(missing, after=(definition,), unchecked=(waits,), blocker=waits), sides
        attempt = rehearse_create(self._client, blank.api, identity, blank.desired)
        if attempt.ok:
            return missing, sides
        message, home = attempt.reply.message, Identity("", "Namespace", "", identity.namespace)
        if attempt.reply.status == 409:
            raise Unchecked("It was created while it was being compared.")
        if attempt.reply.status == 404 and home in self._coming:
            waits = "It cannot be checked until its namespace exists."
            return replace(missing, after=(home,), unchecked=(waits,)), sides
        if holders := self._port_holders(blank.desired):
            freed = {port for ports in holders.values() for port in ports}
            if rehearse_create(self._client, blank.api, identity, blank.desired, freed).ok:
                reason = (
                    f"Its node port is held by {', '.join(map(str, holders))}, which goes first."
                )
                return replace(missing, reason=reason, after=tuple(holders), blocker=message), sides
        return replace(blank, verdict=Verdict.REJECTED, reason=message), sides

    def _port_holders(self, desired: Json) -> dict[Identity, set[int]]:
        """The release's Services that the target drops and that have a port it needs."""
        if not (wanted := node_ports(desired)):
            return {}
        leaving = (it for it in self._entries.values() if not it.document)
        services = (it for it in leaving if it.identity.kind == "Service")
        held = {each.identity: node_ports(self._owned(each)) & wanted for each in services}
        return {identity: ports for identity, ports in held.items() if ports}

    def _extra(self, blank: Resource) -> Judged | None:
        live, subject = blank.live, self._subject
        if live is None or blank.api is None or "deletionTimestamp" in live["metadata"]:
            return None
        if not is_marked(live, subject.name, subject.namespace):
            return None
        extra = replace(
            blank,
            verdict=Verdict.EXTRA,
            reason="An earlier revision created it, and the target does not have it.",
            delete_refusal=rehearse_delete(self._client, blank.api, blank.identity),
        )
        return extra, Sides(before=essence(live))

    def _read(self, entry: Entry) -> Json | None:
        if entry.serving.trouble:
            raise Unchecked(entry.serving.trouble)
        segment(entry.identity.name)
        api = entry.serving.api
        return self._client.get(api.path_of(entry.identity)) if api else None

    def _owned(self, entry: Entry) -> Json | None:
        with suppress(Unchecked, KubeError, BadName):
            live = self._read(entry) if entry.identity in self._visible else None
            if live and is_marked(live, self._subject.name, self._subject.namespace):
                return live
        return None

    def _origin(self, entry: Entry, live: Json | None) -> Document | None:
        """The base's document that the live object is closest to; of equals, the oldest."""
        if live is None or len(entry.bases) < 2:
            return entry.bases[0] if live and entry.bases else None
        bases, now = self._bases(entry), essence(live)

        def distance(index: int) -> int:
            merged = foreseen(bases, bases[index], now, self._schema(entry))
            return len(list(differences(now, merged)))

        return entry.bases[min(range(len(bases)), key=distance)]

    def _trial(self, entry: Entry, live: Json) -> Trial:
        return Trial(
            self._client,
            self._api(entry.identity),
            entry.identity,
            self.style,
            self._schema(entry),
            live,
            self._desired(entry),
            self._bases(entry),
        )

    def _desired(self, entry: Entry) -> Json:
        assert entry.document is not None
        return self._as_sent(entry, entry.document)

    def _bases(self, entry: Entry) -> tuple[Json, ...]:
        return tuple(essence(self._as_sent(entry, each)) for each in entry.bases)

    def _as_sent(self, entry: Entry, document: Document) -> Json:
        body = placed(document.body, entry.identity, self._api(entry.identity).api_version)
        return marked(body, self._subject.name, self._subject.namespace)

    def _api(self, identity: Identity) -> ApiResource:
        api = self._entries[identity].serving.api
        assert api is not None
        return api

    def _schema(self, entry: Entry) -> Schema:
        if (api := self._api(entry.identity)) not in self._schemas:
            self._schemas[api] = schema_of(self._client, api)
        return self._schemas[api]
