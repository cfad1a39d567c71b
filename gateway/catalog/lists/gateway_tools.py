"""The definitions of the gateway's own tools. Their names and schemas never change; descriptions do."""

from collections.abc import Iterator

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog import apps
from gateway.catalog.lists import instructions
from gateway.catalog.lists.context import ListContext
from gateway.catalog.lists.deferral import ALWAYS_LOAD
from gateway.catalog.lists.directory import as_many_as_fit, directory, one_line
from gateway.catalog.lists.routes import WITH_SEARCH
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tool
from gateway.upstream.names import SAFE_NAME, SEPARATOR

SEARCH, CALL_READ, CALL = "search_tools", "call_read_tool", "call_tool"
READ_RESULT, CONNECT = "read_result", "connect"
MAX_RESULTS = 50
NO_LEARNING = "toolbooth/noLearning"
"""The `_meta` key that marks a search as a trial, from which nothing is learned."""

SEARCH_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "What you want to do, in plain words"},
        "names": {"type": "array", "items": {"type": "string"}, "description": "Exact server__tool names"},
        "server": {"type": "string", "description": "Only this server; alone, lists its tools"},
        "limit": {"type": "integer", "minimum": 1},
    },
}
CALL_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "server__tool"},
        # OpenAI-backed clients refuse an object without `properties`.
        "arguments": {"type": "object", "properties": {}, "additionalProperties": True},
    },
    "required": ["name"],
}
READ_RESULT_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "id": {"type": "string"},
        "offset": {"type": "integer", "minimum": 0, "maximum": 10**12},
        "search": {"type": "string", "maxLength": 100, "description": "Plain text, in any case"},
    },
    "required": ["id"],
}
READ_INSTRUCTIONS_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "server": {"type": "string", "description": "Only this server"},
        "offset": {"type": "integer", "minimum": 0, "maximum": 10**12},
    },
}

_SEARCH_TEXT = (
    "Get the definitions of tools, by what they do or by name. Do this before you first call one. Servers:\n"
)
_HOW_TO_CALL = "Name it server__tool, with arguments that fit its inputSchema from search_tools."
_READS = {"readOnlyHint": True, "destructiveHint": False}


def search_tools(context: ListContext) -> Iterator[JsonObject]:
    room = context.config.tool_search.max_description_length - len(_SEARCH_TEXT)
    notes = {upstream.prefix: _about(upstream) for upstream in context.upstreams}
    servers = "\n".join(f"{prefix}: {note}" if note else prefix for prefix, note in notes.items())
    if len(servers) > room:
        servers = as_many_as_fit(list(notes), room, "servers")
    annotations = {"title": "Search tools", **_READS, "idempotentHint": True, "openWorldHint": False}
    yield _definition(context, SEARCH, _SEARCH_TEXT + (servers or "none yet"), SEARCH_SCHEMA, annotations)


def _about(upstream: ServerCatalog) -> str:
    how = " (to connect it, search with this server)" if upstream.listing.needs_auth else ""
    return (one_line(upstream.config.description, 120) + how).lstrip()


def call_read_tool(context: ListContext) -> Iterator[JsonObject]:
    text = _with_names(context, "Run a read-only tool.", read_only=True)
    yield _definition(context, CALL_READ, text, CALL_SCHEMA, {"title": "Call a read-only tool", **_READS})


def call_tool(context: ListContext) -> Iterator[JsonObject]:
    text = _with_names(context, "Run any tool, including those that change things.", read_only=False)
    annotations = {"title": "Call a tool", "readOnlyHint": False, "destructiveHint": True}
    yield _definition(context, CALL, text, CALL_SCHEMA, annotations)


def read_result(context: ListContext) -> Iterator[JsonObject]:
    if any(context.config.result_budget(upstream.server) for upstream in context.upstreams):
        text = "Read on in a result that was cut short, or search it."
        annotations = {"title": "Read a result", "readOnlyHint": True, "openWorldHint": False}
        yield _definition(context, READ_RESULT, text, READ_RESULT_SCHEMA, annotations)


def read_instructions(context: ListContext) -> Iterator[JsonObject]:
    if instructions.for_route(context).is_cut:
        name, text = instructions.READ_INSTRUCTIONS, "Read a server's whole instructions for using its tools."
        annotations = {"title": "Read instructions", **_READS, "openWorldHint": False}
        yield _definition(context, name, text, READ_INSTRUCTIONS_SCHEMA, annotations)


def connect(context: ListContext) -> Iterator[JsonObject]:
    """Define a stand-in tool for each server that needs connecting, on routes with no search to say so."""
    for upstream in context.upstreams:
        if upstream.listing.needs_auth and context.kind not in WITH_SEARCH:
            prefix = upstream.prefix
            text = f"Get the link with which the user connects {prefix}. Its tools appear afterwards."
            text = f"{text} {one_line(upstream.config.description, 200)}".rstrip()
            name = CONNECT if context.route.server else f"{prefix}{SEPARATOR}{CONNECT}"
            yield _definition(context, name, text, {"type": "object", "properties": {}}, _READS)


def _with_names(context: ListContext, purpose: str, *, read_only: bool) -> str:
    """Return a call tool's description, with the names of the deferred tools that it runs."""
    groups: dict[str, list[str]] = {}
    # In the order of the exposed names, in which `a-b__x` comes before `a__x`.
    for upstream in sorted(context.deferred, key=lambda upstream: upstream.prefix + SEPARATOR):
        tools, reading = context.deferred[upstream], upstream.tools.table.read_only
        if chosen := tools.only(reading) if read_only else tools.without(reading):
            groups[upstream.prefix] = list(chosen.each(advertised))
    text = f"{purpose} {_HOW_TO_CALL}"
    if not groups:
        return text
    text += " Tools by server:\n"
    return text + directory(groups, context.config.tool_search.max_description_length - len(text))


def advertised(tool: Tool) -> str:
    # A name that was shortened only for its length reads better whole, and `UserCatalog.tool` accepts it.
    whole = len(tool.original) <= 128 and SAFE_NAME.fullmatch(tool.original)
    return tool.original if whole else tool.name.partition(SEPARATOR)[2]


def _definition(
    context: ListContext, name: str, text: str, schema: JsonObject, annotations: JsonObject
) -> JsonObject:
    definition = {"name": name, "description": text, "inputSchema": schema, "annotations": annotations}
    # Without this, Claude Code defers these tools too, and with them every tool name.
    definition["_meta"] = {ALWAYS_LOAD: True}
    return apps.for_model_only(definition) if context.variant.shows_apps else definition
