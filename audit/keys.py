"""Where the keys live: in the environment, or in one owner-only file in the data folder."""

import hashlib
import hmac
import json
import os
import secrets
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.db.models import Model

from audit.fields import sealed_columns
from audit.models import Entry, KeyInUse
from audit.private_files import write_private

SHORTEST_KEY = 32
ID_BYTES = 8


class KeyProblem(ImproperlyConfigured):
    """A key is missing or wrong. The message says what to do, and nothing has been changed."""


@lru_cache(maxsize=64)
def derive(secret: str, purpose: str) -> bytes:
    return hmac.digest(secret.encode(), purpose.encode(), hashlib.sha256)


def key_id(secret: str) -> str:
    return derive(secret, "id")[:ID_BYTES].hex()


def new_key() -> str:
    return secrets.token_urlsafe(32)


@dataclass(frozen=True, repr=False)
class Keys:
    signing: str
    # The first encrypts; all decrypt.
    encryption: tuple[str, ...]
    # These sign nothing any more. Older audit entries are verified with them.
    old_signing: tuple[str, ...] = ()

    @property
    def ids(self) -> set[str]:
        return {key_id(secret) for secret in (self.signing, *self.encryption, *self.old_signing)}

    def to_json(self) -> str:
        return json.dumps({name: it for name, it in asdict(self).items() if it}, indent=2) + "\n"

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Keys":
        return _checked(stored["signing"], stored["encryption"], stored.get("old_signing", []))


def key_file() -> Path:
    return Path(settings.DATA_DIR, "keys.json")


def from_environment() -> bool:
    return bool(settings.REFLOAT_SIGNING_KEY or settings.REFLOAT_ENCRYPTION_KEYS)


def source() -> str:
    return (
        "REFLOAT_SIGNING_KEY and REFLOAT_ENCRYPTION_KEYS" if from_environment() else str(key_file())
    )


def current_keys() -> Keys:
    """Follows the file, so running processes pick up a rotation by themselves."""
    if from_environment():
        return _checked(
            settings.REFLOAT_SIGNING_KEY,
            settings.REFLOAT_ENCRYPTION_KEYS,
            settings.REFLOAT_OLD_SIGNING_KEYS,
        )
    path = key_file()
    try:
        try:
            status = path.stat()
        except FileNotFoundError:
            _make_first_keys(path)
            status = path.stat()
        if status.st_mode & 0o077 and status.st_uid == os.getuid():
            path.chmod(0o600)
        return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))
    except OSError as error:
        raise KeyProblem(f"Cannot use the key file {path}: {error.strerror}.") from error


def check_keys() -> None:
    """Run after migrating, before any work: stops a process whose keys are not this database's."""
    keys = current_keys()
    if missing := sorted(set(KeyInUse.objects.values_list("key_id", flat=True)) - keys.ids):
        hint = " A replaced signing key belongs in REFLOAT_OLD_SIGNING_KEYS." * from_environment()
        raise KeyProblem(
            f"This database was written with a key that is not in {source()} "
            f"(key id {', '.join(missing)}). Put that key back; nothing has been changed.{hint}"
        )
    KeyInUse.objects.bulk_create(
        [KeyInUse(key_id=key_id(secret)) for secret in (keys.signing, keys.encryption[0])],
        ignore_conflicts=True,
    )


@lru_cache(maxsize=4)
def _read(path: Path, version: tuple[int, ...]) -> Keys:
    try:
        return Keys.from_dict(json.loads(path.read_bytes()))
    except (ValueError, KeyError, TypeError):
        raise KeyProblem(
            f"The key file {path} is damaged. Restore it from a backup; nothing has been changed."
        ) from None


def _checked(signing: str, encryption: list[str], old_signing: list[str]) -> Keys:
    keys = (signing, *encryption, *old_signing)
    if not encryption or any(not isinstance(k, str) or len(k) < SHORTEST_KEY for k in keys):
        raise KeyProblem(
            f"{source()} must hold a signing key and an encryption key, each of at least "
            f"{SHORTEST_KEY} characters. `openssl rand -base64 32` makes one."
        )
    return Keys(signing, tuple(encryption), tuple(old_signing))


def _make_first_keys(path: Path) -> None:
    # Another process may have made the file and used it since the caller looked.
    if _database_needs_keys() and not path.exists():
        raise KeyProblem(
            f"The key file {path} is missing, and the database holds data that needs it. Restore "
            "the file, or set REFLOAT_SIGNING_KEY and REFLOAT_ENCRYPTION_KEYS to the keys that it "
            "held; nothing has been changed."
        )
    write_private(path, Keys(new_key(), (new_key(),)).to_json(), replace=False)


def _database_needs_keys() -> bool:
    tables = set(connection.introspection.table_names())
    models: set[type[Model]] = {KeyInUse, Entry, *(model for model, _ in sealed_columns())}
    return any(m._meta.db_table in tables and m._base_manager.exists() for m in models)
