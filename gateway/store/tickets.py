"""Short-lived values of sign-ins: the steps that are under way or done, and authorization codes."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from gateway.store.database import Repository
from gateway.store.tables import tickets

MAX_OF_A_KIND = 10_000


class Ticket(NamedTuple):
    kind: str
    digest: str
    data: dict[str, Any]
    expires: float
    owner: str
    """Whose share it counts against: a person, or an address."""


class Tickets(Repository):
    def add(self, first: Ticket, *further: Ticket) -> bool:
        """Store all of the tickets or none. False if the first exists already, or one finds no room."""
        with self._database.write(lock=f"ticket {first.digest}") as connection:
            if connection.scalar(select(tickets.c.kind).where(tickets.c.digest == first.digest)):
                return False
            if not all(_make_room(connection, ticket) for ticket in (first, *further)):
                return False
            connection.execute(insert(tickets), [ticket._asdict() for ticket in (first, *further)])
            return True

    def kinds(self, digests: Sequence[str]) -> dict[str, str]:
        """The kind of each of these tickets that exists."""
        query = select(tickets.c.digest, tickets.c.kind).where(tickets.c.digest.in_(digests))
        return {row.digest: row.kind for row in self._database.rows(query)}

    def get(self, kind: str, digest: str) -> dict[str, Any] | None:
        rows = self._database.rows(select(tickets.c.data).where(_current(kind), tickets.c.digest == digest))
        return rows[0].data if rows else None

    def take(self, kind: str, digest: str) -> dict[str, Any] | None:
        """Delete a ticket and return its data. Of several concurrent callers, only one gets it."""
        this = delete(tickets).where(_current(kind), tickets.c.digest == digest)
        with self._database.write() as connection:
            return connection.scalars(this.returning(tickets.c.data)).first()


def _current(kind: str) -> ColumnElement[bool]:
    return (tickets.c.kind == kind) & (tickets.c.expires > time.time())


def _make_room(connection: Connection, ticket: Ticket) -> bool:
    """If there are too many of this kind, the owner with the most gives way.

    Another owner loses its oldest ticket, and this ticket's owner gets False.
    """
    current = _current(ticket.kind)
    if (connection.scalar(select(func.count()).where(current)) or 0) < MAX_OF_A_KIND:
        return True
    owners = select(tickets.c.owner).where(current).group_by(tickets.c.owner)
    greediest = connection.scalar(owners.order_by(func.count().desc(), func.min(tickets.c.expires)).limit(1))
    if greediest == ticket.owner:
        return False
    theirs = select(tickets.c.digest).where(current, tickets.c.owner == greediest)
    oldest = theirs.order_by(tickets.c.expires).limit(1)
    connection.execute(delete(tickets).where(tickets.c.digest.in_(oldest)))
    return True
