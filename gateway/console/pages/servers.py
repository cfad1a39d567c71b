"""The upstreams' health, for admins. A restart names a configured server, and nothing else about it."""

from starlette.responses import Response

from gateway.access.audit import AuditRecord, Recorder
from gateway.console.pages.layout import Layout
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import Reports
from gateway.infra.web.requests import PageError
from gateway.upstream.pool import Pool, Unavailable

_PATH = "/admin/servers"


def add_servers(site: Site, layout: Layout, reports: Reports, pool: Pool, record: Recorder) -> None:
    async def show(visit: Visit) -> Response:
        health = await reports.health(visit.user, probe=visit.is_post)
        return layout.page(
            visit, _PATH, "servers.html", health=health, last_errors=reports.history.last_errors
        )

    async def restart(visit: Visit) -> Response:
        server = visit.fields.get("server", "")
        if all(server != each.name for each in reports.servers.seen_by(visit.user)):
            raise PageError("There is no server of that name in the configuration.", 404)
        try:
            pool.restart(server)
        except Unavailable as error:
            raise PageError(str(error), 503) from None
        record(AuditRecord("admin", "restart", "ok", server=server).by(visit.user))
        return layout.back_to(_PATH, "restarted")

    site.add("GET", _PATH, show, for_admins=True)
    site.add("POST", _PATH, show, for_admins=True)
    site.add("POST", f"{_PATH}/restart", restart, for_admins=True)
