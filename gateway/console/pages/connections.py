"""The page of the servers that a person has connected, or can connect."""

from dataclasses import dataclass

from gateway.console.pages.connect import requirements_for
from gateway.console.pages.page import Action, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.console.reports.health import ServerHealth
from gateway.infra.web.requests import PageError
from gateway.upstream.credentials import LinkingFailed
from gateway.upstream.requirements import AuthRequirements

_NOTICE = "Disconnected. The gateway has deleted those credentials."


@dataclass(frozen=True)
class _Row:
    health: ServerHealth
    description: str
    requirements: AuthRequirements
    since: float | None
    page: str | None
    """The URL of the connect page, or None if only an admin can connect the server."""


async def _show(parts: Parts, visit: Visit) -> Values:
    broker, user, rows = parts.broker, visit.user, []
    for health in parts.reports.servers.usable_by(user):
        if (requirements := broker.requirements(health.name)) is None or requirements.is_machine_grant:
            continue
        account = broker.accounts.rows.get(requirements.key(user.id))
        if account or requirements.must_connect or health.state == "unconnected":
            description = parts.current.config.servers[health.name].description
            page = broker.connect_prompt(health.name, user).url
            rows.append(_Row(health, description, requirements, account.created if account else None, page))
    return {"rows": rows}


async def _disconnect(parts: Parts, visit: Visit) -> None:
    requirements = requirements_for(parts, visit.user, visit.fields.get("server", ""))
    try:
        await parts.linking.disconnect(requirements, visit.user)
    except LinkingFailed as failure:
        raise PageError(str(failure), 502) from None


_DISCONNECT = Action("disconnect", _disconnect, "disconnected", _NOTICE)
PAGE = Page("/connections", "My connections", "connections.html", _show, [_DISCONNECT])
