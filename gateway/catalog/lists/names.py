"""Puts the names of the deferred tools into the descriptions of the gateway's own tools."""

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.lists.context import ListContext
from gateway.catalog.lists.directory import Section, directory
from gateway.catalog.lists.gateway_tools import CALL, CALL_READ, RUN, RUN_READ, SEARCH
from gateway.catalog.tools import Tool
from gateway.upstream.names import SAFE_NAME, SEPARATOR

_HEADING = " Tools by server:"
_MORE_READING = f"\nMore read-only tools, for {CALL_READ}:"
_MORE_OTHERS = f"\nMore tools that are NOT read-only, for {CALL}:"
# Names go to the tool that runs them. They spill over to a tool of the opposite kind last.
_PLACES = {
    True: {CALL_READ: _HEADING, **dict.fromkeys((SEARCH, RUN_READ, CALL, RUN), _MORE_READING)},
    False: {CALL: _HEADING, **dict.fromkeys((SEARCH, RUN, CALL_READ, RUN_READ), _MORE_OTHERS)},
}


def with_names(context: ListContext, definitions: list[JsonObject]) -> list[JsonObject]:
    """Return the gateway tools' definitions with the names added. Only `/mcp` lists tools this way."""
    if context.kind != "default":
        return definitions
    limit = context.config.tool_search.max_description_length
    rooms = {each["name"]: limit - len(each["description"]) for each in definitions}
    texts = directory([_section(context, read_only=kind) for kind in _PLACES], rooms)
    return [{**each, "description": each["description"] + texts[each["name"]]} for each in definitions]


def _section(context: ListContext, *, read_only: bool) -> Section:
    servers: dict[str, list[str]] = {}
    # In the order of the exposed names, in which `a-b__x` comes before `a__x`.
    for upstream in sorted(context.deferred, key=lambda upstream: upstream.prefix + SEPARATOR):
        tools, reading = context.deferred[upstream], upstream.tools.table.read_only
        if chosen := tools.only(reading) if read_only else tools.without(reading):
            names = dict(zip(chosen, chosen.each(advertised), strict=True))
            servers[upstream.prefix] = [
                *filter(None, map(names.get, context.visible.usefulness.order(tools.table)))
            ]
    return Section(servers, list(_PLACES[read_only].items()))


def advertised(tool: Tool) -> str:
    # A name that was shortened only for its length reads better whole, and `UserCatalog.tool` accepts it.
    whole = len(tool.original) <= 128 and SAFE_NAME.fullmatch(tool.original)
    return tool.original if whole else tool.name.partition(SEPARATOR)[2]
