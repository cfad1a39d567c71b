"""The audit trail, for admins. Stored arguments and results are left to the command line."""

import re
from datetime import UTC, datetime
from typing import get_args

from gateway.access.audit.records import Kind, Outcome
from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.infra.web.requests import PageError
from gateway.store import AuditFilter
from gateway.store.rollup_sql import DAY

_ROWS = 50
_TYPED = {"user": "Person", "server": "Server", "target": "Tool", "client": "Client"}
_CHOSEN = {"kind": get_args(Kind), "outcome": get_args(Outcome)}


def _midnight(date: str | None, days_later: int = 0) -> float | None:
    if date is None:
        return None
    try:
        return datetime.strptime(date, "%Y-%m-%d").replace(tzinfo=UTC).timestamp() + days_later * DAY
    except ValueError:
        raise PageError("Write a date as year-month-day, such as 2026-12-24.") from None


def _position(after: str | None) -> tuple[float, int] | None:
    if after is None:
        return None
    if (parts := re.fullmatch(r"(\d{1,12}\.\d{1,20})_(\d{1,18})", after, re.ASCII)) is None:
        raise PageError("This link to older entries is damaged. Open the audit trail again.")
    return float(parts[1]), int(parts[2])


async def _show(parts: Parts, visit: Visit) -> Values:
    fields = visit.fields
    equal = {name: value for name in _TYPED if (value := fields.get(name, "").strip())}
    equal |= {name: word for name, choices in _CHOSEN.items() if (word := visit.one_of(name, choices))}
    wanted = AuditFilter(equal, _midnight(fields.get("from")), _midnight(fields.get("to"), 1))
    entries = await parts.reports.audit(visit.user, wanted, _ROWS + 1, _position(fields.get("after")))
    last = entries[_ROWS - 1] if len(entries) > _ROWS else None
    return {
        "events": [event for _, event in entries[:_ROWS]],
        "filters": equal | {name: fields[name] for name in ("from", "to") if name in fields},
        "typed": _TYPED,
        "chosen": _CHOSEN,
        "older": last and f"{last[1].time!r}_{last[0]}",
    }


PAGE = Page("/admin/audit", "Audit trail", "audit.html", _show)
