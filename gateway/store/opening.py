"""Opens the database and hands out its repositories."""

import time
from pathlib import Path

from gateway.store import tables
from gateway.store.approvals import Approvals
from gateway.store.audit import AuditRows
from gateway.store.catalogs import Catalogs
from gateway.store.checks import CredentialChecks
from gateway.store.clients import Clients
from gateway.store.database import Database
from gateway.store.files import using_folder
from gateway.store.grants import Grants
from gateway.store.keys import Keys
from gateway.store.linked_accounts import LinkedAccounts
from gateway.store.migrate import MIGRATIONS, migrate
from gateway.store.postgresql import PostgresDatabase
from gateway.store.reviews import Reviews
from gateway.store.rollups import Rollups
from gateway.store.sqlite import SqliteDatabase
from gateway.store.tickets import Tickets
from gateway.store.users import Users
from gateway.store.workers import Workers

_THREADS, _WAIT_SECONDS = 4, 30.0
_LAST_WRITES_SECONDS = 3.0


class Store:
    """An open database, as one repository per table."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.reading = Workers("store-reading", _THREADS, _WAIT_SECONDS)
        """Runs reads for the event loop. They have their own threads, since writes can wait for locks."""
        self.writing = Workers("store-writing", _THREADS, _WAIT_SECONDS)
        self.catalogs = Catalogs(database)
        self.users = Users(database)
        self.keys = Keys(database)
        self.grants = Grants(database)
        self.checks = CredentialChecks(database)
        self.clients = Clients(database)
        self.tickets = Tickets(database)
        self.linked_accounts = LinkedAccounts(database)
        self.reviews = Reviews(database)
        self.approvals = Approvals(database)
        self.audit = AuditRows(database)
        self.rollups = Rollups(database)

    def delete_expired(self) -> None:
        """Delete expired rows. This only frees space, since every reader checks the expiry itself."""
        for table in tables.metadata.sorted_tables:
            while "expires" in table.c and self.database.delete_some(table, table.c.expires < time.time()):
                pass

    def begin_closing(self) -> None:
        """Give the work of `reading` and `writing` a moment to finish. After that it fails at once."""
        for workers in (self.reading, self.writing):
            workers.close_in(_LAST_WRITES_SECONDS)

    def close(self) -> None:
        self.checks.close()
        self.database.close()


def open_store(data_dir: Path, database_url: str | None, *, migrations: Path = MIGRATIONS) -> Store:
    """Open PostgreSQL at the URL, or without one SQLite in the data folder, and run pending migrations."""
    url = (database_url or "").strip()
    with using_folder(data_dir):
        database = PostgresDatabase(url) if url else SqliteDatabase(data_dir.absolute() / "toolbooth.db")
        try:
            migrate(database, migrations)
        except BaseException:
            database.close()
            raise
    return Store(database)
