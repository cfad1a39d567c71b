"""The servers that a person has connected, or can."""

from dataclasses import dataclass

from starlette.responses import Response

from gateway.config.current import Live
from gateway.console.pages.connect import terms_for
from gateway.console.pages.layout import Frame
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import Servers
from gateway.console.reports.health import ServerHealth
from gateway.infra.web.requests import Refused
from gateway.upstream.credentials import Broker, Connecting, ConnectingFailed, Terms

_PATH = "/connections"


@dataclass(frozen=True)
class _Row:
    health: ServerHealth
    description: str
    terms: Terms
    since: float | None
    page: str | None
    """None if only an admin can connect it."""


def add_connections(
    site: Site, frame: Frame, live: Live, broker: Broker, connecting: Connecting, servers: Servers
) -> None:
    async def show(visit: Visit) -> Response:
        user, rows = visit.user, []
        for health in servers.usable_by(user):
            if (terms := broker.terms.get(health.name)) is None or terms.needs_nobody:
                continue
            made = broker.roster.rows.get(terms.key(user.id))
            if made or terms.must_connect or health.state == "unconnected":
                description, page = (
                    live.config.servers[health.name].description,
                    broker.invitation(health.name, user).url,
                )
                rows.append(_Row(health, description, terms, made.created if made else None, page))
        return frame.page(visit, _PATH, "connections.html", rows=rows)

    async def disconnect(visit: Visit) -> Response:
        terms = terms_for(live, broker, visit.user, visit.fields.get("server", ""))
        try:
            await connecting.disconnect(terms, visit.user)
        except ConnectingFailed as failure:
            raise Refused(str(failure), 502) from None
        return frame.back_to(_PATH, "disconnected")

    site.add("GET", _PATH, show)
    site.add("POST", f"{_PATH}/disconnect", disconnect)
