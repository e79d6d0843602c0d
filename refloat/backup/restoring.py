"""Loads a backup into an empty database: all of it, or nothing."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from access.models import RestoreLock
from access.refusals import BadInput, Conflict
from audit import keys
from audit.private_files import write_private
from audit.trail import Actor, record
from recovery.batches.running import close_approved_batches
from recovery.plans.lifecycle import close_active_plans
from refloat.backup.tables import FORMAT, Table, columns_of, tables_of
from refloat.database import apply_migrations, schema_lock

# Migrating fills this in, so it is no sign of data.
_FINGERPRINTS = "audit.keyinuse"
_SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, ValidationError, IntegrityError)
_INTERRUPTED = "Refloat was restored from a backup taken while this plan ran. Check the release."
_NOT_A_BACKUP = "This is not a whole backup: it is damaged, incomplete, or another kind of file."


def restore_backup(*, actor: Actor, source: IO[bytes], keep_access: bool = False) -> int:
    """Returns the number of rows. Unless `keep_access`, it leaves Refloat locked."""
    lines = _lines(source)
    try:
        header: dict[str, Any] = next(lines, {})
        if header["format"] != FORMAT:
            raise BadInput("This backup is in another format. Restore it with a newer Refloat.")
        with schema_lock():
            new_keys = _keys_to_install(header)
            tables = _tables_as_of({(app, name) for app, name in header["migrations"]})
            with transaction.atomic():
                rows = _load(lines, tables)
                # With the rows, so that a kill cannot leave it open. Old backups lack the table.
                if RestoreLock._meta.label_lower in tables and not keep_access:
                    _lock(header)
                if new_keys:
                    _install(new_keys)
            apply_migrations()
            if not keep_access:
                _lock(header)
    except _SIGNS_OF_DAMAGE as error:
        raise BadInput(_NOT_A_BACKUP) from error
    with transaction.atomic():
        # Their cluster has moved on, and they may have been finished or cancelled since.
        close_active_plans(actor=actor, reason=_INTERRUPTED)
        close_approved_batches(actor=actor, reason=_INTERRUPTED)
        detail = {"backup_of": header["at"], "keep_access": keep_access}
        record(actor=actor, action="data.restored", detail=detail)
    return rows


def _lock(header: dict[str, Any]) -> None:
    RestoreLock.objects.get_or_create(pk=1, defaults={"backup_at": header["at"]})


def _lines(source: IO[bytes]) -> Iterator[Any]:
    try:
        with gzip.GzipFile(mode="rb", fileobj=source) as file:
            yield from map(json.loads, file)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInput(_NOT_A_BACKUP) from None


def _keys_to_install(header: dict[str, Any]) -> keys.Keys | None:
    present = keys.from_environment() or keys.key_file().exists()
    if present and set(header["key_ids"]) <= keys.current_keys().ids:
        return None
    if header["keys"] and not keys.from_environment():
        return keys.Keys.from_dict(header["keys"])
    raise Conflict(
        f"This backup needs the keys that it was written with, and they are not in "
        f"{keys.source()}. Put them there first; nothing has been changed."
    )


def _install(new: keys.Keys) -> None:
    path = keys.key_file()
    if path.exists():
        # The empty database has no use for them, but some other backup may.
        path.rename(path.with_name(f"keys.before-{timezone.now():%Y%m%dT%H%M%S}.json"))
    write_private(path, new.to_json())


def _tables_as_of(migrations: set[tuple[str, str]]) -> dict[str, Table]:
    """Creates the tables as the Refloat that wrote the backup had them."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    if not migrations <= set(loader.graph.nodes):
        raise BadInput("A newer Refloat wrote this backup. Restore it with that version or later.")
    _require_empty(tables_of(loader.project_state(_applied(executor), at_end=True).apps))
    wanted = {each for leaf in migrations for each in loader.graph.forwards_plan(leaf)}
    if set(_applied(executor)) - wanted:
        raise Conflict(
            "This database's tables are newer than the backup's. Restore into one with no tables."
        )
    executor.migrate(sorted(migrations))
    return tables_of(loader.project_state(sorted(migrations)).apps)


def _applied(executor: MigrationExecutor) -> list[tuple[str, str]]:
    return [each for each in executor.loader.applied_migrations if each in executor.loader.graph]


def _require_empty(tables: dict[str, Table]) -> None:
    if any(t._base_manager.exists() for label, t in tables.items() if label != _FINGERPRINTS):
        raise Conflict(
            "This database holds data, and a restore never overwrites any. "
            "Name an empty one with REFLOAT_DATA_DIR or REFLOAT_DATABASE_URL."
        )


def _load(lines: Iterator[Any], tables: dict[str, Table]) -> int:
    tables[_FINGERPRINTS]._base_manager.all().delete()
    rows, expected = 0, None
    insert: Callable[[list[Any]], None] | None = None
    for line in lines:
        if isinstance(line, list) and insert:
            insert(line)
            rows += 1
        elif "table" in line:
            insert = _inserter(tables[line["table"]], line["columns"])
        else:
            expected = line["rows"]
    if rows != expected:
        raise BadInput(_NOT_A_BACKUP)
    connection.check_constraints()
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
            cursor.execute(statement)
    return rows


def _inserter(table: Table, names: list[str]) -> Callable[[list[Any]], None]:
    """Plain SQL, since saving a model would give its automatic timestamps the time of now."""
    columns = [columns_of(table)[name] for name in names]
    quote = connection.ops.quote_name
    statement = (
        f"INSERT INTO {quote(table._meta.db_table)} "
        f"({', '.join(quote(str(column.column)) for column in columns)}) "
        f"VALUES ({', '.join(['%s'] * len(columns))})"
    )

    def insert(row: list[Any]) -> None:
        values = [
            column.get_db_prep_save(column.to_python(value), connection)
            for column, value in zip(columns, row, strict=True)
        ]
        with connection.cursor() as cursor:
            cursor.execute(statement, values)

    return insert
