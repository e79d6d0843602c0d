"""Text from a cluster, made fit for a database."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str, limit: int) -> str:
    """PostgreSQL refuses NUL, and no database takes half a surrogate pair."""
    return _UNSTORABLE.sub("\ufffd", text[:limit])
