"""Deletes a person's rows. The audit trail and its rollups are kept."""

from sqlalchemy import delete

from gateway.store import revocations
from gateway.store.database import Database
from gateway.store.examples import Examples
from gateway.store.tables import approvals, connections, grants, keys, tickets, users

# A ticket can be an authorization code, which would otherwise work for the next person of that name.
_OWNERS = (approvals.c.user, connections.c.holder, tickets.c.owner, grants.c.user, keys.c.user, users.c.name)


def erase(database: Database, name: str) -> None:
    Examples(database).reset(user=name)
    with database.write(lock="users") as connection:
        for owner in _OWNERS:
            connection.execute(delete(owner.table).where(owner == name))
        revocations.announce(connection, name)
