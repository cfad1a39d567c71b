"""Oddities in headers, cookies, sessions and addresses."""

from typing import ClassVar

from aiohttp import web

from tests.interop.odd.messages import PYTHON, TYPESCRIPT
from tests.interop.odd.site import SESSION, Web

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


class JsonInACookie(AffinityCookie):
    cookie = 'state={"node":1, "zone":"a b"}'


class CookieWithAnOddName(AffinityCookie):
    cookie = "lb[node]:@1=a"


class CookieWithAReservedName(AffinityCookie):
    cookie = "version=2"


class CookieWithoutAPath(AffinityCookie):
    transports = ("http", "sse")

    @property
    def headers(self):
        return {"set-cookie": f"{self.cookie}; Priority=High; Partitioned; Max-Age=3600"}

    async def post(self, request, message):
        is_lost = self.transport == "sse" and request.headers.get("cookie") != self.cookie
        return web.Response(status=404) if is_lost else await super().post(request, message)


class CookieInARedirect(Web):
    clients = PYTHON

    async def handle(self, request):
        if request.cookies.get("seen") == "1":
            return await super().handle(request)
        return web.Response(status=307, headers={"location": self.path, "set-cookie": "seen=1"})


class BlocksCrawlers(Web):
    """As the lists of bad bots in web firewalls do."""

    async def handle(self, request):
        agent = request.headers.get("user-agent", "")
        return await super().handle(request) if agent and "aiohttp" not in agent else web.Response(status=403)


# Sessions


class OddSessionId(Web):
    first_session = '{"a": "b=c, d"}' + "x" * 4000


class SessionIdOnlyAfterTheHandshake(Web):
    clients = TYPESCRIPT

    def session_header(self, message):
        return {}

    async def post(self, request, message):
        if message["method"] == "notifications/initialized":
            return web.Response(status=202, headers={SESSION: self.session})
        return await super().post(request, message)


class OneSessionAtATime(Web):
    """Takes any request without a session for a new client, and forgets the one before."""

    async def post(self, request, message):
        if SESSION not in request.headers:
            self.session = "another"
        return await super().post(request, message)


class BrokenByARequestWithoutASession(Web):
    clients, is_broken = TYPESCRIPT, False

    async def post(self, request, message):
        self.is_broken |= SESSION not in request.headers and message["method"] != "initialize"
        return web.Response(status=500) if self.is_broken else await super().post(request, message)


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


class PoisonedAndWithoutPing(PoisonedByUnknownMethods):
    def unknown(self, method):
        return super().unknown("")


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


class BracketsInTheUrl(Web):
    suffix = "/a|b;v=1?f[]=a+b&empty=&flag#top"

    def knows(self, request):
        return request.raw_path.endswith(";v=1?f[]=a+b&empty=&flag") and "|" in request.path


class AbsoluteEndpoint(Web):
    transports = ("sse",)

    async def get(self, request):
        self.origin = request.url.origin()
        return await super().get(request)

    def endpoint(self):
        return f"{self.origin}{super().endpoint()}"


class RedirectsItsStream(Web):
    transports = ("sse",)

    async def get(self, request):
        if request.path == self.path:
            return web.Response(status=302, headers={"location": f"{self.path}/a b/é"})
        return await super().get(request)
