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
from gateway.access.audit import AuditRecord, Outcome, Recorder
from gateway.access.audit.records import payload
from gateway.access.identity import User
from gateway.access.policy import calls_per_minute, permissions_of, permits
from gateway.catalog import uris
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.gateway_tools import READ_RESULT, SEARCH
from gateway.catalog.lists.lists import own_tools
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.search.search import ToolSearch
from gateway.catalog.server_catalog import Tool
from gateway.config.current import CurrentConfig
from gateway.infra.rate_limit import RateLimiter
from gateway.pipeline import resolve, results
from gateway.pipeline.authorize import authorize, check_arguments
from gateway.pipeline.builtin_handlers import OwnTools
from gateway.pipeline.connect_prompt import UrlElicitationRequired, with_connect_prompt
from gateway.pipeline.fresh_view import Views, prefix_in
from gateway.pipeline.large_results import LargeResults
from gateway.pipeline.request import CallError, Destination, Request
from gateway.pipeline.telemetry.tracing import Tracing
from gateway.upstream.credentials import Broker
from gateway.upstream.pool import AuthRequired, Pool, Unavailable
from gateway.upstream.pool.subscriptions import Subscription, Subscriptions

CALL_METHODS = frozenset({"tools/call", "prompts/get", "resources/read", "completion/complete"})

T = TypeVar("T")


class Pipeline:
    def __init__(
        self,
        current: CurrentConfig,
        catalog: Catalog,
        refresher: Refresher,
        pool: Pool,
        subscriptions: Subscriptions,
        search: ToolSearch,
        broker: Broker,
        large_results: LargeResults,
        record: Recorder,
        tracing: Tracing | None,
    ) -> None:
        self._tracing = tracing
        self._current, self._refresher, self._broker = current, refresher, broker
        self._pool, self._subscriptions, self._search, self._record = pool, subscriptions, search, record
        self._views, self._large_results = Views(catalog, refresher), large_results
        self._own_tools = OwnTools(self._views, search, broker, self._large_results)
        self._limiter = RateLimiter()

    async def call(self, request: Request) -> Result:
        """Answer one of `CALL_METHODS`, or raise `RpcError`."""
        is_tool = request.method == "tools/call"
        try:
            with self._recorded(request) as record:
                attempt = partial(self._call_tool if is_tool else self._call_other, request, record)
                result = await with_connect_prompt(self._broker, request, attempt)
                record.outcome, record.result_bytes = _outcome_of(result), sum(map(len, result.values()))
                if self._current.config.audit.store_results and record.outcome != "input_required":
                    record.result = payload(result)
                return result
        except CallError as refusal:
            if is_tool and refusal.code is None:
                return results.text_result(str(refusal), is_error=True, meta=refusal.data)
            raise RpcError(refusal.rpc_code, str(refusal), refusal.data) from None

    async def subscribe(
        self, request: Request, on_update: Callable[[JsonObject], None]
    ) -> Callable[[], None]:
        """Watch the resource that `request` names. Returns the function that ends this."""
        try:
            with self._recorded(request) as record:
                to = await self._resolve_other(request, record)
                subscription = Subscription(
                    to.server,
                    request.user,
                    to.params["uri"],
                    partial(self._relay, request.user, to, on_update),
                )
                await self._connect(request, to, partial(self._subscriptions.add, subscription))
                record.outcome = "ok"
                return partial(self._subscriptions.remove, subscription)
        except AuthRequired as error:
            raise RpcError(
                INTERNAL_ERROR, self._broker.connect_prompt(error.server, request.user).text
            ) from None
        except CallError as refusal:
            raise RpcError(refusal.rpc_code, str(refusal), refusal.data) from None

    def _relay(
        self, user: User, to: Destination, on_update: Callable[[JsonObject], None], params: JsonObject
    ) -> None:
        if permits(
            self._current.config, permissions_of(self._current.config, user), to.server, None
        ):  # the rules may have changed since
            exposed = to.exposes_uris and to.upstream
            on_update({**params, "uri": uris.expose(exposed.prefix, params["uri"])} if exposed else params)

    @contextmanager
    def _recorded(self, request: Request) -> Iterator[AuditRecord]:
        record, started = (
            AuditRecord("call", request.method).by(request.user, request.client_name),
            time.monotonic(),
        )
        span = self._tracing and self._tracing.begin(request.method, request.params)
        try:
            self._keep_to_rate(request.user)
            yield record
        except CallError as refusal:
            record.outcome = refusal.outcome
            raise
        except (AuthRequired, UrlElicitationRequired):
            record.outcome = "unconnected"
            raise
        except asyncio.CancelledError:
            record.outcome = "cancelled"
            raise
        finally:
            record.milliseconds = (time.monotonic() - started) * 1000
            if self._current.config.audit.store_arguments and "arguments" in request.params:
                record.arguments = payload(request.params["arguments"])
            self._record(record)
            if self._tracing and span:
                self._tracing.end(span, record)

    def _keep_to_rate(self, user: User) -> None:
        per_minute = calls_per_minute(self._current.config, permissions_of(self._current.config, user))
        if per_minute and (seconds := self._limiter.try_acquire(user.id, per_minute)):
            text = f"Your limit is {per_minute} calls a minute. Try again in {math.ceil(seconds)} s."
            raise CallError("limited", text)

    async def _call_tool(self, request: Request, record: AuditRecord) -> Result:
        own = own_tools(request.variant.route, self._current.config.tool_search)
        name, via, given = resolve.tool_named(request, own)
        if name == SEARCH and name in own and not via:
            return await self._own_tools.search(request, record, given)
        if name == READ_RESULT and not request.variant.route.server:
            return await self._own_tools.read_result(request, record, given, via)
        if connected := await self._own_tools.connect(request, record, name):
            return connected
        to = await self._resolve_tool(request, record, name, via, given)
        try:
            result = await self._forward(request, to)
        except HeaderMismatch:
            # The call did not run: the server's header marks have changed since it was listed.
            await self._refresher.relist_tools(to.server, request.user.id)
            to = await self._resolve_tool(request, record, name, via, given)
            result = await self._forward(request, to)
        assert to.tool is not None
        if (outcome := _outcome_of(result)) == "ok":
            self._search.called(request.user, to.tool)
        if outcome == "input_required" or not _is_for_the_model(request, to, to.tool):
            return result
        return await self._large_results.truncate(request.user, to.tool, result)

    async def _resolve_tool(
        self, request: Request, record: AuditRecord, name: str, via: str | None, given: object
    ) -> Destination:
        visible, server = await self._views.current(request, "tools", name)
        to = resolve.tool(request, visible, name, via)
        if to is None or to.tool is None:
            record.server = server
            self._views.refuse_unlisted(request, visible.servers.get(server or ""))
            raise resolve.no_such_tool(request, visible, name, via)
        record.server, record.target = to.server, to.name
        authorize(self._current.config, request, visible, to)
        check_arguments(request, to, to.tool, given)
        return to

    async def _call_other(self, request: Request, record: AuditRecord) -> Result:
        to = await self._resolve_other(request, record)
        capabilities = to.upstream.listing.capabilities if to.upstream else {}
        if request.method == "completion/complete" and "completions" not in capabilities:
            # The gateway declares completions for all its servers, so it answers for those that have none.
            return jsonrpc.as_result({"completion": {"values": []}})
        return await self._forward(request, to)

    async def _resolve_other(self, request: Request, record: AuditRecord) -> Destination:
        kind, asked = resolve.subject(request)
        visible, server = await self._views.current(request, kind, asked)
        upstream = visible.servers.get(server or "")
        if (
            upstream
            and upstream.listing.needs_auth
            and permits(
                self._current.config,
                permissions_of(self._current.config, request.user),
                upstream.server,
                None,
            )
        ):
            record.server = upstream.server
            self._views.refuse_unlisted(request, upstream)
        try:
            to = (resolve.prompt if kind == "prompts" else resolve.resource)(request, visible, asked)
        except CallError as refusal:
            record.server = server = visible.withheld_server(prefix_in(kind, asked))
            if server and not permits(
                self._current.config, permissions_of(self._current.config, request.user), server, None
            ):
                refusal.outcome = "refused"
            raise
        record.server, record.target = to.server, to.name
        authorize(self._current.config, request, visible, to)
        return to

    async def _forward(self, request: Request, to: Destination) -> Result:
        timeout = self._current.config.servers[to.server].timeout / 1000
        marks = to.tool.header_marks if to.tool else None
        headers = mcp_param_headers(marks, jsonrpc.object_at(to.params, "arguments")) if marks else None

        async def call(connection: Connection) -> Result:
            result = await connection.request(
                request.method, to.params, timeout=timeout, caller=request.caller, headers=headers
            )
            if to.exposes_uris and to.upstream:
                results.expose_uris(request.method, result, to.upstream)
            return result

        return await self._connect(request, to, call)

    async def _connect(
        self, request: Request, to: Destination, use: Callable[[Connection], Awaitable[T]]
    ) -> T:
        try:
            supervised = self._pool.for_user(to.server, request.user.id)
            return await supervised.use(use)
        except Unavailable as error:
            raise CallError("unavailable", str(error)) from None


def _is_for_the_model(request: Request, to: Destination, tool: Tool) -> bool:
    """An App's view needs its data whole, and a server's own route has no tool to read on with."""
    for_a_view = to.by_bare_name or not tool.for_model or (tool.view_uri and request.variant.shows_apps)
    return not for_a_view and not request.variant.route.server


def _outcome_of(result: Result) -> Outcome:
    if results.is_true(result, "isError"):
        return "error"
    return "input_required" if results.needs_input(result) else "ok"
