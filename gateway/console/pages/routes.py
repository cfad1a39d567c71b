"""Puts the console's pages and its JSON interface on their paths. The lists below are the navigation."""

from fastapi import APIRouter

from gateway.console.pages import (
    approvals,
    audit,
    connections,
    home,
    keys,
    people,
    person,
    review,
    server,
    servers,
    tools,
    usage,
)
from gateway.console.pages.api import Api
from gateway.console.pages.connect import ConnectPages
from gateway.console.pages.layout import Layout
from gateway.console.pages.page import Parts
from gateway.console.pages.site import Site

_OWN_PAGES = [home.PAGE, connections.PAGE, keys.PAGE, tools.PAGE, approvals.PAGE, usage.OWN_PAGE]
_ADMIN_PAGES = [
    servers.PAGE,
    *server.PAGES,
    review.PAGE,
    usage.TEAM_PAGE,
    people.PAGE,
    person.PAGE,
    audit.PAGE,
]


def console_routes(site: Site, parts: Parts) -> APIRouter:
    ConnectPages(parts).add_to(site)
    approvals.DecisionPage(parts).add_to(site)
    Layout(parts, _OWN_PAGES, _ADMIN_PAGES).add_to(site)
    site.router.include_router(Api(parts).router)
    return site.router
