"""The first page: how to connect a client."""

from gateway.config.built_in import is_built_in
from gateway.console.client_setup import Target, setups_for
from gateway.console.pages.live import fingerprint
from gateway.console.pages.page import Page, Parts, Values
from gateway.console.pages.site import Visit


def _tool_sets(parts: Parts, visit: Visit) -> list[Values]:
    """Return each tool set that has a server for the user. Somebody within a set sees no other."""
    user, shown = visit.user, list[Values]()
    for name in parts.current.config.tool_sets:
        if not user.tool_sets or name in user.tool_sets:
            every = list(parts.catalog.for_user(user.within(name)).servers.values())
            servers = [server for server in every if not is_built_in(server.config)] or every
            if servers or user.admin:
                tools = sum(len(server.model_tools) for server in servers)
                url = parts.urls.to(f"/mcp/sets/{name}")
                shown.append({"name": name, "url": url, "servers": len(servers), "tools": tools})
    return shown


async def _show(parts: Parts, visit: Visit) -> Values:
    config, usable = parts.current.config, parts.reports.servers.usable_by(visit.user)
    added = [server for server in usable if not is_built_in(config.servers[server.name])]
    clients = setups_for(Target(parts.urls.base, config.auth.enabled, parts.launch))
    chosen = clients.get(visit.fields.get("client", ""), clients["claude-code"])
    return {
        "clients": clients,
        "chosen": chosen,
        "url": parts.urls.to("/mcp"),
        "servers": added,
        "fingerprint": fingerprint(added),
        "tool_sets": _tool_sets(parts, visit),
    }


PAGE = Page("/", "Connect a client", "home.html", _show)
