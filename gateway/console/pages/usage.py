"""Usage and savings: a person's own, and the team's for admins."""

from functools import partial
from typing import get_args

from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports import UsageQuery
from gateway.console.reports.periods import PERIODS, PeriodName, words_for
from gateway.console.reports.usage import Grouping

_ROWS = 50


async def _show(parts: Parts, visit: Visit, *, team: bool) -> Values:
    groupings: tuple[Grouping, ...] = get_args(Grouping) if team else ("server", "tool")
    period: PeriodName = visit.one_of("period", PERIODS) or "7d"
    by: Grouping = visit.one_of("by", groupings) or "server"
    person = visit.fields.get("person") if team else visit.user.id
    query = UsageQuery(period, by, visit.fields.get("server"), person=person, limit=_ROWS)
    return {
        "usage": await parts.reports.usage(visit.user, query),
        "savings": None if query.server else await parts.reports.savings(visit.user, period, person),
        "chosen": {"period": period, "by": by, "server": query.server, "person": person if team else None},
        "periods": PERIODS,
        "groupings": groupings,
        "during": words_for(period),
    }


OWN_PAGE = Page("/usage", "My usage", "usage.html", partial(_show, team=False))
TEAM_PAGE = Page("/admin/usage", "Usage and savings", "usage.html", partial(_show, team=True))
