"""Notices from which every running gateway learns, within a moment, that a credential was revoked."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, Connection, Row, cast, insert

from gateway.store.database import Database
from gateway.store.mirror import Mirror
from gateway.store.tables import revocations

KEPT_SECONDS = 3600.0
_STAMP = cast(revocations.c.expires * 1_000, BigInteger)


@dataclass(frozen=True)
class Revocation:
    user: str
    credential: str | None
    """The key's or grant's id. None means all of the user's: they were disabled, or their rights changed."""


def announce(connection: Connection, user: str, credential: str | None = None) -> None:
    """Record a revocation. Call it in the transaction that makes the change."""
    row = {"user": user, "credential": credential, "expires": time.time() + KEPT_SECONDS}
    connection.execute(insert(revocations).values(id=secrets.token_hex(8), **row))


class Revocations:
    def __init__(self, database: Database) -> None:
        self._mirror = Mirror(database, list(revocations.c), revocations.c.expires, _STAMP, _revocation_in)

    def recent(self) -> Mapping[str, Revocation]:
        """Every stored notice by its id, as the same mapping for as long as they do not change."""
        return self._mirror.read()


def _revocation_in(row: Row[Any]) -> tuple[str, Revocation]:
    return row.id, Revocation(row.user, row.credential)
