"""People. A name is given once and never changes, so everything else refers to a person by it."""

import itertools
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from sqlalchemy import Connection, Row, Select, delete, func, insert, or_, select, update

from gateway.store import revocations
from gateway.store.database import Guard, Repository
from gateway.store.tables import grants, keys, users

Admits = Callable[[dict[str, Any]], bool]
"""A function that says whether the allow list admits a person with this profile."""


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
    """The identity provider's claims about the person, from their latest sign-in or recheck."""
    created: float = field(default_factory=time.time)
    service: bool = False
    """Whether the account is a program's. The rule for everyone then grants it nothing."""
    confirmed: float | None = None
    """When the identity provider last vouched for the person, at a sign-in or a recheck."""
    recheck_due: float | None = None
    """When the provider is asked again. None if there is no token to ask with."""
    recheck_fault: str | None = None
    """Why the latest recheck got no answer."""
    refusal: str | None = None
    """Why the provider no longer vouches for the person. Unlike `disabled`, their next sign-in clears it."""


def account_in(row: Row[Any]) -> Account:
    return Account(**{each.name: row._mapping[users.c[each.name]] for each in fields(Account)})


class Users(Repository):
    def add(
        self, name: str, groups: Sequence[str] = (), *, admin: bool = False, service: bool = False
    ) -> bool:
        """Create an account. False if the name is taken."""
        with self._database.write(lock="users") as connection:
            if _find(connection, name) is not None:
                return False
            account = Account(name, sorted(set(groups)), admin, service=service)
            connection.execute(insert(users).values(asdict(account)))
            return True

    def find(self, name: str) -> Account | None:
        with self._database.read() as connection:
            return _find(connection, name)

    def all(self) -> list[Account]:
        return [account_in(row) for row in self._database.rows(select(users).order_by(users.c.name))]

    def change(self, name: str, guard: Guard = nullcontext, /, **changes: object) -> bool:
        """Update an account. False if there is none. Disabling it also ends its sign-ins for good."""
        with self._database.write(lock="users") as connection, guard(connection):
            if not connection.execute(update(users).where(users.c.name == name).values(changes)).rowcount:
                return False
            if changes.get("disabled"):
                connection.execute(delete(grants).where(grants.c.user == name))
            revocations.announce(connection, name)
            return True

    def is_prepared(self, address: str) -> bool:
        """Whether there is an account that a person with this verified address would claim."""
        with self._database.read() as connection:
            account = _added_as(connection, address)
            return account is not None and not _has_keys(connection, account)

    def signed_in(
        self,
        issuer: str,
        subject: str,
        profile: dict[str, Any],
        wanted_name: str | None,
        *,
        address: str | None = None,
        admits: Admits = lambda _: True,
        recheck_due: float | None = None,
    ) -> Account | None:
        """Record a sign-in, and return the account of this issuer and subject.

        Without one, and given a `wanted_name`, the person claims the account that an admin added under their
        verified `address`, or else gets a new one.
        """
        same_person = select(users).where(users.c.issuer == issuer, users.c.subject == subject)
        with self._database.write(lock="users") as connection:
            if row := connection.execute(same_person.with_for_update()).first():
                account = account_in(row)
            elif wanted_name is None:
                return None
            elif (added := _added_as(connection, address)) and not _has_keys(connection, added):
                account = _save(connection, added, issuer=issuer, subject=subject, profile=profile)
                revocations.announce(connection, account.name)
            elif added and added.disabled:
                return added  # a second account would get around the block
            else:
                names = itertools.chain([wanted_name], (f"{wanted_name}-{n}" for n in itertools.count(2)))
                name = next(name for name in names if _find(connection, name) is None)
                account = Account(name, issuer=issuer, subject=subject, profile=profile)
                connection.execute(insert(users).values(asdict(account)))
            # A sign-in that brings no token leaves the former one in use. The new time ends any lease on it.
            due = recheck_due or (account.recheck_due and account.recheck_due + 1)
            return _confirm(connection, account, profile, admits, due)

    def is_any_due(self, issuers: Collection[str], due_by: float) -> bool:
        return bool(self._database.rows(_longest_due(issuers, due_by)))

    def take_due(self, issuers: Collection[str], due_by: float, lease: float) -> Account | None:
        """Take the account whose recheck is due the longest, by putting that off until `lease`."""
        with self._database.write() as connection:
            row = connection.execute(_longest_due(issuers, due_by).with_for_update()).first()
            return _save(connection, account_in(row), recheck_due=lease) if row else None

    def recheck_passed(self, taken: Account, profile: dict[str, Any], admits: Admits, due: float) -> bool:
        """Like the two below, this does nothing and returns False once the lease on `taken` has ended."""
        with self._database.write() as connection:
            if account := _still_leased(connection, taken):
                _confirm(connection, account, profile, admits, due)
            return account is not None

    def recheck_failed(self, taken: Account, why: str, due: float) -> bool:
        with self._database.write() as connection:
            if account := _still_leased(connection, taken):
                _save(connection, account, recheck_fault=why, recheck_due=due)
            return account is not None

    def recheck_refused(self, taken: Account, why: str) -> bool:
        with self._database.write() as connection:
            if account := _still_leased(connection, taken):
                _save(connection, account, refusal=why, recheck_fault=None, recheck_due=None)
                connection.execute(delete(grants).where(grants.c.user == account.name))
                revocations.announce(connection, account.name)
            return account is not None


def _longest_due(issuers: Collection[str], due_by: float) -> Select[Any]:
    due = select(users).where(users.c.recheck_due <= due_by, users.c.issuer.in_(issuers), ~users.c.disabled)
    return due.order_by(users.c.recheck_due).limit(1)


def _still_leased(connection: Connection, taken: Account) -> Account | None:
    same = select(users).where(users.c.name == taken.name, users.c.recheck_due == taken.recheck_due)
    row = connection.execute(same.with_for_update()).first()
    return account_in(row) if row else None


def _confirm(
    connection: Connection, account: Account, profile: dict[str, Any], admits: Admits, due: float | None
) -> Account:
    """Store what the provider says. Sign-ins never outlast a time in which their person was shut out."""
    if account.refusal or profile != account.profile:
        if account.refusal or not (admits(account.profile) and admits(profile)):
            connection.execute(delete(grants).where(grants.c.user == account.name))
        revocations.announce(connection, account.name)
    cleared = {"refusal": None, "recheck_fault": None}
    return _save(connection, account, profile=profile, confirmed=time.time(), recheck_due=due, **cleared)


def _save(connection: Connection, account: Account, **changes: Any) -> Account:
    connection.execute(update(users).where(users.c.name == account.name).values(changes))
    return replace(account, **changes)


def _added_as(connection: Connection, address: str | None) -> Account | None:
    """The person whom an admin added under this address, in any case, if nobody has claimed the account."""
    if address is None:
        return None
    unclaimed = select(users).where(users.c.issuer.is_(None), ~users.c.service).order_by(users.c.created)
    rows = connection.execute(unclaimed.where(func.lower(users.c.name) == func.lower(address)))
    # Only ASCII letters may differ: Unicode case mapping makes look-alikes such as the Kelvin sign equal.
    same = [row for row in rows if row.name.encode().lower() == address.encode().lower()]
    return account_in(same[0]) if same else None


def _has_keys(connection: Connection, account: Account) -> bool:
    is_valid = or_(keys.c.valid_until.is_(None), keys.c.valid_until > time.time())
    return connection.scalar(select(keys.c.id).where(keys.c.user == account.name, is_valid)) is not None


def _find(connection: Connection, name: str) -> Account | None:
    row = connection.execute(select(users).where(users.c.name == name)).first()
    return account_in(row) if row else None
