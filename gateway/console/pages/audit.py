"""The audit trail, for admins. Stored arguments and results are left to the command line."""

import re
from datetime import UTC, datetime
from typing import get_args

from gateway.access.audit.records import Kind, Outcome
from gateway.console.pages.names import people_with_a_page
from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports.trail import MOST_COUNTED
from gateway.infra.web.requests import PageError
from gateway.store.audit import ANY_FAILURE, AuditFilter, Position
from gateway.store.rollup_sql import DAY

_TYPED = {"user": "Person", "server": "Server", "target": "Tool", "client": "Client"}
_CHOSEN = {
    "kind": {kind: kind for kind in get_args(Kind)},
    "outcome": {ANY_FAILURE: "Any failure"} | {outcome: outcome for outcome in get_args(Outcome)},
}
# Why a call failed, where its record has no detail.
_REASONS: dict[Outcome, str] = {
    "error": "It ran and reported an error.",
    "invalid": "The name or the arguments were wrong.",
    "refused": "The gateway did not allow it.",
    "limited": "It was past a limit.",
    "unconnected": "The server needs an account to be connected.",
    "unavailable": "The server was down, or gave no answer.",
    "cancelled": "The client cancelled it or left.",
}


def _midnight(date: str | None, days_later: int = 0) -> float | None:
    if date is None:
        return None
    try:
        return datetime.strptime(date, "%Y-%m-%d").replace(tzinfo=UTC).timestamp() + days_later * DAY
    except ValueError:
        raise PageError("Write a date as year-month-day, such as 2026-12-24.") from None


def _position(cursor: str | None) -> Position | None:
    if cursor is None:
        return None
    if (parts := re.fullmatch(r"(\d{1,12}\.\d{1,20})_(\d{1,18})", cursor, re.ASCII)) is None:
        raise PageError("This link to further entries is damaged. Choose Filter to see the newest.")
    return float(parts[1]), int(parts[2])


def _cursor(position: Position | None) -> str | None:
    return position and f"{position[0]!r}_{position[1]}"


def _wanted(visit: Visit) -> AuditFilter:
    given = {name: value for name in _TYPED if (value := visit.fields.get(name, "").strip())}
    given |= {name: word for name, choices in _CHOSEN.items() if (word := visit.one_of(name, choices))}
    since, until = _midnight(visit.fields.get("from")), _midnight(visit.fields.get("to"), 1)
    if since and until and until <= since:
        raise PageError("From is later than To. Swap the two dates.")
    return AuditFilter.as_typed(given, since, until)


async def _show(parts: Parts, visit: Visit) -> Values:
    fields = visit.fields
    filters = {name: fields[name] for name in (*_TYPED, *_CHOSEN, "from", "to") if name in fields}
    form: Values = {"filters": filters, "typed": _TYPED, "chosen": _CHOSEN, "trail": None}
    try:
        wanted, past = _wanted(visit), _position(fields.get("before") or fields.get("after"))
    except PageError as refusal:
        return form | {"refusal": refusal}
    trail = await parts.reports.audit(visit.user, wanted, past, newer="before" in fields)
    return form | {
        "trail": trail,
        "most_counted": MOST_COUNTED,
        "newer": _cursor(trail.newer),
        "older": _cursor(trail.older),
        "reasons": _REASONS,
        "people": await people_with_a_page(parts, visit),
    }


PAGE = Page("/admin/audit", "Audit trail", "audit.html", _show)
