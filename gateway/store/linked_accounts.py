"""Who has linked an account at which server, and what it listed for them. Credentials are in the vault."""

import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, and_, delete, select, tuple_, update

from gateway.store.catalogs import CachedCatalog
from gateway.store.database import Database, Repository
from gateway.store.mirror import Mirror
from gateway.store.tables import connections


class AccountKey(NamedTuple):
    holder: str
    server: str
    place: str
    """A digest of the server's address or command."""


@dataclass(frozen=True)
class AccountRow:
    stamp: int
    """A random number that changes each time the holder links the account."""
    made_by: str
    created: float


_LISTINGS_AT_ONCE = 50
_KEY = tuple(connections.c[name] for name in AccountKey._fields)


def _is(key: AccountKey) -> ColumnElement[bool]:
    return and_(*(column == value for column, value in zip(_KEY, key, strict=True)))


def _account_in(row: Row[Any]) -> tuple[AccountKey, AccountRow]:
    return AccountKey(row.holder, row.server, row.place), AccountRow(row.stamp, row.made_by, row.created)


class LinkedAccounts(Repository):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        c = connections.c
        self._mirror = Mirror(
            database, [*_KEY, c.stamp, c.made_by, c.created], c.created, c.stamp, _account_in
        )

    def all(self) -> Mapping[AccountKey, AccountRow]:
        """Every linked account, as the same mapping for as long as they do not change."""
        return self._mirror.read()

    def put(self, key: AccountKey, made_by: str) -> None:
        row = {"stamp": secrets.randbits(31), "made_by": made_by, "created": time.time()}
        self._database.execute(self._database.upsert(connections, **key._asdict(), **row))

    def remove(self, key: AccountKey) -> bool:
        return bool(self._database.execute(delete(connections).where(_is(key))))

    def listings(self) -> Iterator[tuple[AccountKey, CachedCatalog]]:
        query = select(*_KEY, connections.c.fingerprint, connections.c.listing)
        query = query.where(connections.c.listing.is_not(None)).order_by(*_KEY).limit(_LISTINGS_AT_ONCE)
        rows = self._database.rows(query)
        while rows:  # in no transaction, which the server would end if the caller were slow
            yield from ((AccountKey(*row[:3]), CachedCatalog(row.fingerprint, row.listing)) for row in rows)
            rows = self._database.rows(query.where(tuple_(*_KEY) > tuple(rows[-1][:3])))

    def save_listing(self, key: AccountKey, fingerprint: str, listing: bytes) -> None:
        """Cache what the server listed for this account. Does nothing if it is no longer linked."""
        statement = update(connections).where(_is(key)).values(fingerprint=fingerprint, listing=listing)
        self._database.execute(statement)
