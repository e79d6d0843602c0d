"""A small Kubernetes client for the sandbox and for tests.

It shares nothing with Refloat's own client, so that it can judge what that one did.
"""

import base64
import json
import ssl
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3
import yaml

from refloat.sandbox.errors import SandboxError

Object = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"


class ApiError(SandboxError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class Unreachable(SandboxError):
    pass


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        scope = f"/namespaces/{namespace}" if self.namespaced and namespace else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}" + (f"/{name}" if name else "")


class Api:
    def __init__(self, kubeconfig: Path) -> None:
        self.context, self.cluster, user = _read_kubeconfig(kubeconfig)
        self.server: str = self.cluster["server"].rstrip("/")
        self._headers = {"Authorization": f"Bearer {user['token']}"} if "token" in user else {}
        self._pool = urllib3.PoolManager(
            ssl_context=_tls(self.cluster, user), maxsize=16, retries=False, timeout=60
        )
        self._resources: dict[tuple[str, str], Resource] = {}

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str | None = None,
        **query: str,
    ) -> Any:
        """The parsed answer. A PATCH is a merge patch unless `content_type` says otherwise."""
        default = MERGE_PATCH if method == "PATCH" else "application/json"
        response = self._open(method, path, query, body, content_type or default, stream=False)
        is_json = "json" in response.headers.get("Content-Type", "")
        return response.json() if is_json else response.data.decode()

    def find(self, path: str) -> Object | None:
        try:
            found: Object = self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return found

    def watch(self, path: str, version: str, **query: str) -> Iterator[Object]:
        query |= {"watch": "true", "resourceVersion": version, "timeoutSeconds": "600"}
        response = self._open("GET", path, query, None, "application/json", stream=True)
        pending = b""
        try:
            for chunk in response.stream(None):
                *lines, pending = (pending + chunk).split(b"\n")
                yield from map(json.loads, lines)
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"The watch on {path} broke: {error}") from error
        finally:
            response.close()

    def resource(self, kind: str, api_version: str = "") -> Resource:
        """Finds a resource as kubectl does: `Deployment`, `deploy`, `widgets.example.com`."""
        key = (kind.lower(), api_version)
        if key not in self._resources:
            self._resources[key] = self._discover(*key)
        return self._resources[key]

    def _discover(self, kind: str, api_version: str) -> Resource:
        name, _, group = kind.partition(".")
        for version in [api_version] if api_version else self._versions(group):
            for entry in (self.find(_root(version)) or {}).get("resources", []):
                names = [entry["name"], entry["kind"].lower(), *entry.get("shortNames", [])]
                if name in names and "/" not in entry["name"]:
                    return Resource(version, entry["name"], entry["namespaced"])
        raise ApiError(404, f"the cluster serves no {kind} {api_version}".strip())

    def _versions(self, group: str) -> Iterator[str]:
        if not group:
            yield "v1"
        for entry in self.request("GET", "/apis")["groups"]:
            if group in ("", entry["name"]):
                yield entry["preferredVersion"]["groupVersion"]

    def _open(
        self,
        method: str,
        path: str,
        query: dict[str, str],
        body: object,
        content_type: str,
        *,
        stream: bool,
    ) -> urllib3.BaseHTTPResponse:
        try:
            response = self._pool.request(
                method,
                self.server + path + (f"?{urlencode(query)}" if query else ""),
                body=None if body is None else json.dumps(body).encode(),
                headers={**self._headers, "Content-Type": content_type, "User-Agent": "sandbox"},
                preload_content=not stream,
                timeout=660 if stream else 60,
            )
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"{self.server} does not answer: {error}") from error
        if response.status >= 400:
            try:
                message = response.json()["message"]
            except (ValueError, KeyError):
                message = response.data.decode(errors="replace")
            raise ApiError(response.status, message)
        return response


def write_kubeconfig(path: Path, *, name: str, cluster: Object, token: str) -> Path:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
    }
    path.touch(mode=0o600)
    path.write_text(yaml.safe_dump(config))
    return path


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _read_kubeconfig(path: Path) -> tuple[str, Object, Object]:
    """The current context's name, cluster and user, with the files that they name inlined."""
    try:
        config = yaml.safe_load(path.read_text())

        def entry(kind: str, name: str) -> Object:
            return dict({each["name"]: each[kind] for each in config[f"{kind}s"]}[name])

        context = entry("context", config["current-context"])
        cluster, user = entry("cluster", context["cluster"]), entry("user", context["user"])
        for section in (cluster, user):
            for key in {"certificate-authority", "client-certificate", "client-key"} & set(section):
                content = (path.parent / section.pop(key)).read_bytes()
                section[f"{key}-data"] = base64.b64encode(content).decode()
    except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
        raise SandboxError(f"{path} is no kubeconfig with a current context: {error}") from error
    if not {"token", "client-key-data"} & set(user):
        raise SandboxError(f"The sandbox needs a token or a client certificate in {path}.")
    return config["current-context"], cluster, user


def _tls(cluster: Object, user: Object) -> ssl.SSLContext:
    authority = base64.b64decode(cluster.get("certificate-authority-data", "")).decode()
    context = ssl.create_default_context(cadata=authority or None)
    if "client-key-data" in user:
        with tempfile.NamedTemporaryFile() as pair:  # ssl reads these only from a file
            for key in ("client-certificate-data", "client-key-data"):
                pair.write(base64.b64decode(user[key]) + b"\n")
            pair.flush()
            context.load_cert_chain(pair.name)
    return context
