"""Decides which tools are listed whole, and which are deferred: listed by name only."""

from collections.abc import Iterable

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tool, Tools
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
    return -(-sum(map(_shown_bytes, definitions)) // BYTES_PER_TOKEN)


def _shown_bytes(definition: JsonObject) -> int:
    return len(jsonrpc.encode({key: definition[key] for key in _SHOWN if key in definition}))


def _exposed_bytes(tool: Tool) -> int:
    return _shown_bytes(tool.exposed)


def exempt_rows(upstream: ServerCatalog) -> int:
    """Return the rows of the server's table that the configuration says never to defer."""
    always, table = upstream.config.always_load, upstream.tools.table
    if always is True or upstream.config.exempt_from_deferral:
        return table.every
    return table.matching(always or ())


def deferred_by_server(
    visible: UserCatalog, settings: ToolSearchConfig, *, shows_apps: bool
) -> dict[ServerCatalog, Tools]:
    """Return the tools whose definitions the model has to search for, of each server that has any."""
    if not settings.enabled:
        return {}
    by_server = {upstream: _deferrable(upstream, shows_apps) for upstream in visible.servers.values()}
    # The inline budget is for the servers that people added.
    added = (upstream for upstream in by_server if not is_built_in(upstream.config))
    small = (upstream for upstream in added if len(upstream.tools.for_model) <= SMALL_SERVER_TOOLS)
    costs = {each: -(-sum(by_server[each].each(_exposed_bytes)) // BYTES_PER_TOKEN) for each in small}
    budget = settings.inline_budget
    for upstream in sorted(costs, key=lambda upstream: (costs[upstream], upstream.server)):
        if (budget := budget - costs[upstream]) < 0:
            break
        del by_server[upstream]
    return {upstream: tools for upstream, tools in by_server.items() if tools}


def deferred_tools(visible: UserCatalog, settings: ToolSearchConfig, *, shows_apps: bool) -> list[Tool]:
    by_server = deferred_by_server(visible, settings, shows_apps=shows_apps)
    return [tool for tools in by_server.values() for tool in tools.as_list()]


def _deferrable(upstream: ServerCatalog, shows_apps: bool) -> Tools:
    # A host binds a view to the listed definition, so a deferred App would never render.
    apps = upstream.tools.table.with_view if shows_apps else 0
    return upstream.tools.for_model.without(apps | exempt_rows(upstream))
