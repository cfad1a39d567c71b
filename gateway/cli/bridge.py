"""Carries one stdio client's messages to the `/mcp` endpoint and back, so that there is only one call path.

It supplies what HTTP has and stdio lacks: the session id, the routing headers, a stream for what belongs to
no request, and hanging up as the modern way to cancel. The messages themselves pass unchanged.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value
from mcp_types.jsonrpc import INTERNAL_ERROR
from starlette.types import ASGIApp, Message

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import UpstreamError
from adapters.protocol.framing import EventParser
from adapters.protocol.jsonrpc import RequestId
from adapters.tasks import Tasks
from adapters.transports.http_base import EVENT_STREAM

_SESSION_HEADER = "mcp-session-id"
_ANY_SIZE = 1 << 40  # the gateway's own limits have been applied already
_REOPEN_SECONDS = 1.0
_GONE = {"code": INTERNAL_ERROR, "message": "The client has closed its input."}


class Bridge:
    def __init__(
        self, app: ASGIApp, write: Callable[[bytes], Awaitable[None]], key: str, tasks: Tasks
    ) -> None:
        self._app, self._write, self._tasks = app, write, tasks
        self._headers = {"host": "localhost", "content-type": "application/json"}
        if key:
            self._headers["authorization"] = f"Bearer {key}"
        self._session: dict[str, str] = {}
        self._listening: asyncio.Task[None] | None = None
        self._calls: dict[asyncio.Task[None], RequestId] = {}
        self._hang_ups: dict[RequestId, asyncio.Event] = {}
        self._questions: set[RequestId] = set()
        self._input_ended = False

    async def take(self, line: bytes) -> None:
        """One line from the client. One that is no message goes on too, for the endpoint to say why."""
        line = line.strip().decode("utf-8-sig", "surrogateescape").encode(errors="surrogateescape")
        if not line:
            return
        message = next(iter(jsonrpc.read_messages(line)), jsonrpc.Message())
        params = jsonrpc.members_of(message.params) or {}
        routing = _routing_headers(message.method, params)
        if message.method == mcp.CANCELLED:
            cancelled = _member(params, "requestId")
            if isinstance(cancelled, int | str) and cancelled in self._hang_ups:
                self._hang_ups[cancelled].set()
                return
        if message.id is None or message.method is None:
            self._questions.discard(message.id)
            await self._exchange("POST", line, routing or self._session)
        elif message.method == "initialize":
            await self._exchange("POST", line, routing, message.id)  # all that follows needs its session
            await self._listen_anew()
        else:
            hang_up = self._hang_ups.setdefault(message.id, asyncio.Event()) if routing else None
            call = self._tasks.spawn(self._request(line, routing, message.id, hang_up))
            if message.method != "subscriptions/listen":
                self._calls[call] = message.id
                call.add_done_callback(self._calls.pop)
            await asyncio.sleep(0)  # so that it arrives ahead of its own cancellation

    async def _request(
        self, line: bytes, routing: Mapping[str, str], request_id: RequestId, hang_up: asyncio.Event | None
    ) -> None:
        try:
            await self._exchange("POST", line, routing or self._session, request_id, hang_up)
        finally:
            self._hang_ups.pop(request_id, None)

    async def _listen_anew(self) -> None:
        async def listen() -> None:
            while await self._exchange("GET", b"", self._session) == 200:
                await asyncio.sleep(_REOPEN_SECONDS)

        if self._listening:
            self._listening.cancel()
        if self._session:
            self._listening = self._tasks.spawn(listen())
            await asyncio.sleep(0)

    async def finish(self, seconds: float) -> None:
        """After the last line: answer what has been asked, as a script that pipes requests in expects."""
        self._input_ended = True
        for question in list(self._questions):
            await self.take(jsonrpc.error_reply(question, _GONE))
        if self._calls:
            await asyncio.wait(self._calls, timeout=seconds)
        for request_id in list(self._calls.values()):
            await self.take(jsonrpc.notification(mcp.CANCELLED, {"requestId": request_id}))

    async def _exchange(
        self,
        method: str,
        body: bytes,
        headers: Mapping[str, str],
        request_id: RequestId | None = None,
        hang_up: asyncio.Event | None = None,
    ) -> int:
        """One HTTP request, made in memory. Returns its status."""
        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]
        status, answer, events = 0, bytearray(), None

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await (hang_up or asyncio.Event()).wait()
            return {"type": "http.disconnect"}

        async def send(part: Message) -> None:
            nonlocal status, events
            if part["type"] == "http.response.start":
                status, given = part["status"], {k.decode(): v.decode() for k, v in part["headers"]}
                events = EventParser(_ANY_SIZE) if given.get("content-type") == EVENT_STREAM else None
                if _SESSION_HEADER in given:
                    self._session = {_SESSION_HEADER: given[_SESSION_HEADER]}
            elif events:
                for event in events.feed(part["body"]):
                    await self._emit(event.data)
            else:
                answer.extend(part["body"])

        await self._app(_scope(method, {**self._headers, **headers}), receive, send)
        # A refused notification or stream has nobody waiting for it, but a line that was no message has.
        if answer and (request_id is not None or (body and not jsonrpc.read_messages(body))):
            await self._emit(_addressed(bytes(answer), request_id) if status >= 400 else bytes(answer))
        return status

    async def _emit(self, data: bytes) -> None:
        for message in jsonrpc.read_messages(data):
            if message.method is not None and message.id is not None:
                if self._input_ended:
                    self._tasks.spawn(self.take(jsonrpc.error_reply(message.id, _GONE)))
                    return
                self._questions.add(message.id)
        await self._write(data.translate(None, b"\r\n"))  # in JSON they can only be white space


def _member(params: jsonrpc.Result, key: str) -> object:
    with suppress(UpstreamError):  # the endpoint says what is wrong with it
        return jsonrpc.member(params, key)
    return None


def _routing_headers(method: str | None, params: jsonrpc.Result) -> dict[str, str]:
    """Empty for a message of the legacy era."""
    meta = jsonrpc.object_at(_member(params, "_meta"))
    if method is None or mcp.VERSION_KEY not in meta:
        return {}
    headers = {"mcp-protocol-version": str(meta[mcp.VERSION_KEY]), "mcp-method": method}
    if isinstance(name := _member(params, NAME_BEARING_METHODS.get(method, "")), str):
        headers["mcp-name"] = encode_header_value(name)
    return headers


def _scope(method: str, headers: Mapping[str, str]) -> dict[str, Any]:
    pairs = [(name.encode(), value.encode(errors="replace")) for name, value in headers.items()]
    return {"type": "http", "method": method, "path": "/mcp", "headers": pairs, "client": ("127.0.0.1", 0)}


def _addressed(refusal: bytes, request_id: RequestId | None) -> bytes:
    """A request that was refused unread is answered without its id, which over stdio is all there is."""
    try:
        error = jsonrpc.decode(refusal)["error"]
    except (*jsonrpc.MALFORMED, KeyError):
        error = {"code": INTERNAL_ERROR, "message": refusal.decode(errors="replace")}
    return jsonrpc.error_reply(request_id, error)
