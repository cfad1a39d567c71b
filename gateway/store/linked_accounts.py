"""Who has connected to which server, and what it listed for them. The credentials are in the vault."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, delete, func, select, update

from gateway.store.catalogs import CachedCatalog
from gateway.store.database import Database
from gateway.store.tables import connections


class AccountKey(NamedTuple):
    holder: str
    server: str
    place: str
    """A digest of the server's address or command."""


@dataclass(frozen=True)
class AccountRow:
    stamp: int
    """Random, and new each time that the holder connects."""
    made_by: str
    created: float


_KEY = tuple(connections.c[name] for name in AccountKey._fields)


def _is(key: AccountKey) -> ColumnElement[bool]:
    return and_(*(column == value for column, value in zip(_KEY, key, strict=True)))


class LinkedAccounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def checksum(self) -> tuple[int, int]:
        """The count and the sum of the stamps: a cheap way to see that another process changed a row."""
        query = select(func.count(), func.coalesce(func.sum(connections.c.stamp), 0))
        with self._database.read() as connection:
            count, total = connection.execute(query).one()
            return count, total

    def all(self) -> dict[AccountKey, AccountRow]:
        query = select(*_KEY, connections.c.stamp, connections.c.made_by, connections.c.created)
        with self._database.read() as connection:
            return {
                AccountKey(*row[:3]): AccountRow(row.stamp, row.made_by, row.created)
                for row in connection.execute(query)
            }

    def put(self, key: AccountKey, made_by: str) -> None:
        row = {"stamp": secrets.randbits(31), "made_by": made_by, "created": time.time()}
        with self._database.write() as connection:
            connection.execute(self._database.upsert(connections, **key._asdict(), **row))

    def remove(self, key: AccountKey) -> bool:
        with self._database.write() as connection:
            return bool(connection.execute(delete(connections).where(_is(key))).rowcount)

    def listings(self) -> Iterator[tuple[AccountKey, CachedCatalog]]:
        query = select(*_KEY, connections.c.fingerprint, connections.c.listing)
        with self._database.read() as connection:
            rows = connection.execution_options(yield_per=20).execute(
                query.where(connections.c.listing.is_not(None))
            )
            yield from ((AccountKey(*row[:3]), CachedCatalog(row.fingerprint, row.listing)) for row in rows)

    def save_listing(self, key: AccountKey, fingerprint: str, listing: bytes) -> None:
        """Does nothing once the holder has disconnected."""
        with self._database.write() as connection:
            connection.execute(
                update(connections).where(_is(key)).values(fingerprint=fingerprint, listing=listing)
            )
