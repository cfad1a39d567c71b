"""The interface between repositories and the two kinds of database."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, Executable, Row, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from gateway.store.errors import StoreError


class Database(ABC):
    """Transactions that commit on success and turn the driver's failures into `StoreError`."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self.name = name

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._connect() as connection, connection.begin():
            self._begin(connection, writing=False)
            yield connection

    @contextmanager
    def write(self, *, lock: str | None = None) -> Iterator[Connection]:
        """A write transaction. Those that name the same `lock` run one at a time, in every process."""
        with self._connect() as connection, connection.begin():
            self._begin(connection, writing=True, lock=lock)
            yield connection

    def rows(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        """Run one query, which needs no transaction around it."""
        with self._connect() as connection:
            return connection.execute(query).all()

    def first(self, query: Executable) -> Row[*tuple[Any, ...]] | None:
        return next(iter(self.rows(query)), None)

    def execute(self, statement: Executable) -> int:
        """Run one write in a transaction of its own. Returns how many rows it updated or deleted."""
        with self.write() as connection:
            return connection.execute(statement).rowcount

    def upsert(self, table: Table, /, **row: object) -> Executable:
        """A statement that inserts the row, or updates the one with its primary key."""
        insert = dialect_insert(self._engine.dialect.name, table).values(row)
        changes = {name: insert.excluded[name] for name in row if name not in table.primary_key.columns}
        return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def migrating(self) -> AbstractContextManager[Connection]:
        """A transaction for changing the schema, which only one process holds at a time."""

    @abstractmethod
    def serves_a_gateway(self) -> bool:
        """Whether a gateway is running on this database. Call it before anything else uses this object."""

    def back_up(self, revision: str) -> None:  # noqa: B027
        """Copy the data before a migration. Only SQLite does: a server's backups are its operator's job."""

    @abstractmethod
    def _begin(self, connection: Connection, *, writing: bool, lock: str | None = None) -> None:
        """Start the transaction, if the driver does not, and take the lock."""

    @abstractmethod
    def _explain(self, error: BaseException) -> str:
        """A message with the error's cause and fix, and no password."""

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
            # Not chained, since a traceback would print the driver's unredacted message.
            raise StoreError(f"Cannot use {self.name}: {self._explain(cause)}") from None


class Repository:
    def __init__(self, database: Database) -> None:
        self._database = database


def dialect_insert(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
