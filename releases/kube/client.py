"""A thin client over plain dicts. It reads and rehearses; only `recovery` sends a real write."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import urllib3
from kubernetes.client import ApiClient, Configuration

from releases.kube.identity import Json

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"

TIMEOUT = (5.0, 30.0)
PAGE_SIZE = 500


@dataclass(frozen=True)
class Write:
    method: Literal["POST", "PUT", "PATCH", "DELETE"]
    path: str
    body: Any = field(repr=False)
    content_type: str = JSON
    query: Mapping[str, str] = field(default_factory=dict)

    def as_dry_run(self) -> "Write":
        # The server ignores the query of a DELETE that has a body.
        if self.method == "DELETE":
            return replace(self, body={**self.body, "dryRun": ["All"]})
        return replace(self, query={**self.query, "dryRun": "All"})


@dataclass(frozen=True)
class Reply:
    """`message` may quote whole objects, secrets included: redact it before it is shown."""

    status: int
    body: Json = field(repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def reason(self) -> str:
        return "" if self.ok else str(self.body.get("reason", ""))

    @property
    def message(self) -> str:
        return "" if self.ok else str(self.body.get("message", ""))


class KubeError(Exception):
    """A read failed, or no answer came (`status` 0)."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class KubeClient:
    """Safe to share between threads."""

    def __init__(self, configuration: Configuration) -> None:
        configuration.retries = False
        configuration.connection_pool_maxsize = 16
        self._api = ApiClient(configuration)

    def read(self, path: str, **query: str) -> Reply:
        return self._exchange("GET", path, query)

    def get(self, path: str, **query: str) -> Json | None:
        """The object, or None if there is none."""
        reply = self.read(path, **query)
        if reply.status == 404:
            return None
        if not reply.ok:
            raise KubeError(reply.message, reply.status)
        return reply.body

    def items(self, path: str, **query: str) -> Iterator[Json]:
        """Every item of a collection, each with its apiVersion and kind."""
        query = {"limit": str(PAGE_SIZE), **query}
        while page := self.get(path, **query):
            type_ = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
            yield from ({**type_, **item} for item in page.get("items") or ())
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def rehearse(self, write: Write) -> Reply:
        return self.send(write.as_dry_run())

    def send(self, write: Write) -> Reply:
        """Really writes. Reserved for `recovery.execution.writer`."""
        return self._exchange(write.method, write.path, write.query, write.body, write.content_type)

    def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: Any = None,
        content_type: str = JSON,
    ) -> Reply:
        request = self._api.param_serialize(
            method=method,
            resource_path=path,
            query_params=list(query.items()),
            header_params={"Accept": JSON, "Content-Type": content_type},
            auth_settings=["BearerToken"],
        )
        try:
            response = self._api.rest_client.pool_manager.request(
                method,
                request[1],
                headers=request[2],
                body=None if body is None else json.dumps(body).encode(),
                timeout=urllib3.Timeout(connect=TIMEOUT[0], read=TIMEOUT[1]),
                retries=False,
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise KubeError(f"The API server did not answer: {error}") from error
        try:
            answer = json.loads(response.data)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            answer = {"message": response.data.decode(errors="replace")}
        return Reply(response.status, answer, tuple(response.headers.getlist("Warning")))
