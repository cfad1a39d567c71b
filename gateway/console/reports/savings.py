"""Estimates the tokens that tool lists and scripts' results cost, with the gateway and without it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from gateway.catalog.lists.deferral import estimate_tokens
from gateway.catalog.lists.gateway_tools import RUN, RUN_READ, SEARCH
from gateway.catalog.lists.lists import ListCache
from gateway.catalog.lists.routes import ListVariant, Route
from gateway.catalog.user_catalog import UserCatalog
from gateway.config.built_in import is_built_in
from gateway.config.schema import BYTES_PER_TOKEN
from gateway.console.reports.periods import Period, PeriodName
from gateway.console.reports.report import Report
from gateway.console.reports.visibility import AuditVisibility
from gateway.store.rollup_sql import BY_PERSON, BY_TOOL, DAY
from gateway.store.rollups import Rollup, RollupFilter, Rollups

DEFAULT_VARIANT = ListVariant(Route("default"), shows_apps=False, modern=True)

METHOD = (
    f"Tokens are estimated at {BYTES_PER_TOKEN} bytes of JSON each, from today's tool names, descriptions "
    "and input schemas. With the gateway, that is what /mcp lists, plus every search result. The gateway "
    "cannot see conversations, so it counts one for each person on each day with a call. It assumes that "
    "all clients use /mcp: one on /mcp/full gets every definition, and saves only what it defers itself. "
    "A script that succeeds saves the results of its calls, less its own output; its code is not counted. "
    "Within a tool set, only the calls of its tools count, and so neither searches nor scripts."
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
    scripts: int
    script_tokens_without: int
    """The tokens of the results that scripts received, and so kept out of the context."""
    script_tokens_with: int
    """The tokens of the scripts' output."""
    tokens_without: int
    tokens_with: int
    """The tokens of the lists, the search results and the scripts' output together."""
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
    searches: dict[int, Rollup]
    """The totals by the start of each time step, as are `scripts`."""
    scripts: dict[int, Rollup]


def read_activity(
    rollups: Rollups, visibility: AuditVisibility, period: Period, person: str | None
) -> Activity:
    """Read a period's conversations, searches and scripts from the rollups. Blocks."""
    scope = person or BY_PERSON
    calls = RollupFilter(period.span, scope, period.since, {"kind": "call"}, visibility.own_server)
    calls = visibility.confined(rollups, calls)
    first: dict[tuple[str, int], int] = {}
    for start, user, *_ in sorted(map(tuple, rollups.counts(calls, ("start", "user")))):
        first.setdefault((user, start // DAY), start)
    own = replace(calls, scope=person or BY_TOOL, equal={"kind": "call", "server": ""})

    def by_start(*tools: str) -> dict[int, Rollup]:
        totals = rollups.totals(replace(own, among={"tool": tools}), ["start"])
        return {start: rollup for (start,), rollup in totals.items()}

    conversations = [(user, start) for (user, _), start in first.items()]
    return Activity(conversations, by_start(SEARCH), by_start(RUN_READ, RUN))


def compute_savings(
    period: Period, person: str | None, activity: Activity, own: ListCost, costs: Mapping[str, ListCost]
) -> Savings:
    def tokens(rollups: dict[int, Rollup], size: Callable[[Rollup], int]) -> dict[int, int]:
        return {start: -(-size(rollups.get(start, Rollup())) // BYTES_PER_TOKEN) for start in period.starts}

    found = tokens(activity.searches, lambda rollup: rollup.result_bytes)
    kept_out = tokens(activity.scripts, lambda rollup: rollup.inner_bytes)
    output = tokens(activity.scripts, lambda rollup: rollup.result_bytes)
    without, through = dict(kept_out), {start: found[start] + output[start] for start in period.starts}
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
        sum(rollup.count for rollup in activity.searches.values()),
        sum(found.values()),
        sum(rollup.count for rollup in activity.scripts.values()),
        sum(kept_out.values()),
        sum(output.values()),
        sum(without.values()),
        sum(through.values()),
        sum(without.values()) - sum(through.values()),
        list(period.starts),
        list(without.values()),
        list(through.values()),
    )
