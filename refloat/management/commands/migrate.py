from typing import Any

from django.core.management.commands import migrate

from refloat.database import schema_lock


class Command(migrate.Command):
    help = "Create or update the database's tables. Safe to run from several places at once."
    needs_database = False

    def handle(self, *args: Any, **options: Any) -> None:
        with schema_lock():
            super().handle(*args, **options)
