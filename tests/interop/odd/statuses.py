"""Oddities in the statuses that a server gives to a GET, a notification or a method that it dislikes."""

import asyncio
import json
from typing import ClassVar

from aiohttp import web

from tests.interop.odd.messages import PYTHON, TYPESCRIPT, Modern
from tests.interop.odd.site import EVENTS, JSON, Web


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


class HangsUpOnUnknownMethods(Web):
    """As a handler that raises does. It knows no ping."""

    clients = TYPESCRIPT

    async def post(self, request, message):
        if message["method"] in ("ping", "server/discover"):
            request.transport.abort()
        return await super().post(request, message)


class HangsUpOnGet(Web):
    async def get(self, request):
        request.transport.abort()
        return web.Response()


class NeverAnswersGet(Web):
    async def get(self, request):
        await asyncio.Event().wait()


class ModernThatFailsOnUnknownMethods(Modern, Web):
    transports = ("json",)

    async def respond(self, request, replies):
        return (
            web.Response(status=500) if b"-32601" in replies[0] else await super().respond(request, replies)
        )


_NO_METHOD = json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "Not found"}})
BY_STATUS = [
    _answering("Notification200", "notifications/", status=200, text="{}", content_type=JSON),
    _answering("Notification204", "notifications/", status=204),
    _answering("Notification400", "notifications/", PYTHON, status=400, text=_NO_METHOD, content_type=JSON),
    *(_answering(f"Notification{n}", "notifications/", PYTHON, status=n) for n in (404, 500, 502)),
    *(_answering(f"Get{status}", "GET", status=status) for status in (204, 400, 401, 403, 404, 500)),
    _answering("GetAPage", "GET", text="<html>", content_type="text/html"),
    _answering("GetEndsAtOnce", "GET", content_type=EVENTS),
    *(_answering(f"Ping{status}", "ping", status=status) for status in (202, 204, 400, 401, 404, 500, 502)),
    _answering("PingEmptyStream", "ping", content_type=EVENTS),
    _answering("PingList", "ping", text="[]", content_type=JSON),
]
