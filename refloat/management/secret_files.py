"""A password or a token comes from a file: others can read a command's arguments."""

import sys
from pathlib import Path

from django.core.management import CommandError


def read_secret(name: str) -> str:
    data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    text = data.decode("utf-8-sig", errors="replace").strip()
    if not text or not text.isprintable() or "\ufffd" in text:
        raise CommandError(f"{name} must hold only the secret, on one line, saved as UTF-8.")
    return text
