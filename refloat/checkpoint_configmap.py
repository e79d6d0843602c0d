"""The audit checkpoint in a ConfigMap of the pod's own namespace, for pods that share no volume."""

import logging
from functools import cached_property

from django.conf import settings

from audit.checkpoint import Checkpoint, require_still_there
from audit.models import Entry
from releases.kube.client import KubeClient, KubeError, Write
from releases.kube.config import Access, client_for
from releases.kube.identity import Json

logger = logging.getLogger(__name__)

_KEY = "checkpoint"


class CheckpointConfigMap:
    def __init__(self) -> None:
        self._followed: Checkpoint | None = None

    def read(self) -> str:
        return _text_of(self._get())

    def clear(self) -> None:
        self._patch({"data": {_KEY: None}})

    def follow_trail(self) -> None:
        """A worker's task, so that no request waits for the API server."""
        last = Entry.objects.order_by("pk").last()
        if last is None or (end := Checkpoint(last.pk, last.digest)) == self._followed:
            return
        try:
            self._advance(end)
        except ValueError as error:
            name = settings.REFLOAT_AUDIT_CONFIGMAP
            logger.error("The audit checkpoint %s was not updated: %s", name, str(error))
        except KubeError as error:
            if error.status == 409:  # another worker wrote first, so look again
                return
            raise
        self._followed = end

    def _advance(self, end: Checkpoint) -> None:
        live = self._get()
        kept = Checkpoint.parse(text) if (text := _text_of(live)) else None
        if kept:
            require_still_there(kept)
        if not kept or kept.length < end.length:
            unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
            self._patch({"metadata": unchanged, "data": {_KEY: str(end)}})

    @cached_property
    def _place(self) -> tuple[KubeClient, str]:
        account, name = Access(in_cluster=True).resolve(), settings.REFLOAT_AUDIT_CONFIGMAP
        return client_for(account), f"/api/v1/namespaces/{account.namespace}/configmaps/{name}"

    def _get(self) -> Json:
        client, path = self._place
        if (live := client.get(path)) is None:
            name = settings.REFLOAT_AUDIT_CONFIGMAP
            raise KubeError(f"The audit checkpoint's ConfigMap, {name}, is missing.", 404)
        return live

    def _patch(self, body: Json) -> None:
        client, path = self._place
        query = {"fieldManager": "refloat"}
        reply = client.send(Write("PATCH", path, body, "application/merge-patch+json", query))
        if not reply.ok:
            raise KubeError(reply.message, reply.status)


def _text_of(config_map: Json) -> str:
    return str(config_map.get("data", {}).get(_KEY, ""))
