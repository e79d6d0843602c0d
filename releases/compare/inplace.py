"""Looks for a write in place: Helm's own, then repairs that clear what stands in its way."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from releases.compare.objects import essence
from releases.compare.trial import Attempt, Trial
from releases.kube.fields import Path, children, differences, value_at, with_value
from releases.kube.identity import Json
from releases.kube.managers import holders

MAX_REPAIRS = 6
REPLICAS: Path = ("spec", "replicas")
# Whoever had the fields when the first server-side apply came, which was Helm itself.
_FORMER_SELF = "before-first-apply"


@dataclass(frozen=True)
class InPlace:
    # The write that passed, or the refusal that tells most.
    attempt: Attempt
    # Why Helm's own write is refused, if it is.
    helm_refusal: str = ""
    # Helm could not express this body whatever the live object.
    inexpressible: bool = False
    # Fields that the write takes from other managers, with their names.
    taken: dict[Path, str] = field(default_factory=dict)


def write_in_place(trial: Trial) -> InPlace:
    if not trial.style.server_side:
        own = trial.patch_to(trial.merged)
        if own.ok:
            return InPlace(own, _merge_refusal(trial))
        return InPlace(_repaired(trial, own), own.reply.message)
    own = trial.apply(trial.desired)
    if own.ok:
        return InPlace(own)
    # An unforced apply hides every other refusal behind its conflicts.
    forced = trial.apply(trial.desired, force=True) if own.reply.status == 409 else own
    attempt = forced if forced.ok else _repaired(trial, trial.patch_to(trial.merged))
    taken = contested(trial, attempt.result) if attempt.ok and own.reply.status == 409 else {}
    return InPlace(attempt, own.reply.message, forced.reply.status in (400, 500), taken)


def contested(trial: Trial, after: Json) -> dict[Path, str]:
    """The fields that the target sets to another value than their manager did."""
    wanted = essence(trial.desired)
    return {
        holder.path: holder.manager
        for path in differences(trial.now, after)
        if value_at(wanted, path) is not None
        for holder in holders(trial.live, path)
        if holder.manager not in (trial.style.manager, _FORMER_SELF)
    }


def yielded(trial: Trial) -> dict[Path, str]:
    """Fields for which every revision renders the same stand-in, and that a controller then runs:
    an autoscaler's replicas, an injected CA bundle, a blank that is filled in."""
    wanted = essence(trial.desired)
    found = {}
    for path in differences(trial.now, trial.foreseen):
        value = value_at(wanted, path)
        if value is None or any(value_at(base, path) != value for base in trial.bases):
            continue
        others = [it for it in holders(trial.live, path) if it.manager != trial.style.manager]
        by_hand = any(it.manager.startswith("kubectl") and not it.subresource for it in others)
        if path == REPLICAS:
            is_theirs = any(it.subresource == "scale" for it in others)
        else:
            is_theirs = (value == "" or path[-1] == "caBundle") and not by_hand
        if is_theirs and value_at(trial.now, path) is not None:
            found[path] = others[0].manager if others else "the API server"
    return found


def _merge_refusal(trial: Trial) -> str:
    """Helm's strategic merge patch cannot change a list in which a merge key repeats."""
    for path in _lists_with_repeats(trial.desired):
        schema = trial.schema
        for step in path:
            schema = schema.child(step) if isinstance(step, str) else schema.item
        changes = value_at(trial.now, path) != value_at(trial.foreseen, path)
        if schema.merge_key == "name" and changes and value_at(trial.now, path):
            return f"The list {path[-1]} repeats a name, which Helm's patch cannot express."
    return ""


def _lists_with_repeats(node: object, path: Path = ()) -> Iterator[Path]:
    below = children(node)
    if any(getattr(step, "nth", 0) for step in below):
        yield path
    for step, child in below.items():
        if isinstance(child, dict | list):
            yield from _lists_with_repeats(child, (*path, step))


def _repaired(trial: Trial, refused: Attempt) -> Attempt:
    """The first refusal, unless some repair passes."""
    obj, attempt = trial.merged, refused
    for _ in range(MAX_REPAIRS):
        if attempt.ok:
            break
        repairs = (each for each in _repairs(trial, obj, attempt.refused_paths) if each != obj)
        if (repair := next(repairs, None)) is None:
            break
        obj, attempt = repair, trial.patch_to(repair)
    return attempt if attempt.ok else refused


def _repairs(trial: Trial, obj: Json, refused: list[Path]) -> Iterator[Json]:
    """The least that might be dropped comes first."""
    wanted = essence(trial.desired)
    paths = [_by_name(obj, path) for path in refused]
    # Clearing all that only live has under `spec` would take the replicas and the volume with it.
    enclosing = [path[:-1] for path in paths if len(path) > 2]
    live_only = [path for path in paths if len(path) > 1 and value_at(wanted, path) is None]
    yield _with(obj, dict.fromkeys(path for path in live_only if isinstance(path[-1], str)))
    siblings = [
        (*path, step)
        for path in enclosing
        if value_at(wanted, path) is not None
        for step in children(value_at(obj, path))
        if isinstance(step, str) and value_at(wanted, (*path, step)) is None
    ]
    yield _with(obj, dict.fromkeys(siblings))
    yield _with(obj, {path: new for path in enclosing if (new := value_at(wanted, path))})


def _by_name(obj: Json, path: Path) -> Path:
    """The server counts the items of the merged list, in which the target's may stand elsewhere."""
    named: Path = ()
    for step in path:
        steps = list(children(value_at(obj, named))) if isinstance(step, int) else []
        named = (*named, steps[step] if isinstance(step, int) and step < len(steps) else step)
    return named


def _with(obj: Json, values: dict[Path, object]) -> Json:
    for path, value in values.items():
        obj = with_value(obj, path, value)
    return obj
