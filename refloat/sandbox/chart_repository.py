"""A chart repository on loopback: packages and the index that Helm writes, served over HTTP."""

import functools
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from refloat.sandbox import programs


@dataclass(frozen=True)
class ChartRepository:
    folder: Path
    url: str

    def publish(self, chart: Path) -> Path:
        """Packages the chart's folder, and gives the package."""
        package = Path(self._helm("package", chart, "-d", self.folder).rpartition(": ")[2].strip())
        self._helm("repo", "index", self.folder)
        return package

    def _helm(self, *arguments: str | Path) -> str:
        command = [programs.helm(4), *arguments]
        environment = {"HOME": str(self.folder.parent)}
        return subprocess.check_output(command, env=environment, text=True)


@contextmanager
def chart_repository(folder: Path, *, authorization: str = "") -> Iterator[ChartRepository]:
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.headers.get("Authorization", "") == authorization:
                super().do_GET()
            else:
                self.send_error(401)

        def log_message(self, format: str, *args: object) -> None:
            pass

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "index.yaml").write_text("apiVersion: v1\nentries: {}\n")
    handler = functools.partial(Handler, directory=str(folder))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield ChartRepository(folder, f"http://127.0.0.1:{server.server_address[1]}")
        finally:
            server.shutdown()
