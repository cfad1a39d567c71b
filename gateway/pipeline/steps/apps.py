"""The step that lets an MCP App's view render through the gateway."""

from collections.abc import Awaitable

from adapters.protocol import jsonrpc, scanning
from adapters.protocol.jsonrpc import Result
from adapters.turns import Work, in_turns
from gateway.catalog import apps
from gateway.pipeline.call import Next, ToolCall
from gateway.pipeline.results import decoded_meta, rewrite


def drop_bound_domain(call: ToolCall, call_next: Next) -> Awaitable[Result]:
    """Take out of a view that is read the domain that belongs to its server's own URL."""
    return _read(call, call_next) if call.request.method == "resources/read" else call_next(call)


async def _read(call: ToolCall, call_next: Next) -> Result:
    result = await call_next(call)
    if await in_turns(scanning.contains(result.get("contents", b""), b'"domain"')):
        await in_turns(rewrite(result, "contents", lambda content: rewrite(content, "_meta", _drop)))
    return result


def _drop(meta: Result) -> Work[None]:
    if apps.has_bound_domain(decoded := (yield from decoded_meta(meta))):
        meta |= jsonrpc.as_result(apps.without_domain(decoded))
