"""Serves each `Page` with the navigation around it, and gives its template the common values."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import urlencode, urlsplit

from starlette.responses import Response

from gateway.console.pages import charts
from gateway.console.pages.page import Action, FormError, Onward, Page, Parts, Values
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import formatting
from gateway.infra.web import pages
from gateway.infra.web.requests import PageError

_LOOK = pages.Look("console/pages/templates/console.css", "console/pages/templates/console.js")


def _menu(listed: Sequence[Page]) -> dict[str, str]:
    return {page.path: page.title for page in listed if page.under is None}


class Layout:
    def __init__(self, parts: Parts, own: Sequence[Page], for_admins: Sequence[Page]) -> None:
        self._parts, self._pages, self._admin_pages = parts, [*own, *for_admins], for_admins
        self._own_menus = {"You": _menu(own)}
        self._admin_menus = {**self._own_menus, "Admin": _menu(for_admins)}

    def add_to(self, site: Site) -> None:
        for page in self._pages:
            add = partial(site.add, for_admins=page in self._admin_pages)
            for method in page.methods:
                add(method, page.path, partial(self._show, page))
            for action in page.actions:
                add("POST", f"{page.path}/{action.name}", partial(self._run, page, action))

    def _href(self, path: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return urlsplit(self._parts.urls.to(path)).path + (f"?{given}" if given else "")

    async def _run(self, page: Page, action: Action, visit: Visit) -> Response:
        try:
            outcome = await action.run(self._parts, visit)
        except FormError as error:
            return await self._show(page, visit, {"problem": str(error)}, error.status)
        if isinstance(outcome, dict):
            return await self._show(page, visit, outcome)
        onward = outcome or Onward(page.path.format_map(visit.path), action.done)
        return pages.redirect(self._href(onward.path, done=onward.done))

    async def _show(
        self, page: Page, visit: Visit, outcome: Values | None = None, status: int = 200
    ) -> Response:
        # A notice is chosen by a word in the URL, so that no link can put its own text on our page.
        notices = {action.done: action.notice for action in page.actions} | dict(page.notices)
        common: Values = {
            "look": _LOOK,
            "here": (page.under or page).path,
            "heading": page.title,
            "menus": self._admin_menus if visit.user.admin else self._own_menus,
            "notice": notices.get(visit.fields.get("done", "")),
            "problem": "",
            "sign_in": self._parts.current.config.auth.enabled,
            "href": self._href,
            "w": formatting,
            "charts": charts,
        }
        values = common | await page.show(self._parts, visit) | (outcome or {})
        if isinstance(refusal := values.get("refusal"), PageError):  # of the address, such as a bad filter
            values["problem"], status = str(refusal), refusal.status
        return visit.page(page.template, status, **values)
