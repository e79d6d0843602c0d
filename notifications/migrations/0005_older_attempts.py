from typing import Any

from django.db import migrations
from django.db.models.functions import Coalesce, Least, Now


def estimate(apps: Any, schema_editor: Any) -> None:
    tried = apps.get_model("outbox", "Delivery").objects.exclude(state="pending", error="")
    tried.update(tried_at=Coalesce("sent_at", Least("due_at", Now())))


class Migration(migrations.Migration):
    dependencies = [("outbox", "0004_delivery_tried_at")]

    operations = [migrations.RunPython(estimate, migrations.RunPython.noop)]
