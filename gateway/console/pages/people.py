"""The team, for admins."""

import asyncio
from collections import Counter

from starlette.responses import Response

from gateway.access.identity.admission import groups_of, may_enter
from gateway.config.current import CurrentConfig
from gateway.console.pages.layout import Layout
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import Reports, UsageQuery
from gateway.store import Store

_PATH = "/admin/people"


def add_people(site: Site, layout: Layout, current: CurrentConfig, store: Store, reports: Reports) -> None:
    async def show(visit: Visit) -> Response:
        accounts = await asyncio.to_thread(store.users.all)
        usage = await reports.usage(visit.user, UsageQuery("7d", "person", limit=len(accounts) + 2))
        return layout.page(
            visit,
            _PATH,
            "people.html",
            people=[
                (each, sorted(groups_of(each)), may_enter(current.config.auth, each)) for each in accounts
            ],
            keys=Counter(key.user for key in await asyncio.to_thread(store.keys.all)),
            clients=Counter(grant.user for grant in await asyncio.to_thread(store.grants.all)),
            calls={row.name: row for row in usage.rows},
        )

    site.add("GET", _PATH, show, for_admins=True)
