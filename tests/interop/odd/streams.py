"""Oddities in streams of events."""

import asyncio
import json

from aiohttp import web

from tests.interop.odd.messages import PYTHON, TYPESCRIPT
from tests.interop.odd.site import EVENTS, SESSION, Web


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


class OddFields(Web):
    transports = ("http", "sse")

    def event(self, data):
        return b"retry: soon\nid: \xc3\xa9\x00\nfoo\nevent:\ndata:  %b \ndata\n\n" % data


class StreamStaysOpen(Web):
    async def respond(self, request, replies):
        if (await request.json())["method"] == "initialize":
            return await super().respond(request, replies)
        return await self.stream(request, self.event(replies[0]))


class PingsBeforeItAnswers(Web):
    """Waits for the answer to a ping of its own, even during the handshake."""

    async def post(self, request, message):
        if "method" not in message and self.knows(request):
            self.pongs.pop(message["id"]).set()
        return await super().post(request, message)

    async def respond(self, request, replies):
        request_id = (await request.json())["id"]
        self.pongs = {**getattr(self, "pongs", {}), request_id: (pong := asyncio.Event())}
        response = web.StreamResponse(headers={"content-type": EVENTS, SESSION: self.session})
        await response.prepare(request)
        await response.write(self.event(self.encode({"jsonrpc": "2.0", "id": request_id, "method": "ping"})))
        await pong.wait()
        await response.write(self.event(replies[0]))
        return response


class Polls(Web):
    """Closes each stream at once, and delivers the reply when the client comes back."""

    failures, event_id = 0, "e1"

    async def respond(self, request, replies):
        self.waiting, self.to_fail = replies, self.failures
        return web.Response(body=f"id: {self.event_id}\nretry: 5\ndata:\n\n".encode(), content_type=EVENTS)

    async def get(self, request):
        if "last-event-id" not in request.headers:
            return web.Response(status=405)
        self.to_fail -= 1
        return web.Response(status=503) if self.to_fail >= 0 else await super().respond(request, self.waiting)


class PollsAndFailsOnce(Polls):
    failures = 1


class PollsWithATabInTheId(Polls):
    event_id = "e\t1"


class PollsWithAnIdAlone(Polls):
    clients = PYTHON

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.body = response.body.replace(b"data:\n", b"")
        return response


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
