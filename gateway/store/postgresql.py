"""PostgreSQL, the database for several replicas."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError

from gateway.store.database import Database
from gateway.store.errors import StoreError

CONNECT_TIMEOUT_SECONDS = 10

# Without TCP keepalives, a server that vanishes would block a thread, or the listener, for hours.
_KEEPALIVES = {"keepalives_idle": "5", "keepalives_interval": "2", "tcp_user_timeout": "15000"}

# Every release must use the same number, so that old and new replicas exclude each other.
_MIGRATION_LOCK = int.from_bytes(b"toolboot")
GATEWAY_LOCK = int.from_bytes(b"toolruns")
"""The advisory lock that shows a gateway is running. Each holds it, shared, on its listening connection."""

_URL_FIX = (
    "Write it as postgresql://user:password@host:5432/database, with any @ : / ? # or % in the password "
    "percent-encoded, or unset it to use SQLite in the data folder."
)


class PostgresDatabase(Database):
    def __init__(self, database_url: str) -> None:
        url = _parse(database_url)
        try:
            # The ping replaces pooled connections that a restart or a failover has broken.
            engine = create_engine(url, pool_pre_ping=True, hide_parameters=True)
        except (ArgumentError, ValueError):
            raise StoreError(f"TOOLBOOTH_DATABASE_URL has a bad host or port. {_URL_FIX}") from None
        address = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
        super().__init__(engine, f"the database {address}")
        in_query = [each for key, all_ in url.normalized_query.items() if "password" in key for each in all_]
        self._passwords = [password for password in (url.password, *in_query) if password]

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.write() as connection:
            # Under a stricter default, a process that waited would not see what the first one did.
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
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
        return (
            f"{cause}. Check that PostgreSQL is running, and that TOOLBOOTH_DATABASE_URL names an existing "
            "database and a user who may create tables in it."
        )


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
