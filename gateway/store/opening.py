"""Opens the database and hands out its repositories."""

import time
from pathlib import Path

from sqlalchemy import delete

from gateway.store import tables
from gateway.store.audit import AuditRows
from gateway.store.catalogs import Catalogs
from gateway.store.clients import Clients
from gateway.store.database import Database
from gateway.store.files import using_folder
from gateway.store.grants import Grants
from gateway.store.keys import Keys
from gateway.store.linked_accounts import LinkedAccounts
from gateway.store.migrate import MIGRATIONS, migrate
from gateway.store.postgresql import PostgresDatabase
from gateway.store.revocations import Revocations
from gateway.store.rollups import Rollups
from gateway.store.sqlite import SqliteDatabase
from gateway.store.tickets import Tickets
from gateway.store.users import Users


class Store:
    """An open database, as one repository per table."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.catalogs = Catalogs(database)
        self.users = Users(database)
        self.keys = Keys(database)
        self.grants = Grants(database)
        self.revocations = Revocations(database)
        self.clients = Clients(database)
        self.tickets = Tickets(database)
        self.linked_accounts = LinkedAccounts(database)
        self.audit = AuditRows(database)
        self.rollups = Rollups(database)

    def delete_expired(self) -> None:
        """Delete expired rows. This only frees space, since every reader checks the expiry itself."""
        for table in tables.metadata.sorted_tables:
            if "expires" in table.c:
                self.database.execute(delete(table).where(table.c.expires < time.time()))

    def close(self) -> None:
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
