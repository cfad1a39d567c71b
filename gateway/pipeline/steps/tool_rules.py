"""The step that holds a call's arguments to the operator's `toolRules`."""

from collections.abc import Awaitable

from adapters.protocol.jsonrpc import Result
from gateway.catalog.schemas.arguments import BadArguments, as_object
from gateway.pipeline.call import CallError, Next, ToolCall


def enforce_rules(call: ToolCall, call_next: Next) -> Awaitable[Result]:
    hold_to_rules(call)
    return call_next(call)


def hold_to_rules(call: ToolCall) -> None:
    """Supply the fixed arguments, and refuse any that a rule forbids. This holds on every route."""
    if (tool := call.to.tool) and tool.rules and tool.rules.limit_arguments:
        try:
            call.arguments = tool.rules.enforced(as_object(call.arguments))
        except BadArguments as error:
            call.record.note("by toolRules")
            raise CallError("refused", f"A rule of this gateway refuses {tool.name}: {error}.") from None
