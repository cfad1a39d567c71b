"""The steps around the request to the server, and that request."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from mcp.shared.inbound import mcp_param_headers

from adapters.client.connection import Connection
from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from gateway.access.policy import permissions_of, permits
from gateway.catalog import uris
from gateway.catalog.search.search import ToolSearch
from gateway.config.current import CurrentConfig
from gateway.pipeline import results
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.pipeline.large_results import LargeResults
from gateway.upstream.pool import Pool, Unavailable
from gateway.upstream.pool.subscriptions import Subscription, Subscriptions

T = TypeVar("T")


async def truncate(large_results: LargeResults, call: ToolCall, call_next: Next) -> Result:
    """Cut a tool's result down to its budget, and keep the rest for `read_result`."""
    result, tool, variant = await call_next(call), call.to.tool, call.request.variant
    # A server's own route has no `read_result`, and an App's view needs its data whole.
    if not tool or variant.route.server or results.needs_input(result):
        return result
    if call.to.by_bare_name or not tool.for_model or (tool.view_uri and variant.shows_apps):
        return result
    return await large_results.truncate(call.request.user, tool, result)


async def learn(search: ToolSearch, call: ToolCall, call_next: Next) -> Result:
    """Tell search of a tool's successful call, which may be the outcome of the user's last search."""
    result = await call_next(call)
    if call.to.tool and results.outcome_of(result) == "ok":
        search.called(call.request.user, call.to.tool)
    return result


async def subscribe(
    current: CurrentConfig, pool: Pool, subscriptions: Subscriptions, call: ToolCall, call_next: Next
) -> Result:
    """Answer a call that subscribes to a resource, over a subscription that clients share."""
    if (on_update := call.on_update) is None:
        return await call_next(call)
    to, user = call.to, call.request.user

    def pass_on(params: JsonObject) -> None:
        # The rules may have changed since the subscription began.
        if permits(current.config, permissions_of(current.config, user), to.server, None):
            exposed = to.exposes_uris and to.upstream
            on_update({**params, "uri": uris.expose(exposed.prefix, params["uri"])} if exposed else params)

    subscription = Subscription(to.server, user, to.params["uri"], pass_on)
    await _on_connection(pool, call, partial(subscriptions.add, subscription))
    call.unsubscribe = partial(subscriptions.remove, subscription)
    return {}


async def forward(current: CurrentConfig, pool: Pool, call: ToolCall) -> Result:
    """Send the call to its server. This ends the list of steps."""
    to, method = call.to, call.request.method
    is_completion = method == "completion/complete"
    if is_completion and to.upstream and "completions" not in to.upstream.listing.capabilities:
        # The gateway declares completions for all its servers, so it answers for those that have none.
        return jsonrpc.as_result({"completion": {"values": []}})
    if call.arguments is not None:
        to.params["arguments"] = call.arguments
    marks = to.tool.header_marks if to.tool else None
    headers = mcp_param_headers(marks, object_at(call.arguments)) if marks else None
    timeout, caller = current.config.servers[to.server].timeout / 1000, call.request.caller

    async def send(connection: Connection) -> Result:
        result = await connection.request(method, to.params, timeout=timeout, caller=caller, headers=headers)
        if to.exposes_uris and to.upstream:
            results.expose_uris(method, result, to.upstream)
        return result

    return await _on_connection(pool, call, send)


async def _on_connection(pool: Pool, call: ToolCall, work: Callable[[Connection], Awaitable[T]]) -> T:
    try:
        return await pool.for_user(call.to.server, call.request.user.id).use(work)
    except Unavailable as error:
        raise CallError("unavailable", str(error)) from None
