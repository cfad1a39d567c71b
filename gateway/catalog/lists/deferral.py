"""Which tools are listed whole, and which only by name."""

from collections.abc import Iterable

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.policy import matches
from gateway.catalog.server_catalog import ServerCatalog, Tool
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import ToolSearchConfig
from gateway.config.built_in import is_built_in
from gateway.config.schema import BYTES_PER_TOKEN

SMALL_SERVER_TOOLS = 10


def estimate_tokens(definitions: Iterable[JsonObject]) -> int:
    """What a model pays for these tools. Clients show it the name, description and input schema."""
    shown = [
        {k: tool[k] for k in ("name", "description", "inputSchema") if k in tool} for tool in definitions
    ]
    return -(-sum(len(jsonrpc.encode(tool)) for tool in shown) // BYTES_PER_TOKEN)


def is_exempt(upstream: ServerCatalog, settings: ToolSearchConfig) -> bool:
    return not settings.enabled or upstream.config.exempt_from_deferral or upstream.config.always_load is True


def deferred_tools(visible: UserCatalog, settings: ToolSearchConfig, *, shows_apps: bool) -> list[Tool]:
    """The tools for the model that it has to search for, sorted."""
    by_server = {
        upstream.server: [
            t for t in upstream.tools.values() if t.for_model and not _is_pinned(upstream, t, shows_apps)
        ]
        for upstream in visible.servers.values()
        if not is_exempt(upstream, settings)
    }
    small = [
        (estimate_tokens(tool.exposed for tool in tools), server)
        for server, tools in by_server.items()
        if sum(tool.for_model for tool in visible.servers[server].tools.values()) <= SMALL_SERVER_TOOLS
        and not is_built_in(visible.servers[server].config)  # the budget is for the servers that people added
    ]
    budget = settings.inline_budget
    for cost, server in sorted(small):
        if (budget := budget - cost) < 0:
            break
        del by_server[server]
    return sorted((tool for tools in by_server.values() for tool in tools), key=lambda tool: tool.name)


def _is_pinned(upstream: ServerCatalog, tool: Tool, shows_apps: bool) -> bool:
    patterns = upstream.config.always_load
    # A host binds a view to the listed definition, so a deferred App would never render.
    return (shows_apps and tool.view_uri is not None) or (
        not isinstance(patterns, bool) and matches(tool.original, patterns)
    )
