"""Sign-ins of OAuth clients, and their tokens.

All refresh tokens of a grant begin with the same secret, the family, whose digest the grant holds. So the
replay of an old token is traced to its grant, with no need to keep every old one.
"""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, insert, select, update

from gateway.store import revocations
from gateway.store.database import Repository
from gateway.store.tables import grants, keys, tokens, users
from gateway.store.users import Account, account_in

BROWSER_ID = "(browser)"
"""The `client_id` of a grant that is a browser's session."""

MAX_GRANTS_PER_USER = 100
"""The cap on a user's grants. Browsers count separately, so console visits cannot sign a client out."""
MAX_TOKENS_PER_GRANT = 60

_ACCESS, _REFRESH, _SPENT = "access", "refresh", "spent"
_BY_ACCESS_TOKENS = (
    select(grants, users, tokens.c.digest.label("token"), tokens.c.expires.label("until"))
    .add_columns(keys.c.tool_set, keys.c.valid_until)
    .join_from(tokens, grants)
    .join(users)
    .outerjoin(keys, keys.c.id == grants.c.key_id)
    .where(tokens.c.digest.in_(bindparam("digests")), tokens.c.kind == _ACCESS)
)


@dataclass(frozen=True)
class Grant:
    id: str
    user: str
    client_id: str
    client_name: str
    resource: str
    key_id: str | None
    """The personal key that the person signed in with, if they did."""
    created: float
    expires: float
    last_used: float | None = None


class TokenHolder(NamedTuple):
    grant: Grant
    account: Account
    expires: float
    """When the access token expires. The caller must check it."""
    tool_set: str | None
    key_expires: float | None
    """With `tool_set`, the limits of the key that the grant was made with."""


@dataclass(frozen=True)
class NewTokens:
    access_digest: str
    refresh_digest: str | None
    access_expires: float


def _grant_in(row: Row[Any]) -> Grant:
    return Grant(**{each.name: row._mapping[grants.c[each.name]] for each in fields(Grant)})


def end_grants(connection: Connection, which: ColumnElement[bool]) -> list[Grant]:
    ended = [_grant_in(row) for row in connection.execute(delete(grants).where(which).returning(grants))]
    for grant in ended:
        revocations.announce(connection, grant.user, grant.id)
    return ended


class Grants(Repository):
    def add(self, grant: Grant, family_digest: str, new: NewTokens) -> bool:
        """Store a grant and its tokens. False if its user was disabled, or its key revoked, since sign-in."""
        with self._database.write() as connection:
            if is_possible := _lock_holder(connection, grant):
                _add_grant(connection, grant, family_digest, new)
            return is_possible

    def add_session(self, grant: Grant, family_digest: str, new: NewTokens) -> bool:
        """Like `add`, but a grant that exists just gets the new token too. True only if the grant is new."""
        with self._database.write() as connection:
            if not _lock_holder(connection, grant):
                return False
            same = select(grants).where(grants.c.id == grant.id).with_for_update()
            if row := connection.execute(same).first():
                _add_tokens(connection, grant, replace(new, access_expires=row.expires))
                _drop_surplus_tokens(connection, grant)
            else:
                _add_grant(connection, grant, family_digest, new)
            return row is None

    def by_access_tokens(self, digests: Sequence[str]) -> dict[str, TokenHolder]:
        rows = self._database.rows(_BY_ACCESS_TOKENS, {"digests": digests})
        return {
            row.token: TokenHolder(_grant_in(row), account_in(row), row.until, row.tool_set, row.valid_until)
            for row in rows
        }

    def by_families(self, digests: Sequence[str]) -> dict[str, tuple[Grant, Account]]:
        query = select(grants, users).join_from(grants, users).where(grants.c.expires > time.time())
        rows = self._database.rows(query.where(grants.c.digest.in_(digests)))
        return {row.digest: (_grant_in(row), account_in(row)) for row in rows}

    def by_ids(self, ids: Sequence[str]) -> dict[str, Grant]:
        return {
            row.id: _grant_in(row) for row in self._database.rows(select(grants).where(grants.c.id.in_(ids)))
        }

    def rotate(self, grant: Grant, refresh_digest: str, grace_seconds: float, new: NewTokens) -> bool:
        """Trade a refresh token for new tokens. One spent too long ago ends the grant, and returns False."""
        of_grant = tokens.c.grant_id == grant.id
        with self._database.write() as connection:
            if not connection.scalar(select(grants.c.id).where(grants.c.id == grant.id).with_for_update()):
                return False
            now = time.time()
            presented = of_grant & (tokens.c.digest == refresh_digest) & (tokens.c.expires > now)
            kind = connection.scalar(select(tokens.c.kind).where(presented))
            if kind is None:
                end_grants(connection, grants.c.id == grant.id)
                return False
            if kind == _REFRESH:
                # Tokens issued to a replay are spent too, or a thief's copy could stay valid for good.
                spend = update(tokens).where(of_grant, tokens.c.kind == _REFRESH)
                connection.execute(spend.values(kind=_SPENT, expires=now + grace_seconds))
            _add_tokens(connection, grant, new)
            _drop_surplus_tokens(connection, grant)
            return True

    def all(self, user: str | None = None) -> list[Grant]:
        query = select(grants).where(grants.c.expires > time.time()).order_by(grants.c.user, grants.c.created)
        if user is not None:
            query = query.where(grants.c.user == user)
        return [_grant_in(row) for row in self._database.rows(query)]

    def revoke(self, grant_id: str) -> Grant | None:
        with self._database.write() as connection:
            return next(iter(end_grants(connection, grants.c.id == grant_id)), None)


def _lock_holder(connection: Connection, grant: Grant) -> bool:
    """Whether the grant's user is enabled and its key exists.

    The locks make a revocation that is under way finish first, or wait and then see the new grant.
    """
    person = select(users.c.disabled).where(users.c.name == grant.user).with_for_update()
    key = select(keys.c.id).where(keys.c.id == grant.key_id).with_for_update()
    return connection.scalar(person) is False and bool(not grant.key_id or connection.scalar(key))


def _add_grant(connection: Connection, grant: Grant, family_digest: str, new: NewTokens) -> None:
    connection.execute(insert(grants).values(**asdict(grant), digest=family_digest))
    _add_tokens(connection, grant, new)
    of_browsers = grants.c.client_id == BROWSER_ID
    alike = of_browsers if grant.client_id == BROWSER_ID else ~of_browsers
    theirs = select(grants.c.id).where(grants.c.user == grant.user, alike)
    oldest = theirs.order_by(grants.c.created.desc()).offset(MAX_GRANTS_PER_USER)
    end_grants(connection, grants.c.id.in_(oldest))


def _drop_surplus_tokens(connection: Connection, grant: Grant) -> None:
    theirs = select(tokens.c.digest).where(tokens.c.grant_id == grant.id)
    surplus = theirs.order_by(tokens.c.created.desc()).offset(MAX_TOKENS_PER_GRANT)
    connection.execute(delete(tokens).where(tokens.c.digest.in_(surplus)))


def _add_tokens(connection: Connection, grant: Grant, new: NewTokens) -> None:
    common = {"grant_id": grant.id, "created": time.time()}
    access = {**common, "digest": new.access_digest, "kind": _ACCESS, "expires": new.access_expires}
    refresh = {**common, "digest": new.refresh_digest, "kind": _REFRESH, "expires": grant.expires}
    connection.execute(insert(tokens), [access, refresh] if new.refresh_digest else [access])
