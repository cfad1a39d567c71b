"""The default database: one file in the data folder."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

from gateway.store.database import Database
from gateway.store.errors import StoreError
from gateway.store.files import restrict, startup_lock, writing_atomically

BUSY_TIMEOUT_SECONDS = 15
_IDLE_WAIT_SECONDS = 1.0  # long enough for a command that has the database open for a moment
_BUSY_FIX = "Close the other program that is writing to it."

logger = logging.getLogger(__name__)


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        self._path, self._writing = path, threading.Lock()
        super().__init__(f"the database {path}")

    def _create_engine(self, statement_seconds: float, **options: Any) -> Engine:
        # Left to itself the driver begins no transaction for a read or a schema change.
        arguments = {"timeout": min(BUSY_TIMEOUT_SECONDS, statement_seconds), "isolation_level": None}
        engine = create_engine(
            URL.create("sqlite", database=str(self._path)), connect_args=arguments, **options
        )
        event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA foreign_keys = ON"))
        return engine

    @contextmanager
    def write(self, *, lock: str | None = None) -> Iterator[Connection]:
        # SQLite's own waiters poll, so a busy thread could starve them, and each would hold a connection.
        if not self._writing.acquire(timeout=BUSY_TIMEOUT_SECONDS):
            raise StoreError(f"Cannot use {self.name}: database is locked. {_BUSY_FIX}")
        try:
            with super().write() as connection:
                yield connection
        finally:
            self._writing.release()

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        # SQLite's own locks would not do: two processes that switch to WAL at once fail without waiting.
        with startup_lock(self._path.parent):
            # SQLite gives its journal files the mode of this one.
            if not self._path.exists():
                self._path.touch(mode=0o600)
            restrict(self._path)
            with self._connect() as connection:
                # Keeps this connection, with its foreign keys off, from going back to the pool.
                connection.detach()
                # A table is altered by copying and dropping it, and the drop would cascade to its children.
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
                self._begin(connection, writing=True)
                yield connection
                connection.commit()
                # Last, because this writes to the file, and a refused database must stay as it was.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def serves_a_gateway(self) -> bool:
        if not self._path.exists():
            return False
        # In WAL mode every open connection holds a shared lock, and a gateway's pool keeps one open.
        try:
            with closing(sqlite3.connect(self._path, timeout=_IDLE_WAIT_SECONDS)) as probe:
                probe.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:  # any other fault is explained by the next use
            return error.sqlite_errorname.startswith("SQLITE_BUSY")
        return False

    def back_up(self, revision: str) -> None:
        backup = self._path.with_name(f"{self._path.name}.{revision}.backup")
        try:
            # A plain copy would miss whatever is still in the write-ahead log.
            with (
                writing_atomically(backup) as partial,
                closing(sqlite3.connect(self._path, timeout=BUSY_TIMEOUT_SECONDS)) as source,
                closing(sqlite3.connect(partial)) as target,
            ):
                source.backup(target)
        except sqlite3.Error as error:
            raise StoreError(f"Cannot back up {self.name} to upgrade it: {self._explain(error)}") from None
        logger.info("Backed up %s to %s before upgrading it.", self.name, backup)

    def _begin(self, connection: Connection, *, writing: bool, lock: str | None = None) -> None:
        """Ignores `lock`, since SQLite has one writer at a time."""
        # A transaction that reads first and takes the write lock later fails at once, instead of waiting.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    def _explain(self, error: BaseException) -> str:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            return f"{error}. Restore it from a backup, or move it away to start with an empty one."
        if code.startswith("SQLITE_BUSY"):
            return f"{error}. {_BUSY_FIX}"
        return f"{error}. Check that you may write to it and that its disk has room."
