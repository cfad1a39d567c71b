"""The gateway's own tools. Their names and schemas never change; only the descriptions do."""

from collections.abc import Iterable

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.lists.directory import as_many_as_fit, directory, one_line
from gateway.catalog.server_catalog import ServerCatalog, Tool
from gateway.upstream.names import SAFE_NAME, SEPARATOR

SEARCH, CALL_READ, CALL = "search_tools", "call_read_tool", "call_tool"
CONNECT = "connect"
MAX_RESULTS = 50
MAX_SEARCH_LENGTH = 100
NO_LEARNING = "toolbooth/noLearning"
"""The `_meta` key that marks a search as a trial, from which nothing is learned."""
TRIAL_REPORT = "toolbooth/trial"
"""The `_meta` key under which a trial's result has its `warnings`, or `badArguments`."""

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
READ_RESULT = "read_result"
READ_RESULT_TOOL: JsonObject = {
    "name": READ_RESULT,
    "description": "Read on in a result that was cut short, or search it.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "id": {"type": "string"},
            "offset": {"type": "integer", "minimum": 0, "maximum": 10**12},
            "search": {
                "type": "string",
                "maxLength": MAX_SEARCH_LENGTH,
                "description": "Plain text, in any case",
            },
        },
        "required": ["id"],
    },
    "annotations": {"title": "Read a result", "readOnlyHint": True, "openWorldHint": False},
}

_SEARCH_TEXT = (
    "Get the definitions of tools, by what they do or by name. Do this before you first call one. Servers:\n"
)
_HOW_TO_CALL = "Name it server__tool, with arguments that fit its inputSchema from search_tools."
_CALL_READ_TEXT = f"Run a read-only tool. {_HOW_TO_CALL}"
_CALL_TEXT = f"Run any tool, including those that change things. {_HOW_TO_CALL}"
_DIRECTORY_HEADING = " Tools by server:\n"

_READS = {"readOnlyHint": True, "destructiveHint": False}


def search_tool(upstreams: Iterable[ServerCatalog], max_length: int, *, shows_apps: bool) -> JsonObject:
    room = max_length - len(_SEARCH_TEXT)
    notes = {upstream.prefix: _about(upstream) for upstream in upstreams}
    servers = "\n".join(f"{prefix}: {note}" if note else prefix for prefix, note in notes.items())
    if len(servers) > room:
        servers = as_many_as_fit(list(notes), room, "servers")
    annotations = {"title": "Search tools", **_READS, "idempotentHint": True, "openWorldHint": False}
    return _definition(SEARCH, _SEARCH_TEXT + (servers or "none yet"), SEARCH_SCHEMA, annotations, shows_apps)


def _about(upstream: ServerCatalog) -> str:
    description = one_line(upstream.config.description, 120)
    return (
        f"{description} (to connect it, search with this server)".lstrip()
        if upstream.listing.needs_auth
        else description
    )


def connect_tool(upstream: ServerCatalog, *, prefixed: bool) -> JsonObject:
    """Stands for a server that needs connecting, on the routes that have no search."""
    text = f"Get the link with which the user connects {upstream.prefix}. Its tools appear afterwards."
    return {
        "name": f"{upstream.prefix}{SEPARATOR}{CONNECT}" if prefixed else CONNECT,
        "description": f"{text} {one_line(upstream.config.description, 200)}".rstrip(),
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": _READS,
    }


def read_result_tool(*, shows_apps: bool) -> JsonObject:
    tool = READ_RESULT_TOOL
    return _definition(
        tool["name"], tool["description"], tool["inputSchema"], tool["annotations"], shows_apps
    )


def call_tools(deferred: list[Tool], max_length: int, *, shows_apps: bool) -> list[JsonObject]:
    reads = _with_names(_CALL_READ_TEXT, (tool for tool in deferred if tool.read_only), max_length)
    writes = _with_names(_CALL_TEXT, (tool for tool in deferred if not tool.read_only), max_length)
    changes = {"title": "Call a tool", "readOnlyHint": False, "destructiveHint": True}
    return [
        _definition(CALL_READ, reads, CALL_SCHEMA, {"title": "Call a read-only tool", **_READS}, shows_apps),
        _definition(CALL, writes, CALL_SCHEMA, changes, shows_apps),
    ]


def _with_names(text: str, tools: Iterable[Tool], max_length: int) -> str:
    groups: dict[str, list[str]] = {}
    for tool in tools:
        groups.setdefault(tool.prefix, []).append(_advertised(tool))
    if not groups:
        return text
    text += _DIRECTORY_HEADING
    return text + directory(groups, max_length - len(text))


def _advertised(tool: Tool) -> str:
    # A name that was only too long says more than its hash, and `UserCatalog.tool` accepts it as well.
    whole = len(tool.original) <= 128 and SAFE_NAME.fullmatch(tool.original)
    return tool.original if whole else tool.name.partition(SEPARATOR)[2]


def _definition(
    name: str, text: str, schema: JsonObject, annotations: JsonObject, shows_apps: bool
) -> JsonObject:
    # Claude Code would otherwise defer these too, and with them every name.
    meta: JsonObject = {"anthropic/alwaysLoad": True}
    if shows_apps:
        meta["ui"] = {"visibility": ["model"]}  # or one server's view could call all the others' tools
    return {
        "name": name,
        "description": text,
        "inputSchema": schema,
        "annotations": annotations,
        "_meta": meta,
    }
