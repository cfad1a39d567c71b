"""PostgreSQL, the database for several replicas."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, func, make_url, select, text
from sqlalchemy.exc import ArgumentError

from gateway.store.database import Database
from gateway.store.errors import StoreError

CONNECT_TIMEOUT_SECONDS = 10
PING_SECONDS = 2.0
IDLE_SECONDS = 5.0
"""The longest pause inside a transaction. Then the server ends it, which frees a frozen replica's locks."""
LOCK_SECONDS = 8.0  # enough to outlast a frozen replica
MIGRATION_LOCK_SECONDS = 600.0
PATIENT_SECONDS = 3_600.0
_REPLY_SECONDS = 1.0  # lets the server's own "statement timeout" arrive first

# Without TCP keepalives, a server that vanishes would block a thread, or the listener, for hours.
_KEEPALIVES = {"keepalives_idle": "5", "keepalives_interval": "2", "tcp_user_timeout": "15000"}
# The same at the server's end. The timeout also ends a frozen replica's connection that has stopped reading.
_SERVER_KEEPALIVES = (
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_user_timeout = 15000"
)

# Every release must use the same number, so that old and new replicas exclude each other.
_MIGRATION_LOCK = int.from_bytes(b"toolboot")
GATEWAY_LOCK = int.from_bytes(b"toolruns")
"""The advisory lock that shows a gateway is running. Each holds it, shared, on its listening connection."""

_TIMEOUTS = {
    "statement": "statement_timeout",
    "lock": "lock_timeout",
    "idle": "idle_in_transaction_session_timeout",
}
_TIMED_OUT = ("57014", "55P03", "25P03")  # the SQLSTATE of each

# A transaction that has drawn an id holds a lock on the sequence until it ends. That lock blocks no insert.
_INSERTING = text(
    "SELECT pid, virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock' "
    "AND relation = CAST(pg_get_serial_sequence(:table, 'id') AS regclass) "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
_SETTLING_POLL_SECONDS = 0.05

_URL_FIX = (
    "Write it as postgresql://user:password@host:5432/database, with any @ : / ? # or % in the password "
    "percent-encoded, or unset it to use SQLite in the data folder."
)


class PostgresDatabase(Database):
    def __init__(self, database_url: str) -> None:
        self._url = url = _parse(database_url)
        address = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
        super().__init__(f"the database {address}")
        in_query = [each for key, all_ in url.normalized_query.items() if "password" in key for each in all_]
        self._passwords = [password for password in (url.password, *in_query) if password]

    def _create_engine(self, statement_seconds: float, **options: Any) -> Engine:
        from gateway.store.pg_connection import BoundedConnection  # a gateway on SQLite is spared psycopg

        try:
            # The ping replaces pooled connections that a restart or a failover has broken.
            engine = create_engine(self._url, pool_pre_ping=True, **options)
        except (ArgumentError, ValueError):
            raise StoreError(f"TOOLBOOTH_DATABASE_URL has a bad host or port. {_URL_FIX}") from None

        @event.listens_for(engine, "do_connect")
        def connect(_dialect: object, _record: object, args: Any, params: Any) -> BoundedConnection:
            driver = BoundedConnection.connect(*args, **params)
            # Not as options of the connection, which poolers refuse.
            bounds = _timeouts("SESSION", statement=statement_seconds, lock=LOCK_SECONDS, idle=IDLE_SECONDS)
            try:
                driver.execute(f"{bounds}; {_SERVER_KEEPALIVES}")
                driver.commit()
            except BaseException:
                driver.close()
                raise
            return driver

        @event.listens_for(engine, "checkout")
        def allow_for_statements(driver: BoundedConnection, *_: object) -> None:
            driver.silence_seconds = statement_seconds + _REPLY_SECONDS

        @event.listens_for(engine, "checkin")
        def allow_for_the_next_ping(driver: BoundedConnection | None, *_: object) -> None:
            if driver:
                driver.silence_seconds = PING_SECONDS

        return engine

    def last_settled_id(self, table: Table) -> int:
        # Ids commit out of order. Whoever has drawn a lower one has done so by now, so wait for just those.
        last, deadline = super().last_settled_id(table), time.monotonic() + LOCK_SECONDS
        inserting = _INSERTING.bindparams(table=table.name)
        earlier = set(self.rows(inserting))
        while earlier:
            if time.monotonic() > deadline:
                raise StoreError(
                    f"Cannot use {self.name}: its process {min(earlier).pid} has left an insert into "
                    f"{table.name} uncommitted for {LOCK_SECONDS:g} s. End it with pg_terminate_backend."
                )
            time.sleep(_SETTLING_POLL_SECONDS)
            earlier &= set(self.rows(inserting))
        return last

    def be_patient(self, connection: Connection) -> None:
        _set_timeouts(connection, statement=PATIENT_SECONDS, idle=PATIENT_SECONDS)

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.write() as connection:
            # Under a stricter default, a process that waited would not see what the first one did.
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            _set_timeouts(connection, statement=MIGRATION_LOCK_SECONDS, lock=MIGRATION_LOCK_SECONDS)
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            # While a change waits for a table, the running replicas queue behind it.
            _set_timeouts(connection, statement=PATIENT_SECONDS, lock=LOCK_SECONDS)
            yield connection

    @contextmanager
    def unpooled(self) -> Iterator[Connection]:
        """A connection outside the pool, so that nobody inherits its session state."""
        with self._connect() as connection:
            connection.detach()
            yield connection

    def serves_a_gateway(self) -> bool:
        with self.read() as connection:
            return not connection.scalar(select(func.pg_try_advisory_xact_lock(GATEWAY_LOCK)))

    def _begin(self, connection: Connection, *, writing: bool, lock: str | None = None) -> None:
        if lock:
            connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"toolbooth {lock}"))))

    def _explain(self, error: BaseException) -> str:
        # Later lines quote the statement and the row.
        cause = str(error).partition("\n")[0].rstrip(".")
        for password in self._passwords:
            cause = cause.replace(password, "***")
        if getattr(error, "sqlstate", None) in _TIMED_OUT:
            return f"{cause}. Look in pg_stat_activity for a session that holds locks, or for too much load."
        return (
            f"{cause}. Check that PostgreSQL is running, and that TOOLBOOTH_DATABASE_URL names an existing "
            "database and a user who may create tables in it."
        )


def _timeouts(scope: str, **seconds: float) -> str:
    return "; ".join(
        f"SET {scope} {_TIMEOUTS[name]} = {int(value * 1000)}" for name, value in seconds.items()
    )


def _set_timeouts(connection: Connection, *, statement: float, **others: float) -> None:
    """Change the bounds for the rest of this transaction."""
    connection.exec_driver_sql(_timeouts("LOCAL", statement=statement, **others))
    driver: Any = connection.connection.dbapi_connection
    driver.silence_seconds = statement + _REPLY_SECONDS


def _parse(database_url: str) -> URL:
    invalid = StoreError(f"TOOLBOOTH_DATABASE_URL is not a valid PostgreSQL URL. {_URL_FIX}")
    try:
        url = make_url(database_url)
    except (ArgumentError, ValueError):
        raise invalid from None
    # After a bare @ in a password, the rest of it would be read as the address, which errors print.
    has_stray_at = re.search(r"://[^:/]*:.*[@?].*@", database_url) is not None
    if url.get_backend_name().lower() not in ("postgres", "postgresql") or has_stray_at:
        raise invalid
    query = {"connect_timeout": str(CONNECT_TIMEOUT_SECONDS), **_KEEPALIVES, **url.query}
    return url.set(drivername="postgresql+psycopg", query=query)
