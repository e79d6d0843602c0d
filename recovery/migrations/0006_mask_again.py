"""Masking finds more than it did. The newest rules are the right ones, so this imports them."""

from collections.abc import Callable
from typing import Any

from django.db import migrations

from releases.masking.again import edit_again, lines_again, manifest_again, texts_again, value_again


def resources_again(resources: list[Any]) -> list[Any]:
    def change_again(change: Any) -> Any:
        sides = {side: value_again(change["path"], change[side]) for side in ("live", "target")}
        return change | sides | {"reason": texts_again(change["reason"])}

    return [
        each
        | {"reason": texts_again(each["reason"]), "changes": [*map(change_again, each["changes"])]}
        for each in resources
    ]


def choices_again(choices: Any) -> Any:
    return (
        choices | {"edits": [*map(edit_again, choices["edits"])]} if "edits" in choices else choices
    )


def texts(*names: str) -> dict[str, Callable[[Any], Any]]:
    return dict.fromkeys(names, texts_again)


COLUMNS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "recovery.Plan": {
        **texts("impact", "still_differs", "will_fail_again", "outcome", "error", "stale_changes"),
        "resources": resources_again,
        "choices": choices_again,
    },
    "recovery.Step": {**texts("description", "result"), "manifest": manifest_again},
    "batches.Batch": texts("error"),
    "batches.Member": {**texts("left_out"), "differences": lines_again},
    "releases.Release": texts("summary", "condition_reason"),
    "releases.Revision": texts("description"),
    "releases.Incident": texts("causes"),
    "releases.IncidentEvent": texts("text"),
    "outbox.Notification": {**texts("text"), "details": lines_again},
}


def mask_again(apps: Any, schema_editor: Any) -> None:
    for label, columns in COLUMNS.items():
        rows = apps.get_model(label).objects
        for row in rows.values("pk", *columns).iterator():
            masked = {name: again(row[name]) for name, again in columns.items()}
            if changed := {name: value for name, value in masked.items() if value != row[name]}:
                rows.filter(pk=row["pk"]).update(**changed)


class Migration(migrations.Migration):
    dependencies = [
        ("recovery", "0005_plan_token_maker"),
        ("batches", "0002_partial_and_token_maker"),
        ("releases", "0012_confinement"),
        ("outbox", "0005_older_attempts"),
    ]

    operations = [migrations.RunPython(mask_again, migrations.RunPython.noop)]
