"""The phases of a call, in order."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from mcp.shared.inbound import mcp_param_headers
from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.client.connection import Connection
from adapters.protocol import jsonrpc
from adapters.protocol.errors import HeaderMismatch, RpcError
from adapters.protocol.jsonrpc import JsonObject, Result
from gateway.access.audit import Outcome, Record, Recorder
from gateway.access.audit.records import payload
from gateway.access.identity import User
from gateway.access.policy import calls_per_minute, permits
from gateway.catalog import uris
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.gateway_tools import READ_RESULT, SEARCH
from gateway.catalog.lists.lists import own_tools
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.search.search import ToolSearch
from gateway.catalog.server_catalog import Tool
from gateway.config.current import Live
from gateway.infra.rate_limit import Rates
from gateway.pipeline import resolve, results
from gateway.pipeline.authorize import authorize, check_arguments
from gateway.pipeline.builtin_handlers import OwnTools
from gateway.pipeline.connect_prompt import Invited, or_invite
from gateway.pipeline.fresh_view import Views, prefix_in
from gateway.pipeline.large_results import Overflow
from gateway.pipeline.request import Destination, Refusal, Request
from gateway.pipeline.telemetry.tracing import Tracing
from gateway.upstream.credentials import Broker
from gateway.upstream.pool import Locked, Pool, Unavailable, Watch, Watches

CALL_METHODS = frozenset({"tools/call", "prompts/get", "resources/read", "completion/complete"})

T = TypeVar("T")


class Pipeline:
    def __init__(
        self,
        live: Live,
        catalog: Catalog,
        refresher: Refresher,
        pool: Pool,
        watches: Watches,
        search: ToolSearch,
        broker: Broker,
        overflow: Overflow,
        record: Recorder,
        tracing: Tracing | None,
    ) -> None:
        self._tracing = tracing
        self._live, self._refresher, self._broker = live, refresher, broker
        self._pool, self._watches, self._search, self._record = pool, watches, search, record
        self._views, self._overflow = Views(catalog, refresher), overflow
        self._own_tools = OwnTools(self._views, search, broker, self._overflow)
        self._rates = Rates()

    async def call(self, request: Request) -> Result:
        """Answer one of `CALL_METHODS`, or raise `RpcError`."""
        is_tool = request.method == "tools/call"
        try:
            with self._recorded(request) as record:
                attempt = partial(self._call_tool if is_tool else self._call_other, request, record)
                result = await or_invite(self._broker, request, attempt)
                record.outcome, record.result_bytes = _outcome_of(result), sum(map(len, result.values()))
                if self._live.config.audit.store_results and record.outcome != "input_required":
                    record.result = payload(result)
                return result
        except Refusal as refusal:
            if is_tool and refusal.code is None:
                return results.text_result(str(refusal), is_error=True)
            raise RpcError(refusal.rpc_code, str(refusal), refusal.data) from None

    async def subscribe(
        self, request: Request, on_update: Callable[[JsonObject], None]
    ) -> Callable[[], None]:
        """Watch the resource that `request` names. Returns the function that ends this."""
        try:
            with self._recorded(request) as record:
                to = await self._resolve_other(request, record)
                watch = Watch(
                    to.server,
                    request.user,
                    to.params["uri"],
                    partial(self._relay, request.user, to, on_update),
                )
                await self._connect(request, to, partial(self._watches.add, watch))
                record.outcome = "ok"
                return partial(self._watches.remove, watch)
        except Locked as locked:
            raise RpcError(
                INTERNAL_ERROR, self._broker.invitation(locked.server, request.user).text
            ) from None
        except Refusal as refusal:
            raise RpcError(refusal.rpc_code, str(refusal), refusal.data) from None

    def _relay(
        self, user: User, to: Destination, on_update: Callable[[JsonObject], None], params: JsonObject
    ) -> None:
        if permits(self._live.config, user, to.server, None):  # the rules may have changed since
            exposed = to.exposes_uris and to.offer
            on_update({**params, "uri": uris.expose(exposed.prefix, params["uri"])} if exposed else params)

    @contextmanager
    def _recorded(self, request: Request) -> Iterator[Record]:
        record, started = (
            Record("call", request.method).by(request.user, request.client_name),
            time.monotonic(),
        )
        span = self._tracing and self._tracing.begin(request.method, request.params)
        try:
            self._keep_to_rate(request.user)
            yield record
        except Refusal as refusal:
            record.outcome = refusal.outcome
            raise
        except (Locked, Invited):
            record.outcome = "unconnected"
            raise
        except asyncio.CancelledError:
            record.outcome = "cancelled"
            raise
        finally:
            record.milliseconds = (time.monotonic() - started) * 1000
            if self._live.config.audit.store_arguments and "arguments" in request.params:
                record.arguments = payload(request.params["arguments"])
            self._record(record)
            if self._tracing and span:
                self._tracing.end(span, record)

    def _keep_to_rate(self, user: User) -> None:
        per_minute = calls_per_minute(self._live.config, user)
        if per_minute and (seconds := self._rates.wait_for(user.id, per_minute)):
            text = f"Your limit is {per_minute} calls a minute. Try again in {math.ceil(seconds)} s."
            raise Refusal("limited", text)

    async def _call_tool(self, request: Request, record: Record) -> Result:
        own = own_tools(request.audience.route, self._live.config.tool_search)
        name, via, given = resolve.tool_named(request, own)
        if name == SEARCH and name in own and not via:
            return await self._own_tools.search(request, record, given)
        if name == READ_RESULT and not request.audience.route.server:
            return await self._own_tools.read_result(request, record, given, via)
        if connected := await self._own_tools.connect(request, record, name):
            return connected
        to = await self._resolve_tool(request, record, name, via, given)
        try:
            result = await self._forward(request, to)
        except HeaderMismatch:
            # The call did not run: the server's header marks have changed since it was listed.
            await self._refresher.relist_tools(to.server, self._pool.owner(to.server, request.user.id))
            to = await self._resolve_tool(request, record, name, via, given)
            result = await self._forward(request, to)
        assert to.tool is not None
        if (outcome := _outcome_of(result)) == "ok":
            self._search.called(request.user, to.tool)
        if outcome == "input_required" or not _is_for_the_model(request, to, to.tool):
            return result
        return await self._overflow.fitted(request.user, to.tool, result)

    async def _resolve_tool(
        self, request: Request, record: Record, name: str, via: str | None, given: object
    ) -> Destination:
        view, server = await self._views.current(request, "tools", name)
        to = resolve.tool(request, view, name, via)
        if to is None or to.tool is None:
            record.server = server
            self._views.refuse_unlisted(request, view.offers.get(server or ""))
            raise resolve.no_such_tool(request, view, name, via)
        record.server, record.target = to.server, to.name
        authorize(self._live.config, request, view, to)
        check_arguments(request, to, to.tool, given)
        return to

    async def _call_other(self, request: Request, record: Record) -> Result:
        to = await self._resolve_other(request, record)
        capabilities = to.offer.listing.capabilities if to.offer else {}
        if request.method == "completion/complete" and "completions" not in capabilities:
            # The gateway declares completions for all its servers, so it answers for those that have none.
            return jsonrpc.as_result({"completion": {"values": []}})
        return await self._forward(request, to)

    async def _resolve_other(self, request: Request, record: Record) -> Destination:
        kind, asked = resolve.subject(request)
        view, server = await self._views.current(request, kind, asked)
        offer = view.offers.get(server or "")
        if offer and offer.listing.locked and permits(self._live.config, request.user, offer.server, None):
            record.server = offer.server
            self._views.refuse_unlisted(request, offer)
        try:
            to = (resolve.prompt if kind == "prompts" else resolve.resource)(request, view, asked)
        except Refusal as refusal:
            record.server = server = view.withheld_server(prefix_in(kind, asked))
            if server and not permits(self._live.config, request.user, server, None):
                refusal.outcome = "refused"
            raise
        record.server, record.target = to.server, to.name
        authorize(self._live.config, request, view, to)
        return to

    async def _forward(self, request: Request, to: Destination) -> Result:
        timeout = self._live.config.servers[to.server].timeout / 1000
        marks = to.tool.header_marks if to.tool else None
        headers = mcp_param_headers(marks, jsonrpc.object_at(to.params, "arguments")) if marks else None

        async def call(connection: Connection) -> Result:
            result = await connection.request(
                request.method, to.params, timeout=timeout, caller=request.caller, headers=headers
            )
            if to.exposes_uris and to.offer:
                results.expose_uris(request.method, result, to.offer)
            return result

        return await self._connect(request, to, call)

    async def _connect(
        self, request: Request, to: Destination, use: Callable[[Connection], Awaitable[T]]
    ) -> T:
        try:
            link = self._pool.link(to.server, self._pool.owner(to.server, request.user.id))
            return await link.use(use)
        except Unavailable as error:
            raise Refusal("unavailable", str(error)) from None


def _is_for_the_model(request: Request, to: Destination, tool: Tool) -> bool:
    """An App's view needs its data whole, and a server's own route has no tool to read on with."""
    for_a_view = to.by_bare_name or not tool.for_model or (tool.view_uri and request.audience.shows_apps)
    return not for_a_view and not request.audience.route.server


def _outcome_of(result: Result) -> Outcome:
    if results.is_true(result, "isError"):
        return "error"
    return "input_required" if results.needs_input(result) else "ok"
