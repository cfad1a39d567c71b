"""The step that lets an MCP App's view render through the gateway."""

import re
from collections.abc import Awaitable

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import Result
from gateway.catalog import apps
from gateway.pipeline.call import Next, ToolCall
from gateway.pipeline.results import rewrite_contents

_MENTIONS_DOMAIN = re.compile(rb'"domain"')


def drop_bound_domain(call: ToolCall, call_next: Next) -> Awaitable[Result]:
    """Take out of a view that is read the domain that belongs to its server's own URL."""
    return _read(call, call_next) if call.request.method == "resources/read" else call_next(call)


async def _read(call: ToolCall, call_next: Next) -> Result:
    def drop(content: Result) -> None:
        if apps.has_bound_domain(meta := jsonrpc.member(content, "_meta")):
            content["_meta"] = jsonrpc.raw(apps.without_domain(meta))

    result = await call_next(call)
    if "contents" in result and _MENTIONS_DOMAIN.search(memoryview(result["contents"])):
        rewrite_contents(result, drop)
    return result
