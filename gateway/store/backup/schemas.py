"""The schema at any revision. `tables` knows only today's, and a database may also hold others' tables."""

from alembic.runtime.migration import MigrationContext
from sqlalchemy import Connection, MetaData, NullPool, Table, create_engine, func, inspect, select, table

from gateway.store.database import Database
from gateway.store.errors import StoreError
from gateway.store.migrate import VERSION_TABLE, Migrations


class Schemas(Migrations):
    """Each revision's tables. Not thread-safe: Alembic keeps the running migration in globals."""

    def revision_of(self, database: Database, connection: Connection, *, if_newer: str) -> str | None:
        """The database's revision, or None if it is unused. `if_newer` is the advice for an unknown one."""
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        revision = context.get_current_revision()
        if revision is not None and revision not in self.known:
            raise StoreError(
                f"A newer release of Toolbooth has upgraded {database.name} (schema {revision}). {if_newer}"
            )
        return revision

    def initial_rows(self, revision: str) -> dict[str, int]:
        """The revision's tables, and how many rows each has in a database that was only just made."""
        with create_engine("sqlite://", poolclass=NullPool).begin() as scratch:
            self.upgrade(scratch, revision)
            return {
                name: scratch.execute(select(func.count()).select_from(table(name))).scalar_one()
                for name in inspect(scratch).get_table_names()
                if name != VERSION_TABLE
            }

    def tables(self, connection: Connection, revision: str) -> list[Table]:
        """The revision's tables, reflected from this database, each after those that it refers to."""
        metadata = MetaData()
        metadata.reflect(connection, only=list(self.initial_rows(revision)))
        return metadata.sorted_tables
