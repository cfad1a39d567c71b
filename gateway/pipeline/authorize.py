"""Whether a call may go where it resolved to, and with which arguments."""

from mcp.shared.inbound import validate_mcp_param_headers

from adapters.protocol import jsonrpc
from gateway.access.policy import permissions_of, permits
from gateway.catalog.lists.gateway_tools import CALL, CALL_READ
from gateway.catalog.schemas import arguments
from gateway.catalog.server_catalog import Tool
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import Config
from gateway.pipeline import resolve
from gateway.pipeline.request import CallError, Destination, Request


def authorize(config: Config, request: Request, visible: UserCatalog, to: Destination) -> None:
    tool, read_only = (to.tool.original, to.tool.read_only) if to.tool else (None, True)
    if not permits(config, permissions_of(config, request.user), to.server, tool, read_only):
        # The client learns no more than it would of something that does not exist.
        refusal = (
            resolve.no_such_tool(request, visible, to.asked_as, to.via)
            if to.tool
            else resolve.no_such_subject(request)
        )
        refusal.outcome = "refused"
        raise refusal
    if to.via == CALL_READ and to.tool and not to.tool.read_only:
        raise CallError(
            "refused", f"{to.tool.name} is not known to be read-only, so it did not run. Use {CALL}."
        )
    if to.tool and jsonrpc.object_at(to.tool.definition, "execution").get("taskSupport") == "required":
        raise CallError(
            "invalid", f"{to.asked_as} runs only as an MCP task, and the gateway relays no tasks."
        )


def check_arguments(request: Request, to: Destination, tool: Tool, given: object) -> None:
    """Put the arguments to send into `to.params`."""
    route = request.variant.route
    # Headers repeat the body only if the client had the real schema to take them from.
    if tool.header_marks and request.param_headers is not None and not to.via:
        expected = request.param_headers or route.kind in ("full", "server")
        body = jsonrpc.object_at(given)
        if expected and (fault := validate_mcp_param_headers(tool.input_schema, body, request.param_headers)):
            raise CallError("invalid", fault.message, fault.code)
    if route.server or to.by_bare_name:
        return  # written for this very server, which judges them as it would without a gateway
    try:
        inner = arguments.unwrap(jsonrpc.object_at(given)) if to.via else arguments.as_object(given)
        to.params["arguments"] = arguments.validate_and_coerce(inner, tool.input_schema, tool.validator)
    except arguments.BadArguments as error:
        raise bad_arguments(tool.name, error, tool.input_schema) from None


def bad_arguments(name: str, error: arguments.BadArguments, schema: jsonrpc.JsonObject) -> CallError:
    return CallError(
        "invalid", f"Bad arguments for {name}: {error}.\nIts inputSchema: {jsonrpc.encode(schema).decode()}"
    )
