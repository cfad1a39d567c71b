"""The audit trail's rows."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import (
    JSON,
    ColumnElement,
    Executable,
    Text,
    bindparam,
    cast,
    column,
    delete,
    func,
    insert,
    select,
    tuple_,
    update,
)

from gateway.store.database import Repository, dialect_insert
from gateway.store.rollup_sql import FAILURES
from gateway.store.tables import audit, audit_writers, tallied

_BATCH = 2_000
_WRITER_SECONDS = 30 * 86_400  # longer than any outage after which a writer would try again

ANY_FAILURE = "failed"
"""What a person gives as the outcome to find every record that did not succeed."""

Position = tuple[float, int]
"""A row's time and id, by which the trail is ordered."""


@dataclass(frozen=True)
class AuditFilter:
    equal: Mapping[str, str] = field(default_factory=dict)
    """Column names and the values that they must have."""
    since: float | None = None
    until: float | None = None
    outcomes: Sequence[str] | None = None
    without_server: str | None = None
    without_action: str | None = None
    named: str | None = None
    """A target's name, alone or as `server__target`."""
    tools: Collection[tuple[str, str]] | None = None
    """Only the calls of these tools, each as its server and its own name."""

    @classmethod
    def as_typed(cls, given: Mapping[str, str], since: float | None, until: float | None) -> "AuditFilter":
        """Read a person's filter by columns. Its target may have a server, and its outcome be any failure."""
        equal = dict(given)
        named, outcomes = equal.pop("target", None), None
        if equal.get("outcome") == ANY_FAILURE:
            del equal["outcome"]
            outcomes = FAILURES
        return cls(equal, since, until, outcomes, named=named)

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        yield from (audit.c[name] == value for name, value in self.equal.items())
        if self.since is not None:
            yield audit.c.time >= self.since
        if self.until is not None:
            yield audit.c.time < self.until
        if self.outcomes is not None:
            yield audit.c.outcome.in_(self.outcomes)
        if self.without_server is not None:
            yield audit.c.server.is_distinct_from(self.without_server)
        if self.without_action is not None:
            yield audit.c.action != self.without_action
        if self.named is not None:
            yield (audit.c.target == self.named) | (audit.c.server + "__" + audit.c.target == self.named)
        if self.tools is not None:
            yield (audit.c.action == "tools/call") & tuple_(audit.c.server, audit.c.target).in_(self.tools)


@cache
def _insert_from_json(dialect: str) -> Executable:
    """An INSERT of all the rows in the JSON parameter `rows`.

    A driver releases the GIL for each statement, and a busy event loop is slow to hand it back. With one
    statement for each row, the audit writer falls seconds behind.
    """
    given, rows = [each for each in audit.c if not each.primary_key], bindparam("rows", type_=Text)
    if dialect == "sqlite":
        row = func.json_each(rows).table_valued("value").c.value
        values = select(*(func.json_extract(row, f"$.{each.name}") for each in given))
    else:
        typed = (column(each.name, each.type) for each in given)
        records = func.json_to_recordset(cast(rows, JSON)).table_valued(*typed)
        values = select(records.render_derived(with_types=True))
    return insert(audit).from_select(given, values)


@cache
def _claim_batch(dialect: str) -> Executable:
    """A statement that notes a writer's batch, and returns no row if it was noted before."""
    claim = dialect_insert(dialect, audit_writers)
    return claim.on_conflict_do_update(
        index_elements=[audit_writers.c.id],
        set_={name: claim.excluded[name] for name in ("last_batch", "expires")},
        where=audit_writers.c.last_batch < claim.excluded.last_batch,
    ).returning(audit_writers.c.id)


class AuditRows(Repository):
    def add(self, rows: Sequence[Mapping[str, Any]], batch: tuple[str, int] | None = None) -> None:
        """Insert rows. The database assigns their ids, and no text may hold a NUL.

        `batch` is the writer's id and a rising number. With it, repeating a write that failed is safe,
        though that may have committed after all. Writers share no lock.
        """
        text = msgspec.json.encode(rows).decode()
        with self._database.write() as connection:
            if batch:
                claim = {"id": batch[0], "last_batch": batch[1], "expires": time.time() + _WRITER_SECONDS}
                if not connection.execute(_claim_batch(connection.dialect.name), claim).all():
                    return
            connection.execute(_insert_from_json(connection.dialect.name), {"rows": text})

    def latest(self, wanted: AuditFilter, count: int) -> list[dict[str, Any]]:
        """The newest `count` matching rows, oldest first."""
        query = select(audit).where(*wanted.conditions()).order_by(audit.c.time.desc(), audit.c.id.desc())
        return self._dicts(query.limit(count))[::-1]

    def page(
        self, wanted: AuditFilter, count: int, past: Position | None = None, *, newer: bool = False
    ) -> list[dict[str, Any]]:
        """The rows just older than `past`, or just `newer`, nearest first, without arguments or results."""
        query = select(*(each for each in audit.c if each.name not in ("arguments", "result")))
        at, number = audit.c.time, audit.c.id
        query = query.order_by(at, number) if newer else query.order_by(at.desc(), number.desc())
        if past and newer:
            query = query.where(at >= past[0], (at > past[0]) | (number > past[1]))
        elif past:
            query = query.where(at <= past[0], (at < past[0]) | (number < past[1]))
        return [row._asdict() for row in self._database.rows(query.where(*wanted.conditions()).limit(count))]

    def count(self, wanted: AuditFilter, at_most: int) -> int:
        rows = select(audit.c.id).where(*wanted.conditions()).limit(at_most).subquery()
        return int(self._database.rows(select(func.count()).select_from(rows))[0][0])

    def every(self, wanted: AuditFilter) -> Iterator[dict[str, Any]]:
        """All matching rows, oldest first. Read in short transactions, so a slow reader blocks nothing."""
        query = select(audit).where(*wanted.conditions()).order_by(audit.c.time, audit.c.id).limit(_BATCH)
        rows = self._dicts(query)
        while len(rows) == _BATCH:
            yield from rows
            later = tuple_(audit.c.time, audit.c.id) > (rows[-1]["time"], rows[-1]["id"])
            rows = self._dicts(query.where(later))
        yield from rows

    def delete_before(self, before: float) -> bool:
        """Delete one batch of old rows, so that other writers get their turn. True if there may be more."""
        old = select(audit.c.id).where(audit.c.time < before).limit(_BATCH)
        with self._database.write() as connection:
            deleted = connection.execute(delete(audit).where(audit.c.id.in_(old))).rowcount
            if connection.dialect.name == "sqlite":
                # It reuses the ids of the newest rows once they are gone, so the rollups' cursor goes back.
                newest = select(func.coalesce(func.max(audit.c.id), 0)).scalar_subquery()
                connection.execute(update(tallied).where(tallied.c.last_id > newest).values(last_id=newest))
            return deleted == _BATCH

    def _dicts(self, query: Executable) -> list[dict[str, Any]]:
        """Run a command's query, whose filter may have to go through millions of rows."""
        with self._database.read() as connection:
            self._database.be_patient(connection)
            return [row._asdict() for row in connection.execute(query)]
