"""One open connection to a server, with the same interface in both protocol eras."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from mcp_types.jsonrpc import METHOD_NOT_FOUND

from adapters.client import handshake
from adapters.client.caller import Caller
from adapters.client.handshake import ClientInfo, ServerInfo, envelope, routing_headers
from adapters.client.incoming import IncomingRouter, OnNotification
from adapters.client.rpc import JsonRpcClient, Pending
from adapters.protocol import mcp
from adapters.protocol.errors import RpcError, TimedOut, Unauthorized, UpstreamError, WrongTransport
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from adapters.tasks import Tasks, first_of
from adapters.transports.base import Transport

TransportFactory = Callable[[], Transport]

_HOUSEKEEPING_SECONDS = 10.0
_RELISTEN_SECONDS, _LONGEST_RELISTEN_SECONDS = 0.5, 30.0
_SET_LEGACY_ERA = ' This server asks in the legacy way: set "era": "legacy" for it in Toolbooth.'


async def connect(
    candidates: Sequence[TransportFactory], client_info: ClientInfo, on_notification: OnNotification
) -> "Connection":
    """Connect over the first of the transports that the server speaks."""
    refusals: list[str] = []
    for make_transport in candidates:
        try:
            try:
                return await _open(make_transport(), client_info, on_notification)
            except handshake.ProbeEndedConnection:
                return await _open(make_transport(), replace(client_info, legacy_only=True), on_notification)
        except WrongTransport as error:
            refusals.append(str(error))
    raise WrongTransport(", and ".join(refusals), "wrong_transport")


async def _open(
    transport: Transport, client_info: ClientInfo, on_notification: OnNotification
) -> "Connection":
    rpc = JsonRpcClient(transport, client_info.secrets)
    router = IncomingRouter(rpc, client_info.capabilities, on_notification)
    try:
        await rpc.open(router)
        connection = Connection(rpc, router, client_info, await handshake.negotiate(rpc, client_info))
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
        self, rpc: JsonRpcClient, router: IncomingRouter, client_info: ClientInfo, server_info: ServerInfo
    ) -> None:
        self.server_info = server_info
        self.kind = rpc.transport.kind
        self.failure = rpc.failure
        """A future that resolves to the reason once the connection takes no more requests."""
        self._rpc, self._router, self._client_info = rpc, router, client_info
        self._log_level: str | None = None
        self._tasks = Tasks()
        self._subscriptions: dict[str, tuple[asyncio.Task[None], asyncio.Future[JsonObject]]] = {}
        rpc.sends_cancellations = not (server_info.modern and rpc.transport.stream_per_request)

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
        except WrongTransport as error:
            self._rpc.expired(error)  # another server has taken its place, perhaps of another era
            raise
        except RpcError as error:
            if self.server_info.modern and "back-channel" in error.message:  # as the Python SDK words it
                error.message += _SET_LEGACY_ERA
            raise

    async def _give_up_if_frozen(self) -> None:
        """Ping the server after a timeout, and expire the connection if the ping times out too."""
        method = "server/discover" if self.server_info.modern else "ping"
        try:
            await self._send(self._rpc.prepare(), method, {}, _HOUSEKEEPING_SECONDS)
        except TimedOut:
            self._rpc.expired(UpstreamError("it stopped answering"))
        except (RpcError, UpstreamError):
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
            self._rpc.transport.listen()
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
            except UpstreamError:
                pass
            after_gap = True
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_RELISTEN_SECONDS)

    async def close_after_calls(self) -> None:
        """Wait for the requests under way, each of which has its own timeout, and then close."""
        try:
            await self._tasks.cancel()
            while outcomes := [pending.outcome for pending in self._rpc.pending.values()]:
                await asyncio.wait(outcomes)
                await asyncio.sleep(0)
        finally:
            await self.close()

    async def close(self) -> None:
        try:
            await self._tasks.cancel()
        finally:
            await _close_whatever_happens(self._rpc)
