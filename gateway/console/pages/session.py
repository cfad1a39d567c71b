"""Signing out of a browser."""

from starlette.responses import Response

from gateway.access.browser_sessions import Browsers
from gateway.console.pages.site import Site, Visit
from gateway.infra.web import pages


def add_sign_out(site: Site, browsers: Browsers, home: str) -> None:
    async def sign_out(visit: Visit) -> Response:
        farewell = pages.problem("You are signed out", "Your clients stay signed in.", 200, home=home)
        return await browsers.sign_out(visit.user, farewell)

    site.add("POST", "/sign-out", sign_out)
