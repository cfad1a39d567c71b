"""Personal keys."""

import math
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from sqlalchemy import Row, bindparam, delete, func, insert, select, update

from gateway.store import revocations
from gateway.store.database import Guard, Repository
from gateway.store.grants import end_grants
from gateway.store.tables import grants, keys, users
from gateway.store.users import Account, account_in

_BY_DIGESTS = select(keys, users).join_from(keys, users).where(keys.c.digest.in_(bindparam("digests")))


class KeyRefused(Exception):
    """A key cannot be made as asked. The message says what to do."""


class KeyTerms(NamedTuple):
    label: str | None = None
    tool_set: str | None = None
    valid_until: float | None = None


@dataclass(frozen=True)
class Key:
    id: str
    user: str
    created: float
    label: str | None = None
    tool_set: str | None = None
    valid_until: float | None = None
    last_used: float | None = None


def _key_in(row: Row[Any]) -> Key:
    return Key(**{each.name: row._mapping[keys.c[each.name]] for each in fields(Key)})


class Keys(Repository):
    def add(self, user: str, digest: str, terms: KeyTerms | None = None, most: float = math.inf) -> Key:
        """Store a key, or return the one that has this digest. Raises `KeyRefused`."""
        with self._database.write(lock="users") as connection:
            if row := connection.execute(select(keys).where(keys.c.digest == digest)).first():
                return _key_in(row)
            is_disabled = connection.scalar(select(users.c.disabled).where(users.c.name == user))
            if is_disabled is None:
                raise KeyRefused(f"There is no user {user!r}. Add them first.")
            if is_disabled:
                raise KeyRefused(f"{user} is disabled. Enable them first.")
            if (connection.scalar(select(func.count()).where(keys.c.user == user)) or 0) >= most:
                raise KeyRefused(f"{user} has {most} keys, which is the limit. Revoke one first.")
            key = Key(secrets.token_hex(6), user, time.time(), *(terms or KeyTerms()))
            connection.execute(insert(keys).values(**asdict(key), digest=digest))
            return key

    def holders(self, digests: Sequence[str]) -> dict[str, tuple[Key, Account]]:
        """For each digest that is a key's, the key and its owner's account."""
        rows = self._database.rows(_BY_DIGESTS, {"digests": digests})
        return {row.digest: (_key_in(row), account_in(row)) for row in rows}

    def all(self, user: str | None = None) -> list[Key]:
        query = select(keys).order_by(keys.c.user, keys.c.created)
        rows = self._database.rows(query if user is None else query.where(keys.c.user == user))
        return [_key_in(row) for row in rows]

    def find(self, key_id: str) -> Key | None:
        return next(map(_key_in, self._database.rows(select(keys).where(keys.c.id == key_id))), None)

    def valid_until(self, key_id: str | None) -> float:
        """The latest end of a sign-in that is made with this key, or with none."""
        key = self.find(key_id) if key_id else None
        return key.valid_until if key and key.valid_until else math.inf

    def note_uses(self, times: Mapping[str, float]) -> None:
        """Record when keys and grants were last used, given by their ids."""
        for table in (keys, grants):
            # Rows that are locked are skipped, so that this cannot deadlock with a revocation.
            free = (
                select(table.c.id).where(table.c.id == bindparam("which")).with_for_update(skip_locked=True)
            )
            statement = update(table).where(table.c.id.in_(free)).values(last_used=bindparam("time"))
            with self._database.write() as connection:
                connection.execute(statement, [{"which": which, "time": at} for which, at in times.items()])

    def revoke(self, key_id: str, guard: Guard = nullcontext) -> str | None:
        """Delete a key and end the sign-ins made with it. Returns its owner, or None if it is unknown."""
        with self._database.write(lock="users") as connection, guard(connection):
            user = connection.scalars(delete(keys).where(keys.c.id == key_id).returning(keys.c.user)).first()
            if user is not None:
                revocations.announce(connection, user, key_id)
                end_grants(connection, grants.c.key_id == key_id)
            return user
