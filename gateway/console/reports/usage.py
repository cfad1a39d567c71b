"""Calls, errors and latency over a period."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

from gateway.console.reports.periods import Period, PeriodName
from gateway.console.reports.report import Report
from gateway.console.reports.visibility import GATEWAY_ITSELF, UNKNOWN, AuditVisibility, tool_label
from gateway.store.rollup_sql import BIN_EDGES, BY_PERSON, BY_PERSON_AND_SERVER, BY_TOOL
from gateway.store.rollups import Rollup, RollupFilter, Rollups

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
    """The server, tool or person of a row, as the filters of a query for its details."""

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
    """The person whose calls are counted, or None for the team."""
    server: str | None
    starts: list[int]
    """The start time of each step of a series."""
    total: Figures
    error_series: list[int]
    rows: list[Figures]
    """The rows up to the query's limit, busiest first."""
    row_count: int
    searches: int | None
    """The number of searches, which are no calls. None for one server, and within a tool set."""


def percentile(rollup: Rollup, share: float) -> float | None:
    """Estimate a latency percentile by interpolating in its bin, clamped to the observed extremes."""
    if rollup.fastest is None or rollup.slowest is None:
        return None
    rank, edges = share * sum(rollup.bins), (0.0, *BIN_EDGES, rollup.slowest)
    for position, count in enumerate(rollup.bins):
        if count and rank <= count:
            low, high = max(edges[position], rollup.fastest), min(edges[position + 1], rollup.slowest)
            return round(low + (high - low) * rank / count, 2)
        rank -= count
    return rollup.slowest


def _error_rate(rollup: Rollup) -> float:
    """Round the share of errors, but never to none or all unless it is that."""
    if rollup.errors in (0, rollup.count):
        return 1.0 if rollup.errors else 0.0
    return min(max(round(rollup.errors / rollup.count, 4), 0.0001), 0.9999)


def _figures(
    name: str, subject: Subject | None, rollup: Rollup, calls: Mapping[int, int], period: Period
) -> Figures:
    before = sum(
        count * period.weight_before(start) for start, count in calls.items() if start < period.since
    )
    return Figures(
        name,
        subject,
        rollup.count,
        rollup.errors,
        _error_rate(rollup),
        percentile(rollup, 0.5),
        percentile(rollup, 0.95),
        round(before),
        [calls.get(start, 0) for start in period.starts],
    )


Group = tuple[str, Subject | None]
_COLUMNS = {"person": ("user",), "server": ("server",), "tool": ("server", "tool")}


def _group(visibility: AuditVisibility, by: Grouping, name: str, tool: str = "") -> Group:
    """Return the label and subject of the report row for these values of `_COLUMNS[by]`."""
    if by == "person":
        return name or UNKNOWN, Subject(person=name) if name else None
    server, tool = visibility.names(name, tool)
    if by == "server":
        return server or GATEWAY_ITSELF, Subject(server) if server else None
    return tool_label(server, tool), Subject(server, tool) if tool else None


def _team_scope(query: UsageQuery) -> str:
    if query.by != "person":
        return BY_TOOL
    return BY_PERSON_AND_SERVER if query.server else BY_PERSON


def read_usage(rollups: Rollups, visibility: AuditVisibility, query: UsageQuery, now: float) -> Usage:
    """Build the usage report from the rollups. Blocks on the database."""
    period, person = Period(query.period, now), visibility.whose(query.person)
    equal = {"kind": "call", **visibility.narrowed_to(query.server, query.tool)}
    scope = person or _team_scope(query)
    both_periods = visibility.confined(
        rollups,
        RollupFilter(period.span, scope, period.since_before, equal, visibility.own_server, searches=False),
    )
    current = replace(both_periods, since=period.since)
    columns, group_of = _COLUMNS[query.by], cache(partial(_group, visibility, query.by))

    parts = rollups.totals(current, columns)
    groups: defaultdict[Group, Rollup] = defaultdict(Rollup)
    for key, rollup in parts.items():
        groups[group_of(*key)] += rollup
    shown = sorted(groups, key=lambda group: (-groups[group].count, group[0]))[: query.limit]

    steps = rollups.counts(both_periods, ["start"])
    all_calls, errors = ({row[0]: row[n] for row in steps} for n in (1, 2))

    calls: dict[Group, defaultdict[int, int]] = {group: defaultdict(int) for group in shown}
    # Read only the shown rows' names, unless a row merges hidden names, which may differ between periods.
    if all(subject for _, subject in shown) or visibility.user.admin:
        keys = [key for key in parts if group_of(*key) in calls]
        among = {column: {key[n] for key in keys} for n, column in enumerate(columns)}
        both_periods = replace(both_periods, among=among)
    for start, *names, count, _ in rollups.counts(both_periods, ("start", *columns)):
        if (series := calls.get(group_of(*names))) is not None:
            series[start] += count

    searches = None
    if not query.server and not visibility.user.tool_sets:
        wanted = replace(current, scope=person or BY_TOOL, searches=True)
        searches = sum(count for _, count, _ in rollups.counts(wanted, ["kind"]))

    return Usage(
        query.period,
        query.by,
        person,
        equal.get("server"),
        list(period.starts),
        _figures("Total", None, sum(groups.values(), Rollup()), all_calls, period),
        [errors.get(start, 0) for start in period.starts],
        [_figures(*group, groups[group], calls[group], period) for group in shown],
        len(groups),
        searches,
    )
