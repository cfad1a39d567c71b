"""The admins' list of everybody, with the form that adds somebody."""

import math
import time
from collections import Counter
from functools import partial

from gateway.access.audit import AuditRecord
from gateway.access.identity.accounts import checked_groups, checked_name, described_account, is_printable
from gateway.access.identity.admission import groups_of, may_enter
from gateway.config import AuthConfig
from gateway.console.pages.once import once
from gateway.console.pages.page import Action, FormError, Onward, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports import UsageQuery
from gateway.store import Account

PATH = "/admin/people"
PER_PAGE = 50


def status_of(auth: AuthConfig, account: Account) -> str:
    return "Active" if may_enter(auth, account) else "Disabled" if account.disabled else "No longer admitted"


def groups_in(visit: Visit) -> list[str]:
    text = visit.fields.get("groups", "")
    if not is_printable("".join(text.split())):
        raise FormError("A group's name holds a character that cannot be printed. Type it anew.")
    try:
        return checked_groups(text.splitlines(), "line")
    except ValueError as error:
        raise FormError(str(error)) from None


def _is_found(auth: AuthConfig, account: Account, words: list[str]) -> bool:
    marks = ["admin"] * account.admin + ["service"] * account.service
    text = " ".join([account.name, *groups_of(account), *marks, status_of(auth, account)]).casefold()
    return all(word in text for word in words)


async def _show(parts: Parts, visit: Visit) -> Values:
    read, auth = partial(parts.store.reading.run, owner=visit.user.id), parts.current.config.auth
    accounts, query = await read(parts.store.users.all), visit.fields.get("q", "")[:200].strip()
    found = [account for account in accounts if _is_found(auth, account, query.casefold().split())]
    found.sort(key=lambda account: account.name.casefold())
    pages, asked = math.ceil(len(found) / PER_PAGE) or 1, visit.fields.get("page", "")[:9]
    page = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
    first = (page - 1) * PER_PAGE
    keys = await read(parts.store.keys.all)
    # Removed people have rows too.
    usage = await parts.reports.usage(visit.user, UsageQuery("7d", "person", limit=2 * len(accounts) + 100))
    return {
        "people": [
            (each, sorted(groups_of(each)), status_of(auth, each)) for each in found[first : first + PER_PAGE]
        ],
        "query": query,
        "found": len(found),
        "first": first + 1,
        "page": page,
        "pages": pages,
        "keys": Counter(key.user for key in keys if (key.valid_until or math.inf) > time.time()),
        "clients": Counter(grant.user for grant in await read(parts.store.grants.all)),
        "calls": {row.name: row for row in usage.rows},
        "known_groups": known_groups(parts),
    }


def known_groups(parts: Parts) -> list[str]:
    return sorted(set(parts.current.config.access or ()) - {"*"})


@once
async def _add(parts: Parts, visit: Visit) -> Onward:
    if not parts.current.config.auth.enabled:
        raise FormError("Sign-in is off, so there are no accounts.")
    try:
        name = checked_name(visit.fields.get("name", "").strip())
    except ValueError as error:
        raise FormError(str(error)) from None
    groups, admin, service = groups_in(visit), "admin" in visit.fields, "service" in visit.fields
    add = partial(parts.store.users.add, name, groups, admin=admin, service=service)
    if not await parts.store.writing.run(add, owner=visit.user.id):
        raise FormError(f"There is somebody called {name} already. Search for them to change them.", 409)
    detail = described_account(groups, admin, service)
    parts.record(AuditRecord("admin", "user add", "ok", target=name, detail=detail).by(visit.user))
    return Onward(f"{PATH}/{name}", "added")


PAGE = Page(PATH, "People", "people.html", _show, [Action("add", _add)])
