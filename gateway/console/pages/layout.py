"""What surrounds each page of the console, and what its templates can use."""

from urllib.parse import urlencode, urlsplit

from starlette.responses import Response

from gateway.config.current import CurrentConfig
from gateway.console.pages import charts
from gateway.console.pages.site import Visit
from gateway.console.reports import formatting
from gateway.infra.web import pages
from gateway.infra.web.urls import Urls

_LOOK = pages.Look("console/pages/templates/console.css", "console/pages/templates/console.js")

_OWN_PAGES = {
    "/": "Connect a client",
    "/connections": "My connections",
    "/keys": "My keys and clients",
    "/tools": "Tools",
    "/usage": "My usage",
}
_ADMIN_PAGES = {
    "/admin/servers": "Servers",
    "/admin/usage": "Usage and savings",
    "/admin/people": "People",
    "/admin/audit": "Audit trail",
}

# Chosen by a word in the address, so that no link can put its own text on our page.
_NOTICES = {
    "disconnected": "Disconnected. The gateway has deleted those credentials.",
    "revoked": "Revoked. It stops working at once.",
    "restarted": "Restarting. Calls that are under way finish first.",
}


class Layout:
    def __init__(self, current: CurrentConfig, urls: Urls) -> None:
        self._current, self._urls = current, urls

    def href(self, path: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return urlsplit(self._urls.to(path)).path + (f"?{given}" if given else "")

    def back_to(self, path: str, notice: str) -> Response:
        return pages.redirect(self.href(path, done=notice))

    def page(self, visit: Visit, path: str, template: str, **values: object) -> Response:
        return visit.page(
            template,
            200,
            look=_LOOK,
            here=path,
            heading={**_OWN_PAGES, **_ADMIN_PAGES}[path],
            menus={"You": _OWN_PAGES, "Admin": _ADMIN_PAGES} if visit.user.admin else {"You": _OWN_PAGES},
            notice=_NOTICES.get(visit.fields.get("done", "")),
            sign_in=self._current.config.auth.enabled,
            href=self.href,
            w=formatting,
            charts=charts,
            **values,
        )
