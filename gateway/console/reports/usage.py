"""Calls, errors and latency over a period."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from gateway.console.reports.periods import Period, PeriodName
from gateway.console.reports.report import Report
from gateway.console.reports.visibility import GATEWAY_ITSELF, UNKNOWN, Sight, tool_label
from gateway.store.rollup_sql import BIN_EDGES, BY_PERSON, BY_PERSON_AND_SERVER, BY_TOOL
from gateway.store.rollups import Tallies, Tally, TallyFilter

Grouping = Literal["server", "tool", "person"]


@dataclass(frozen=True)
class UsageQuery:
    period: PeriodName = "24h"
    by: Grouping = "server"
    server: str | None = None
    tool: str | None = None
    person: str | None = None
    limit: int = 10


class Subject(Report, frozen=True, omit_defaults=True):
    """What a row is about, in the terms of a query for its details."""

    server: str | None = None
    tool: str | None = None
    person: str | None = None


class Figures(Report, frozen=True):
    name: str
    subject: Subject | None
    calls: int
    errors: int
    error_rate: float
    p50_ms: float | None
    p95_ms: float | None
    calls_before: int
    series: list[int]


class Usage(Report, frozen=True):
    period: PeriodName
    by: Grouping
    person: str | None
    """None for the team."""
    server: str | None
    starts: list[int]
    """When each step of a series begins."""
    total: Figures
    error_series: list[int]
    rows: list[Figures]
    """The busiest first, and no more than were asked for."""
    row_count: int


def percentile(tally: Tally, share: float) -> float | None:
    """Interpolated within the bin that holds it, and never beyond the extremes that were seen."""
    if tally.fastest is None or tally.slowest is None:
        return None
    rank, edges = share * sum(tally.bins), (0.0, *BIN_EDGES, tally.slowest)
    for position, count in enumerate(tally.bins):
        if count and rank <= count:
            low, high = max(edges[position], tally.fastest), min(edges[position + 1], tally.slowest)
            return round(low + (high - low) * rank / count, 2)
        rank -= count
    return tally.slowest


def _figures(
    name: str, subject: Subject | None, tally: Tally, calls: Mapping[int, int], period: Period
) -> Figures:
    before = sum(
        count * period.weight_before(start) for start, count in calls.items() if start < period.since
    )
    return Figures(
        name,
        subject,
        tally.count,
        tally.errors,
        round(tally.errors / tally.count, 4) if tally.count else 0.0,
        percentile(tally, 0.5),
        percentile(tally, 0.95),
        round(before),
        [calls.get(start, 0) for start in period.starts],
    )


Group = tuple[str, Subject | None]


def _grouping(sight: Sight, by: Grouping) -> tuple[tuple[str, ...], Callable[..., Group]]:
    """The columns to read, and what leads from their values to a row of the report."""

    def person(user: str) -> Group:
        return user or UNKNOWN, Subject(person=user) if user else None

    def server(name: str) -> Group:
        name, _ = sight.names(name, "")
        return name or GATEWAY_ITSELF, Subject(name) if name else None

    def tool(server: str, tool: str) -> Group:
        server, tool = sight.names(server, tool)
        return tool_label(server, tool), Subject(server, tool) if tool else None

    if by == "person":
        return ("user",), cache(person)
    return (("server",), cache(server)) if by == "server" else (("server", "tool"), cache(tool))


def total_of(tallies: Iterable[Tally]) -> Tally:
    return sum(tallies, Tally())


def _team_scope(query: UsageQuery) -> str:
    if query.by != "person":
        return BY_TOOL
    return BY_PERSON_AND_SERVER if query.server else BY_PERSON


def read_usage(tallies: Tallies, sight: Sight, query: UsageQuery, now: float) -> Usage:
    """Blocks."""
    period, person = Period(query.period, now), sight.whose(query.person)
    equal = {"kind": "call", **sight.narrowed_to(query.server, query.tool)}
    current = TallyFilter(period.span, person or _team_scope(query), period.since, equal, sight.own_server)
    columns, group_of = _grouping(sight, query.by)

    parts = tallies.totals(current, columns)
    groups: defaultdict[Group, Tally] = defaultdict(Tally)
    for key, tally in parts.items():
        groups[group_of(*key)] += tally
    shown = sorted(groups, key=lambda group: (-groups[group].count, group[0]))[: query.limit]

    both_periods = replace(current, since=period.since_before)
    steps = tallies.counts(both_periods, ["start"])
    all_calls, errors = ({row[0]: row[n] for row in steps} for n in (1, 2))

    calls: dict[Group, defaultdict[int, int]] = {group: defaultdict(int) for group in shown}
    # Where names are withheld, a row can have a past under names that this period does not hold.
    if all(subject for _, subject in shown) or sight.user.admin:
        keys = [key for key in parts if group_of(*key) in calls]
        among = {column: {key[n] for key in keys} for n, column in enumerate(columns)}
        both_periods = replace(both_periods, among=among)
    for start, *names, count, _ in tallies.counts(both_periods, ("start", *columns)):
        if (series := calls.get(group_of(*names))) is not None:
            series[start] += count

    return Usage(
        query.period,
        query.by,
        person,
        equal.get("server"),
        list(period.starts),
        _figures("Total", None, total_of(groups.values()), all_calls, period),
        [errors.get(start, 0) for start in period.starts],
        [_figures(*group, groups[group], calls[group], period) for group in shown],
        len(groups),
    )
