"""Where a process listens."""

import errno
import socket
from dataclasses import dataclass
from typing import Self

from django.core.management import CommandError


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """HOST:PORT, [IPV6]:PORT, or a port alone, which means loopback."""
        host, _, port = text.rpartition(":")
        bracketed = host.startswith("[") and host.endswith("]")
        valid_port = port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536
        if not valid_port or "/" in host or (":" in host and not bracketed):
            raise CommandError(f"Cannot listen on {text!r}: give HOST:PORT, as in 127.0.0.1:8000.")
        return cls(host.strip("[]") or "127.0.0.1", int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """How a browser on this machine reaches it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{Address(host, self.port)}"

    def claim(self) -> socket.socket:
        """A bound socket that refuses connections until someone listens on it."""
        claimed = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        claimed.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            claimed.bind((self.host, self.port))
        except OSError as error:
            claimed.close()
            reason = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise CommandError(
                f"Cannot listen on {self}: {reason}. Choose another address with --bind."
            ) from None
        return claimed

    @classmethod
    def of(cls, bound: socket.socket) -> Self:
        return cls(*bound.getsockname()[:2])
