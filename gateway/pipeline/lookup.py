"""Finds the server, and its own name, for the name or URI that a client used. Does no I/O."""

from mcp_types.jsonrpc import INVALID_PARAMS

from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.protocol.mcp import LEGACY_RESOURCE_NOT_FOUND, ROUND_TRIP_KEYS
from adapters.turns import Work
from gateway.access.audit import Outcome
from gateway.catalog import uris
from gateway.catalog.search.suggestions import unknown_tool
from gateway.catalog.tools import Tool
from gateway.pipeline.call import CallError, Destination, Request, ToolCall
from gateway.upstream.names import SEPARATOR

_KIND_OF_METHOD = {"tools/call": "tools", "prompts/get": "prompts"}
_KIND_OF_REF = {"ref/prompt": "prompts", "ref/resource": "resources"}
_MEMBERS = frozenset({"name", "arguments", "uri", "ref", "type", "_meta", "task", *ROUND_TRIP_KEYS})
_FOLDED = {member.casefold(): member for member in _MEMBERS}


class UnknownTool(CallError):
    """The user has no such tool. The nearest names take a while to find, so the resolver adds them."""


def kind_of(request: Request) -> str:
    """Return the list that a request's subject is in: "tools", "prompts" or "resources"."""
    if request.method != "completion/complete":
        return _KIND_OF_METHOD.get(request.method, "resources")
    if kind := _KIND_OF_REF.get(str(object_at(request.params, "ref").get("type"))):
        return kind
    raise CallError("invalid", 'The type of "ref" must be ref/prompt or ref/resource.', INVALID_PARAMS)


def name_in(request: Request) -> str:
    """Return the name or URI that a request asks for."""
    key = "uri" if kind_of(request) == "resources" else "name"
    holder = request.params["ref"] if request.method == "completion/complete" else request.params
    if not request.params.keys() <= _MEMBERS or holder is not request.params:
        _refuse_other_spellings([*request.params, *holder])
    if not isinstance(name := holder.get(key), str):
        raise CallError("invalid", f'The parameter "{key}" must be a string.', INVALID_PARAMS)
    return name


def _refuse_other_spellings(keys: list[str]) -> None:
    """Unknown members are passed on, and a Go server would take "Name" for the "name" that was checked."""
    for key in keys:
        if (meant := _FOLDED.get(key[:20].casefold(), key)) != key:
            raise CallError(
                "invalid", f'The parameter "{meant}" must be written in that case.', INVALID_PARAMS
            )


def prefix_in(kind: str, name: str) -> str:
    """Return the server's prefix in an exposed name or URI, or "" if it has none."""
    if kind == "resources":
        return (uris.split(name) or ("", ""))[0]
    return name.partition(SEPARATOR)[0] if SEPARATOR in name else ""


def tool(call: ToolCall) -> Destination | None:
    """Find a tool's destination, even if the user may not use the tool. `authorize` refuses it then."""
    visible, name, server = call.visible, call.name, call.request.variant.route.server
    by_bare_name = False
    if server:
        upstream = visible.servers.get(server)
        found = upstream and (upstream.tools.get(name) or visible.withheld_tool(f"{upstream.prefix}__{name}"))
        found = found if found and found.original == name else None
    elif (found := visible.tool(name)) is None:
        by_bare_name = not call.via and bool(visible.app_tools_named(name))
        found = _app_tool(call) if by_bare_name else visible.withheld_tool(name)
    if found is None:
        return None
    params = {**call.request.params, "name": found.original}
    upstream = visible.servers.get(found.server)
    return Destination(found.server, params, upstream, not server, found, by_bare_name)


def _app_tool(call: ToolCall) -> Tool:
    if len(tools := call.visible.app_tools_named(call.name)) == 1:
        return tools[0]
    routes = " or ".join(f"/mcp/servers/{tool.prefix}" for tool in tools)
    text = f"The name {call.name!r} is ambiguous: it can mean {' or '.join(tool.name for tool in tools)}."
    raise CallError("invalid", f"{text} To use an App that calls it, connect to {routes}.", INVALID_PARAMS)


def prompt(call: ToolCall) -> Destination | None:
    if server := call.request.variant.route.server:
        upstream, original = call.visible.servers.get(server), call.name
    else:
        upstream, original = call.visible.prompt(call.name) or (None, "")
    if upstream is None:
        return None
    call.record.target = original if original in upstream.prompt_names else None
    return Destination(upstream.server, _renamed(call.request, "name", original), upstream, not server)


def resource(call: ToolCall) -> Destination | None:
    visible, uri = call.visible, call.name
    if server := call.request.variant.route.server:
        owners = [(visible.servers[server], uri)] if server in visible.servers else []
    else:
        owners = visible.resource_owners(uri)
    if not owners:
        return None
    if len(owners) > 1:
        choices = " or ".join(uris.expose(upstream.prefix, original) for upstream, original in owners)
        text = f"That URI is ambiguous: it can mean {choices}."
        raise CallError("invalid", text, INVALID_PARAMS, {"uri": uri})
    upstream, original = owners[0]
    return Destination(upstream.server, _renamed(call.request, "uri", original), upstream, original != uri)


def _renamed(request: Request, key: str, original: str) -> JsonObject:
    if request.method == "completion/complete":
        return {**request.params, "ref": {**request.params["ref"], key: original}}
    return {**request.params, key: original}


def not_found(call: ToolCall, outcome: Outcome) -> CallError:
    """Return the one error for what is missing or forbidden. Only the audit record shows `outcome`."""
    if (kind := kind_of(call.request)) == "resources":
        return CallError(outcome, "Resource not found", LEGACY_RESOURCE_NOT_FOUND, {"uri": call.name})
    if kind == "prompts":
        unknown = f"Unknown prompt {call.name!r:.200}"
        return CallError(outcome, f"{unknown}.", INVALID_PARAMS, reason=unknown)
    # With `via` the outer tool exists, so its failure is a result.
    return UnknownTool(outcome, "Unknown tool.", None if call.via else INVALID_PARAMS)


def with_suggestions(call: ToolCall, error: UnknownTool) -> Work[CallError]:
    text = yield from unknown_tool(call.name, call.visible, call.request.variant.route.server)
    text += " search_tools finds others." if call.via else ""
    return CallError(error.outcome, text, error.code, reason=f"Unknown tool {call.name!r:.200}")
