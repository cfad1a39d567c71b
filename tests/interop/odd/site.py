"""An ordinary server of Streamable HTTP and of HTTP+SSE, and one loopback site that serves its oddities."""

import asyncio
from contextlib import asynccontextmanager, suppress
from typing import ClassVar

from aiohttp import web

from tests.interop.odd.messages import MODERN, Plain

JSON, EVENTS = "application/json", "text/event-stream"
SESSION = "mcp-session-id"


class Web(Plain):
    """A server with one session. Its transport is "http" for replies as events, "json" or "sse"."""

    suffix = ""
    """What follows the server's own path in its URL."""
    headers: ClassVar = {}
    first_session = "s1"

    def __init__(self, transport, path):
        self.transport, self.path = transport, path
        self.session, self.outbox = None, asyncio.Queue()

    async def handle(self, request):
        if request.method == "DELETE":
            return web.Response(status=405)
        if request.method == "GET":
            return await self.get(request)
        return await self.post(request, await request.json())

    async def get(self, request):
        if self.transport != "sse":
            return web.Response(status=405)
        self.outbox = asyncio.Queue()
        return await self.stream(request, b"event: endpoint\ndata: %b\n\n" % self.endpoint().encode())

    def endpoint(self):
        return f"{self.path}?session=1"

    async def stream(self, request, first=b": open\n\n"):
        response = web.StreamResponse(headers={"content-type": EVENTS, **self.headers})
        with suppress(ConnectionResetError):
            await response.prepare(request)
            await response.write(first)
            while True:
                await response.write(self.event(await self.outbox.get()))
        return response

    async def post(self, request, message):
        if self.transport == "sse":
            for reply in self.replies(message):
                self.outbox.put_nowait(reply)
            return await self.accepted(request)
        if message.get("method") == "initialize":
            self.session = self.first_session
        elif not (self.knows(request) or self.revision == MODERN):
            return web.Response(status=400, text="No valid session ID")
        if not (replies := self.replies(message)):
            return await self.accepted(request)
        response = await self.respond(request, replies)
        response.headers.extend(self.headers)
        response.headers.extend(self.session_header(message))
        return response

    def knows(self, request):
        return request.headers.get(SESSION) == self.session

    def session_header(self, message):
        return {SESSION: self.session} if message.get("method") == "initialize" else {}

    async def accepted(self, request):
        return web.Response(status=202)

    async def respond(self, request, replies):
        if self.transport == "json":
            return web.Response(body=replies[-1], content_type=JSON)
        return web.Response(body=b"".join(map(self.event, replies)), content_type=EVENTS)

    def event(self, data):
        return b"event: message\ndata: %b\n\n" % data


class Site:
    def __init__(self):
        self.servers = []

    def url_of_new(self, oddity, transport):
        kind = oddity if issubclass(oddity, Web) else type(oddity.__name__, (oddity, Web), {})
        self.servers.append(server := kind(transport, f"/{len(self.servers)}/mcp"))
        return f"http://127.0.0.1:{self.port}{server.path}{server.suffix}"

    @asynccontextmanager
    async def serving(self):
        async def handle(request):
            return await self.servers[int(request.path.split("/")[1])].handle(request)

        runner = web.ServerRunner(web.Server(handle, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.port = runner.addresses[0][1]
        try:
            yield self
        finally:
            await runner.cleanup()
