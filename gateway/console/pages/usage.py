"""Usage and savings: a person's own, and the team's for admins."""

from functools import partial
from typing import get_args

from gateway.console.pages.names import people_with_a_page
from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports import ReportError, UsageQuery
from gateway.console.reports.periods import PERIODS, PeriodName, words_for
from gateway.console.reports.usage import Grouping
from gateway.infra.web.requests import PageError
from gateway.store.audit import ANY_FAILURE

_ROWS, _MOST_ROWS = 50, 2_000


async def _show(parts: Parts, visit: Visit, *, team: bool) -> Values:
    try:
        return await _figures(parts, visit, team=team)
    except PageError as refusal:
        return {"usage": None, "refusal": refusal}
    except ReportError as error:
        return {"usage": None, "refusal": PageError(str(error))}


async def _figures(parts: Parts, visit: Visit, *, team: bool) -> Values:
    groupings: tuple[Grouping, ...] = get_args(Grouping) if team else ("server", "tool")
    period: PeriodName = visit.one_of("period", PERIODS) or "7d"
    by: Grouping = visit.one_of("by", groupings) or "server"
    person = visit.fields.get("person") if team else visit.user.id
    limit = _MOST_ROWS if "more" in visit.fields else _ROWS
    query = UsageQuery(period, by, visit.fields.get("server"), person=person, limit=limit)
    return {
        "usage": await parts.reports.usage(visit.user, query),
        "savings": None if query.server else await parts.reports.savings(visit.user, period, person),
        "chosen": {"period": period, "by": by, "server": query.server, "person": person if team else None},
        "periods": PERIODS,
        "groupings": groupings,
        "during": words_for(period),
        "any_failure": ANY_FAILURE,
        "people": await people_with_a_page(parts, visit) if team else (),
    }


OWN_PAGE = Page("/usage", "My usage", "usage.html", partial(_show, team=False))
TEAM_PAGE = Page("/admin/usage", "Usage and savings", "usage.html", partial(_show, team=True))
