"""Oddities of Streamable HTTP and of HTTP+SSE, and one loopback site that serves them all."""

import asyncio
import gzip
import json
import zlib
from contextlib import asynccontextmanager, suppress
from typing import ClassVar

from aiohttp import web

from tests.interop.odd.messages import PYTHON, TYPESCRIPT, Latin1, Plain

JSON, EVENTS = "application/json", "text/event-stream"
SESSION = "mcp-session-id"


class Web(Plain):
    """A server with one session. Its transport is "http" for replies as events, "json" or "sse"."""

    suffix = ""
    """What follows the server's own path in its URL."""
    headers: ClassVar = {}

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
            self.session = "s1"
        elif not self.knows(request):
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
        return {SESSION: self.session} if message["method"] == "initialize" else {}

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


# Headers and cookies


class LargeHeader(Web):
    transports, headers = ("http", "sse"), {"content-security-policy": "x" * 10_000}


class HugeHeader(Web):
    clients, headers = PYTHON, {"x-trace": "x" * 60_000}


class ManyHeaders(Web):
    headers: ClassVar = {f"x-{n}": "1" for n in range(200)}


class AffinityCookie(Web):
    """Behind a load balancer, whose other nodes know nothing of the session."""

    clients, cookie = PYTHON, "AWSALB=a+b/c=="

    @property
    def headers(self):
        return {"set-cookie": f"{self.cookie}; Expires=Fri, 01 Jan 2100 00:00:00 GMT; Path=/; SameSite=None"}

    def knows(self, request):
        return super().knows(request) and request.headers.get("cookie") == self.cookie


class QuotedAffinityCookie(AffinityCookie):
    cookie = 'route="MTAuMC4wLjE6ODA="'


class SessionIdChanges(Web):
    clients = TYPESCRIPT

    def session_header(self, message):
        if message["method"] == "tools/call":
            self.session += "x"
        return {SESSION: self.session}


class EmptySessionHeaderLater(Web):
    def session_header(self, message):
        return super().session_header(message) or {SESSION: ""}


class Stateless(Web):
    def knows(self, request):
        return True

    def session_header(self, message):
        return {}


class PoisonedByUnknownMethods(Stateless):
    """As the Python SDK 1.9 is, though this one claims the newest revision."""

    clients, poisoned = TYPESCRIPT, False

    async def post(self, request, message):
        self.poisoned |= message["method"] == "server/discover"
        return web.Response(status=500) if self.poisoned else await super().post(request, message)


class WantsTheVersionOverSse(Web):
    clients, transports = TYPESCRIPT, ("sse",)

    async def post(self, request, message):
        is_fine = message.get("method") == "initialize" or "mcp-protocol-version" in request.headers
        return await super().post(request, message) if is_fine else web.Response(status=400)


# Addresses


class EscapesInTheUrl(Web):
    suffix = "/arn%3Aaws%3Aruntime%2Fa%40b?sig=a%2Fb%3D%3A&x=%7e"

    async def handle(self, request):
        is_fine = request.raw_path == self.path + EscapesInTheUrl.suffix
        return await super().handle(request) if is_fine else web.Response(status=403)


class EscapesInARedirect(EscapesInTheUrl):
    suffix = ""

    async def handle(self, request):
        if request.path == self.path:
            return web.Response(status=308, headers={"location": self.path + EscapesInTheUrl.suffix})
        return await super().handle(request)


class EscapesInTheEndpoint(Web):
    transports = ("sse",)

    def endpoint(self):
        return "mcp" + EscapesInTheUrl.suffix

    async def post(self, request, message):
        is_fine = request.raw_path == self.path + EscapesInTheUrl.suffix
        return await super().post(request, message) if is_fine else web.Response(status=403)


class UnescapedUrl(Web):
    suffix = "/é?q=ü"

    def knows(self, request):
        return request.path.endswith("/é") and request.query["q"] == "ü"


# Bodies


class Gzip(Web):
    transports, encoding, compress = ("http", "json"), "gzip", staticmethod(gzip.compress)

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.body, response.headers["content-encoding"] = self.compress(response.body), self.encoding
        return response


class GzipInCapitals(Gzip):
    encoding = "GZIP"


class Deflate(Gzip):
    encoding, compress = "deflate", staticmethod(zlib.compress)


class RawDeflate(Deflate):
    def compress(self, body):
        return zlib.compress(body, wbits=-15)


class UnknownEncoding(Gzip):
    encoding, compress = "utf-8", staticmethod(bytes)


class ByteOrderMark(Web):
    clients, transports = TYPESCRIPT, ("http", "json")

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.body = b"\xef\xbb\xbf" + response.body
        return response


class WrongCharset(Web):
    clients, transports = TYPESCRIPT, ("http", "json")

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.headers["content-type"] = f"{response.content_type.upper()};charset=ISO-8859-1"
        return response


class DeclaredLatin1(Latin1, WrongCharset):
    clients, transports = PYTHON, ("http",)


class Created(Web):
    transports = ("http", "json")

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.set_status(201)
        return response


# HTTP itself


class Http10(Web):
    transports, head = ("json",), b"HTTP/1.0 200\r\nContent-Type: application/json\r\n\r\n"

    async def post(self, request, message):
        body = b"".join(self.replies(message))
        request.transport.write(self.head.replace(b"SIZE", b"%d" % len(body)) + body)
        request.transport.close()
        return web.Response()


class BareLineFeeds(Http10):
    clients, head = PYTHON, Http10.head.replace(b"\r", b"")


class EarlyHints(Http10):
    head = b"HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n" + Http10.head


class OddHeaders(Http10):
    head = (
        Http10.head[:-2] + b"x-name: caf\xe9\r\nx-empty:\r\nserver: a\r\nserver: b\r\nset-cookie: ;=\r\n\r\n"
    )


# Events


class BareEvents(Web):
    transports = ("http", "sse")

    def event(self, data):
        return b": hi\r\n\r\nevent: ping\r\ndata: 1\r\n\r\ndata:\r\n\r\ndata:%b\r\n\r\n" % data


class PrettyEvents(Web):
    def event(self, data):
        lines = json.dumps(json.loads(data), indent=1).encode().splitlines()
        return b"".join(b"data: %b\r" % line for line in lines) + b"\r: end\r"


class EndpointEventFirst(Web):
    def event(self, data):
        return b"event: endpoint\ndata: /messages\n\n" + super().event(data)


class NoiseInEvents(Web):
    clients = TYPESCRIPT

    def event(self, data):
        return b"data: connected\n\n" + super().event(data) + b"data: [DONE]\n\n"


class Polls(Web):
    """Closes each stream at once, and delivers the reply when the client comes back."""

    failures = 0

    async def respond(self, request, replies):
        self.waiting, self.to_fail = replies, self.failures
        return web.Response(body=b"id: e1\nretry: 5\ndata:\n\n", content_type=EVENTS)

    async def get(self, request):
        if "last-event-id" not in request.headers:
            return web.Response(status=405)
        self.to_fail -= 1
        return web.Response(status=503) if self.to_fail >= 0 else await super().respond(request, self.waiting)


class PollsAndFailsOnce(Polls):
    failures = 1


class AnswersOnTheGetStream(Web):
    clients = TYPESCRIPT

    async def get(self, request):
        return await self.stream(request)

    async def respond(self, request, replies):
        if (await request.json())["method"] == "initialize":
            return await super().respond(request, replies)
        self.outbox.put_nowait(replies[0])
        return self.meanwhile()

    def meanwhile(self):
        return web.Response(status=202)


class AnswersOnTheGetStreamAfterAnEmptyOne(AnswersOnTheGetStream):
    def meanwhile(self):
        return web.Response(content_type=EVENTS)


class PostsNeverEnd(Web):
    clients, transports = TYPESCRIPT, ("sse",)

    async def accepted(self, request):
        await web.StreamResponse(status=202).prepare(request)
        await asyncio.Event().wait()


# Statuses


def _answering(name, part, clients=Web.clients, **response):
    """A server that gives this response to every GET, notification or ping."""

    class Answering(Web):
        async def handle(self, request):
            what = (await request.json()).get("method", "") if request.method == "POST" else request.method
            return web.Response(**response) if what.startswith(part) else await super().handle(request)

    return type(name, (Answering,), {"clients": clients, "__module__": __name__})


class OldJavaServlet(Web):
    status = 400

    async def post(self, request, message):
        if message.get("params", {}).get("capabilities", {}).get("elicitation"):
            return web.json_response(
                {"message": "Invalid message format", "stackTrace": []}, status=self.status
            )
        return await super().post(request, message)


class OldJavaServletThatFails(OldJavaServlet):
    transports, status = ("http", "sse"), 500


class NotFoundForUnknownMethods(Web):
    capabilities: ClassVar = {"tools": {}, "prompts": {}, "resources": {}}

    async def respond(self, request, replies):
        return (
            web.Response(status=404) if b"-32601" in replies[0] else await super().respond(request, replies)
        )


_NO_METHOD = json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "Not found"}})
BY_STATUS = [
    _answering("Notification200", "notifications/", status=200, text="{}", content_type=JSON),
    _answering("Notification204", "notifications/", status=204),
    _answering("Notification400", "notifications/", PYTHON, status=400, text=_NO_METHOD, content_type=JSON),
    _answering("Notification404", "notifications/", PYTHON, status=404),
    _answering("Notification500", "notifications/", PYTHON, status=500),
    *(_answering(f"Get{status}", "GET", status=status) for status in (204, 400, 401, 403, 404, 500)),
    _answering("GetAPage", "GET", text="<html>", content_type="text/html"),
    _answering("GetEndsAtOnce", "GET", content_type=EVENTS),
    *(_answering(f"Ping{status}", "ping", status=status) for status in (204, 400, 404, 500)),
    _answering("PingEmptyStream", "ping", content_type=EVENTS),
    _answering("PingList", "ping", text="[]", content_type=JSON),
]
