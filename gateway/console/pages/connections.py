"""The servers that a person has connected, or can."""

from dataclasses import dataclass

from starlette.responses import Response

from gateway.config.current import CurrentConfig
from gateway.console.pages.connect import requirements_for
from gateway.console.pages.layout import Layout
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import Servers
from gateway.console.reports.health import ServerHealth
from gateway.infra.web.requests import PageError
from gateway.upstream.credentials import AccountLinking, Broker, LinkingFailed
from gateway.upstream.requirements import AuthRequirements

_PATH = "/connections"


@dataclass(frozen=True)
class _Row:
    health: ServerHealth
    description: str
    requirements: AuthRequirements
    since: float | None
    page: str | None
    """None if only an admin can connect it."""


def add_connections(
    site: Site,
    layout: Layout,
    current: CurrentConfig,
    broker: Broker,
    linking: AccountLinking,
    servers: Servers,
) -> None:
    async def show(visit: Visit) -> Response:
        user, rows = visit.user, []
        for health in servers.usable_by(user):
            if (requirements := broker.requirements(health.name)) is None or requirements.is_machine_grant:
                continue
            made = broker.accounts.rows.get(requirements.key(user.id))
            if made or requirements.must_connect or health.state == "unconnected":
                description, page = (
                    current.config.servers[health.name].description,
                    broker.connect_prompt(health.name, user).url,
                )
                rows.append(_Row(health, description, requirements, made.created if made else None, page))
        return layout.page(visit, _PATH, "connections.html", rows=rows)

    async def disconnect(visit: Visit) -> Response:
        requirements = requirements_for(current, broker, visit.user, visit.fields.get("server", ""))
        try:
            await linking.disconnect(requirements, visit.user)
        except LinkingFailed as failure:
            raise PageError(str(failure), 502) from None
        return layout.back_to(_PATH, "disconnected")

    site.add("GET", _PATH, show)
    site.add("POST", f"{_PATH}/disconnect", disconnect)
