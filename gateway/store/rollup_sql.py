"""The SQL that adds audit rows to the rollups. The database does the work, so calls go on meanwhile.

Each row is counted once for each span of time, in four scopes: its person's, and the team's by tool, by
person, and by person and server. So no report has to read people times tools times days.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    BindParameter,
    ColumnElement,
    Executable,
    bindparam,
    case,
    cast,
    delete,
    func,
    literal,
    select,
)

from gateway.store.database import dialect_insert
from gateway.store.tables import LATENCY_BINS, audit, tallies

FIVE_MINUTES, HOUR, DAY = 300, 3_600, 86_400
KEPT_SECONDS = {FIVE_MINUTES: 3 * HOUR, HOUR: 3 * DAY, DAY: 62 * DAY}
"""How long each span's rollups are kept: the longest period reported in that span, and the one before."""

# The team-wide scopes. They cannot clash with a person's, since no name begins with a star.
BY_TOOL, BY_PERSON, BY_PERSON_AND_SERVER = "*tools", "*people", "*people and servers"

# The one server and the one tool of the gateway's own that BY_PERSON names, so that reports can omit them.
_KEPT_APART, SEARCH = "dashboard", "search_tools"

ERRORS = ("error", "unavailable")
WARNINGS = ("invalid", "refused", "limited", "unconnected", "cancelled")
ANSWERED = ("ok", "input_required")
FAILURES = (*ERRORS, *WARNINGS)

REFUSED_ROUTE = "route"
"""The action of a request for a forbidden server's route. Not a call, so it is counted as its own kind."""

BIN_EDGES = tuple(1.5**n for n in range(LATENCY_BINS - 1))
"""The latency histogram's edges, in milliseconds. Bin n ends below edge n, and the last bin has no end."""

_BYTES = ("result_bytes", "inner_bytes")
SUMMED = ("count", "errors", "warnings", *_BYTES, *(f"bin{n}" for n in range(LATENCY_BINS)))

IS_SEARCH = (tallies.c.server == "") & (tallies.c.tool == SEARCH)

_STAGED = 0  # the span of rows that exist only within the transaction
_COLUMNS = (*tallies.primary_key.columns.keys(), "fastest", "slowest", *SUMMED)


def aggregates() -> list[ColumnElement[Any]]:
    sums = (cast(func.sum(tallies.c[name]), BigInteger) for name in SUMMED)
    return [func.min(tallies.c.fastest), func.max(tallies.c.slowest), *sums]


@cache
def statements(dialect: str) -> list[Executable]:
    """The statements that roll up the audit rows with `after` < id <= `last`. They also take `now`."""
    return [_stage(dialect), *_spread(dialect), delete(tallies).where(tallies.c.span == _STAGED)]


def _stage(dialect: str) -> Executable:
    # A refused call says nothing about how fast its server is.
    latency = case((_is_one_of((*ANSWERED, "error")), audit.c.milliseconds))
    seconds = audit.c.time if dialect == "sqlite" else func.floor(audit.c.time)  # PostgreSQL's cast rounds
    rows = (
        select(
            (cast(seconds, BigInteger) // FIVE_MINUTES * FIVE_MINUTES).label("start"),
            case((audit.c.action == REFUSED_ROUTE, REFUSED_ROUTE), else_=audit.c.kind).label("kind"),
            func.coalesce(audit.c.user, "").label("user"),
            func.coalesce(audit.c.server, "").label("server"),
            func.coalesce(case((audit.c.action == "tools/call", audit.c.target)), "").label("tool"),
            case((_is_one_of(ERRORS), 1), else_=0).label("error"),
            case((_is_one_of(WARNINGS), 1), else_=0).label("warning"),
            *(func.coalesce(audit.c[name], 0).label(name) for name in _BYTES),
            latency.label("latency"),
        )
        .where(audit.c.id > bindparam("after"), audit.c.id <= bindparam("last"))
        .cte()
        .prefix_with("MATERIALIZED")  # or the latency is computed again for each bin
    )
    key, took = [rows.c[name] for name in ("start", "kind", "user", "server", "tool")], rows.c.latency
    bounds = zip((0.0, *BIN_EDGES), (*BIN_EDGES, 1e300), strict=True)
    grouped = select(
        literal(_STAGED),
        literal(""),
        *key,
        func.min(took),
        func.max(took),
        func.count(),
        *(func.sum(rows.c[name]) for name in ("error", "warning", *_BYTES)),
        *(func.count().filter(took >= low, took < high) for low, high in bounds),
    ).group_by(*key)
    return tallies.insert().from_select(_COLUMNS, grouped)


def _is_one_of(outcomes: tuple[str, ...]) -> ColumnElement[bool]:
    return audit.c.outcome.in_([literal(outcome) for outcome in outcomes])


def _spread(dialect: str) -> Iterator[Executable]:
    t, blank = tallies.c, literal("")
    kept_server = case((t.server == _KEPT_APART, t.server), else_=blank)
    kept_tool = case((IS_SEARCH, t.tool), else_=blank)
    scopes: list[tuple[ColumnElement[str], ...]] = [
        (t.user, t.user, t.server, t.tool),
        (literal(BY_TOOL), blank, t.server, t.tool),
        (literal(BY_PERSON), t.user, kept_server, kept_tool),
        (literal(BY_PERSON_AND_SERVER), t.user, t.server, blank),
    ]
    insert = dialect_insert(dialect, tallies)
    new = insert.excluded
    changes = {
        "fastest": case((new.fastest < t.fastest, new.fastest), else_=func.coalesce(t.fastest, new.fastest)),
        "slowest": case((new.slowest > t.slowest, new.slowest), else_=func.coalesce(t.slowest, new.slowest)),
        **{name: t[name] + new[name] for name in SUMMED},
    }
    for span, kept in KEPT_SECONDS.items():
        for scope, user, server, tool in scopes:
            start = t.start // span * span
            key = [scope, start, t.kind, user, server, tool]
            varying = [part for part in key if not isinstance(part, BindParameter)]
            fresh = (
                select(literal(span), *(part.label(None) for part in key), *aggregates())
                .where(t.span == _STAGED, t.start >= bindparam("now", type_=BigInteger) - kept)
                .group_by(*varying)
            )
            yield insert.from_select(_COLUMNS, fresh).on_conflict_do_update(
                index_elements=list(tallies.primary_key), set_=changes
            )
