"""Short-lived values that work once: the steps of a sign-in, and authorization codes."""

import time
from typing import Any

from sqlalchemy import delete, func, insert, select

from gateway.store.database import Repository
from gateway.store.tables import tickets

MAX_OF_A_KIND = 10_000


class Tickets(Repository):
    def add(self, kind: str, digest: str, data: dict[str, Any], expires: float) -> bool:
        """Store a ticket. False if there are too many of this kind."""
        current = select(func.count()).where(tickets.c.kind == kind, tickets.c.expires > time.time())
        with self._database.write() as connection:
            if (connection.scalar(current) or 0) >= MAX_OF_A_KIND:
                return False
            connection.execute(insert(tickets).values(digest=digest, kind=kind, data=data, expires=expires))
            return True

    def take(self, kind: str, digest: str) -> dict[str, Any] | None:
        """Delete a ticket and return its data. Of several concurrent callers, only one gets it."""
        this = (tickets.c.digest == digest) & (tickets.c.kind == kind) & (tickets.c.expires > time.time())
        with self._database.write() as connection:
            return connection.scalars(delete(tickets).where(this).returning(tickets.c.data)).first()
