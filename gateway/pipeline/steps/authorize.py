"""The steps that decide whether a call may run: how often, where, and with which arguments."""

import math
from collections.abc import Awaitable

from mcp.shared.inbound import validate_mcp_param_headers

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from gateway.access.deciding_rule import deciding_rule
from gateway.access.policy import calls_per_minute, permissions_of, permits
from gateway.catalog.lists.gateway_tools import CALL, CALL_READ, RUN
from gateway.catalog.schemas.arguments import BadArguments, validate_and_coerce
from gateway.catalog.tools import Tool
from gateway.config.current import CurrentConfig
from gateway.infra.rate_limit import RateLimiter
from gateway.pipeline import lookup
from gateway.pipeline.call import CallError, Next, ToolCall


def limit_rate(
    current: CurrentConfig, limiter: RateLimiter, call: ToolCall, call_next: Next
) -> Awaitable[Result]:
    user = call.request.user
    per_minute = calls_per_minute(current.config, permissions_of(current.config, user))
    if per_minute and (seconds := limiter.try_acquire(user.id, per_minute)):
        text = f"Your limit (callsPerMinute) is {per_minute} calls a minute."
        raise CallError("limited", f"{text} Try again in {math.ceil(seconds)} s.", reason=text)
    return call_next(call)


def authorize(current: CurrentConfig, call: ToolCall, call_next: Next) -> Awaitable[Result]:
    """Refuse what the access rules forbid, and a write through the read-only tool."""
    tool, permissions = call.to.tool, permissions_of(current.config, call.request.user)
    name, read_only = (tool.original, tool.read_only) if tool else (None, True)
    if not permits(current.config, permissions, call.to.server, name, read_only):
        call.record.note(deciding_rule(current.config, permissions, call.to.server, name, read_only))
        is_theirs_if_read_only = permits(current.config, permissions, call.to.server, name, True)
        if tool and is_theirs_if_read_only and (how := _how_to_accept(tool, call)):
            call.record.note("its read-only mark waits for review")
            raise CallError("refused", f"{tool.name} is not known to be read-only, so it did not run.{how}")
        # The client learns no more than it would of something that does not exist.
        raise lookup.not_found(call, "refused")
    if tool and call.via == CALL_READ and not read_only:
        call.record.note("the tool is not known to be read-only, and was called as if it were")
        text = f"{tool.name} is not known to be read-only, so it did not run."
        text += f" Use {RUN if call.parent else CALL}."
        raise CallError("refused", text + _how_to_accept(tool, call))
    if tool and object_at(tool.definition, "execution").get("taskSupport") == "required":
        raise CallError("invalid", f"{call.name} runs only as an MCP task, and the gateway relays no tasks.")
    return call_next(call)


def _how_to_accept(tool: Tool, call: ToolCall) -> str:
    return f" {how}" if (how := call.to.upstream and call.to.upstream.pending_mark(tool)) else ""


def validate_arguments(call: ToolCall, call_next: Next) -> Awaitable[Result]:
    """Check a tool's arguments against the headers and its schema, and coerce them for sending."""
    tool, route = call.to.tool, call.request.variant.route
    # Headers repeat the body only if the client had the real schema to take them from.
    if tool and tool.header_marks and call.request.headers is not None and not call.via:
        headers = {k: v for k, v in call.request.headers.items() if k.startswith("mcp-param-")}
        expected, body = headers or route.kind in ("full", "server"), object_at(call.arguments)
        if expected and (fault := validate_mcp_param_headers(tool.input_schema, body, headers)):
            raise CallError("invalid", fault.message, fault.code)
    # On its own route, or from its own App, the server judges the arguments as it would without a gateway.
    # But a rule has to see a value as the server will read it, such as "9999" as a number.
    if tool and (not (route.server or call.to.by_bare_name) or (tool.rules and tool.rules.limit_arguments)):
        try:
            given = {**tool.rules.fixed, **call.given_arguments()} if tool.rules else call.given_arguments()
            call.arguments = validate_and_coerce(given, tool.listed_schema, tool.validator, for_upstream=True)
        except BadArguments as error:
            raise bad_arguments(tool.name, error, tool.input_schema) from None
    return call_next(call)


def bad_arguments(name: str, error: BadArguments, schema: JsonObject, meta: object = None) -> CallError:
    text = f"Bad arguments for {name}: {error}.\nIts inputSchema: {jsonrpc.encode(schema).decode()}"
    return CallError("invalid", text, data=meta, reason=f"Bad arguments for {name}")
