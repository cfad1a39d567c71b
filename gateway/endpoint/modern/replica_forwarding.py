"""Forwards a request over the event bus to the replica that holds its call, and the response back.

The other replica treats it as any request, and so checks its credential again.
"""

import asyncio
import itertools
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from mcp_types.jsonrpc import INTERNAL_ERROR
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adapters.tasks import Tasks, first_of
from gateway.endpoint.messages import HttpRpcError
from gateway.infra.events.bus import EventBus

HEARTBEAT_SECONDS = 0.5
SILENCE_SECONDS = 3.0
"""How long the other replica may send no heartbeat before it counts as gone."""

FORWARDED = "toolbooth.tunnelled"
"""The ASGI scope key that marks a forwarded request, which must not be forwarded again."""


class WrongReplica(Exception):
    def __init__(self, replica: str) -> None:
        self.replica = replica


@dataclass(frozen=True)
class ForwardedRequest:
    tag: ClassVar[str] = "Tunnelled"
    replica: str
    id: str
    path: str
    headers: list[tuple[bytes, bytes]]
    peer: str
    body: bytes


@dataclass(frozen=True)
class ResponsePiece:
    """The start of the response, a part of its body, or a heartbeat if it has neither."""

    tag: ClassVar[str] = "TunnelPiece"
    id: str
    number: int
    status: int | None = None
    headers: tuple[tuple[bytes, bytes], ...] = ()
    body: bytes | None = None
    last: bool = False


@dataclass(frozen=True)
class ForwardingConfirmed:
    """The forwarding replica's acknowledgement. The owner waits for it, so a request never runs twice."""

    tag: ClassVar[str] = "TunnelHeard"
    id: str


@dataclass(frozen=True)
class ForwardingEnded:
    tag: ClassVar[str] = "TunnelLeft"
    id: str


class ReplicaForwarder:
    """Forwards requests to other replicas."""

    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        self._responses: dict[str, asyncio.Queue[ResponsePiece]] = {}
        bus.subscribe(ResponsePiece, self._take_piece)

    async def forward(self, replica: str, scope: Scope, body: bytes, receive: Receive, send: Send) -> bool:
        """Forward a request. Return False if the replica never answers; raise if it falls silent later."""
        if not self._bus.has_replicas:
            return False
        forwarding_id, peer = secrets.token_urlsafe(12), (scope.get("client") or [""])[0]
        pieces = self._responses[forwarding_id] = asyncio.Queue()
        request = ForwardedRequest(replica, forwarding_id, scope["path"], list(scope["headers"]), peer, body)
        self._bus.publish_remote(request)
        expected, started, leaving = 0, False, None
        try:
            while True:
                try:
                    piece = await asyncio.wait_for(pieces.get(), SILENCE_SECONDS)
                except TimeoutError:
                    break
                is_next, expected = piece.number == expected, expected + 1
                if not is_next:
                    break  # one went missing, and a response with a hole must not pass for whole
                if piece.number == 0:
                    self._bus.publish_remote(ForwardingConfirmed(forwarding_id))
                leaving = leaving or asyncio.ensure_future(receive())
                if leaving.done():
                    return True
                started = await _pass_on(piece, send) or started
                if piece.last:
                    return True
            if started:
                await send({"type": "http.response.body", "body": b""})
            elif expected:
                text = "The replica that had this call is gone. It may have run."
                raise HttpRpcError(200, text, INTERNAL_ERROR)
            return started
        finally:
            del self._responses[forwarding_id]
            self._bus.publish_remote(ForwardingEnded(forwarding_id))
            if leaving:
                leaving.cancel()

    def _take_piece(self, piece: ResponsePiece) -> None:
        if pieces := self._responses.get(piece.id):
            pieces.put_nowait(piece)


class ForwardedRequests:
    """Serves the requests that other replicas forward."""

    def __init__(self, bus: EventBus, app: ASGIApp) -> None:
        self._bus, self._app = bus, app
        self._awaited: dict[ForwardingConfirmed | ForwardingEnded, asyncio.Event] = {}
        self._tasks = Tasks()
        bus.subscribe(ForwardedRequest, self._take)
        bus.subscribe(ForwardingConfirmed, self._signal)
        bus.subscribe(ForwardingEnded, self._signal)

    def _signal(self, event: ForwardingConfirmed | ForwardingEnded) -> None:
        if awaited := self._awaited.get(event):
            awaited.set()

    def _take(self, request: ForwardedRequest) -> None:
        if request.replica == self._bus.replica:
            confirmed = self._awaited[ForwardingConfirmed(request.id)] = asyncio.Event()
            ended = self._awaited[ForwardingEnded(request.id)] = asyncio.Event()
            self._tasks.spawn(self._serve(request, confirmed, ended))

    async def _serve(self, request: ForwardedRequest, confirmed: asyncio.Event, ended: asyncio.Event) -> None:
        unread, numbers = [request.body], itertools.count()

        async def receive() -> Message:
            if unread:
                return {"type": "http.request", "body": unread.pop(), "more_body": False}
            await ended.wait()
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            if message["type"] == "http.response.start":
                piece = ResponsePiece(request.id, next(numbers), message["status"], tuple(message["headers"]))
            else:
                last = not message.get("more_body")
                piece = ResponsePiece(request.id, next(numbers), body=message["body"], last=last)
            self._bus.publish_remote(piece)

        async def serve_once_confirmed() -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(confirmed.wait(), SILENCE_SECONDS)
            if confirmed.is_set():
                await self._app({**scope, "client": (request.peer, 0), FORWARDED: True}, receive, send)

        scope = {"type": "http", "method": "POST", "path": request.path, "headers": request.headers}
        serving = asyncio.ensure_future(serve_once_confirmed())
        try:
            while not serving.done():
                self._bus.publish_remote(ResponsePiece(request.id, next(numbers)))
                await first_of(serving, timeout=HEARTBEAT_SECONDS)
            serving.result()
        finally:
            serving.cancel()
            del self._awaited[ForwardingConfirmed(request.id)], self._awaited[ForwardingEnded(request.id)]

    async def close(self) -> None:
        await self._tasks.cancel()


async def _pass_on(piece: ResponsePiece, send: Send) -> bool:
    if piece.status is not None:
        await send({"type": "http.response.start", "status": piece.status, "headers": piece.headers})
    elif piece.body is not None:
        await send({"type": "http.response.body", "body": piece.body, "more_body": not piece.last})
    return piece.status is not None
