"""Decides which tools are listed whole, and which are deferred: listed by name only."""

from collections.abc import Iterable

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.policy import matches
from gateway.catalog.server_catalog import ServerCatalog, Tool
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import ToolSearchConfig
from gateway.config.built_in import is_built_in
from gateway.config.schema import BYTES_PER_TOKEN

ALWAYS_LOAD = "anthropic/alwaysLoad"
"""The `_meta` key that keeps Claude Code from deferring a tool by itself."""

SMALL_SERVER_TOOLS = 10
_SHOWN = ("name", "description", "inputSchema")


def estimate_tokens(definitions: Iterable[JsonObject]) -> int:
    """Estimate the tokens that these tools cost a model, counting the fields that clients show it."""
    shown = [{key: tool[key] for key in _SHOWN if key in tool} for tool in definitions]
    return -(-sum(len(jsonrpc.encode(tool)) for tool in shown) // BYTES_PER_TOKEN)


def is_exempt(upstream: ServerCatalog, tool: Tool) -> bool:
    """Whether the configuration says never to defer this tool."""
    always = upstream.config.always_load
    chosen = always if isinstance(always, bool) else matches(tool.original, always)
    return chosen or upstream.config.exempt_from_deferral


def deferred_tools(visible: UserCatalog, settings: ToolSearchConfig, *, shows_apps: bool) -> list[Tool]:
    """Return the tools whose definitions the model has to search for, sorted by name."""
    if not settings.enabled:
        return []
    by_server = {
        upstream: [tool for tool in upstream.model_tools if not _is_pinned(upstream, tool, shows_apps)]
        for upstream in visible.servers.values()
    }
    # The inline budget is for the servers that people added.
    added = (upstream for upstream in by_server if not is_built_in(upstream.config))
    small = (upstream for upstream in added if len(upstream.model_tools) <= SMALL_SERVER_TOOLS)
    costs = {upstream: estimate_tokens(tool.exposed for tool in by_server[upstream]) for upstream in small}
    budget = settings.inline_budget
    for upstream in sorted(costs, key=lambda upstream: (costs[upstream], upstream.server)):
        if (budget := budget - costs[upstream]) < 0:
            break
        del by_server[upstream]
    return sorted((tool for tools in by_server.values() for tool in tools), key=lambda tool: tool.name)


def _is_pinned(upstream: ServerCatalog, tool: Tool, shows_apps: bool) -> bool:
    # A host binds a view to the listed definition, so a deferred App would never render.
    return (shows_apps and tool.view_uri is not None) or is_exempt(upstream, tool)
