"""The ways into the node. None leads out of it."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from refloat.sandbox.errors import SandboxError

DONE = "done"


def forward(listener: socket.socket, port: int) -> None:
    """Joins each connection to a listener on the host's loopback with this port on ours."""

    def join(outer: socket.socket) -> None:
        with socket.create_connection(("127.0.0.1", port)) as inner:
            answers = threading.Thread(target=_copy, args=[inner, outer], daemon=True)
            answers.start()
            _copy(outer, inner)
            answers.join()

    _serve(listener, join)


def hand_out_sockets(listener: socket.socket) -> None:
    """Sends each caller a new TCP socket, which stays in our network wherever it is used."""

    def hand_out(caller: socket.socket) -> None:
        with socket.socket() as ours:
            socket.send_fds(caller, [b"."], [ours.fileno()])

    _serve(listener, hand_out)


def take_files(listener: socket.socket, use: Callable[[IO[bytes]], None]) -> None:
    """Each caller sends an open file, and is answered with DONE or with what went wrong."""

    def take(caller: socket.socket) -> None:
        with open(socket.recv_fds(caller, 1, 1)[1][0], "rb") as file:
            try:
                use(file)
            except SandboxError as error:
                caller.sendall(str(error).encode())
            else:
                caller.sendall(DONE.encode())

    _serve(listener, take)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    def answer(connection: socket.socket) -> None:
        with connection, suppress(OSError):
            handle(connection)

    def accept() -> None:
        while True:
            threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
