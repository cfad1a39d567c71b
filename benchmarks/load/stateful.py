"""A legacy HTTP server that keeps sessions:  python -m benchmarks.load.stateful PORT NAME TOOLS

Like the official SDKs' servers, it offers each session a GET stream. `/books` tells what it has seen, and a
POST to `/orders/NAME` makes it misbehave.
"""

import asyncio
import secrets
import sys
from dataclasses import dataclass
from typing import Any

import uvloop
from aiohttp import web
from msgspec import Raw, Struct, json

from benchmarks.load.echo import LEGACY, made_up_tools, tool

ROW = b'{"id":12345,"name":"row-00012345","score":0.5,"ok":true}'

_ROW_SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}
_OWN_TOOLS = [
    tool("wait", "Never answers."),
    tool("large", "Returns a text of so many bytes.", size={"type": "integer"}),
    tool("table", "Returns structured rows of so many bytes.", size={"type": "integer"}),
    tool("store", "Takes a table.", rows={"type": "array", "items": _ROW_SCHEMA}, lists={"type": "array"}),
]
_CHANGED = b'data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n'
_LOG = b'data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"%b"}}\n\n'


class Books(Struct):
    sessions: int = 0
    """How often it was sent `initialize`."""
    callers: int = 0
    moved: int = 0
    """The calls that came in another session than their caller's previous one."""
    crossed: int = 0
    """The calls that came in a session that another caller had used."""
    calls: int = 0
    lists: int = 0
    waiting: int = 0
    """The requests that it is leaving unanswered now."""
    streams: int = 0


class _Arguments(Struct):
    text: str = ""
    size: int = 0


class _Params(Struct):
    name: str = ""
    arguments: _Arguments | None = None


class _Message(Struct):
    method: str = ""
    id: int | str | None = None
    params: _Params | None = None


@dataclass
class _Session:
    caller: str | None = None


def _reply(message: _Message, status: int = 200, **members: object) -> web.Response:
    body = json.encode({"jsonrpc": "2.0", "id": message.id, **members})
    return web.Response(body=body, status=status, content_type="application/json")


class Server:
    def __init__(self, name: str, tools: int) -> None:
        self._tools = [*made_up_tools(name, tools - len(_OWN_TOOLS)), *_OWN_TOOLS]
        self._listing = Raw(json.encode(self._tools))
        self._books, self._is_hung = Books(), False
        self._sessions: dict[str, _Session] = {}
        self._session_of: dict[str, _Session] = {}
        self._streams: set[web.StreamResponse] = set()

    async def post(self, request: web.Request) -> web.Response:
        message = json.decode(await request.read(), type=_Message)
        if self._is_hung:
            await self._never()
        if message.method == "initialize":
            return self._begin_session(message)
        session_id = request.headers.get("mcp-session-id")
        if (session := self._sessions.get(session_id or "")) is None:
            error = {"code": -32000, "message": "No valid session ID"}
            return _reply(message, 404 if session_id else 400, error=error)
        if message.id is None:
            return web.Response(status=202)
        if message.method == "tools/call" and message.params and message.params.arguments:
            result = await self._call(session, message.params.name, message.params.arguments)
            return _reply(message, result=result)
        if message.method == "tools/list":
            self._books.lists += 1
            return _reply(message, result={"tools": self._listing})
        if message.method == "ping":
            return _reply(message, result={})
        return _reply(message, error={"code": -32601, "message": "Method not found"})

    def _begin_session(self, message: _Message) -> web.Response:
        self._books.sessions += 1
        self._sessions[session_id := secrets.token_hex(16)] = _Session()
        capabilities = {"tools": {"listChanged": True}, "logging": {}}
        info = {"name": "stateful", "version": "1"}
        result = {"protocolVersion": LEGACY, "capabilities": capabilities, "serverInfo": info}
        response = _reply(message, result=result)
        response.headers["mcp-session-id"] = session_id
        return response

    async def _call(self, session: _Session, name: str, arguments: _Arguments) -> dict[str, Any]:
        caller = arguments.text.partition(" ")[0]
        self._books.calls += 1
        self._books.moved += self._session_of.get(caller, session) is not session
        self._books.crossed += session.caller not in (None, caller)
        self._session_of[caller], session.caller = session, caller
        if name == "wait":
            await self._never()
        if name == "table":
            rows = Raw(b"[%b]" % b",".join([ROW] * (arguments.size // (len(ROW) + 1))))
            return {
                "content": [{"type": "text", "text": arguments.text}],
                "structuredContent": {"rows": rows},
            }
        text = ("some words " * (arguments.size // 11 + 1))[: arguments.size] or arguments.text
        return {"content": [{"type": "text", "text": text}], "isError": False}

    async def _never(self) -> None:
        self._books.waiting += 1
        try:
            await asyncio.Future()
        finally:
            self._books.waiting -= 1

    async def get(self, request: web.Request) -> web.StreamResponse:
        if request.headers.get("mcp-session-id") not in self._sessions:
            return web.Response(status=404)
        stream = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await stream.prepare(request)
        self._streams.add(stream)
        try:
            return await asyncio.Future[web.StreamResponse]()
        finally:
            self._streams.remove(stream)

    async def delete(self, request: web.Request) -> web.Response:
        self._sessions.pop(request.headers.get("mcp-session-id", ""), None)
        return web.Response()

    async def books(self, request: web.Request) -> web.Response:
        self._books.callers, self._books.streams = len(self._session_of), len(self._streams)
        return web.Response(body=json.encode(self._books))

    async def hang(self, request: web.Request) -> web.Response:
        self._is_hung = True
        return web.Response()

    async def describe(self, request: web.Request) -> web.Response:
        """Give the first tool the body as its description, and tell every session."""
        self._tools[0] = {**self._tools[0], "description": await request.text()}
        self._listing = Raw(json.encode(self._tools))
        return await self._broadcast(_CHANGED)

    async def chatter(self, request: web.Request) -> web.Response:
        """Send every session as many log messages as the body says."""
        return await self._broadcast(_LOG % (b"noise " * 30) * int(await request.text()))

    async def _broadcast(self, events: bytes) -> web.Response:
        await asyncio.gather(*(stream.write(events) for stream in self._streams), return_exceptions=True)
        return web.Response()


if __name__ == "__main__":
    server, app = Server(sys.argv[2], int(sys.argv[3])), web.Application(client_max_size=1 << 30)
    app.add_routes(
        [
            web.post("/mcp", server.post),
            web.get("/mcp", server.get),
            web.delete("/mcp", server.delete),
            web.get("/books", server.books),
            web.post("/orders/hang", server.hang),
            web.post("/orders/describe", server.describe),
            web.post("/orders/chatter", server.chatter),
        ]
    )
    web.run_app(
        app,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=0.01,
        backlog=2048,
        print=None,
        loop=uvloop.new_event_loop(),
    )
