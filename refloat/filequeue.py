"""Celery's file-system broker, made safe against a crash in the middle of a write.

Kombu's own writes a message in place, so a worker can read it empty or torn, and dies of that.
"""

import logging
import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils import json

log = logging.getLogger(__name__)


class Channel(virtual.Channel):
    """One file a message. Routes stay in memory: every process declares the same single queue."""

    @property
    def folder(self) -> Path:
        client: Any = self.connection.client
        folder = Path(client.transport_options["folder"])
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        draft = self.folder / f"{time.time_ns()}_{uuid.uuid4().hex}.{queue}.draft"
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(message))
        draft.rename(draft.with_suffix(".msg"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in self._waiting(queue):
            try:
                content = path.read_bytes()
                # Of several workers, the one whose unlink succeeds has the message.
                path.unlink()
            except OSError:
                continue
            try:
                message = json.loads(content)
                self.Message(message, channel=self)
            except Exception:
                log.warning("Dropped the unreadable queue file %s.", path.name)
            else:
                return message
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._waiting(queue))

    def _purge(self, queue: str) -> int:
        waiting = self._waiting(queue)
        for path in waiting:
            path.unlink(missing_ok=True)
        return len(waiting)

    def _waiting(self, queue: str) -> list[Path]:
        return sorted(self.folder.glob(f"*.{queue}.msg"))


class Transport(filesystem.Transport):
    Channel = Channel  # type: ignore[assignment]
    implements = virtual.Transport.implements.extend(exchange_type=frozenset(["direct"]))
