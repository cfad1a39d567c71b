"""One open connection to a server, with the same interface in both protocol eras."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from mcp_types.jsonrpc import METHOD_NOT_FOUND

from adapters.client import handshake, sessions
from adapters.client.caller import Caller
from adapters.client.handshake import ClientInfo, ServerInfo, envelope, routing_headers
from adapters.client.incoming import IncomingRouter, OnNotification
from adapters.client.inlet import RpcReceiver
from adapters.client.rpc import JsonRpcClient, Pending
from adapters.protocol import mcp
from adapters.protocol.errors import (
    HttpRefusal,
    NotDelivered,
    RpcError,
    TimedOut,
    Unauthorized,
    UpstreamError,
    is_sign_of_life,
)
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from adapters.tasks import Tasks, first_of
from adapters.transports.base import Transport
from adapters.turns import CHORE, turn

TransportFactory = Callable[[], Transport]
Reopen = Callable[[], Awaitable["Connection"]]

_HOUSEKEEPING_SECONDS = 10.0
_REOPEN_SECONDS = 30.0
_RELISTEN_SECONDS, _LONGEST_RELISTEN_SECONDS = 0.5, 30.0
_FORGOTTEN = "it no longer knows the session"
_SET_LEGACY_ERA = ' This server asks in the legacy way: set "era": "legacy" for it in Toolbooth.'


async def connect(
    candidates: Sequence[TransportFactory], client_info: ClientInfo, on_notification: OnNotification
) -> "Connection":
    """Connect over the first of the transports that the server speaks."""
    mismatches: list[str] = []
    for make_transport in candidates:
        reopen, attempt = partial(connect, [make_transport], client_info, on_notification), client_info
        while True:
            transport = make_transport()
            try:
                return await _open(transport, attempt, on_notification, reopen)
            except handshake.StartOver as again:
                attempt = again.client_info
            except UpstreamError as error:
                if error.kind != "wrong_transport" or error.refusal is None:
                    raise
                mismatches.append(_describe_mismatch(transport.kind, error.refusal))
                break
    raise UpstreamError(", and ".join(mismatches), "wrong_transport")


def _describe_mismatch(kind: str, refusal: HttpRefusal) -> str:
    if refusal.status == 400 and refusal.reason:  # it may well speak MCP, and want something else
        return refusal.explain(f'it refused the handshake as type "{kind}" (HTTP 400)')
    text = f'it does not speak MCP as type "{kind}" (HTTP {refusal.status}); check its url and type'
    return refusal.explain(text)


async def _open(
    transport: Transport, client_info: ClientInfo, on_notification: OnNotification, reopen: Reopen
) -> "Connection":
    rpc = JsonRpcClient(transport, client_info.secrets)
    router = IncomingRouter(rpc, client_info.capabilities, on_notification)
    try:
        await rpc.open(router, RpcReceiver(rpc))
        connection = Connection(rpc, router, client_info, await handshake.negotiate(rpc, client_info), reopen)
    except BaseException:
        await _close_whatever_happens(rpc)
        raise
    connection.watch_lists()
    return connection


async def _close_whatever_happens(rpc: JsonRpcClient) -> None:
    """Close `rpc` even if cancelled meanwhile, so that a timeout or a shutdown leaves no child behind."""
    closing = asyncio.ensure_future(rpc.close())
    try:
        await asyncio.shield(closing)
    finally:
        await closing


class Connection:
    def __init__(
        self,
        rpc: JsonRpcClient,
        router: IncomingRouter,
        client_info: ClientInfo,
        server_info: ServerInfo,
        reopen: Reopen,
    ) -> None:
        self.server_info = server_info
        self.kind, self.stands_in = rpc.transport.kind, rpc.transport.stands_in
        self.failure = rpc.failure
        """A future that resolves to the reason once the connection takes no more requests."""
        self.skipped_probe = client_info.legacy_only
        self._rpc, self._router, self._client_info, self._reopen = rpc, router, client_info, reopen
        self._session_test: asyncio.Task[sessions.Error | None] | None = None
        self._successor: Connection | None = None
        self._log_level: str | None = None
        self._tasks = Tasks()
        self._subscriptions: dict[str, tuple[asyncio.Task[None], asyncio.Future[JsonObject]]] = {}
        cancels_by_closing = server_info.modern and rpc.transport.stream_per_request
        rpc.sends_cancellations = server_info.survives_cancellation and not cancels_by_closing

    async def request(
        self,
        method: str,
        params: JsonObject,
        *,
        timeout: float,
        caller: Caller | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Result:
        """Send a request and return its result. This adds the era's envelope to `params`.

        `headers` are the `Mcp-Param-*` ones, for a modern server. A modern server's input requests come back
        as an `input_required` result; a legacy server's go to `caller.ask` while this waits.
        """
        if caller and caller.log_level and not self.server_info.modern:
            await self._lower_log_level(caller.log_level)
        try:
            return await self._send(self._rpc.prepare(caller), method, params, timeout, headers)
        except TimedOut:
            self._tasks.spawn(self._give_up_if_frozen())
            raise
        except (RpcError, UpstreamError) as error:
            if await self._was_refused_for_lost_session(error, caller):
                raise NotDelivered(_FORGOTTEN) from None
            if isinstance(error, RpcError) and self.server_info.modern and "back-channel" in error.message:
                error.message += _SET_LEGACY_ERA  # that is how the Python SDK words it
            raise

    async def _was_refused_for_lost_session(self, error: sessions.Error, caller: Caller | None) -> bool:
        """Expire the connection if the server has forgotten it, and say whether the request can go again."""
        if not self._rpc.transport.is_remote or not sessions.suggests_loss(error):
            return False
        # Our own requests are always tested. Were one refused in every session, none would last.
        if caller and not self.server_info.modern and sessions.proves_loss(error):
            self._give_up_session()
            return True
        if self._session_test is None or (self._session_test.done() and not self.failure.done()):
            self._session_test = self._tasks.spawn(self._test_session(error))
        await first_of(test := self._session_test)
        return self.failure.done() and sessions.did_not_run(
            error, None if test.cancelled() else test.result()
        )

    async def _test_session(self, error: sessions.Error) -> sessions.Error | None:
        """Give way to a new connection if that one works and this one does not. Returns this one's error."""
        if not sessions.are_alike(error, failure := await self._error_of("tools/list")):
            return None
        try:
            async with asyncio.timeout(_REOPEN_SECONDS):
                self._successor = successor = await self._reopen()
        except (UpstreamError, TimeoutError):
            return None  # it refuses everybody for now, and may still know the session afterwards
        if sessions.are_alike(error, await successor._error_of("tools/list")):
            self._successor = None
            await successor.close()
            return None
        self._give_up_session()
        return failure

    def _give_up_session(self) -> None:
        self._rpc.transport.skip_farewell()
        self._rpc.expired(NotDelivered(_FORGOTTEN))

    def take_successor(self) -> "Connection | None":
        """The connection that was opened to replace this one, if any. The caller must close it."""
        successor, self._successor = self._successor, None
        return successor

    async def _error_of(self, method: str, timeout: float | None = None) -> sessions.Error | None:
        try:
            await self._send(self._rpc.prepare(), method, {}, timeout or _HOUSEKEEPING_SECONDS)
        except (RpcError, UpstreamError) as error:
            return error
        return None

    async def ping(self, timeout: float) -> None:
        """Raise `UpstreamError` unless the server answers. Any answer is a sign of life."""
        await self._rpc.transport.knock(timeout)
        error = await self._error_of(self.server_info.ping_method, timeout)
        if error and not is_sign_of_life(error):
            raise error

    async def _give_up_if_frozen(self) -> None:
        """After a timeout, expire the connection if the server answers nothing else either."""
        try:
            await self.ping(_HOUSEKEEPING_SECONDS)
        except TimedOut:
            # Some servers never answer a ping.
            if isinstance(await self._error_of("tools/list"), TimedOut):
                self._rpc.expired(UpstreamError("it stopped answering"))
        except UpstreamError:
            pass

    async def _send(
        self,
        pending: Pending,
        method: str,
        params: JsonObject,
        timeout: float | None,
        headers: Mapping[str, str] | None = None,
    ) -> Result:
        caller, meta = pending.caller, dict(object_at(params, "_meta"))
        if caller and caller.wants_progress:
            meta["progressToken"] = pending.id  # the client's own token may be another client's too
        if self.server_info.modern:
            ours = self._client_info
            declared = ours.on_behalf_of(caller.capabilities) if caller else ours.capabilities
            meta |= envelope(ours.info, declared)
            if caller and caller.log_level:
                meta[mcp.LOG_LEVEL_KEY] = caller.log_level
            if self._rpc.transport.stream_per_request:  # no other transport has headers for each message
                headers = {**routing_headers(method, params), **(headers or {})}
        else:
            params, headers = {k: v for k, v in params.items() if k not in mcp.ROUND_TRIP_KEYS}, None
        params = {**params, "_meta": meta} if meta else params
        return await self._rpc.request(pending, method, params, headers=headers, timeout=timeout)

    async def _lower_log_level(self, level: str) -> None:
        """Set a legacy server's log level to the lowest that any caller wants. It has only one for all."""
        if "logging" in self.server_info.capabilities and not mcp.is_logged(level, self._log_level):
            self._log_level = level
            with suppress(RpcError, UpstreamError):
                await self.request("logging/setLevel", {"level": level}, timeout=_HOUSEKEEPING_SECONDS)

    def roots_changed(self, source: Caller) -> None:
        """If the server holds this client's roots, have it fetch them again."""
        if self._router.roots_given_by == source.client_id:
            self._router.roots_source = source
            self._rpc.notify(mcp.ROOTS_CHANGED)

    def watch_lists(self) -> None:
        if not self.server_info.modern:
            return
        capabilities = self.server_info.capabilities
        if kinds := [kind for kind in mcp.LIST_CHANGED if object_at(capabilities, kind).get("listChanged")]:
            missed = [(mcp.LIST_CHANGED[kind], dict[str, str]()) for kind in kinds]
            self._tasks.spawn(self._listen({f"{kind}ListChanged": True for kind in kinds}, missed))

    async def subscribe(self, uri: str) -> None:
        if not self.server_info.modern:
            await self.request("resources/subscribe", {"uri": uri}, timeout=_HOUSEKEEPING_SECONDS)
            return
        if uri not in self._subscriptions:
            accepted: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
            missed = [(mcp.RESOURCE_UPDATED, {"uri": uri})]
            listening = self._tasks.spawn(self._listen({"resourceSubscriptions": [uri]}, missed, accepted))
            self._subscriptions[uri] = listening, accepted
        listening, accepted = self._subscriptions[uri]
        await first_of(accepted, listening, timeout=_HOUSEKEEPING_SECONDS)
        if not (accepted.done() and accepted.result().get("resourceSubscriptions")):
            raise RpcError(METHOD_NOT_FOUND, "The server did not accept a subscription to this resource.")

    async def unsubscribe(self, uri: str) -> None:
        """End a subscription. Call this after a `subscribe` that failed, too."""
        if uri in self._subscriptions:
            self._subscriptions.pop(uri)[0].cancel()
        elif not self.server_info.modern:
            with suppress(RpcError, UpstreamError):
                await self.request("resources/unsubscribe", {"uri": uri}, timeout=_HOUSEKEEPING_SECONDS)

    async def _listen(
        self,
        wanted: JsonObject,
        missed: Sequence[tuple[str, JsonObject]],
        accepted: asyncio.Future[JsonObject] | None = None,
    ) -> None:
        """Keep a modern listen stream open. After a gap, emit `missed`, in case those were lost."""
        pause, after_gap, supported = _RELISTEN_SECONDS, False, False

        def acknowledged(params: JsonObject) -> None:
            nonlocal pause, supported
            pause, supported = _RELISTEN_SECONDS, True
            if accepted and not accepted.done():
                accepted.set_result(object_at(params, "notifications"))
            for method, details in missed if after_gap else ():
                self._router.notified(method, details, None)

        while not self.failure.done():
            pending = self._rpc.prepare()
            pending.on_acknowledged = acknowledged
            try:
                await self._send(pending, "subscriptions/listen", {"notifications": wanted}, None)
            except RpcError:
                if not supported:
                    return
            except Unauthorized:
                return
            except UpstreamError as error:
                pause = max(pause, error.pause)
            after_gap = True
            await asyncio.sleep(pause)
            await turn(CHORE, "listen")  # a server that restarts breaks all its streams at once
            pause = min(pause * 2, _LONGEST_RELISTEN_SECONDS)

    @property
    def outage(self) -> UpstreamError | None:
        """See `Transport.outage`."""
        return self._rpc.transport.outage

    @property
    def has_calls(self) -> bool:
        return any(each.caller and not each.outcome.done() for each in self._rpc.pending.values())

    async def close_after_calls(self) -> None:
        """Wait for the requests under way, each of which has its own timeout, and then close."""
        try:
            await self._tasks.cancel()
            while outcomes := [pending.outcome for pending in self._rpc.pending.values()]:
                await asyncio.wait(outcomes)
                await asyncio.sleep(0)
        finally:
            await self.close()

    async def close(self, *, politely: bool = True) -> None:
        """`politely` tells a remote server that its session has ended, which costs a request."""
        if not politely:
            self._rpc.transport.skip_farewell()
        try:
            await self._tasks.cancel()
            self._subscriptions.clear()
            if successor := self.take_successor():
                await successor.close()
        finally:
            await _close_whatever_happens(self._rpc)
