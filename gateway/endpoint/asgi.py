"""Reads an HTTP request on an MCP route, and hands its message to the handler of its era."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from functools import partial

from mcp_types.jsonrpc import HEADER_MISMATCH
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.protocol import jsonrpc, mcp
from gateway.config.current import CurrentConfig
from gateway.endpoint.accept import accepted
from gateway.endpoint.authenticate import RequestAuthenticator
from gateway.endpoint.body import read_body
from gateway.endpoint.fair_queue import MAX_WAITING, FairQueue
from gateway.endpoint.in_flight import InFlightCalls, busy
from gateway.endpoint.legacy.handler import Legacy
from gateway.endpoint.messages import AuthenticatedRequest, HttpRpcError, Message, parse_in_turns
from gateway.endpoint.modern.handler import Modern
from gateway.endpoint.modern.replica_forwarding import FORWARDED, ReplicaForwarder, WrongReplica
from gateway.endpoint.response import ResponseWriter
from gateway.infra.buffers import Buffers, Holdings
from gateway.infra.web.urls import client_address, is_mcp_route
from gateway.upstream.pool.connector import VIA_HEADER

BRIEF_ARRIVAL_SECONDS = 1.0
_TOO_MANY_WAITING = "Too many of your requests wait for their turn. Nothing ran; try again."


class Endpoint:
    """Serves the MCP routes and passes every other path to `others`."""

    def __init__(
        self,
        others: ASGIApp,
        current: CurrentConfig,
        authenticator: RequestAuthenticator,
        legacy: Legacy,
        modern: Modern,
        forwarder: ReplicaForwarder,
        instance: str,
        in_flight: InFlightCalls,
        buffers: Buffers,
    ) -> None:
        self._others, self._current, self._authenticator = others, current, authenticator
        self._legacy, self._modern, self._instance = legacy, modern, instance
        self._forwarder, self._in_flight, self._queue = forwarder, in_flight, FairQueue()
        self._buffers = buffers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removesuffix("/")
        if scope["type"] != "http" or not is_mcp_route(path):
            await self._serve_other(scope, receive, send)
            return
        response, message, incoming = ResponseWriter(receive, send), None, None
        peer = (scope.get("client") or [""])[0]
        try:
            headers = _headers(scope["headers"])
            response.accepted = accepted(headers.get("accept", ""))
            if headers.get(VIA_HEADER) == self._instance:
                raise HttpRpcError(508, "This gateway is configured as its own upstream.")
            admit = partial(self._authenticator.admit, path, headers, peer)
            epoch, incoming = self._authenticator.epoch(), await admit()
            await self._take_turn(incoming.user.id)
            if scope["method"] == "POST":
                response.holdings = Holdings(self._buffers, incoming.user.id)
                body = await self._receive(incoming, receive, response.holdings)
                parsed = await parse_in_turns(body)
                message = None if isinstance(parsed, list) else parsed
                if self._authenticator.epoch() != epoch:  # access may have ended meanwhile
                    incoming = await admit()
                if isinstance(parsed, list):
                    await self._legacy.post_batch(incoming, parsed, response, self._queue)
                    return
                if not _is_modern(incoming, message := parsed):
                    await self._legacy.post(incoming, message, response)
                    return
                try:
                    await self._modern.post(incoming, message, response, here=FORWARDED in scope)
                except WrongReplica as wrong:
                    with self._in_flight.slot_to_forward(incoming.user.id):
                        is_answered = await self._forwarder.forward(wrong.replica, scope, body, receive, send)
                    if not is_answered:
                        await self._modern.post(await admit(), message, response, here=True)
            elif scope["method"] == "GET" and not _is_modern(incoming, None):
                await receive()  # the empty body
                await self._legacy.get(await admit(), response)
            else:
                text = "Use POST. Sessions hold nothing, so there is nothing to delete."
                raise HttpRpcError(405, text, headers={"allow": "GET, POST"})
        except HttpRpcError as error:
            if incoming is None:
                await self._queue.wait(("refused", peer))
            response.add_headers(error.headers)
            request_id = message.id if message else error.request_id
            response.finish(jsonrpc.error_reply(request_id, error.to_json()), error.status)
            await response.deliver()
        finally:
            if response.holdings:
                response.holdings.close()

    async def _serve_other(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass on a request for a page. Who sent it is not known yet, so its address takes the turn."""
        peer, proxies = (scope.get("client") or [""])[0], self._current.config.auth.trusted_proxies
        hops = dict(scope["headers"]).get(b"x-forwarded-for", b"").decode("latin-1")
        has_turn = await self._queue.wait(("page", client_address(peer, hops, proxies)))
        app = self._others if has_turn else PlainTextResponse(_TOO_MANY_WAITING, 429, {"retry-after": "1"})
        await app(scope, receive, send)

    async def _take_turn(self, user: str) -> None:
        if not await self._queue.wait(
            user, max(MAX_WAITING, self._current.config.limits.max_calls_in_flight)
        ):
            raise busy(_TOO_MANY_WAITING, 429)

    async def _receive(self, incoming: AuthenticatedRequest, receive: Receive, holdings: Holdings) -> bytes:
        """Read the body. If the user has too many on their way, this one must come at once."""
        reading = read_body(
            incoming.headers, receive, self._current.config.limits.max_request_bytes, holdings
        )
        if slot := self._in_flight.slot_to_arrive(incoming.user.id):
            with slot:
                return await reading
        try:
            return await asyncio.wait_for(reading, BRIEF_ARRIVAL_SECONDS)
        except TimeoutError:
            raise self._in_flight.too_many_arriving(incoming.user.id) from None


def _headers(pairs: Sequence[tuple[bytes, bytes]]) -> dict[str, str]:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in pairs}
    if len(headers) < len(pairs):
        headers["accept"] = ",".join(value.decode("latin-1") for name, value in pairs if name == b"accept")
        for name, count in Counter(name.decode("latin-1") for name, _ in pairs).items():
            # A proxy in front of us might act on the other copy.
            if count > 1 and (name.startswith("mcp-") or name == "authorization"):
                raise HttpRpcError(400, f"The header {name} appears more than once.", HEADER_MISMATCH)
    return headers


def _is_modern(incoming: AuthenticatedRequest, message: Message | None) -> bool:
    """Whether a request is of the modern era. An unknown revision counts, and is told which ones we speak."""
    revision = incoming.headers.get("mcp-protocol-version") or None
    if message and mcp.VERSION_KEY in message.meta:
        return True
    is_handshake = message is not None and message.method == "initialize"
    return revision is not None and revision not in HANDSHAKE_PROTOCOL_VERSIONS and not is_handshake
