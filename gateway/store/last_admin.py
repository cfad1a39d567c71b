"""Keeps a change from leaving the team without an admin who can sign in to the console."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, exists, select

from gateway.store.database import Guard
from gateway.store.tables import keys, users
from gateway.store.users import Account, account_in

_HAS_FULL_KEY = exists().where(
    keys.c.user == users.c.name, keys.c.tool_set.is_(None), keys.c.valid_until.is_(None)
)
_ADMINS_WITH_A_WAY_IN = select(users).where(
    users.c.admin, ~users.c.disabled, users.c.issuer.is_not(None) | _HAS_FULL_KEY
)


class LastAdmin(Exception):
    """The change was undone, since no admin could have signed in after it."""


def keeping_an_admin(is_admitted: Callable[[Account], bool]) -> Guard:
    """Return the guard. Its transaction must hold the lock "users", or two admins could demote each other."""

    def ways_in(connection: Connection) -> tuple[bool, bool]:
        """Whether any admin can sign in, and whether a person can. A program's key is no substitute."""
        accounts = map(account_in, connection.execute(_ADMINS_WITH_A_WAY_IN).all())
        admins = list(filter(is_admitted, accounts))
        return bool(admins), any(not admin.service for admin in admins)

    @contextmanager
    def guard(connection: Connection) -> Iterator[None]:
        before = ways_in(connection)
        yield
        if ways_in(connection) < before:
            raise LastAdmin

    return guard
