"""Finds the exact fields that cannot change, by rehearsing the changes a part at a time."""

from dataclasses import dataclass, field

from releases.compare.trial import Attempt, Trial
from releases.kube.fields import Path, differences, is_under, overlap, value_at, with_value
from releases.kube.identity import Json

# Past this many dry-runs, a part that is refused is kept whole.
MAX_PROBES = 150


@dataclass(frozen=True)
class Probed:
    # The fields that the refusal is about, each with the server's words.
    immutable: dict[Path, str]
    # Those, and the fields that cannot change without them, such as the labels under a selector.
    kept: tuple[Path, ...] = ()
    # The write of everything else. None if even that is refused.
    attempt: Attempt | None = None
    obj: Json = field(default_factory=dict, repr=False)


def probe(trial: Trial, refused: Attempt) -> Probed:
    changes = list(differences(trial.now, trial.foreseen))
    search = _Search(trial, changes)
    if not search.passed.ok:
        return Probed(_flagged(dict.fromkeys(changes, refused), refused))
    search.split(())
    flagged = _flagged(search.kept, refused)
    # What was refused only for want of its fellows may pass together with them.
    if fellows := [path for path in search.kept if path not in flagged]:
        search.accept(*fellows)
    return Probed(flagged, tuple(search.kept), search.passed, search.obj)


class _Search:
    def __init__(self, trial: Trial, changes: list[Path]) -> None:
        self._trial = trial
        self._changes = changes
        self._probes = 0
        self.obj = trial.now
        self.passed = trial.patch_to(trial.now)
        self.kept: dict[Path, Attempt] = {}

    def split(self, path: Path) -> None:
        under = [each for each in self._changes if is_under(each, path)]
        for part in dict.fromkeys(each[: len(path) + 1] for each in under):
            inside = [each for each in under if is_under(each, part)]
            if (attempt := self.accept(part)).ok:
                continue
            if len(inside) == 1 or self._probes > MAX_PROBES:
                self.kept |= dict.fromkeys(inside, attempt)
            else:
                self.split(part)

    def accept(self, *paths: Path) -> Attempt:
        obj = self.obj
        for path in paths:
            obj = with_value(obj, path, value_at(self._trial.foreseen, path))
        self._probes += 1
        if (attempt := self._trial.patch_to(obj)).ok:
            self.obj, self.passed = obj, attempt
            self.kept = {path: each for path, each in self.kept.items() if path not in paths}
        return attempt


def _flagged(kept: dict[Path, Attempt], refused: Attempt) -> dict[Path, str]:
    """Narrows down to those refused for the same cause, then to those that the server names."""

    def marks(attempt: Attempt) -> set[tuple[str, str]]:
        return {(each.get("field", ""), each.get("reason", "")) for each in attempt.causes}

    def is_named(path: Path) -> bool:
        named = (*refused.refused_paths, *kept[path].refused_paths)
        return any(overlap(_shape(path), _shape(each)) for each in named)

    named = [path for path in kept if is_named(path)] or list(kept)
    headless = [path for path in named if path[-1] == "clusterIP"]
    alike = [path for path in named if marks(kept[path]) & marks(refused)]
    return {path: _words(path, kept[path]) for path in [*alike, *headless] or named}


def _shape(path: Path) -> Path:
    """Without list positions, which the server counts its own way. It also names a Service's
    `clusterIP` by its plural."""
    return tuple(step.replace("clusterIPs", "clusterIP") for step in path if isinstance(step, str))


def _words(path: Path, attempt: Attempt) -> str:
    pairs = zip(
        [it for it in attempt.causes if it.get("field")], attempt.refused_paths, strict=True
    )
    about = [cause["message"] for cause, named in pairs if overlap(_shape(path), _shape(named))]
    return str(about[-1]) if about else attempt.reply.message
