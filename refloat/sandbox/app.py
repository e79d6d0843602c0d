"""Drives one release with the real helm, and looks at what that did to the cluster."""

import base64
import gzip
import json
import os
import re
import shutil
import subprocess
import textwrap
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from refloat.sandbox import programs
from refloat.sandbox.api import ApiError, Object
from refloat.sandbox.cluster import Cluster
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.processes import Child
from refloat.sandbox.waiting import wait_for

Manifests = str | Object


@dataclass(frozen=True)
class Helm:
    major: int

    @property
    def path(self) -> Path:
        return programs.helm(self.major)

    @property
    def client_side(self) -> list[str]:
        """The flags that make it merge on the client, as Helm 3 always does."""
        return [] if self.major == 3 else ["--server-side=false"]

    @property
    def force(self) -> list[str]:
        """The flags that make it PUT each rendered object."""
        return ["--force"] if self.major == 3 else ["--force-replace", *self.client_side]


class App:
    """A release in an existing namespace. Its charts are kept under `folder`."""

    def __init__(
        self, cluster: Cluster, namespace: str, helm: Helm, folder: Path, *, name: str = "app"
    ) -> None:
        self.cluster = cluster
        self.api = cluster.api
        self.namespace = namespace
        self.helm = helm
        self.folder = folder
        self.name = name
        self.charts: dict[str, Path] = {}
        self.latest: Path | None = None
        self.environment = {
            **{key: value for key, value in os.environ.items() if not key.startswith("HELM_")},
            "KUBECONFIG": str(cluster.kubeconfig),
            "KUBECACHEDIR": str(folder / "cache"),
            **{f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
            "GOGC": "400",  # both programs are short-lived
        }
        # Given to each install and upgrade.
        self.flags: list[str] = []
        self._outside: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def id(self) -> str:
        """As Refloat's API names the release."""
        return f"{self.cluster.name}/{self.namespace}/{self.name}"

    # Charts and Helm

    def chart(
        self, version: str, *manifests: Manifests, files: Mapping[str, str] | None = None
    ) -> Path:
        """Writes a chart of these templates (text or objects); `deploy` uses the latest."""
        chart = self.folder / "charts" / version
        shutil.rmtree(chart, ignore_errors=True)
        about = {"apiVersion": "v2", "name": self.name, "version": version, "appVersion": version}
        contents = {"Chart.yaml": yaml.safe_dump(about), "templates/all.yaml": _text(manifests)}
        for name, content in {**contents, **(files or {})}.items():
            (chart / name).parent.mkdir(parents=True, exist_ok=True)
            (chart / name).write_text(content)
        self.charts[version] = self.latest = chart
        return chart

    def run_helm(self, *arguments: str | Path, fails: bool = False) -> str:
        """Its output; or with `fails`, its error. The other outcome raises."""
        return self._run([self.helm.path, *arguments, "-n", self.namespace], fails=fails)

    def deploy(self, *flags: str) -> str:
        return self.run_helm(*self._upgrade(), *flags)

    def deploy_fails(self, *flags: str, because: str = "") -> str:
        """Helm's error, in which the pattern `because` has to occur."""
        return _expect(because, self.run_helm(*self._upgrade(), *flags, fails=True))

    def deploy_killed(self, *flags: str, when: Callable[[], object]) -> None:
        """Starts to deploy, and kills Helm as soon as `when` holds."""
        command = [self.helm.path, *self._upgrade(), *flags, "-n", self.namespace]
        helm = Child(command, log=self.folder / "killed.log", env=self.environment)
        try:
            wait_for(lambda: when() or not helm.running, what="the moment to kill Helm")
            if not helm.running:
                raise SandboxError(f"Helm ended before it could be killed:\n{helm.last_words()}")
        finally:
            helm.kill()

    def rollback(self, revision: int, *flags: str) -> str:
        return self.run_helm("rollback", self.name, str(revision), *flags)

    def rollback_fails(self, revision: int, *flags: str, because: str = "") -> str:
        error = self.run_helm("rollback", self.name, str(revision), *flags, fails=True)
        return _expect(because, error)

    def template(self, *flags: str) -> str:
        return self.run_helm("template", self.name, self._latest(), *flags)

    def history(self) -> list[Object]:
        """As `helm history` prints it, oldest first."""
        entries: list[Object] = json.loads(self.run_helm("history", self.name, "-o", "json"))
        return entries

    def records(self) -> list[Object]:
        """The stored revisions, decoded, oldest first."""
        secrets = self.objects("secrets", f"owner=helm,name={self.name}")
        packed = (base64.b64decode(base64.b64decode(each["data"]["release"])) for each in secrets)
        records = [json.loads(gzip.decompress(each)) for each in packed]
        return sorted(records, key=lambda record: record["version"])

    def statuses(self) -> list[str]:
        return [record["info"]["status"] for record in self.records()]

    def rewrite_record(self, record: Object, *, at: datetime | None = None) -> None:
        """Stores an edited revision over the original, labelled as written `at` that time."""
        labels = {"status": record["info"]["status"]}
        if at:
            labels |= dict.fromkeys(("createdAt", "modifiedAt"), str(int(at.timestamp())))
        packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode())))
        patch = {
            "metadata": {"labels": labels},
            "data": {"release": packed.decode()},
        }
        self.patch("secret", f"sh.helm.release.v1.{self.name}.v{record['version']}", patch)

    def forget_discovery(self) -> None:
        """Helm and kubectl remember the cluster's kinds for hours."""
        shutil.rmtree(self.folder / "cache", ignore_errors=True)

    # Objects. A kind is named as for kubectl: "deployment", "pvc", "widgets.example.com".

    def kubectl(self, *arguments: str, stdin: str | None = None, fails: bool = False) -> str:
        command: list[str | Path] = [programs.kubectl(), "-n", self.namespace, *arguments]
        return self._run(command, fails=fails, stdin=stdin)

    def path(self, kind: str, name: str | None = None, *, namespace: str | None = None) -> str:
        return self.api.resource(kind).path(namespace or self.namespace, name)

    def get(self, kind: str, name: str, *, namespace: str | None = None) -> Object:
        found: Object = self.api.request("GET", self.path(kind, name, namespace=namespace))
        return found

    def find(self, kind: str, name: str, *, namespace: str | None = None) -> Object | None:
        return self.api.find(self.path(kind, name, namespace=namespace))

    def objects(self, kind: str, selector: str = "") -> list[Object]:
        listing = self.api.request("GET", self.path(kind), labelSelector=selector)
        return list(listing["items"])

    def uid(self, kind: str, name: str, *, namespace: str | None = None) -> str:
        return str(self.get(kind, name, namespace=namespace)["metadata"]["uid"])

    def uids(self, kind: str, selector: str = "") -> dict[str, str]:
        """By name."""
        listed = (each["metadata"] for each in self.objects(kind, selector))
        return {metadata["name"]: metadata["uid"] for metadata in listed}

    def create(self, *manifests: Manifests, manager: str = "kubectl-create") -> list[Object]:
        """Creates objects behind Helm's back. `clean_up` deletes the cluster-scoped ones."""
        created = []
        for body in filter(None, yaml.safe_load_all(_text(manifests))):
            resource = self.api.resource(body["kind"], body["apiVersion"])
            path = resource.path(body["metadata"].get("namespace", self.namespace))
            created.append(self.api.request("POST", path, body, fieldManager=manager))
            if not resource.namespaced:
                self._outside.append(f"{path}/{created[-1]['metadata']['name']}")
            if body["kind"] == "CustomResourceDefinition":
                self._wait_until_served(body["spec"])
        return created

    def patch(self, kind: str, name: str, patch: Object, *, manager: str = "kubectl-patch") -> Any:
        """A merge patch."""
        return self.api.request("PATCH", self.path(kind, name), patch, fieldManager=manager)

    def delete(self, kind: str, name: str) -> None:
        """Returns once the object is gone."""
        path = self.path(kind, name)
        options = {"propagationPolicy": "Background"}
        uid = self.uid(kind, name)
        self.api.request("DELETE", path, options)
        wait_for(
            lambda: (self.api.find(path) or {}).get("metadata", {}).get("uid") != uid,
            what=f"{kind} {name} to go",
        )

    def ready_endpoints(self, service: str) -> int:
        slices = self.objects("endpointslices", f"kubernetes.io/service-name={service}")
        endpoints = [endpoint for each in slices for endpoint in each.get("endpoints") or []]
        return sum(bool(endpoint["conditions"].get("ready")) for endpoint in endpoints)

    def wait_ready(self, timeout: float = 60) -> None:
        """Until the namespace's workloads have rolled out and its claims are bound."""

        def unready() -> list[str]:
            return [
                f"{kind}/{each['metadata']['name']}"
                for kind, is_ready in READY.items()
                for each in self.objects(kind)
                if not is_ready(each)
            ]

        try:
            wait_for(lambda: not unready(), timeout)
        except TimeoutError:
            raise TimeoutError(f"Not ready after {timeout:g} s: {unready()}") from None

    def clean_up(self) -> None:
        for path in reversed(self._outside):
            with suppress(ApiError):
                self.api.request("DELETE", path)

    def _wait_until_served(self, definition: Object) -> None:
        def served() -> bool:
            try:
                path = self.path(f"{definition['names']['plural']}.{definition['group']}")
            except ApiError:
                return False
            return bool(self.api.find(path))

        wait_for(served, what=f"the new kind {definition['names']['kind']}")

    def _latest(self) -> Path:
        if self.latest is None:
            raise SandboxError("Write a chart first.")
        return self.latest

    def _upgrade(self) -> list[str | Path]:
        return ["upgrade", "--install", self.name, self._latest(), *self.flags]

    def _run(self, command: list[str | Path], *, fails: bool, stdin: str | None = None) -> str:
        result = subprocess.run(
            command, env=self.environment, input=stdin or "", capture_output=True, text=True
        )
        if bool(result.returncode) != fails:
            line = " ".join([Path(command[0]).name, *map(str, command[1:])])
            verdict = "should have failed" if fails else "failed"
            raise SandboxError(f"`{line}` {verdict}:\n{result.stdout}{result.stderr}")
        return result.stderr if fails else result.stdout


def _expect(pattern: str, error: str) -> str:
    if not re.search(pattern, error):
        raise SandboxError(f"Helm should have failed with {pattern!r}, but said:\n{error}")
    return error


def _text(manifests: tuple[Manifests, ...]) -> str:
    def text(manifest: Manifests) -> str:
        if isinstance(manifest, str):
            return textwrap.dedent(manifest).strip("\n") + "\n"
        # Through JSON, so that a shared dict does not become a YAML alias.
        return yaml.safe_dump(json.loads(json.dumps(manifest)), sort_keys=False)

    return "---\n".join(map(text, manifests))


def _observed(workload: Object) -> bool:
    return bool(workload["status"].get("observedGeneration") == workload["metadata"]["generation"])


def _replicas_ready(workload: Object) -> bool:
    serving = "availableReplicas" if workload["spec"].get("minReadySeconds") else "readyReplicas"
    counts = ("replicas", "updatedReplicas", serving)
    wanted = workload["spec"]["replicas"]
    return _observed(workload) and all(workload["status"].get(key, 0) == wanted for key in counts)


def _daemons_ready(workload: Object) -> bool:
    status = workload["status"]
    counts = ("updatedNumberScheduled", "numberReady")
    wanted = status["desiredNumberScheduled"]
    return _observed(workload) and all(status.get(key, 0) == wanted for key in counts)


READY: dict[str, Callable[[Object], bool]] = {
    "deployments": _replicas_ready,
    "statefulsets": _replicas_ready,
    "daemonsets": _daemons_ready,
    "persistentvolumeclaims": lambda claim: claim["status"].get("phase") == "Bound",
}
