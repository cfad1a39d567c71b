"""Estimates the tokens that tool lists cost with the gateway and without it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gateway.catalog.lists.deferral import estimate_tokens
from gateway.catalog.lists.gateway_tools import SEARCH
from gateway.catalog.lists.lists import ListCache
from gateway.catalog.lists.routes import ListVariant, Route
from gateway.catalog.user_catalog import UserCatalog
from gateway.config.built_in import is_built_in
from gateway.config.schema import BYTES_PER_TOKEN
from gateway.console.reports.periods import Period, PeriodName
from gateway.console.reports.report import Report
from gateway.console.reports.visibility import AuditVisibility
from gateway.store.rollup_sql import BY_PERSON, BY_TOOL, DAY
from gateway.store.rollups import RollupFilter, Rollups

DEFAULT_VARIANT = ListVariant(Route("default"), shows_apps=False, modern=True)

METHOD = (
    f"Tokens are estimated at {BYTES_PER_TOKEN} bytes of JSON each, from today's tool names, descriptions "
    "and input schemas. With the gateway, that is what /mcp lists, plus every search result. The gateway "
    "cannot see conversations, so it counts one for each person on each day with a call. It assumes that "
    "all clients use /mcp: one on /mcp/full gets every definition, and saves only what it defers itself."
)


class ListCost(NamedTuple):
    tools: int
    without: int
    through: int


class Savings(Report, frozen=True):
    period: PeriodName
    person: str | None
    tools: int
    list_tokens_without: int
    """The list's tokens in one conversation of whoever asks, as are `tools` and `list_tokens_with`."""
    list_tokens_with: int
    conversations: int
    searches: int
    search_tokens: int
    tokens_without: int
    tokens_with: int
    """The tokens of the lists and of the search results together."""
    tokens_saved: int
    starts: list[int]
    series_without: list[int]
    series_with: list[int]
    method: str = METHOD


def list_cost(visible: UserCatalog, lists: ListCache) -> ListCost:
    """Measure the tool list without and with the gateway. The dashboard's tools count only with it."""
    upstreams = (upstream for upstream in visible.servers.values() if not is_built_in(upstream.config))
    direct = [tool.definition for upstream in upstreams for tool in upstream.model_tools]
    through = lists.entries("tools/list", visible, DEFAULT_VARIANT)
    return ListCost(len(direct), estimate_tokens(direct), estimate_tokens(through))


class Activity(NamedTuple):
    conversations: list[tuple[str, int]]
    """Each conversation's user, and the start of the time step in which it began."""
    searches: int
    search_tokens: dict[int, int]


def read_activity(
    rollups: Rollups, visibility: AuditVisibility, period: Period, person: str | None
) -> Activity:
    """Read a period's conversations and searches from the rollups. Blocks."""
    scope = person or BY_PERSON
    calls = RollupFilter(period.span, scope, period.since, {"kind": "call"}, visibility.own_server)
    first: dict[tuple[str, int], int] = {}
    for start, user, *_ in sorted(map(tuple, rollups.counts(calls, ("start", "user")))):
        first.setdefault((user, start // DAY), start)
    searching = replace(calls, scope=person or BY_TOOL, equal={"kind": "call", "server": "", "tool": SEARCH})
    searches = rollups.totals(searching, ["start"])
    return Activity(
        [(user, start) for (user, _), start in first.items()],
        sum(rollup.count for rollup in searches.values()),
        {start: -(-rollup.result_bytes // BYTES_PER_TOKEN) for (start,), rollup in searches.items()},
    )


def compute_savings(
    period: Period, person: str | None, activity: Activity, own: ListCost, costs: Mapping[str, ListCost]
) -> Savings:
    without = dict.fromkeys(period.starts, 0)
    through = {start: activity.search_tokens.get(start, 0) for start in period.starts}
    search_tokens = sum(through.values())
    # Another replica's clock may be ahead of ours.
    conversations = [(user, start) for user, start in activity.conversations if start in without]
    for user, start in conversations:
        without[start] += costs.get(user, own).without
        through[start] += costs.get(user, own).through
    return Savings(
        period.name,
        person,
        *own,
        len(conversations),
        activity.searches,
        search_tokens,
        sum(without.values()),
        sum(through.values()),
        sum(without.values()) - sum(through.values()),
        list(period.starts),
        list(without.values()),
        list(through.values()),
    )
