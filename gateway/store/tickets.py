"""Short-lived values that work once: the steps of a sign-in, and authorization codes."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, func, insert, select

from gateway.store.database import Repository
from gateway.store.tables import tickets

MAX_OF_A_KIND = 10_000


class Tickets(Repository):
    def add(self, kind: str, digest: str, data: dict[str, Any], expires: float, owner: str) -> bool:
        """Store a ticket of `owner`, such as an address.

        If there are too many of this kind, the owner with the most gives way: another loses its oldest
        ticket, and `owner` itself gets False.
        """
        current = (tickets.c.kind == kind) & (tickets.c.expires > time.time())
        with self._database.write() as connection:
            if (connection.scalar(select(func.count()).where(current)) or 0) >= MAX_OF_A_KIND:
                owners = select(tickets.c.owner).where(current).group_by(tickets.c.owner)
                greediest = connection.scalar(
                    owners.order_by(func.count().desc(), func.min(tickets.c.expires)).limit(1)
                )
                if greediest == owner:
                    return False
                theirs = select(tickets.c.digest).where(current, tickets.c.owner == greediest)
                oldest = theirs.order_by(tickets.c.expires).limit(1)
                connection.execute(delete(tickets).where(tickets.c.digest.in_(oldest)))
            row = {"digest": digest, "kind": kind, "data": data, "expires": expires, "owner": owner}
            connection.execute(insert(tickets).values(row))
            return True

    def kinds(self, digests: Sequence[str]) -> dict[str, str]:
        """The kind of each of these tickets that exists."""
        query = select(tickets.c.digest, tickets.c.kind).where(tickets.c.digest.in_(digests))
        return {row.digest: row.kind for row in self._database.rows(query)}

    def take(self, kind: str, digest: str) -> dict[str, Any] | None:
        """Delete a ticket and return its data. Of several concurrent callers, only one gets it."""
        this = (tickets.c.digest == digest) & (tickets.c.kind == kind) & (tickets.c.expires > time.time())
        with self._database.write() as connection:
            return connection.scalars(delete(tickets).where(this).returning(tickets.c.data)).first()
