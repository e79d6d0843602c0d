"""All that a render can reach of the cluster: discovery, and reads in one namespace."""

import json
import re
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from releases.kube.client import READ_TIMEOUT, KubeClient, KubeError
from releases.kube.identity import Json

_NAME = r"[a-zA-Z0-9][\w.:@-]*"
_GROUP = rf"/(?:api/v1|apis/{_NAME}/{_NAME})"
_DISCOVERY = re.compile(rf"/version|/apis?|{_GROUP}")
# No subresource: a GET of some runs a command or calls a pod.
_OBJECTS = re.compile(rf"{_GROUP}/namespaces/({_NAME})(?:/{_NAME}(?:/{_NAME})?)?")
_NOT_FOUND = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound"}
MAX_LOOKUPS = 500

Answer = tuple[int, str, bytes]


class Lookups:
    """Answers the renders of one change. Each path is read once, so that all see the same."""

    def __init__(self, client: KubeClient, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._discovery: dict[tuple[str, str], Answer] = {}
        self._read: dict[str, tuple[int, Json]] = {}
        # The paths outside the namespace that a chart asked for.
        self.withheld: set[str] = set()
        self.failure: KubeError | None = None

    @property
    def were_made(self) -> bool:
        return bool(self._read or self.withheld)

    @property
    def objects(self) -> list[Json]:
        found = (body for status, body in [*self._read.values()] if status == 200)
        return [each for body in found for each in _objects_in(body)]

    def answer(self, path: str, accept: str, shown: Callable[[Json], Json]) -> Answer:
        try:
            if _DISCOVERY.fullmatch(path):
                return self._discover(path, accept)
            status, body = self._look_up(path)
        except KubeError as error:
            self.failure = error
            return 400, "text/plain", b"The cluster did not answer."
        if status == 200:
            objects = list(map(shown, _objects_in(body)))
            body = {**body, "items": objects} if _is_list(body) else objects[0]
        return status, "application/json", json.dumps(body).encode()

    def _discover(self, path: str, accept: str) -> Answer:
        if (path, accept) not in self._discovery:
            transport = self._client.transport
            response = transport.open("GET", path, {}, {"Accept": accept}, READ_TIMEOUT)
            with transport.failures():
                answer = response.status, response.headers.get("Content-Type", ""), response.read()
            response.release_conn()
            self._discovery[path, accept] = answer
        return self._discovery[path, accept]

    def _look_up(self, path: str) -> tuple[int, Json]:
        match = _OBJECTS.fullmatch(path)
        if not match or match[1] != self._namespace:
            self.withheld.add(path[:200])
            return 404, _NOT_FOUND | {"code": 404}
        if path not in self._read:
            if len(self._read) >= MAX_LOOKUPS:
                message = f"A chart may look up at most {MAX_LOOKUPS} things."
                return 400, _NOT_FOUND | {"code": 400, "reason": "BadRequest", "message": message}
            reply = self._client.read(path)
            self._read[path] = reply.status, reply.body
        return self._read[path]


def _is_list(body: Json) -> bool:
    return str(body.get("kind")).endswith("List") and "items" in body


def _objects_in(body: Json) -> list[Json]:
    if not _is_list(body):
        return [body]
    type_ = {"apiVersion": body.get("apiVersion"), "kind": body["kind"].removesuffix("List")}
    return [type_ | each for each in body["items"] or ()]


@contextmanager
def relay(lookups: Lookups, shown: Callable[[Json], Json]) -> Iterator[str]:
    """Its address on loopback. Any local process can connect, so the address holds a token."""
    token = f"/{secrets.token_hex(16)}"

    class Handler(BaseHTTPRequestHandler):
        timeout = READ_TIMEOUT

        def do_GET(self) -> None:
            given, path = self.path[: len(token)], self.path[len(token) :].partition("?")[0]
            answer: Answer = 403, "text/plain", b""
            if secrets.compare_digest(given.encode(), token.encode()):
                answer = lookups.answer(path, self.headers.get("Accept", "*/*"), shown)
            with suppress(OSError):
                self.send_response(answer[0])
                self.send_header("Content-Type", answer[1])
                self.send_header("Content-Length", str(len(answer[2])))
                self.end_headers()
                self.wfile.write(answer[2])

        def log_message(self, format: str, *args: object) -> None:
            """The path holds the token."""

    class Server(ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}{token}"
        finally:
            server.shutdown()
