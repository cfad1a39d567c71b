"""Serves each `Page` with the navigation around it, and gives its template the common values."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import urlencode, urlsplit

from starlette.responses import Response

from gateway.console.pages import charts
from gateway.console.pages.page import Action, Page, Parts
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import formatting
from gateway.infra.web import pages

_LOOK = pages.Look("console/pages/templates/console.css", "console/pages/templates/console.js")


class Layout:
    def __init__(self, parts: Parts, own: Sequence[Page], for_admins: Sequence[Page]) -> None:
        self._parts, self._pages, self._admin_pages = parts, [*own, *for_admins], for_admins
        self._own_menus = {"You": {page.path: page.title for page in own}}
        self._admin_menus = {**self._own_menus, "Admin": {page.path: page.title for page in for_admins}}
        # A notice is chosen by a word in the URL, so that no link can put its own text on our page.
        self._notices = {action.done: action.notice for page in self._pages for action in page.actions}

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
        await action.run(self._parts, visit)
        return pages.redirect(self._href(page.path, done=action.done))

    async def _show(self, page: Page, visit: Visit) -> Response:
        return visit.page(
            page.template,
            200,
            look=_LOOK,
            here=page.path,
            heading=page.title,
            menus=self._admin_menus if visit.user.admin else self._own_menus,
            notice=self._notices.get(visit.fields.get("done", "")),
            sign_in=self._parts.current.config.auth.enabled,
            href=self._href,
            w=formatting,
            charts=charts,
            **await page.show(self._parts, visit),
        )
