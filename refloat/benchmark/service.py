"""A real `refloat serve` with a data folder of its own, measured from outside."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

import urllib3

from refloat.sandbox.cluster import Cluster
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.processes import Child, free_ports, module_command, module_environment

T = TypeVar("T")
TIMEOUT = 3600


class BenchmarkError(SandboxError):
    pass


class Service:
    def __init__(self, parent: Path, cluster: Cluster, *, database_url: str = "") -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="refloat-", dir=parent))
        self.url = f"http://127.0.0.1:{free_ports(1)[0]}"
        self.token = ""
        inherited = module_environment().items()
        self._env = {
            **{name: value for name, value in inherited if not name.startswith("REFLOAT_")},
            # As when it is installed, its code is compiled only once.
            "PYTHONDONTWRITEBYTECODE": "",
            "KUBECONFIG": str(cluster.kubeconfig),
            "HELM_DRIVER": "secret",
            "REFLOAT_DATA_DIR": str(self.folder / "data"),
            "REFLOAT_DATABASE_URL": database_url,
        }
        self._http = urllib3.PoolManager(maxsize=64, retries=False, timeout=120)
        self._child: Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._child:
            self._child.kill()

    @property
    def log(self) -> str:
        return (self.folder / "serve.log").read_text(errors="replace")

    def run_client(self, *arguments: str) -> str:
        return self.run(*arguments, REFLOAT_URL=self.url, REFLOAT_TOKEN=self.token)

    def run(self, *arguments: str | Path, **env: str) -> str:
        command = module_command("refloat", *arguments)
        done = subprocess.run(command, env=self._env | env, capture_output=True, text=True)
        if done.returncode:
            raise BenchmarkError(f"`refloat {arguments[0]}` failed:\n{done.stderr}")
        return done.stdout.strip()

    def evaluate(self, function: str, *arguments: object) -> Any:
        """Calls a function of `refloat.benchmark.inside` with this service's settings."""
        call = f"inside.{function}(*{arguments!r})"
        code = f"import json; from refloat.benchmark import inside; print(json.dumps({call}))"
        return json.loads(self.run("shell", "--no-imports", "-c", code).splitlines()[-1])

    def start(self, **settings: str) -> None:
        self._env |= settings
        command = module_command("refloat", "serve", "--bind", self.url.removeprefix("http://"))
        self._child = Child(command, log=self.folder / "serve.log", env=self._env)
        # Not beforehand, which would spare `serve` the creation of the tables.
        self.token = self.token or self.run("token", "benchmark", "--role", "admin")

    def stop(self) -> None:
        if child := self._child:
            os.kill(child.pid, signal.SIGTERM)
            self._child = None
            self.until(lambda: not child.running)
            child.kill()

    def request(
        self, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> urllib3.BaseHTTPResponse:
        return self._http.request(
            "GET" if body is None else "POST",
            path if path.startswith(self.url) else self.url + path,
            json=body,
            headers=headers or {"Authorization": f"Bearer {self.token}"},
        )

    def api(self, path: str, body: object = None, *, token: str = "") -> Any:
        headers = {"Authorization": f"Bearer {token or self.token}"}
        answer = self.request(path if "://" in path else f"/api/v1/{path}", body, headers)
        if answer.status >= 300:
            raise BenchmarkError(f"{path} answered {answer.status}: {answer.data[:500]!r}")
        return answer.json()

    def failed_releases(self) -> list[str]:
        found, path = [], "releases/?health=failed"
        while path:
            page = self.api(path)
            found += [each["id"] for each in page["results"]]
            path = page["next"]
        return found

    def until(self, condition: Callable[[], T | None], *, every: float = 0.05) -> T:
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            if self._child and not self._child.running:
                raise BenchmarkError(f"Refloat has stopped:\n{self._child.last_words()}")
            try:
                if result := condition():
                    return result
            except urllib3.exceptions.NewConnectionError:
                pass
            time.sleep(every)
        raise BenchmarkError("Refloat did not reach the expected state within an hour.")

    def is_synced(self, after: datetime | None = None) -> bool:
        clusters = self.api("clusters/")["results"]
        if errors := [each["error"] for each in clusters if each["error"]]:
            raise BenchmarkError(errors[0])
        times = [each["synced_at"] for each in clusters]
        return bool(times) and all(
            each and (after is None or datetime.fromisoformat(each) > after) for each in times
        )

    def wait_until_synced(self, *, after: datetime | None = None) -> None:
        self.until(lambda: self.is_synced(after), every=0.25)

    def mirror_peak_bytes(self) -> int:
        pid = re.findall(r"Started the mirror process.*child\W+(\d+)", self.log)[-1]
        status = Path(f"/proc/{pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
