"""The definitions of the gateway's own tools. Their names and schemas never change; descriptions do."""

from collections.abc import Iterator

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog import apps
from gateway.catalog.lists import instructions
from gateway.catalog.lists.context import ListContext
from gateway.catalog.lists.deferral import ALWAYS_LOAD
from gateway.catalog.lists.directory import as_many_as_fit, one_line
from gateway.catalog.lists.routes import WITH_SEARCH
from gateway.catalog.server_catalog import ServerCatalog
from gateway.upstream.names import SEPARATOR

SEARCH, CALL_READ, CALL = "search_tools", "call_read_tool", "call_tool"
READ_RESULT, CONNECT = "read_result", "connect"
RUN_READ, RUN = "run_read_script", "run_script"
CALL_TOOL_OF = {RUN_READ: CALL_READ, RUN: CALL}
"""The call tool whose rules hold for each script tool's inner calls."""
MAX_RESULTS = 50
NAMED_IN_ALL = 20
"""How many tools a search by query names: its hits, and then `more`."""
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
RUN_SCHEMA: JsonObject = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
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
    "Get the definitions of tools, by what they do or by name. Do this before you first call one. "
    "A result's `more` has the next best: fetch them with `names`. Servers:\n"
)
_HOW_TO_CALL = "Name it server__tool, with arguments that fit its inputSchema from search_tools."
_RUN_READ_TEXT = (
    "Run Python that calls read-only tools. You get only its prints and last expression, so use it to page, "
    "filter, count or join; for one small result a plain call is better. "
    '`await call("server__tool", {{...}})` gives the parsed result or raises; at most {calls} calls. '
    "If search_tools shows no `returns`, print a small result first. "
    "asyncio (gather), json, re, math, datetime and collections need no import. No files, network or state."
)
_PAGES_TEXT = " If a REST API pages by Link header, `await call_pages(name, {...})` lists all pages."
_RUN_TEXT = f"Like {RUN_READ}, with any tool. A failure lists the writes that ran."
_WRITES = {"readOnlyHint": False, "destructiveHint": True}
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
    text = f"Run a read-only tool. {_HOW_TO_CALL}"
    yield _definition(context, CALL_READ, text, CALL_SCHEMA, {"title": "Call a read-only tool", **_READS})


def call_tool(context: ListContext) -> Iterator[JsonObject]:
    text = f"Run any tool, including those that change things. {_HOW_TO_CALL}"
    yield _definition(context, CALL, text, CALL_SCHEMA, {"title": "Call a tool", **_WRITES})


def run_read_script(context: ListContext) -> Iterator[JsonObject]:
    if context.config.scripts.enabled:
        text = _RUN_READ_TEXT.format(calls=context.config.scripts.max_calls)
        text += _PAGES_TEXT if any(upstream.config.spec for upstream in context.upstreams) else ""
        yield _definition(context, RUN_READ, text, RUN_SCHEMA, _READS)


def run_script(context: ListContext) -> Iterator[JsonObject]:
    if context.config.scripts.enabled:
        yield _definition(context, RUN, _RUN_TEXT, RUN_SCHEMA, _WRITES)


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


def _definition(
    context: ListContext, name: str, text: str, schema: JsonObject, annotations: JsonObject
) -> JsonObject:
    definition = {"name": name, "description": text, "inputSchema": schema, "annotations": annotations}
    # Without this, Claude Code defers these tools too, and with them every tool name.
    definition["_meta"] = {ALWAYS_LOAD: True}
    return apps.for_model_only(definition) if context.variant.shows_apps else definition
