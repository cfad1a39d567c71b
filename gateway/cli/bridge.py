"""Carries one stdio client's messages to the `/mcp` endpoint and back, so that there is only one call path.

The bridge adds what HTTP has and stdio lacks: the session id, the routing headers, the GET stream, and
disconnecting as the modern era's way to cancel. The messages themselves pass unchanged.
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

_ANY_SIZE = 1 << 40  # the gateway's own limits have been applied already
_REOPEN_SECONDS = 1.0
_INPUT_CLOSED = {"code": INTERNAL_ERROR, "message": "The client has closed its input."}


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
        self._disconnects: dict[RequestId, asyncio.Event] = {}
        self._input_requests: set[RequestId] = set()
        self._input_ended = False

    async def take(self, line: bytes) -> None:
        """Forward one line from the client. A malformed one goes too, so that the endpoint reports why."""
        line = line.strip().decode("utf-8-sig", "surrogateescape").encode(errors="surrogateescape")
        if not line:
            return
        messages = jsonrpc.read_messages(line) or [jsonrpc.Message()]
        # A batch that holds a request goes as one, so that its answers are written.
        message = next((each for each in messages if each.method and each.id is not None), messages[0])
        params = jsonrpc.members_of(message.params) or {}
        routing = _routing_headers(message.method, params)
        if message.method == mcp.CANCELLED:
            cancelled = _member(params, "requestId")
            if isinstance(cancelled, int | str) and cancelled in self._disconnects:
                self._disconnects[cancelled].set()
                return
        if message.id is None or message.method is None:
            self._input_requests.discard(message.id)
            await self._http("POST", line, routing or self._session)
        elif message.method == "initialize":
            await self._http("POST", line, routing, message.id)  # later requests need the session id
            await self._reopen_stream()
        else:
            disconnect = self._disconnects.setdefault(message.id, asyncio.Event()) if routing else None
            call = self._tasks.spawn(self._request(line, routing, message.id, disconnect))
            if message.method != "subscriptions/listen":
                self._calls[call] = message.id
                call.add_done_callback(self._calls.pop)
            await asyncio.sleep(0)  # start the request before its cancellation can be read

    async def _request(
        self, line: bytes, routing: Mapping[str, str], request_id: RequestId, disconnect: asyncio.Event | None
    ) -> None:
        try:
            await self._http("POST", line, routing or self._session, request_id, disconnect)
        finally:
            self._disconnects.pop(request_id, None)

    async def _reopen_stream(self) -> None:
        async def listen() -> None:
            while await self._http("GET", b"", self._session) == 200:
                await asyncio.sleep(_REOPEN_SECONDS)

        if self._listening:
            self._listening.cancel()
        if self._session:
            self._listening = self._tasks.spawn(listen())
            await asyncio.sleep(0)

    async def finish(self, seconds: float) -> None:
        """Wait for pending calls once the input ends, as a piping script expects. Then cancel the rest."""
        self._input_ended = True
        for request_id in list(self._input_requests):
            await self.take(jsonrpc.error_reply(request_id, _INPUT_CLOSED))
        if self._calls:
            await asyncio.wait(self._calls, timeout=seconds)
        for request_id in list(self._calls.values()):
            await self.take(jsonrpc.notification(mcp.CANCELLED, {"requestId": request_id}))

    async def _http(
        self,
        method: str,
        body: bytes,
        headers: Mapping[str, str],
        request_id: RequestId | None = None,
        disconnect: asyncio.Event | None = None,
    ) -> int:
        """Make one in-memory HTTP request, write its messages to the client, and return its status."""
        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]
        status, answer, events = 0, bytearray(), None

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await (disconnect or asyncio.Event()).wait()
            return {"type": "http.disconnect"}

        async def send(part: Message) -> None:
            nonlocal status, events
            if part["type"] == "http.response.start":
                status, given = part["status"], {k.decode(): v.decode() for k, v in part["headers"]}
                events = EventParser(_ANY_SIZE) if given.get("content-type") == EVENT_STREAM else None
                if mcp.SESSION_HEADER in given:
                    self._session = {mcp.SESSION_HEADER: given[mcp.SESSION_HEADER]}
            elif events:
                for event in events.feed(part["body"]):
                    await self._emit(event.data)
            else:
                answer.extend(part["body"])

        await self._app(_scope(method, {**self._headers, **headers}), receive, send)
        # Requests and malformed lines get their errors. Nobody waits for a notification's or a stream's.
        if answer and (request_id is not None or (body and not jsonrpc.read_messages(body))):
            await self._emit(_with_request_id(bytes(answer), request_id) if status >= 400 else bytes(answer))
        return status

    async def _emit(self, data: bytes) -> None:
        for message in jsonrpc.read_messages(data):
            if message.method is not None and message.id is not None:
                if self._input_ended:
                    self._tasks.spawn(self.take(jsonrpc.error_reply(message.id, _INPUT_CLOSED)))
                    return
                self._input_requests.add(message.id)
        await self._write(data.translate(None, b"\r\n"))  # in JSON, line breaks are only white space


def _member(params: jsonrpc.Result, key: str) -> object:
    with suppress(UpstreamError):  # the endpoint reports a malformed member
        return jsonrpc.member(params, key)
    return None


def _routing_headers(method: str | None, params: jsonrpc.Result) -> dict[str, str]:
    """Return the headers that a modern message needs, or none for a legacy one."""
    meta = jsonrpc.object_at(_member(params, "_meta"))
    if method is None or mcp.VERSION_KEY not in meta:
        return {}
    headers = {mcp.VERSION_HEADER: str(meta[mcp.VERSION_KEY]), "mcp-method": method}
    if isinstance(name := _member(params, NAME_BEARING_METHODS.get(method, "")), str):
        headers["mcp-name"] = encode_header_value(name)
    return headers


def _scope(method: str, headers: Mapping[str, str]) -> dict[str, Any]:
    pairs = [(name.encode(), value.encode(errors="replace")) for name, value in headers.items()]
    return {"type": "http", "method": method, "path": "/mcp", "headers": pairs, "client": ("127.0.0.1", 0)}


def _with_request_id(refusal: bytes, request_id: RequestId | None) -> bytes:
    """Put the request's id on an error that was made before parsing. A stdio client matches by id alone."""
    try:
        error = jsonrpc.decode(refusal)["error"]
    except (*jsonrpc.MALFORMED, KeyError):
        error = {"code": INTERNAL_ERROR, "message": refusal.decode(errors="replace")}
    return jsonrpc.error_reply(request_id, error)
