"""What each upstream last listed, so that a restart can serve it before the upstream answers."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import bindparam, delete, select

from gateway.store.database import Repository
from gateway.store.tables import catalogs


@dataclass(frozen=True)
class CachedCatalog:
    """A serialized `listing`, and a `fingerprint` of the settings it was made under. Both are opaque here."""

    fingerprint: str
    listing: bytes = field(repr=False)


class Catalogs(Repository):
    def load(self) -> dict[str, CachedCatalog]:
        rows = self._database.rows(select(catalogs))
        return {row.server: CachedCatalog(row.fingerprint, row.listing) for row in rows}

    def save(self, server: str, fingerprint: str, listing: bytes) -> None:
        upsert = self._database.upsert(catalogs, server=server, fingerprint=fingerprint, listing=listing)
        self._database.execute(upsert)

    def forget(self, servers: Collection[str]) -> None:
        if not servers:
            return
        statement = delete(catalogs).where(catalogs.c.server == bindparam("name"))
        with self._database.write() as connection:
            # A fixed order keeps two replicas from deadlocking on each other's rows.
            connection.execute(statement, [{"name": name} for name in sorted(servers)])
