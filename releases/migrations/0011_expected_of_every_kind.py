import json
from typing import Any

from django.db import migrations
from django.utils import timezone


def widen(apps: Any, schema_editor: Any) -> None:
    """Each row gains its new columns, and the mirror then reads the manifest again."""
    releases = apps.get_model("releases", "Release").objects.using(schema_editor.connection.alias)
    for pk, text in list(releases.exclude(expected="").values_list("pk", "expected")):
        rows: list[Any] = [[*row[:5], None, [], False] for row in json.loads(text)]
        releases.filter(pk=pk).update(
            expected=json.dumps(rows), apis="", reassess_at=timezone.now()
        )


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0010_revision_content"),
    ]

    operations = [migrations.RunPython(widen, migrations.RunPython.noop)]
