"""Rollups: running totals of the audit trail, so that a report never has to read its rows."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Subquery, cast, func, select, tuple_, update

from gateway.store import rollup_sql
from gateway.store.database import Repository
from gateway.store.tables import LATENCY_BINS, audit, tallied, tallies

# A batch blocks other writers for as long as it has rollups to change; its number of rows hardly matters.
_SMALL_BATCH, _LARGE_BATCH = 3_000, 20_000


@dataclass(frozen=True, slots=True)
class Rollup:
    fastest: float | None = None
    slowest: float | None = None
    count: int = 0
    errors: int = 0
    warnings: int = 0
    result_bytes: int = 0
    inner_bytes: int = 0
    bins: tuple[int, ...] = (0,) * LATENCY_BINS
    """The latency histogram: the number of calls in each bin of `BIN_EDGES`."""

    def __add__(self, other: "Rollup") -> "Rollup":
        extremes = [ms for ms in (self.fastest, self.slowest, other.fastest, other.slowest) if ms is not None]
        return Rollup(
            min(extremes, default=None),
            max(extremes, default=None),
            self.count + other.count,
            self.errors + other.errors,
            self.warnings + other.warnings,
            self.result_bytes + other.result_bytes,
            self.inner_bytes + other.inner_bytes,
            tuple(map(int.__add__, self.bins, other.bins)),
        )


@dataclass(frozen=True)
class RollupFilter:
    span: int
    scope: str
    """A person's name, or one of the team's scopes."""
    since: int
    equal: Mapping[str, str] = field(default_factory=dict)
    without_server: str | None = None
    among: Mapping[str, Collection[str]] = field(default_factory=dict)
    searches: bool | None = None
    """True for searches alone, and False for all else."""
    tools: Collection[tuple[str, str]] | None = None
    """Only the calls of these tools, each as its server and its own name."""

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        yield from (tallies.c.span == self.span, tallies.c.scope == self.scope, tallies.c.start >= self.since)
        yield from (tallies.c[column] == value for column, value in self.equal.items())
        yield from (tallies.c[column].in_(values) for column, values in self.among.items())
        if self.without_server is not None:
            yield tallies.c.server != self.without_server
        if self.searches is not None:
            yield rollup_sql.IS_SEARCH if self.searches else ~rollup_sql.IS_SEARCH
        if self.tools is not None:
            yield tuple_(tallies.c.server, tallies.c.tool).in_(self.tools)


def _uncounted(limit: int, *columns: ColumnElement[Any]) -> Subquery:
    newer = select(*columns).where(audit.c.id > select(tallied.c.last_id).scalar_subquery())
    return newer.order_by(audit.c.id).limit(limit).subquery()


class Rollups(Repository):
    def catch_up(self) -> bool:
        """Roll up one batch of the audit rows that no process has counted yet. True if there may be more."""
        if not (size := self._next_batch_size()):
            return False
        batch, settled = _uncounted(size, audit.c.id), self._database.last_settled_id(audit)
        countable = select(func.count(), func.max(batch.c.id)).where(batch.c.id <= settled)
        with self._database.write(lock="tallies") as connection:
            after = connection.scalar(select(tallied.c.last_id))
            count, last = connection.execute(countable).one()
            if count:
                for statement in rollup_sql.statements(connection.dialect.name):
                    connection.execute(statement, {"after": after, "last": last, "now": int(time.time())})
                connection.execute(update(tallied).values(last_id=last))
            return count == size

    def _next_batch_size(self) -> int:
        """The size of the next batch: large if many rows add to the same rollups, and 0 if none are left."""
        period = cast(audit.c.time / rollup_sql.FIVE_MINUTES, BigInteger).label("period")
        rows = _uncounted(_LARGE_BATCH, period, audit.c.user, audit.c.server, audit.c.target)
        [(kinds,)] = self._database.rows(select(func.count()).select_from(select(rows).distinct().subquery()))
        return 0 if not kinds else _LARGE_BATCH if kinds <= _SMALL_BATCH else _SMALL_BATCH

    def totals(self, wanted: RollupFilter, by: Sequence[str]) -> dict[tuple[Any, ...], Rollup]:
        """The sum of the matching rollups, grouped by the columns `by`."""
        key, width = [tallies.c[name] for name in by], len(by)
        query = select(*key, *rollup_sql.aggregates()).where(*wanted.conditions()).group_by(*key)
        return {
            row[:width]: Rollup(*row[width : width + 7], bins=row[width + 7 :])  # type: ignore[misc]
            for row in self._database.rows(query)
        }

    def counts(self, wanted: RollupFilter, by: Sequence[str]) -> Sequence[Sequence[Any]]:
        """Rows of the columns `by`, the count and the errors. Far cheaper than `totals`."""
        key = [tallies.c[name] for name in by]
        sums = (cast(func.sum(tallies.c[name]), BigInteger) for name in ("count", "errors"))
        return self._database.rows(select(*key, *sums).where(*wanted.conditions()).group_by(*key))

    def has_counted(self, wanted: RollupFilter) -> bool:
        return bool(self._database.rows(select(tallies.c.start).where(*wanted.conditions()).limit(1)))

    def delete_before(self, before: float) -> None:
        """Delete the rollups from before this time, and those too old for any report."""
        for span, kept in rollup_sql.KEPT_SECONDS.items():
            old = tallies.c.start < int(max(before, time.time() - kept)) - span
            while self._database.delete_some(tallies, (tallies.c.span == span) & old, lock="tallies"):
                pass
