"""The steps around the request to the server, and that request."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from mcp.shared.inbound import mcp_param_headers

from adapters.client.connection import Connection
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from adapters.protocol.shallow import TooMany
from adapters.transports.room import NoRoom, current_room
from adapters.turns import Work, in_turns
from gateway.access.policy import permissions_of, permits
from gateway.catalog import uris
from gateway.catalog.search.returns import Use
from gateway.catalog.search.search import ToolSearch
from gateway.config.current import CurrentConfig
from gateway.infra.buffers import CallRoom, Holdings
from gateway.pipeline import results
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.pipeline.large_results import LargeResults
from gateway.upstream.pool import Pool, Unavailable
from gateway.upstream.pool.subscriptions import Subscription, Subscriptions

T = TypeVar("T")

_DROPPED = (
    "The call reached {server} and has most likely run, but its answer was dropped: unread results fill "
    "your share, or that server's, of {limit}. Ask for fewer large results at a time."
)


async def truncate(large_results: LargeResults, call: ToolCall, call_next: Next) -> Result:
    """Cut a tool's result down to its budget, and keep the rest for `read_result`."""
    result, tool, variant = await call_next(call), call.to.tool, call.request.variant
    # A server's own route has no `read_result`, and an App's view or a script needs its data whole.
    if not tool or variant.route.server or call.parent or results.needs_input(result):
        return result
    if call.to.by_bare_name or not tool.for_model or (tool.view_uri and variant.shows_apps):
        return result
    return await large_results.truncate(call.request.user, tool, result)


async def learn(search: ToolSearch, call: ToolCall, call_next: Next) -> Result:
    """Tell search of a tool's successful call: it may be a search's outcome, and it shows what comes back."""
    result = await call_next(call)
    if (tool := call.to.tool) and results.outcome_of(result) == "ok":
        user, size = call.request.user, sum(map(len, result.values()))
        search.called(user, tool, by_script=call.parent is not None)
        if search.returns.wants(user.id, tool, use := Use.of(tool, object_at(call.arguments)), size):
            with suppress(TooMany, *jsonrpc.MALFORMED):
                search.returns.saw(user.id, tool, use, size, await in_turns(results.value_of(result)))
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
        call.was_sent = True
        token = current_room.set(CallRoom(holdings, to.server) if (holdings := Holdings.current()) else None)
        try:
            result = await connection.request(
                method, to.params, timeout=timeout, caller=caller, headers=headers
            )
        except NoRoom as full:
            text = _DROPPED.format(server=to.server, limit=full)
            raise CallError("limited", text, reason=text) from None
        finally:
            current_room.reset(token)
        if to.exposes_uris and to.upstream and results.may_hold_uris(method, result, to.upstream):
            await in_turns(results.expose_uris(method, result, to.upstream))
        if len(result.get("_meta", b"")) > results.MAX_DECODED_META_BYTES:
            await in_turns(results.rewrite(result, "_meta", _drop_server_info))
        return result

    return await _on_connection(pool, call, send)


def _drop_server_info(meta: Result) -> Work[None]:
    """Do to a large `_meta` what the endpoint does to a small one, since the endpoint cannot pause."""
    meta.pop(mcp.SERVER_INFO_KEY, None)
    yield


async def _on_connection(pool: Pool, call: ToolCall, work: Callable[[Connection], Awaitable[T]]) -> T:
    try:
        return await pool.use(call.to.server, call.request.user.id, work)
    except Unavailable as error:
        raise CallError("unavailable", str(error), reason=error.failure.text(stderr=False)) from None
