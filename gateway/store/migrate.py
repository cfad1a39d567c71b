"""Brings a database to this release's schema, in one transaction."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from gateway.store.database import Database
from gateway.store.errors import StoreError

MIGRATIONS = Path(__file__).with_name("migrations")
# Not Alembic's default name, which another application in the same database may be using.
VERSION_TABLE = "toolbooth_version"

# Alembic keeps the running migration in module globals.
_alembic_lock = threading.Lock()


class Migrations:
    """The revisions in one folder of Alembic scripts."""

    def __init__(self, folder: Path) -> None:
        self._config = Config()
        self._config.set_main_option("script_location", str(folder).replace("%", "%%"))
        scripts = ScriptDirectory.from_config(self._config)
        self.known, self.heads = {each.revision for each in scripts.walk_revisions()}, scripts.get_heads()

    def upgrade(self, connection: Connection, revision: str) -> None:
        self._config.attributes["connection"] = connection
        command.upgrade(self._config, revision)


def migrate(database: Database, folder: Path) -> None:
    migrations = Migrations(folder)
    with _alembic_lock, database.migrating() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        current = context.get_current_heads()
        if unknown := set(current) - migrations.known:
            raise StoreError(
                f"Cannot use {database.name}: a newer release of Toolbooth has upgraded it (to schema "
                f"{', '.join(sorted(unknown))}). Upgrade Toolbooth, or restore a backup from before then."
            )
        if set(current) == set(migrations.heads):
            return
        if current:
            database.back_up(current[0])
        migrations.upgrade(connection, "head")
