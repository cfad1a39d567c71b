"""Personal keys."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, insert, select

from gateway.store import revocations
from gateway.store.database import Repository
from gateway.store.grants import end_grants
from gateway.store.tables import grants, keys, users
from gateway.store.users import Account, account_in

_BY_DIGESTS = (
    select(keys.c.digest, keys.c.id, users)
    .join_from(keys, users)
    .where(keys.c.digest.in_(bindparam("digests")))
)


@dataclass(frozen=True)
class Key:
    id: str
    user: str
    created: float


class Keys(Repository):
    def add(self, user: str, digest: str) -> Key:
        key = Key(secrets.token_hex(6), user, time.time())
        self._database.execute(insert(keys).values(id=key.id, digest=digest, user=user, created=key.created))
        return key

    def holders(self, digests: Sequence[str]) -> dict[str, tuple[str, Account]]:
        """For each digest that is a key's, the key's id and its owner's account."""
        rows = self._database.rows(_BY_DIGESTS, {"digests": digests})
        return {row.digest: (row.id, account_in(row)) for row in rows}

    def all(self, user: str | None = None) -> list[Key]:
        query = select(keys).order_by(keys.c.user, keys.c.created)
        rows = self._database.rows(query if user is None else query.where(keys.c.user == user))
        return [Key(row.id, row.user, row.created) for row in rows]

    def revoke(self, key_id: str) -> str | None:
        """Delete a key and end the sign-ins made with it. Returns its owner, or None if it is unknown."""
        with self._database.write() as connection:
            user = connection.scalars(delete(keys).where(keys.c.id == key_id).returning(keys.c.user)).first()
            if user is not None:
                revocations.announce(connection, user, key_id)
                end_grants(connection, grants.c.key_id == key_id)
            return user
