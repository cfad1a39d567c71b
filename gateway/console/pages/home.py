"""The first page: how to connect a client."""

from gateway.config.built_in import is_built_in
from gateway.console.client_setup import Target, setups_for
from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.site import Visit


async def _show(parts: Parts, visit: Visit) -> Values:
    config, usable = parts.current.config, parts.reports.servers.usable_by(visit.user)
    added = [server for server in usable if not is_built_in(config.servers[server.name])]
    clients = setups_for(Target(parts.urls.base, config.auth.enabled, parts.launch))
    chosen = clients.get(visit.fields.get("client", ""), clients["claude-code"])
    return {"clients": clients, "chosen": chosen, "url": parts.urls.to("/mcp"), "servers": added}


PAGE = Page("/", "Connect a client", "home.html", _show)
