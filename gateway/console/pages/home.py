"""The first page: how to connect a client."""

from starlette.responses import Response

from gateway.config.built_in import is_built_in
from gateway.config.current import CurrentConfig
from gateway.console.client_setup import instructions
from gateway.console.pages.layout import Layout
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import Servers
from gateway.infra.web.urls import Urls


def add_home(site: Site, layout: Layout, current: CurrentConfig, urls: Urls, servers: Servers) -> None:
    async def home(visit: Visit) -> Response:
        clients = instructions(urls.base, current.config.auth.enabled)
        added = [s for s in servers.usable_by(visit.user) if not is_built_in(current.config.servers[s.name])]
        return layout.page(
            visit,
            "/",
            "home.html",
            clients=clients,
            chosen=next(
                (client for client in clients if client.id == visit.fields.get("client")), clients[0]
            ),
            url=urls.to("/mcp"),
            servers=added,
        )

    site.add("GET", "/", home)
