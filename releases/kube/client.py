"""A thin client over plain dicts. It reads and rehearses; only `recovery` sends a real write."""

import copy
import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic_core import from_json
from urllib3 import BaseHTTPResponse

from releases.kube.chart_role import ChartRole
from releases.kube.confinement import Confinement
from releases.kube.credentials import Credentials, KubeUser
from releases.kube.errors import ConfigError as ConfigError
from releases.kube.errors import KubeError as KubeError
from releases.kube.identity import Json
from releases.kube.transport import ConnectionDropped, Transport

if TYPE_CHECKING:
    from kubernetes.client import Configuration

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
_NOT_YAML_TEXT = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")

# Longer than the 30 seconds for which the server may wait for an admission webhook.
READ_TIMEOUT = 35.0
PAGE_SIZE = 500
READ_ATTEMPTS = 4
# How long one call waits in all when the server answers 429. The server asks for up to 32 seconds.
LONGEST_PAUSE = 35
MAX_TEXT_BYTES = 1024 * 1024
# The server ends each watch after this long, so a longer silence means a dead connection.
WATCH_SECONDS = 20
WATCH_GRACE = 10
# Less than an API server takes to start.
RECENT_SECONDS = 2.0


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
            return replace(self, body={**(self.body or {}), "dryRun": ["All"]})
        return replace(self, query={**self.query, "dryRun": "All"})


@dataclass(frozen=True)
class Reply:
    """`message` may quote whole objects, secrets included: redact it before it is shown."""

    status: int
    body: Json = field(repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)
    # Seconds, from a 429's Retry-After.
    retry_after: int = 0

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def reason(self) -> str:
        return "" if self.ok else str(self.body.get("reason", ""))

    @property
    def message(self) -> str:
        return "" if self.ok else str(self.body.get("message", ""))


class Watch:
    """The events of one watch request, until the server ends it."""

    def __init__(self, transport: Transport, response: BaseHTTPResponse) -> None:
        self._transport, self._response = transport, response

    def __iter__(self) -> Iterator[Json]:
        """Raises KubeError, with status 410 if the caller has to list again."""
        rest = b""
        try:
            with self._transport.failures():
                for chunk in self._response.stream(65536):
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield from map(_event, filter(None, lines))
        finally:
            self._response.close()
            self._response.release_conn()

    def interrupt(self) -> None:
        """Wakes the thread that waits for the next event."""
        with suppress(ValueError, RuntimeError, OSError):
            self._response.shutdown()


class KubeClient:
    """Safe to share between threads. Reads and dry-runs are retried briefly; writes never are."""

    def __init__(
        self,
        configuration: "Configuration",
        credentials: Credentials | None = None,
        chart_role: ChartRole | None = None,
    ) -> None:
        self._transport = Transport(configuration, credentials)
        self._user: KubeUser | None = None
        # Only if its rights are those that Refloat's chart gave.
        self.chart_role = chart_role
        self._confinement: Confinement | None = None
        self._namespaced: dict[tuple[str, str], bool] = {}
        self._recent: dict[str, tuple[float, Reply]] = {}

    def confined(self, confinement: Confinement) -> "KubeClient":
        """On the same connections. What goes beyond is not sent, and gets a 403 as from RBAC."""
        client = copy.copy(self)
        client._confinement = confinement
        return client

    def as_user(self, user: KubeUser | None) -> "KubeClient":
        """On the same connections. Its dry-runs and writes impersonate; its reads do not."""
        client = copy.copy(self)
        client._user, client.chart_role = user, None
        return client

    @property
    def writer_name(self) -> str:
        """For a message about a missing permission."""
        return f"The Kubernetes user {self._user.name}" if self._user else "Refloat's account"

    @property
    def transport(self) -> Transport:
        """The same for the client of every user that it impersonates."""
        return self._transport

    @property
    def server(self) -> str:
        return self._transport.server

    def read(self, path: str, **query: str) -> Reply:
        return self._with_retries("GET", path, query)

    def get(self, path: str, **query: str) -> Json | None:
        """The object, or None if there is none."""
        return found_in(self.read(path, **query))

    def read_recent(self, path: str) -> Reply:
        """For what is said of built-in kinds, which only a restart of the server changes.
        Never change the body."""
        read_at, reply = self._recent.get(path, (0.0, None))
        if reply is None or time.monotonic() - read_at > RECENT_SECONDS:
            read_at, reply = time.monotonic(), self.read(path)
            if reply.ok:
                self._recent[path] = (read_at, reply)
        return reply

    def text(self, path: str, **query: str) -> str | None:
        """A plain answer such as a pod's log, up to 1 MiB; None if there is none."""
        reply = self._with_retries("GET", path, query, accept="*/*")
        return None if reply.status == 404 else str(_body_of(reply)["text"])

    def items(self, path: str, **query: str) -> Iterator[Json]:
        """Every item of a collection, each with its apiVersion and kind."""
        for page in self.pages(path, metadata_only=False, **query):
            type_ = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
            yield from ({**type_, **item} for item in page.get("items") or ())

    def pages(self, path: str, *, metadata_only: bool, **query: str) -> Iterator[Json]:
        """A collection as of one moment. Nothing if its kind is not served."""
        query = {"limit": str(PAGE_SIZE), **query}
        accept = _METADATA.format("List") if metadata_only else JSON
        while True:
            reply = self._with_retries("GET", path, query, accept=accept)
            if reply.status == 404 and "continue" not in query:
                return
            yield (page := _body_of(reply))
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def watch(self, path: str, since: str, *, metadata_only: bool, **query: str) -> Watch:
        if refusal := self._refusal(path, writes=False):
            raise _error_of(refusal)
        query = {
            **query,
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        headers = {"Accept": _METADATA.format("") if metadata_only else JSON}
        response = self._transport.open("GET", path, query, headers, WATCH_SECONDS + WATCH_GRACE)
        if response.status != 200:
            raise _error_of(_after_pause(self._reply(response)))
        return Watch(self._transport, response)

    def rehearse(self, write: Write) -> Reply:
        dry = write.as_dry_run()
        return self._with_retries(dry.method, dry.path, dry.query, dry.body, dry.content_type)

    def send(self, write: Write) -> Reply:
        """Really writes, once. Only for `recovery.execution.writer` and the audit checkpoint."""
        return self._refusal(write.path, writes=True) or _after_pause(
            self._exchange(write.method, write.path, write.query, write.body, write.content_type)
        )

    def _refusal(self, path: str, *, writes: bool) -> Reply | None:
        if self._confinement is None:
            return None
        why = self._confinement.why_refused(path, writes=writes, is_namespaced=self._is_namespaced)
        return Reply(403, {"reason": "Forbidden", "message": why}) if why else None

    def _is_namespaced(self, root: str, plural: str) -> bool:
        if (root, plural) not in self._namespaced:
            for each in (self.get(root) or {}).get("resources") or ():
                self._namespaced[root, each["name"]] = each["namespaced"]
        return self._namespaced.get((root, plural), False)

    def _with_retries(self, method: str, path: str, *rest: Any, **options: Any) -> Reply:
        """For reads and dry-runs, which change nothing."""
        if refusal := self._refusal(path, writes=False):
            return refusal
        paused = 0.0
        for attempt in range(READ_ATTEMPTS - 1):
            # An idle connection may have been closed by the other side.
            with suppress(ConnectionDropped):
                reply = self._exchange(method, path, *rest, **options)
                # A 500 may be the server's lasting answer to a bad body, so it gets one more try.
                if reply.status == 429:
                    pause = max(reply.retry_after, 0.25 * 2**attempt)
                    if (paused := paused + pause) > LONGEST_PAUSE:
                        return reply
                    time.sleep(pause)
                elif reply.status != 500 or attempt:
                    return reply
        return self._exchange(method, path, *rest, **options)

    def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: Any = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> Reply:
        headers = {"Accept": accept, "Content-Type": content_type}
        data = None if body is None else _serialised(body, content_type)
        user = None if method == "GET" else self._user
        response = self._transport.open(method, path, query, headers, READ_TIMEOUT, data, user)
        if accept != "*/*" or response.status != 200:
            return self._reply(response)
        with self._transport.failures():
            text = response.read(MAX_TEXT_BYTES).decode(errors="replace")
        response.close()
        response.release_conn()
        return Reply(200, {"text": text})

    def _reply(self, response: BaseHTTPResponse) -> Reply:
        with self._transport.failures():
            data = response.read()
        response.release_conn()
        try:
            # Many times quicker than `json` on the long strings of Helm's records.
            answer = from_json(data)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            content_type = response.headers.get("Content-Type", "") if response.status < 300 else ""
            if "html" in content_type:
                raise KubeError(f"{self.server} answered with a web page, not as Kubernetes.")
            if "json" in content_type:
                raise KubeError("The API server's JSON is damaged or nested too deeply.", 422)
            answer = {"message": data.decode(errors="replace")}
        wait = response.headers.get("Retry-After", "") if response.status == 429 else ""
        warnings = tuple(response.headers.getlist("Warning"))
        return Reply(response.status, answer, warnings, int(wait[:9]) if wait.isdecimal() else 0)


def _after_pause(reply: Reply) -> Reply:
    """For a request that the caller repeats: it cannot do so sooner than the server asks."""
    if reply.retry_after:
        time.sleep(min(reply.retry_after, LONGEST_PAUSE))
    return reply


def _serialised(body: Any, content_type: str) -> bytes:
    """An apply's body is read as YAML, which knows no surrogate pairs and has more line breaks."""
    if content_type != APPLY:
        return json.dumps(body).encode()
    text = json.dumps(body, ensure_ascii=False)
    return _NOT_YAML_TEXT.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def found_in(reply: Reply) -> Json | None:
    return None if reply.status == 404 else _body_of(reply)


def _body_of(reply: Reply) -> Json:
    if not reply.ok:
        raise _error_of(reply)
    return reply.body


def _error_of(reply: Reply) -> KubeError:
    if reply.status == 401:
        return KubeError("The API server refused the credentials. Renew them.", 401)
    return KubeError(reply.message or f"The API server answered {reply.status}.", reply.status)


def _event(line: bytes) -> Json:
    try:
        event: Json = json.loads(line)
    except ValueError:
        raise KubeError("The watch was answered with something other than events.") from None
    if event.get("type") == "ERROR":
        raise _error_of(Reply(event["object"].get("code") or 500, event["object"]))
    return event
