"""Recent entries of the audit trail, by severity."""

from typing import Any, Literal

from gateway.console.reports.periods import Period, PeriodName
from gateway.console.reports.report import Report
from gateway.console.reports.visibility import AuditVisibility
from gateway.store import AuditFilter, Store
from gateway.store.rollup_sql import ANSWERED, BY_PERSON, BY_TOOL, ERRORS, REFUSED_ROUTE, WARNINGS
from gateway.store.rollups import Rollup, RollupFilter
from gateway.upstream.names import SEPARATOR

Severity = Literal["error", "warning", "info"]

_OUTCOMES: dict[Severity, tuple[str, ...]] = {"error": ERRORS, "warning": WARNINGS, "info": ANSWERED}


class Event(Report, frozen=True):
    time: float
    severity: Severity
    kind: str
    action: str
    outcome: str
    user: str | None
    client: str | None
    server: str | None
    target: str | None
    milliseconds: float | None
    detail: str | None

    @property
    def what(self) -> str:
        name = SEPARATOR.join(part for part in (self.server, self.target) if part)
        action = self.action if self.kind == "call" else f"{self.kind}: {self.action}"
        return name if name and self.action == "tools/call" else f"{action} {name}".strip()


class EventGroup(Report, frozen=True):
    severity: Severity
    count: int
    latest: list[Event]


class Logs(Report, frozen=True):
    period: PeriodName
    person: str | None
    server: str | None
    groups: list[EventGroup]


def event_of(row: dict[str, Any], visibility: AuditVisibility) -> Event:
    real = (row["server"] or "", row["target"] or "")
    server, target = shown = visibility.names(*real)
    outcome = "invalid" if shown != real and row["outcome"] == "refused" else row["outcome"]
    return Event(
        row["time"],
        next((severity for severity, outcomes in _OUTCOMES.items() if outcome in outcomes), "info"),
        row["kind"],
        row["action"],
        outcome,
        row["user"],
        row["client"],
        server or None,
        target or None,
        None if row["milliseconds"] is None else round(row["milliseconds"], 2),
        row["detail"] if visibility.user.admin else None,  # it can name rules, and what they withhold
    )


def read_logs(
    store: Store,
    visibility: AuditVisibility,
    period: Period,
    severity: Severity | None,
    server: str | None,
    limit: int,
) -> Logs:
    """Read the counts and the latest `limit` events of each severity. Blocks on the database."""
    person, equal = visibility.whose(None), visibility.narrowed_to(server)
    counted = RollupFilter(
        period.span, person or (BY_TOOL if equal else BY_PERSON), period.since, equal, visibility.own_server
    )
    counted = visibility.confined(store.rollups, counted)
    # Only an existing server leaves a refused-route row, so the row would reveal that server to a member.
    withheld = None if visibility.user.admin else REFUSED_ROUTE
    by_kind = store.rollups.totals(counted, ["kind"])
    total = sum((rollup for (kind,), rollup in by_kind.items() if kind != withheld), Rollup())
    counts = {
        "error": total.errors,
        "warning": total.warnings,
        "info": total.count - total.errors - total.warnings,
    }
    if person:
        equal = {**equal, "user": person}
    groups = []
    for each, outcomes in _OUTCOMES.items():
        wanted = AuditFilter(
            equal,
            period.since,
            outcomes=outcomes,
            without_server=visibility.own_server,
            without_action=withheld,
            tools=counted.tools,
        )
        # Asking for more rows than exist would scan the whole period.
        rows = store.audit.page(wanted, min(limit, counts[each])) if severity in (None, each) else []
        groups.append(EventGroup(each, counts[each], [event_of(row, visibility) for row in rows]))
    return Logs(period.name, person, equal.get("server"), groups)
