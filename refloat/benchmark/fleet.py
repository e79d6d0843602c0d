"""Fills a cluster with release records and their workloads. Helm itself would need hours."""

import base64
import json
import random
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any

from refloat.benchmark.service import BenchmarkError
from refloat.sandbox import objects
from refloat.sandbox.api import Object
from refloat.sandbox.cluster import Cluster
from releases.compare.objects import marked
from releases.helm.manifest import Document, render_manifest
from releases.helm.record import Record, encode
from releases.helm.storage import Storage

REVISIONS = 10
WORKLOADS = 3
FAILED_EVERY = 50
RELEASES_A_NAMESPACE = 20
READY_TIMEOUT = 1800
INSTALLED = datetime(2024, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Fleet:
    """Releases are numbered from 0; the newest revision of every fiftieth has failed."""

    cluster: Cluster
    record_bytes: int
    replicas: int = 1

    def add(self, numbers: range) -> None:
        for namespace in sorted({namespace_of(number) for number in numbers}):
            if not self.cluster.api.find(f"/api/v1/namespaces/{namespace}"):
                body = {"metadata": {"name": namespace}}
                self.cluster.api.request("POST", "/api/v1/namespaces", body)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._add_release, numbers))
            for kind in ("ConfigMap", "Secret", "ServiceAccount", "Deployment"):
                list(pool.map(partial(self._create, kind), numbers))
            self.wait_until_ready(numbers)
            # Last, so that the endpoints of each are written only once.
            list(pool.map(partial(self._create, "Service"), numbers))
        self._wait_for_endpoints(numbers)

    def wait_until_ready(self, numbers: range) -> None:
        def is_ready(deployment: Object) -> bool:
            return bool(deployment["status"].get("availableReplicas"))

        self._wait_for_all(numbers, "/apis/apps/v1/namespaces/{}/deployments", is_ready)

    def body(self, number: int, revision: int, status: str) -> dict[str, Any]:
        record = _record(number, revision, status, self.record_bytes)
        return Storage("secret", record.namespace).body(record)

    def store(self, body: dict[str, Any]) -> None:
        path = Storage("secret", body["metadata"]["namespace"]).collection_path
        self.cluster.api.request("POST", path, body)

    def _create(self, kind: str, number: int) -> None:
        name, namespace = name_of(number), namespace_of(number)
        path = self.cluster.api.resource(kind).path(namespace)
        for each in _resources(_components(self.record_bytes)):
            if each["kind"] == kind:
                body = json.loads(_filled(json.dumps(each), name, f"1.{REVISIONS}.0"))
                if kind == "Deployment":
                    body["spec"]["replicas"] = self.replicas
                self.cluster.api.request("POST", path, marked(body, name, namespace))

    def _wait_for_endpoints(self, numbers: range) -> None:
        path = "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices"
        self._wait_for_all(numbers, path, lambda each: bool(each.get("endpoints")))

    def _wait_for_all(self, numbers: range, path: str, is_ready: Callable[[Object], bool]) -> None:
        def enough(namespace: str, releases: int) -> bool:
            items = self.cluster.api.request("GET", path.format(namespace))["items"]
            workloads = min(_components(self.record_bytes), WORKLOADS)
            return len(items) >= releases * workloads and all(map(is_ready, items))

        if not self.replicas:
            return
        for namespace, releases in Counter(map(namespace_of, numbers)).items():
            deadline = time.monotonic() + READY_TIMEOUT
            while not enough(namespace, releases):
                if time.monotonic() > deadline:
                    raise BenchmarkError(f"The workloads in {namespace} did not become ready.")
                time.sleep(1)

    def _add_release(self, number: int) -> None:
        last = ["superseded", "deployed"] if number % FAILED_EVERY else ["deployed", "failed"]
        for revision, status in enumerate(["superseded"] * (REVISIONS - 2) + last, 1):
            self.store(self.body(number, revision, status))


def failed_among(releases: int) -> int:
    return len(range(0, releases, FAILED_EVERY))


def namespace_of(number: int) -> str:
    return f"team-{number // RELEASES_A_NAMESPACE:04}"


def name_of(number: int) -> str:
    return f"app-{number:05}"


def _record(number: int, revision: int, status: str, size: int) -> Record:
    return _assemble(number, revision, status, size, _templates_for(size))


@cache
def _templates_for(size: int) -> int:
    """How many template files bring a stored record to this size."""
    count = 0
    while len(encode(_assemble(0, 1, "deployed", size, count))) < size:
        count += 1
    return count


def _assemble(number: int, revision: int, status: str, size: int, templates: int) -> Record:
    name = name_of(number)
    failure = (
        f'Upgrade "{name}" failed: cannot patch "{name}-0" with kind Deployment: Deployment.apps '
        f'"{name}-0" is invalid: spec.selector: Invalid value: {{}}: field is immutable'
    )
    version = f"1.{revision}.0"
    return Record(
        {
            "name": name,
            "namespace": namespace_of(number),
            "version": revision,
            "info": {
                "status": status,
                "description": failure if status == "failed" else "Upgrade complete",
                "first_deployed": INSTALLED.isoformat(),
                "last_deployed": (INSTALLED + timedelta(days=revision)).isoformat(),
            },
            "chart": {
                "metadata": {"apiVersion": "v2", "name": "app", "version": version},
                "templates": [_template(index) for index in range(templates)],
                "values": {f"option{index}": {"enabled": False} for index in range(size // 200)},
            },
            "config": {"image": {"tag": version}},
            "manifest": _filled(_manifest(_components(size)), name, version),
        }
    )


def _components(record_bytes: int) -> int:
    return max(1, record_bytes // 5000)


def _filled(text: str, name: str, version: str) -> str:
    return text.replace("NAME", name).replace("VERSION", version)


@cache
def _manifest(components: int) -> str:
    documents = (Document(body, "app/templates/all.yaml") for body in _resources(components))
    return render_manifest(documents)


@cache
def _resources(components: int) -> list[Object]:
    """Four a component."""
    bodies = []
    for index in range(components):
        name = f"NAME-{index}"
        env = [{"name": f"OPTION_{it}", "value": _prose(it, 2)} for it in range(20)]
        bodies += [
            objects.secret(name, password=f"NAME-{_prose(index, 2)}"),
            objects.config_map(name, **{"app.conf": _prose(index, 100)}),
        ]
        if index < WORKLOADS:
            deployment = objects.deployment(name, "VERSION", container={"env": env})
            bodies += [objects.service(name), deployment]
        else:
            options = {each["name"]: each["value"] for each in env}
            account = objects.named("v1", "ServiceAccount", name)
            bodies += [account, objects.config_map(f"{name}-options", **options)]
    return bodies


@cache
def _template(index: int) -> dict[str, str]:
    data = base64.b64encode(_prose(1000 + index, 100).encode()).decode()
    return {"name": f"templates/part-{index}.yaml", "data": data}


def _prose(seed: int, words: int) -> str:
    """Text that compresses about as well as a chart's."""
    letters = random.Random(0)
    vocabulary = ["".join(letters.choices("etaoinshrdlu", k=7)) for _ in range(150)]
    return " ".join(random.Random(seed).choices(vocabulary, k=words))
