"""The admins' page of everybody's groups, credentials and calls."""

from collections import Counter
from functools import partial

from gateway.access.identity.admission import groups_of, may_enter
from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports import UsageQuery


async def _show(parts: Parts, visit: Visit) -> Values:
    read = partial(parts.store.reading.run, owner=visit.user.id)
    accounts = await read(parts.store.users.all)
    usage = await parts.reports.usage(visit.user, UsageQuery("7d", "person", limit=len(accounts) + 2))
    auth = parts.current.config.auth
    return {
        "people": [(account, sorted(groups_of(account)), may_enter(auth, account)) for account in accounts],
        "keys": Counter(key.user for key in await read(parts.store.keys.all)),
        "clients": Counter(grant.user for grant in await read(parts.store.grants.all)),
        "calls": {row.name: row for row in usage.rows},
    }


PAGE = Page("/admin/people", "People", "people.html", _show)
