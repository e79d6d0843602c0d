from typing import Any

from django.conf import settings
from django.db import migrations


def from_the_audit_trail(apps: Any, schema_editor: Any) -> None:
    users = dict(apps.get_model(settings.AUTH_USER_MODEL).objects.values_list("username", "pk"))
    issued = apps.get_model("audit", "Entry").objects.filter(action="token.issued")
    for actor, detail in issued.values_list("actor", "detail"):
        if actor in users:
            token = {"user__username": detail["user"], "prefix": detail["prefix"]}
            apps.get_model("access", "Token").objects.filter(**token).update(maker=users[actor])


class Migration(migrations.Migration):
    dependencies = [("access", "0003_token_maker_and_restore_lock"), ("audit", "0001_initial")]

    operations = [migrations.RunPython(from_the_audit_trail, migrations.RunPython.noop)]
