"""The chain's end, noted outside the database: what shows that its tail was cut off."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from django.conf import settings
from django.db import DatabaseError
from django.utils.module_loading import import_string

from audit.models import Entry
from audit.private_files import locked, write_private

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    length: int
    digest: str

    def __str__(self) -> str:
        return f"{self.length}:{self.digest}"

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        found = re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip())
        if not found:
            raise ValueError("a checkpoint reads NUMBER:DIGEST")
        return cls(int(found[1]), found[2])


class SharedCheckpoint(Protocol):
    """Where processes that share no disk keep it. It outlives each of them."""

    def read(self) -> str: ...

    def clear(self) -> None: ...

    def follow_trail(self) -> None: ...


def shared_checkpoint() -> SharedCheckpoint | None:
    keeper = settings.AUDIT_SHARED_CHECKPOINT
    return import_string(keeper)() if keeper else None


def checkpoint_file() -> Path | None:
    return Path(settings.REFLOAT_AUDIT_CHECKPOINT) if settings.REFLOAT_AUDIT_CHECKPOINT else None


def read_checkpoint(path: Path) -> Checkpoint | None:
    try:
        return Checkpoint.parse(path.read_text(encoding="utf-8"))
    except FileNotFoundError:
        return None


def note_committed(entry: Entry) -> None:
    """Never fails the action that the entry records: that has been committed."""
    reached = Checkpoint(entry.pk, entry.digest)
    # Structured logs are collected elsewhere, which makes them a second keeper; a terminal is not.
    level = logging.INFO if settings.REFLOAT_LOG_FORMAT == "json" else logging.DEBUG
    logger.log(level, "audit %s", entry.action, extra={"checkpoint": str(reached)})
    if path := checkpoint_file():
        try:
            _advance(path, reached)
        except (OSError, ValueError, DatabaseError) as error:
            # As text: given the error itself, the log would show only its type.
            logger.error("The audit checkpoint %s was not updated: %s", path, str(error))


def require_still_there(kept: Checkpoint) -> None:
    """Moving a checkpoint on regardless would let new entries cover up a cut."""
    if not Entry.objects.filter(pk=kept.length, digest=kept.digest).exists():
        raise ValueError(f"the trail has lost entry {kept.length}; run `refloat audit verify`")


def _advance(path: Path, reached: Checkpoint) -> None:
    with locked(path):
        kept = read_checkpoint(path)
        if kept:
            require_still_there(kept)
        if not kept or kept.length < reached.length:
            write_private(path, f"{reached}\n")
