"""Stand-ins on loopback for the services that Refloat talks to."""

import email
import email.policy
import json
import socket
import socketserver
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from refloat.sandbox.certificates import write_certificate


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(BaseHTTPRequestHandler):
    """Keeps each POST. Answers with the server's queued `answers`, then with 200."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append(Received(self.path, dict(self.headers), body))
        self.server.open.wait(60)
        status, headers = self.server.answers.pop(0) if self.server.answers else (200, {})
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(self.server.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


class MailReceiver(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 stand-in\r\n")
        while line := self.rfile.readline():
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                mail = email.message_from_bytes(text, policy=email.policy.default)
                self.server.received.append(mail)
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@pytest.fixture
def new_receiver(tmp_path):
    servers = []

    def start(*, tls=False, mail=False):
        server = ThreadingHTTPServer(("127.0.0.1", 0), MailReceiver if mail else Receiver)
        if tls:
            files = write_certificate(tmp_path, "receiver")
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(files.certificate, files.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.certificate = files.certificate
        server.received, server.answers, server.open = [], [], threading.Event()
        server.open.set()
        server.body = b"ok"
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.address}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.open.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()


@pytest.fixture
def loopback_only(monkeypatch, settings):
    """Apprise knows the real services' hosts. No test may reach one, whatever it changes."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"A test tried to reach {host}.")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setattr(socket, "getfqdn", lambda name="": "localhost")
    monkeypatch.setenv("no_proxy", "*")
    settings.REFLOAT_PUBLIC_URL = "https://refloat.test"
