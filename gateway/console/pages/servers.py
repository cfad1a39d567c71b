"""The upstreams' health, for admins. A restart names a configured server, and nothing else about it."""

from starlette.responses import Response

from gateway.access.audit import Record, Recorder
from gateway.console.pages.layout import Frame
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import Insights
from gateway.infra.web.requests import Refused
from gateway.upstream.pool import Pool, Unavailable

_PATH = "/admin/servers"


def add_servers(site: Site, frame: Frame, insights: Insights, pool: Pool, record: Recorder) -> None:
    async def show(visit: Visit) -> Response:
        health = await insights.health(visit.user, probe=visit.is_post)
        return frame.page(
            visit, _PATH, "servers.html", health=health, last_errors=insights.history.last_errors
        )

    async def restart(visit: Visit) -> Response:
        if (server := visit.fields.get("server", "")) not in pool.targets:
            raise Refused("There is no server of that name in the configuration.", 404)
        try:
            pool.restart(server)
        except Unavailable as error:
            raise Refused(str(error), 503) from None
        record(Record("admin", "restart", "ok", server=server).by(visit.user))
        return frame.back_to(_PATH, "restarted")

    site.add("GET", _PATH, show, for_admins=True)
    site.add("POST", _PATH, show, for_admins=True)
    site.add("POST", f"{_PATH}/restart", restart, for_admins=True)
