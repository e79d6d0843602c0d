"""Dry-runs on one resource, and what their answers mean."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from releases.compare.objects import essence, with_preconditions
from releases.compare.result import Style
from releases.kube.client import APPLY, MERGE_PATCH, KubeClient, KubeError, Reply, Write
from releases.kube.discovery import ApiResource
from releases.kube.fields import Path, value_at
from releases.kube.identity import Identity, Json, group_of
from releases.kube.merge import foreseen, merge_patch, three_way
from releases.kube.schemas import Schema

ADDRESS: Path = ("spec", "clusterIP")

_FIELD_STEP = re.compile(r"\[(\d+)\]|\[([^\]]*)\]|([^.\[]+)")


class Unchecked(Exception):
    """The server gave no verdict: no permission, a webhook down, a time-out."""


@dataclass(frozen=True)
class Attempt:
    write: Write
    reply: Reply

    @property
    def ok(self) -> bool:
        return self.reply.ok

    @cached_property
    def result(self) -> Json:
        return essence(self.reply.body)

    @property
    def causes(self) -> list[Json]:
        return list(value_at(self.reply.body, ("details", "causes")) or ())

    @property
    def refused_paths(self) -> list[Path]:
        return [field_path(cause["field"]) for cause in self.causes if cause.get("field")]


def field_path(text: str) -> Path:
    steps = _FIELD_STEP.findall(text)
    return tuple(int(index) if index else key or name for index, key, name in steps)


def rehearse(client: KubeClient, write: Write, api: ApiResource, identity: Identity) -> Attempt:
    """Raises Unchecked unless the answer is about the object."""
    reply = client.rehearse(write)
    # An apply answers 500 to a body that it cannot read; a plain patch then tells more.
    is_about_body = reply.status == 500 and write.content_type == APPLY
    if (reply.status in (401, 408, 429) or reply.status >= 500) and not is_about_body:
        raise Unchecked(reply.message)
    if reply.status == 400 and "does not support dry run" in reply.message:
        raise Unchecked(reply.message)
    verb = {"POST": "create", "DELETE": "delete"}.get(write.method, "patch")
    if reply.status == 403 and not _is_permitted(client, verb, api, identity):
        raise Unchecked(f"Refloat's account may not {verb} {api.plural} there.")
    return Attempt(write, reply)


def rehearse_delete(client: KubeClient, api: ApiResource, identity: Identity) -> str:
    """Why it is refused; empty if it is not."""
    options = {"apiVersion": "v1", "kind": "DeleteOptions"}
    reply = client.rehearse(Write("DELETE", api.path_of(identity), options))
    if reply.status == 429 or reply.status > 500:
        raise Unchecked(reply.message)
    return reply.message


def _is_permitted(client: KubeClient, verb: str, api: ApiResource, identity: Identity) -> bool:
    name = "" if verb == "create" else identity.name
    return client_may(client, verb, api, identity.namespace, name)


def client_may(
    client: KubeClient, verb: str, api: ApiResource, namespace: str, name: str = ""
) -> bool:
    asked = {"verb": verb, "group": group_of(api.api_version), "resource": api.plural}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {**asked, "namespace": namespace, "name": name}},
    }
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    reply = client.rehearse(Write("POST", path, review))
    if not reply.ok:
        raise KubeError(reply.message, reply.status)
    return bool(reply.body["status"].get("allowed"))


@dataclass(frozen=True)
class Trial:
    """An existing object and its target."""

    client: KubeClient
    api: ApiResource
    identity: Identity
    style: Style
    schema: Schema = field(repr=False)
    live: Json = field(repr=False)
    desired: Json = field(repr=False)
    bases: tuple[Json, ...] = field(repr=False)

    @cached_property
    def now(self) -> Json:
        return essence(self.live)

    @cached_property
    def merged(self) -> Json:
        return three_way(self.bases, essence(self.desired), self.now, self.schema)

    @cached_property
    def foreseen(self) -> Json:
        return foreseen(self.bases, essence(self.desired), self.now, self.schema)

    def toward(self, desired: Json) -> "Trial":
        return replace(self, desired=desired)

    def apply(self, body: Json, *, force: bool = False) -> Attempt:
        query = {"fieldManager": self.style.manager, "force": str(force).lower()}
        return self._try(body, APPLY, query)

    def patch_to(self, obj: Json) -> Attempt:
        patch = merge_patch(self.now, obj)
        return self._try(patch, MERGE_PATCH, {"fieldManager": self.style.manager})

    def _try(self, body: Json, content_type: str, query: dict[str, str]) -> Attempt:
        # The dry-run goes without the resourceVersion, so that a status update cannot spoil it.
        path = self.api.path_of(self.identity)
        write = Write(
            "PATCH", path, with_preconditions(body, self.live, "uid"), content_type, query
        )
        reply = rehearse(self.client, write, self.api, self.identity).reply
        if reply.status == 404:
            raise Unchecked("It was deleted while it was being compared.")
        if reply.ok and self._stays_headless(body, reply.body):
            reply = _HEADLESS
        guarded = with_preconditions(write.body, self.live, "resourceVersion")
        return Attempt(replace(write, body=guarded), reply)

    def _stays_headless(self, body: Json, answer: Json) -> bool:
        """The server answers 200 to dropping `clusterIP: None`, and keeps it."""
        if (self.identity.group, self.identity.kind) != ("", "Service"):
            return False
        spec = body.get("spec") or {}
        is_whole = "apiVersion" in body
        drops = spec.get("clusterIP") in (None, "") and (is_whole or "clusterIP" in spec)
        wanted = value_at(self.foreseen, ADDRESS)
        return drops and value_at(answer, ADDRESS) == "None" and wanted != "None"


_HEADLESS_TEXT = "a headless Service stays headless, whatever is written to it"
_HEADLESS = Reply(
    422,
    {
        "message": f"spec.clusterIP: {_HEADLESS_TEXT}",
        "details": {"causes": [{"field": "spec.clusterIP", "message": _HEADLESS_TEXT}]},
    },
)
