"""Notices from which every running gateway learns, within a moment, that a credential was revoked."""

import secrets
import time
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from gateway.store.database import Repository
from gateway.store.tables import revocations

KEPT_SECONDS = 3600.0
_ALL = select(revocations)  # polled, so built once


@dataclass(frozen=True)
class Revocation:
    id: str
    user: str
    credential: str | None
    """The key's or grant's id. None means all of the user's: they were disabled, or their rights changed."""


def announce(connection: Connection, user: str, credential: str | None = None) -> None:
    """Record a revocation. Call it in the transaction that makes the change."""
    row = {"user": user, "credential": credential, "expires": time.time() + KEPT_SECONDS}
    connection.execute(insert(revocations).values(id=secrets.token_hex(8), **row))


class Revocations(Repository):
    def recent(self) -> list[Revocation]:
        """Every stored notice. A cursor would miss some, since transactions commit out of order."""
        rows = self._database.rows(_ALL)
        return [Revocation(row.id, row.user, row.credential) for row in rows]
