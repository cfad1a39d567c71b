"""From the name or URI that a client used to one server and that server's own name for it."""

from mcp_types.jsonrpc import INVALID_PARAMS

from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.protocol.mcp import LEGACY_RESOURCE_NOT_FOUND
from gateway.catalog import uris
from gateway.catalog.lists.gateway_tools import CALL, CALL_READ
from gateway.catalog.schemas.arguments import BadArguments, as_object
from gateway.catalog.search.suggestions import unknown_tool
from gateway.catalog.server_catalog import Tool
from gateway.catalog.user_catalog import UserCatalog
from gateway.pipeline.request import CallError, Destination, Request


def _text(params: JsonObject, key: str) -> str:
    if not isinstance(value := params.get(key), str):
        raise CallError("invalid", f'The parameter "{key}" must be a string.', INVALID_PARAMS)
    return value


def tool_named(request: Request, own_tools: tuple[str, ...]) -> tuple[str, str | None, object]:
    """The tool that is meant, the call tool that it came through if any, and the outer arguments."""
    name, arguments = _text(request.params, "name"), request.params.get("arguments")
    if name not in own_tools or name not in (CALL, CALL_READ):
        return name, None, arguments
    try:
        envelope = as_object(arguments)
    except BadArguments as error:
        raise CallError("invalid", f"Bad arguments for {name}: {error}.") from None
    if not isinstance(inner := envelope.get("name"), str):
        raise CallError("invalid", f'{name} needs "name", the server__tool to run, and its "arguments".')
    return inner, name, envelope


def tool(request: Request, visible: UserCatalog, name: str, via: str | None) -> Destination | None:
    """Also finds a tool that the user may not use, for `authorize` to refuse."""
    route, by_bare_name = request.variant.route, False
    if route.server:
        upstream = visible.servers.get(route.server)
        found = upstream and (upstream.tools.get(name) or visible.withheld_tool(f"{upstream.prefix}__{name}"))
        found = found if found and found.original == name else None
    elif (found := visible.tool(name)) is None:
        by_bare_name = not via and name in visible.app_tools
        found = _only_one(name, visible.app_tools[name]) if by_bare_name else visible.withheld_tool(name)
    if found is None or (via and not found.for_model):
        return None
    params = {**request.params, "name": found.original}
    upstream = visible.servers.get(found.server)
    return Destination(
        found.server, params, upstream, not route.server, found, found.original, name, via, by_bare_name
    )


def _only_one(name: str, tools: list[Tool]) -> Tool:
    if len(tools) == 1:
        return tools[0]
    routes = " or ".join(f"/mcp/servers/{tool.prefix}" for tool in tools)
    raise CallError(
        "invalid",
        f"The name {name!r} is ambiguous: it can mean {' or '.join(tool.name for tool in tools)}. "
        f"To use an App that calls it, connect to {routes}.",
        INVALID_PARAMS,
    )


def no_such_tool(request: Request, visible: UserCatalog, name: str, via: str | None) -> CallError:
    text = unknown_tool(name, visible, request.variant.route.server)
    # The outer tool exists, so its failure is a result. A direct call of an unknown one is an error.
    return (
        CallError("invalid", f"{text} search_tools finds others.")
        if via
        else CallError("invalid", text, INVALID_PARAMS)
    )


def subject(request: Request) -> tuple[str, str]:
    """What a request other than a tool call is about: ("prompts", a name) or ("resources", a URI)."""
    if request.method == "completion/complete":
        ref = object_at(request.params, "ref")
        if ref.get("type") not in ("ref/prompt", "ref/resource"):
            raise CallError(
                "invalid", 'The type of "ref" must be ref/prompt or ref/resource.', INVALID_PARAMS
            )
        return (
            ("prompts", _text(ref, "name"))
            if ref["type"] == "ref/prompt"
            else ("resources", _text(ref, "uri"))
        )
    if request.method == "prompts/get":
        return "prompts", _text(request.params, "name")
    return "resources", _text(request.params, "uri")


def prompt(request: Request, visible: UserCatalog, name: str) -> Destination:
    server = request.variant.route.server
    found = (
        (visible.servers[server], name)
        if server in visible.servers
        else None
        if server
        else visible.prompt(name)
    )
    if found is None:
        raise no_such_subject(request)
    upstream, original = found
    params = _renamed(request, "name", original)
    known = original if original in upstream.prompt_names else None
    return Destination(upstream.server, params, upstream, not server, name=known, asked_as=name)


def resource(request: Request, visible: UserCatalog, uri: str) -> Destination:
    if server := request.variant.route.server:
        owners = [(visible.servers[server], uri)] if server in visible.servers else []
    else:
        owners = visible.resource_owners(uri)
    if not owners:
        raise no_such_subject(request)
    if len(owners) > 1:
        choices = " or ".join(uris.expose(upstream.prefix, original) for upstream, original in owners)
        raise CallError(
            "invalid", f"That URI is ambiguous: it can mean {choices}.", INVALID_PARAMS, {"uri": uri}
        )
    upstream, original = owners[0]
    return Destination(
        upstream.server, _renamed(request, "uri", original), upstream, original != uri, asked_as=uri
    )


def no_such_subject(request: Request) -> CallError:
    kind, asked = subject(request)
    if kind == "prompts":
        return CallError("invalid", f"Unknown prompt {asked!r:.200}.", INVALID_PARAMS)
    return CallError("invalid", "Resource not found", LEGACY_RESOURCE_NOT_FOUND, {"uri": asked})


def _renamed(request: Request, key: str, original: str) -> JsonObject:
    if request.method == "completion/complete":
        return {**request.params, "ref": {**request.params["ref"], key: original}}
    return {**request.params, key: original}
