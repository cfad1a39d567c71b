"""The scripted server as an upstream: as a child process, or on a loopback port of the test's own loop."""

import asyncio
import json
import sys
import uuid
from contextlib import suppress

from aiohttp import web

from tests.support import scripted
from tests.support.scripted import Scripted


def child(script=None, **entry):
    """A configuration entry."""
    return {
        "command": sys.executable,
        "args": ["-I", "-S", scripted.__file__, json.dumps(script or {})],
        **entry,
    }


class WebUpstream:
    """Streamable HTTP on /mcp (events) and /json (plain replies), legacy SSE on /sse, WebSocket on /ws."""

    def __init__(self, script):
        self.script, self.port = script, 0
        self.sessions = {}
        self.latest = None
        """The `Scripted` behind the newest connection."""
        self.requests = []
        self.intercept = None
        """An async function that may answer a request in the server's place."""

    def entry(self, transport="http", **more):
        path = {"http": "mcp", "json": "json", "sse": "sse", "ws": "ws"}[transport]
        url = f"{'ws' if transport == 'ws' else 'http'}://127.0.0.1:{self.port}/{path}"
        return {"type": "http" if transport == "json" else transport, "url": url, **more}

    async def start(self):
        app = web.Application(middlewares=[self._watch], client_max_size=1 << 26)
        for path in ("/mcp", "/json"):
            app.add_routes(
                [web.post(path, self._post), web.get(path, self._get), web.delete(path, self._delete)]
            )
        app.add_routes(
            [web.get("/sse", self._sse), web.post("/messages", self._message), web.get("/ws", self._ws)]
        )
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        self._tasks = set()
        self._stateless = self._open_session()[1] if self.script.get("era") == "modern" else None
        return self

    async def stop(self):
        await self._runner.cleanup()
        for task in self._tasks:
            task.cancel()
        self.sessions.clear()

    @web.middleware
    async def _watch(self, request, handler):
        self.requests.append(request)
        answer = await self.intercept(request) if self.intercept else None
        return await handler(request) if answer is None else answer

    def _spawn(self, work):
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _open_session(self):
        session_id, outbox = uuid.uuid4().hex, asyncio.Queue()
        self.latest = self.sessions[session_id] = server = Scripted(self.script, outbox.put_nowait)
        server.outbox = outbox
        return session_id, server

    def _session(self, request):
        if (session_id := request.headers.get("mcp-session-id", request.query.get("session"))) is None:
            raise web.HTTPBadRequest
        if session_id not in self.sessions:
            raise web.HTTPNotFound
        return self.sessions[session_id]

    async def _post(self, request):
        raw, headers = await request.text(), {}
        message = json.loads(raw)
        if not self._stateless and message.get("method") == "initialize":
            headers["mcp-session-id"], server = self._open_session()
        else:
            server = self._stateless or self._session(request)
        if "id" not in message or "method" not in message:
            await server.handle(raw)
            return web.Response(status=202)
        outbox = asyncio.Queue()
        task = self._spawn(server.handle(raw, outbox.put_nowait))
        task.add_done_callback(lambda _: outbox.put_nowait(None))
        try:
            if request.path == "/mcp" or message["method"] == "subscriptions/listen":
                return await _stream(request, outbox, headers)
            sent = [said async for said in _until_none(outbox)]
            return web.Response(text=sent[-1], content_type="application/json", headers=headers)
        except asyncio.CancelledError:
            if self._stateless:
                task.cancel()
                self._spawn(server.note({"method": "stream closed", "id": message["id"]}))
            raise

    async def _get(self, request):
        return await _stream(request, self._session(request).outbox)

    async def _delete(self, request):
        self._session(request).outbox.put_nowait(None)
        del self.sessions[request.headers["mcp-session-id"]]
        return web.Response()

    async def _sse(self, request):
        session_id, server = self._open_session()
        return await _stream(
            request, server.outbox, first=f"event: endpoint\ndata: /messages?session={session_id}\n\n"
        )

    async def _message(self, request):
        self._spawn(self._session(request).handle(await request.text()))
        return web.Response(status=202, text="Accepted")

    async def _ws(self, request):
        socket = web.WebSocketResponse(protocols=["mcp"], max_msg_size=0, timeout=0.01)
        await socket.prepare(request)
        _, server = self._open_session()

        async def write():
            async for said in _until_none(server.outbox):
                await socket.send_str(said)

        self._spawn(write())
        async for frame in socket:
            self._spawn(server.handle(frame.data))
        return socket


async def _until_none(queue):
    while (item := await queue.get()) is not None:
        yield item


async def _stream(request, outbox, headers=None, first=": open\n\n"):
    response = web.StreamResponse(headers={"content-type": "text/event-stream", **(headers or {})})
    with suppress(ConnectionResetError):  # the gateway may leave at any moment
        await response.prepare(request)
        await response.write(first.encode())
        async for said in _until_none(outbox):
            await response.write("".join(f"data: {line}\r\n" for line in said.split("\n")).encode() + b"\r\n")
    return response
