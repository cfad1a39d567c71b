"""Calls that wait for a person's approval, or have had it. Their arguments are in the vault."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, select

from gateway.store.database import Database, Repository
from gateway.store.tables import approvals

State = Literal["waiting", "approved", "denied", "used"]


@dataclass(frozen=True)
class Approval:
    id: str
    binding: str
    """A digest of the person, the tool, the arguments and the approvals that the call needs."""
    user: str
    client: str
    server: str
    tool: str
    needs: list[list[str]]
    """The approvals that are still to be given, each as the groups that can. No groups means the caller."""
    deciders: list[str]
    state: State
    reason: str
    created: float
    expires: float


def _unexpired(connection: Connection, which: ColumnElement[bool]) -> list[Approval]:
    query = select(approvals).where(which, approvals.c.expires > time.time()).order_by(approvals.c.created)
    return [Approval(**row._asdict()) for row in connection.execute(query)]


class OwnApprovals:
    """One person's rows, while no other process can change them."""

    def __init__(self, database: Database, connection: Connection, user: str) -> None:
        self._database, self._connection, self._theirs = database, connection, approvals.c.user == user

    def where(self, **equal: str) -> list[Approval]:
        """The unexpired rows with these values, oldest first."""
        which = self._theirs
        for column, value in equal.items():
            which &= approvals.c[column] == value
        return _unexpired(self._connection, which)

    def bound_to(self, bindings: list[str]) -> list[Approval]:
        return _unexpired(self._connection, self._theirs & approvals.c.binding.in_(bindings))

    def save(self, approval: Approval) -> Approval:
        self._connection.execute(self._database.upsert(approvals, **asdict(approval)))
        return approval


class Approvals(Repository):
    def get(self, approval_id: str) -> Approval | None:
        with self._database.read() as connection:
            return next(iter(_unexpired(connection, approvals.c.id == approval_id)), None)

    def waiting(self) -> list[Approval]:
        with self._database.read() as connection:
            return _unexpired(connection, approvals.c.state == "waiting")

    def any_used(self, user: str, binding: str) -> bool:
        same = (approvals.c.user == user) & (approvals.c.binding == binding)
        with self._database.read() as connection:
            return bool(_unexpired(connection, same & (approvals.c.state == "used")))

    @contextmanager
    def changing(self, user: str) -> Iterator[OwnApprovals]:
        with self._database.write(lock=f"approvals {user}") as connection:
            yield OwnApprovals(self._database, connection, user)
