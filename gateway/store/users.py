"""People. A name is given once and never changes, so everything else refers to a person by it."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from gateway.store import revocations
from gateway.store.database import Repository
from gateway.store.tables import grants, users


@dataclass(frozen=True)
class Account:
    name: str
    groups: list[str] = field(default_factory=list)
    """The groups that an admin assigned. The identity provider's groups are in `profile`."""
    admin: bool = False
    disabled: bool = False
    issuer: str | None = None
    subject: str | None = None
    profile: dict[str, Any] = field(default_factory=dict)
    """The identity provider's claims about the person, from their latest sign-in."""
    created: float = field(default_factory=time.time)


def account_in(row: Row[Any]) -> Account:
    return Account(**{each.name: row._mapping[users.c[each.name]] for each in fields(Account)})


class Users(Repository):
    def add(self, name: str, groups: Sequence[str] = (), *, admin: bool = False) -> bool:
        """Create an account. False if the name is taken."""
        with self._database.write(lock="users") as connection:
            if _find(connection, name) is not None:
                return False
            connection.execute(insert(users).values(asdict(Account(name, sorted(set(groups)), admin))))
            return True

    def find(self, name: str) -> Account | None:
        with self._database.read() as connection:
            return _find(connection, name)

    def all(self) -> list[Account]:
        return [account_in(row) for row in self._database.rows(select(users).order_by(users.c.name))]

    def change(self, name: str, **changes: object) -> bool:
        """Update an account. False if there is none. Disabling it also ends its sign-ins for good."""
        with self._database.write() as connection:
            if not connection.execute(update(users).where(users.c.name == name).values(changes)).rowcount:
                return False
            if changes.get("disabled"):
                connection.execute(delete(grants).where(grants.c.user == name))
            revocations.announce(connection, name)
            return True

    def signed_in(
        self, issuer: str, subject: str, profile: dict[str, Any], wanted_name: str | None
    ) -> Account | None:
        """The account of this issuer and subject. If there is none, it is created given a `wanted_name`.

        A name or an email never leads to an existing account.
        """
        same_person = (users.c.issuer == issuer) & (users.c.subject == subject)
        with self._database.write(lock="users") as connection:
            if (row := connection.execute(select(users).where(same_person)).first()) is None:
                if wanted_name is None:
                    return None
                names = itertools.chain([wanted_name], (f"{wanted_name}-{n}" for n in itertools.count(2)))
                name = next(name for name in names if _find(connection, name) is None)
                account = Account(name, issuer=issuer, subject=subject, profile=profile)
                connection.execute(insert(users).values(asdict(account)))
                return account
            if row.profile != profile:
                connection.execute(update(users).where(same_person).values(profile=profile))
                revocations.announce(connection, row.name)
            return replace(account_in(row), profile=profile)


def _find(connection: Connection, name: str) -> Account | None:
    row = connection.execute(select(users).where(users.c.name == name)).first()
    return account_in(row) if row else None
