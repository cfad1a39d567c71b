"""Usage and savings: a person's own, and the team's for admins."""

from functools import partial
from typing import get_args

from starlette.responses import Response

from gateway.console.pages.layout import Layout
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import Reports, UsageQuery
from gateway.console.reports.periods import PERIODS, PeriodName, words_for
from gateway.console.reports.usage import Grouping

_ROWS = 50


def add_usage(site: Site, layout: Layout, reports: Reports) -> None:
    async def show(visit: Visit, *, path: str, team: bool) -> Response:
        groupings: tuple[Grouping, ...] = get_args(Grouping) if team else ("server", "tool")
        period: PeriodName = visit.one_of("period", PERIODS) or "7d"
        by: Grouping = visit.one_of("by", groupings) or "server"
        person = visit.fields.get("person") if team else visit.user.id
        query = UsageQuery(period, by, visit.fields.get("server"), person=person, limit=_ROWS)
        return layout.page(
            visit,
            path,
            "usage.html",
            usage=await reports.usage(visit.user, query),
            savings=None if query.server else await reports.savings(visit.user, period, person),
            chosen={"period": period, "by": by, "server": query.server, "person": person if team else None},
            periods=PERIODS,
            groupings=groupings,
            during=words_for(period),
        )

    site.add("GET", "/usage", partial(show, path="/usage", team=False))
    site.add("GET", "/admin/usage", partial(show, path="/admin/usage", team=True), for_admins=True)
