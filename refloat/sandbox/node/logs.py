"""The one kubelet endpoint that the API server needs for `kubectl logs`."""

import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from refloat.sandbox.api import Api
from refloat.sandbox.certificates import write_certificate
from refloat.sandbox.node import containers

# Gives the text that a pod's containers print.
LOG = "sandbox.refloat.invalid/log"


def log_server(api: Api, folder: Path) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            text = _log(api, url.path)
            if text is None:
                self.send_error(404)
                return
            lines = text.splitlines(keepends=True)
            tail = int(parse_qs(url.query).get("tailLines", [len(lines)])[0])
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write("".join(lines[max(len(lines) - tail, 0) :]).encode())

    files = write_certificate(folder, "kubelet")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(files.certificate, files.key)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    return server


def _log(api: Api, path: str) -> str | None:
    match path.split("/"):
        case ["", "containerLogs", namespace, name, container]:
            pod = api.find(f"/api/v1/namespaces/{namespace}/pods/{name}")
        case _:
            return None
    if not pod:
        return None
    for key in ("initContainerStatuses", "containerStatuses"):
        for status in pod["status"].get(key, []):
            if status["name"] == container and (
                "waiting" not in status["state"] or status["restartCount"]
            ):
                return pod["metadata"].get("annotations", {}).get(LOG) or containers.log(status)
    return None
