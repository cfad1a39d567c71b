"""Checks a whole backup, and then replaces the database's contents with it in one transaction."""

import base64
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from psycopg.errors import DeadlockDetected, LockNotAvailable
from sqlalchemy import Connection, Table, func, select
from sqlalchemy.dialects.postgresql import REGCLASS
from sqlalchemy.exc import DataError, IntegrityError, OperationalError

from gateway.store.backup import columns
from gateway.store.backup.archive import Archive, Batch
from gateway.store.backup.schemas import Schemas
from gateway.store.database import Database
from gateway.store.errors import StoreError
from gateway.store.migrate import MIGRATIONS, VERSION_TABLE
from gateway.store.tables import vault
from gateway.store.vault import decrypt

LOCK_TIMEOUT_SECONDS = 15


@dataclass
class Restored:
    rows: int = 0
    unreadable: int = 0
    """The number of encrypted values that no key decrypts. They are restored all the same."""
    mended: int = 0
    """The number of texts in which NUL, which PostgreSQL cannot store, was replaced by U+FFFD."""


def restore_backup(
    database: Database,
    archive: Archive,
    keys: Sequence[bytes],
    *,
    overwrite: bool = False,
    allow_unreadable: bool = False,
    migrations: Path = MIGRATIONS,
) -> Restored:
    schemas, revision = Schemas(migrations), archive.header.schema
    if revision not in schemas.known:
        raise archive.too_new(f"schema {revision}")
    restored = Restored(unreadable=_count_unreadable(archive, keys))
    if restored.unreadable and not allow_unreadable:
        cause = "The secret key here does not open" if keys else "There is no secret key here to open"
        raise StoreError(
            f"{cause} {restored.unreadable} of the backup's sealed values, such as upstream grants. Put the "
            "key from the time of the backup in TOOLBOOTH_SECRET_KEY or in the data folder's secret.key, or "
            "give it as TOOLBOOTH_PREVIOUS_SECRET_KEY. If it is lost, pass --allow-unreadable, and people "
            "connect their servers again and admins enter the console's servers' secrets again."
        )
    with database.migrating() as connection:
        database.be_patient(connection)
        _clear(database, connection, schemas, overwrite=overwrite)
        schemas.upgrade(connection, revision)
        _load(connection, schemas.tables(connection, revision), archive, restored)
        schemas.upgrade(connection, "head")
    return restored


def _count_unreadable(archive: Archive, keys: Sequence[bytes]) -> int:
    """Count the values that no key decrypts. Reads the whole file, so damage shows before any change."""
    count, now = 0, time.time()
    for batch in archive.batches():
        if batch.table != vault.name:
            continue
        for values in batch.rows:
            row = dict(zip(batch.columns, values, strict=True))
            try:
                if row["expires"] is None or float(row["expires"]) > now:
                    count += decrypt(keys, row["name"], base64.b64decode(row["sealed"])) is None
            except (AttributeError, KeyError, TypeError, ValueError):
                raise archive.damaged("a sealed value is malformed") from None
    return count


def _clear(database: Database, connection: Connection, schemas: Schemas, *, overwrite: bool) -> None:
    """Drop Toolbooth's tables, and no others."""
    fix = "Restore with that release, or into an empty database or data folder."
    if (revision := schemas.revision_of(database, connection, if_newer=fix)) is None:
        return
    tables = [Table(VERSION_TABLE, sa.MetaData()), *schemas.tables(connection, revision)]
    # Unlocked, a row written after the check below would be dropped unasked. SQLite is locked already.
    if connection.dialect.name == "postgresql":
        _lock(database, connection, tables)
    if not overwrite and (used := _tables_with_data(connection, schemas.initial_rows(revision))):
        raise StoreError(
            f"There is already data in {database.name} ({', '.join(used)}). Restore into an empty one, or "
            "stop the gateways and pass --overwrite to replace all of it."
        )
    for table in reversed(tables):
        table.drop(connection)


def _lock(database: Database, connection: Connection, tables: list[Table]) -> None:
    names = map(connection.dialect.identifier_preparer.format_table, tables)
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'")
    try:
        connection.exec_driver_sql(f"LOCK TABLE {', '.join(names)}")
    except OperationalError as error:
        if isinstance(error.orig, LockNotAvailable | DeadlockDetected):
            raise StoreError(f"Others are using {database.name}. Stop the gateways and any backup.") from None
        raise


def _tables_with_data(connection: Connection, initial_rows: dict[str, int]) -> list[str]:
    return [
        name
        for name, initial in sorted(initial_rows.items())
        if connection.scalar(select(sa.literal(1)).select_from(sa.table(name)).offset(initial).limit(1))
    ]


def _load(connection: Connection, tables: list[Table], archive: Archive, restored: Restored) -> None:
    for table in reversed(tables):
        connection.execute(table.delete())  # rows that a migration added, which the backup has too
    by_name, seen = {table.name: table for table in tables}, set()
    for batch in archive.batches():
        if batch.table not in by_name or sorted(batch.columns) != sorted(by_name[batch.table].c.keys()):
            raise archive.damaged(f"the table {batch.table} is not as its schema has it")
        seen.add(batch.table)
        try:
            _insert(connection, by_name[batch.table], batch, restored)
        except (TypeError, ValueError, OverflowError, DataError, IntegrityError):
            # Not chained, since the driver's error quotes the row.
            raise archive.damaged(f"the database rejects a row of {batch.table}") from None
    if missing := by_name.keys() - seen:
        raise archive.damaged(f"it lacks {', '.join(sorted(missing))}")
    if connection.dialect.name == "postgresql":
        _advance_sequences(connection, tables)
    # SQLite's foreign keys are off while its schema changes.
    elif orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
        raise archive.damaged(f"the database rejects a row of {orphan[0]}")


def _insert(connection: Connection, table: Table, batch: Batch, restored: Restored) -> None:
    if not (rows := columns.read_back([table.c[name] for name in batch.columns], batch.rows)):
        return
    if connection.dialect.name == "postgresql":
        restored.mended += sum(map(_replace_nul, rows))
    # Without types, or JSON's text would be encoded once more.
    untyped = sa.table(table.name, *map(sa.column, batch.columns))
    connection.execute(untyped.insert(), [dict(zip(batch.columns, row, strict=True)) for row in rows])
    restored.rows += len(rows)


def _replace_nul(row: list[Any]) -> int:
    places = [place for place, value in enumerate(row) if type(value) is str and "\0" in value]
    for place in places:
        row[place] = row[place].replace("\0", "\ufffd")
    return len(places)


def _advance_sequences(connection: Connection, tables: list[Table]) -> None:
    """Move each id sequence past the restored rows. Inserting explicit ids does not advance it."""
    for table in tables:
        if (column := table.autoincrement_column) is not None:
            quoted = connection.dialect.identifier_preparer.format_table(table)
            sequence = func.pg_get_serial_sequence(quoted, column.name)
            connection.execute(select(func.setval(sa.cast(sequence, REGCLASS), func.max(column))))
