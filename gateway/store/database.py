"""The interface between repositories and the two kinds of database."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, Engine, Executable, Row, Table, delete, func, select, tuple_
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from gateway.store.errors import StoreError

STATEMENT_SECONDS = 30.0
POOL_SECONDS = 5.0
_KEPT_CONNECTIONS, _FURTHER_CONNECTIONS = 8, 10
_DELETED_AT_ONCE = 2_000


class Database(ABC):
    """Transactions that commit on success and turn the driver's failures into `StoreError`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._engine = self._pooled_engine(_KEPT_CONNECTIONS, _FURTHER_CONNECTIONS, STATEMENT_SECONDS)

    def apart(self, connections: int, statement_seconds: float) -> Self:
        """The same database over connections of its own, which other work cannot use up. Close it too."""
        other = copy.copy(self)
        other._engine = self._pooled_engine(connections, 0, statement_seconds)
        return other

    def _pooled_engine(self, kept: int, further: int, statement_seconds: float) -> Engine:
        pool = {"pool_size": kept, "max_overflow": further, "pool_timeout": POOL_SECONDS}
        return self._create_engine(statement_seconds, **pool, pool_use_lifo=True, hide_parameters=True)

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

    def rows(
        self, query: Executable, values: Mapping[str, object] | None = None
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        """Run one query, which needs no transaction around it."""
        with self._connect() as connection:
            return connection.execute(query, values).all()

    def execute(self, statement: Executable) -> int:
        """Run one write in a transaction of its own. Returns how many rows it updated or deleted."""
        with self.write() as connection:
            return connection.execute(statement).rowcount

    def delete_some(self, table: Table, which: ColumnElement[bool], *, lock: str | None = None) -> bool:
        """Delete one batch of the matching rows, so that other writers get a turn. True if it was full."""
        batch = select(*table.primary_key).where(which).limit(_DELETED_AT_ONCE)
        with self.write(lock=lock) as connection:
            statement = delete(table).where(tuple_(*table.primary_key).in_(batch), which)
            return connection.execute(statement).rowcount == _DELETED_AT_ONCE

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

    def be_patient(self, connection: Connection) -> None:  # noqa: B027
        """Let this transaction's statements, and the pauses between them, take long. SQLite always does."""

    def last_settled_id(self, table: Table) -> int:
        """The highest id of the table, once no row with a lower one can appear any more."""
        [(last,)] = self.rows(select(func.coalesce(func.max(table.c.id), 0)))
        return int(last)

    @abstractmethod
    def _create_engine(self, statement_seconds: float, **options: Any) -> Engine: ...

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
        except PoolTimeout:
            raise StoreError(
                f"Cannot use {self.name}: all connections to it were busy for {POOL_SECONDS:g} s."
            ) from None
        except SQLAlchemyError as error:
            cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
            # Not chained, since a traceback would print the driver's unredacted message.
            raise StoreError(f"Cannot use {self.name}: {self._explain(cause)}") from None


Guard = Callable[[Connection], AbstractContextManager[object]]
"""A check around a change, inside its transaction. It undoes the change by raising."""


class Repository:
    def __init__(self, database: Database) -> None:
        self._database = database


def dialect_insert(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
