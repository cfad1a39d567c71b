"""Writes a backup from one snapshot. It changes nothing in the database, not even an old schema."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, Table, select

from gateway.store.backup import columns
from gateway.store.backup.archive import Archive, Batch, write_archive
from gateway.store.backup.schemas import Schemas
from gateway.store.database import Database
from gateway.store.errors import StoreError
from gateway.store.migrate import MIGRATIONS

# Few, because one row may hold a whole result or listing.
_ROWS_AT_ONCE = 100


def save_backup(database: Database, file: IO[bytes], *, migrations: Path = MIGRATIONS) -> int:
    """Write a backup to `file`, and return its number of rows."""
    schemas = Schemas(migrations)
    with database.read() as connection:
        if connection.dialect.name == "postgresql":
            # By default each statement would see a later state. SQLite's transactions have one snapshot.
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        database.be_patient(connection)  # whoever reads the file may be slow
        revision = schemas.revision_of(database, connection, if_newer="Back it up with that release.")
        if revision is None:
            raise StoreError(
                f"There is nothing to back up: Toolbooth has never used {database.name}. Give the "
                "gateway's --data-dir or TOOLBOOTH_DATABASE_URL."
            )
        tables = schemas.tables(connection, revision)
        return write_archive(file, revision, (each for t in tables for each in _batches(connection, t)))


def _batches(connection: Connection, table: Table) -> Iterator[Batch]:
    name, its_columns = str(table.name), list(table.columns)
    names = [str(column.name) for column in its_columns]
    yield Batch(name, names, [])  # so that an empty table is named too
    query = select(*map(columns.selected, its_columns)).execution_options(yield_per=_ROWS_AT_ONCE)
    with connection.execute(query) as result:
        for rows in result.partitions():
            yield Batch(name, names, columns.written(its_columns, rows))


@contextmanager
def writing_backup_file(path: Path, *, overwrite: bool) -> Iterator[IO[bytes]]:
    """An owner-only file that becomes `path` once it is complete and on disk."""
    if os.path.lexists(path):
        if not _is_backup(path):
            raise StoreError(f"{path} exists and is not a backup, so it is left alone. Choose another name.")
        if not overwrite:
            raise StoreError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    try:
        # A unique name, since two backups to one path may overlap.
        descriptor, name = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror}. Check that its folder exists, that you may write to it "
            "and that its disk has room."
        ) from None


def _is_backup(path: Path) -> bool:
    """Whether the file is a backup. A mistyped path must not overwrite the database or the secret key."""
    if path.is_file():
        with path.open("rb") as file, suppress(StoreError):
            Archive(file, str(path))
            return True
    return False
