"""The admins' page of server health. A restart takes only the name of a configured server."""

from gateway.access.audit import AuditRecord
from gateway.console.pages.page import Action, Page, Parts, Values
from gateway.console.pages.site import Visit
from gateway.infra.web.requests import PageError
from gateway.upstream.pool import Unavailable


async def _show(parts: Parts, visit: Visit) -> Values:
    health = await parts.reports.health(visit.user, probe=visit.is_post)
    return {"health": health, "last_errors": parts.reports.history.last_errors}


async def _restart(parts: Parts, visit: Visit) -> None:
    server = visit.fields.get("server", "")
    if all(server != each.name for each in parts.reports.servers.seen_by(visit.user)):
        raise PageError("There is no server of that name in the configuration.", 404)
    try:
        parts.pool.restart(server)
    except Unavailable as error:
        raise PageError(str(error), 503) from None
    parts.record(AuditRecord("admin", "restart", "ok", server=server).by(visit.user))


_RESTART = Action("restart", _restart, "restarted", "Restarting. Calls that are under way finish first.")
PAGE = Page("/admin/servers", "Servers", "servers.html", _show, [_RESTART], methods=("GET", "POST"))
