"""Narrows a refused change down to its fields, by dry-runs of parts of it."""

from collections.abc import Callable
from itertools import groupby

from releases.kube.client import Reply
from releases.kube.fields import Path

# Past this many dry-runs, a refused group is no longer taken apart.
MAX_PROBES = 200


def refused_paths(
    paths: list[Path],
    attempt: Callable[[list[Path]], Reply],
    is_dependent: Callable[[Reply], bool],
) -> dict[Path, Reply]:
    """The fewest of `paths` that must keep their live value, each with its refusal.

    `attempt` rehearses the change with the given paths held back. `is_dependent` tells a refusal
    that only came from taking the change apart, as when labels move without their selector.
    """
    held = list(paths)
    refused: dict[Path, Reply] = {}
    probes = 0

    def release(group: list[Path]) -> Reply:
        nonlocal held, probes
        probes += 1
        released = set(group)
        rest = [path for path in held if path not in released]
        reply = attempt(rest)
        if reply.ok:
            held = rest
        return reply

    def narrow(group: list[Path]) -> None:
        for part in _branches(group):
            if not (reply := release(part)).ok:
                if len(part) == 1 or probes > MAX_PROBES:
                    refused.update(dict.fromkeys(part, reply))
                else:
                    narrow(part)

    narrow(paths)
    dependent = [path for path in held if is_dependent(refused[path])]
    if dependent and not release(dependent).ok and len(dependent) > 1:
        for path in dependent[:MAX_PROBES]:
            release([path])
    return {path: refused[path] for path in held}


def _branches(paths: list[Path]) -> list[list[Path]]:
    """Grouped at the first step in which they differ."""
    for depth in range(1, max(map(len, paths), default=0) + 1):
        groups = [list(group) for _, group in groupby(paths, key=lambda path: path[:depth])]
        if len(groups) > 1:
            return groups
    return [[path] for path in paths]
