"""The fields that an edit leaves behind, although they seem to belong with it. Pure."""

import re
from collections.abc import Iterator, Sequence

from recovery.choices.edits.applying import editables
from recovery.choices.edits.edit import EditedField
from releases.compare.result import Subject
from releases.compare.target import Target
from releases.helm.manifest import documents_in
from releases.helm.record import Record
from releases.kube.fields import Path, leaves, path_text, value_at
from releases.kube.identity import Identity, Json
from releases.masking.hiding import HIDDEN, mask_object
from releases.masking.secrets import Secrets, secrets_of

MAX_NAMED = 8

Fields = dict[tuple[Identity, Path], str]


def left_behind(stored: Subject, edited: Target, fields: Sequence[EditedField]) -> Iterator[str]:
    """A sentence for each such edit. It reads only what is shown, so it confirms no guess."""
    if not fields:
        return
    secrets = secrets_of(stored.stored_records)
    before = _fields(stored.target, stored.namespace, secrets)
    after = _fields(edited, stored.namespace, secrets)
    good = _fields(_target(stored.last_good), stored.namespace, secrets) if stored.last_good else {}
    for field in fields:
        own = field.shown.identity, field.path
        if not (old := before.get(own, "")) or HIDDEN in old or after.get(own) == old:
            continue
        came = _words(old) - _words(good.get(own, old))
        others = [
            f"{path_text(key[1])} of {key[0]}"
            for key, text in before.items()
            if key != own and after.get(key) == text
            if _holds(text, old) or came & (_words(text) - _words(good.get(key, text)))
        ]
        if others:
            more = f" and {len(others) - MAX_NAMED} more" if len(others) > MAX_NAMED else ""
            yield (
                f"The edit changes only {field.shown.path} of {own[0]}. These fields hold its old "
                f"value or changed together with it, and stay as they are: "
                f"{', '.join(others[:MAX_NAMED])}{more}."
            )


def _target(record: Record) -> Target:
    return Target.of_candidate(documents_in(record.manifest), record)


def _fields(target: Target, namespace: str, secrets: Secrets) -> Fields:
    bodies: dict[Identity, Json] = {
        each.identity: mask_object(each.document.body, secrets)
        for each in editables(target, namespace)
    }
    return {
        (identity, path): str(value)
        for identity, body in bodies.items()
        for path in leaves(body)
        if type(value := value_at(body, path)) in (str, int, float)
        and path[0] not in ("apiVersion", "kind")
        and path not in (("metadata", "name"), ("metadata", "namespace"))
    }


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w.-]{2,}", text))


def _holds(text: str, old: str) -> bool:
    """A count such as 1, or a word such as "true", is the same in many fields by chance."""
    if len(old) < 2 or old in ("true", "false"):
        return False
    is_port_or_name = len(old) > 3 and not old.isalpha()
    return text == old or (
        is_port_or_name and bool(re.search(rf"(?<![\w.-]){re.escape(old)}(?![\w.-])", text))
    )
