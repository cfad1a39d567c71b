"""What the tests of rules, review, approval and webhooks share."""

import asyncio
import base64
import hmac
import json
import re

from aiohttp import web

from tests.support.dashboards import Console

READS = {"annotations": {"readOnlyHint": True}}


async def relist(gw, up, tools, user=None):
    """Give a modern upstream other tools, and wait until the gateway has read and recorded them."""
    up.latest.lists["tools"] = tools
    await gw.gateway.refresher.relist_tools("s", user or gw.gateway.registry.shared_owner)
    await gw.listed()
    await gw.gateway.reviewer.catch_up()


def calls_at(up):
    """The arguments of each call that a modern upstream has had."""
    return [m["params"].get("arguments") for m in up.latest.received if m.get("method") == "tools/call"]


def page_in(text):
    """The path of the approval page that a text links to."""
    return re.search(r"http\S+?(/approvals/[\w-]+)", text)[1]


async def decide(gw, user, page, decision="approve", **fields):
    console = await Console.of(gw, gw.stack, user)
    return (await console.post(page, decision=decision, **fields)).status


class Receiver:
    """A webhook's other end. `answer` takes the message, and gives JSON or a whole response."""

    def __init__(self):
        self.requests, self.messages, self._arrived = [], [], asyncio.Queue()
        self.answer = lambda message: {}

    async def start(self, stack):
        runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/hush-hush-path"
        return self

    async def _handle(self, request):
        self.requests.append((request.headers, body := await request.content.read()))
        self.messages.append(message := json.loads(body))
        self._arrived.put_nowait(message)
        if asyncio.iscoroutine(answer := self.answer(message)):
            answer = await answer
        return answer if isinstance(answer, web.Response) else web.json_response(answer)

    async def next(self):
        return await asyncio.wait_for(self._arrived.get(), 20)

    def is_signed_with(self, key):
        """Whether every request has a signature of Standard Webhooks by this key."""

        def signature(headers, body):
            content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
            return f"v1,{base64.b64encode(hmac.digest(key, content, 'sha256')).decode()}"

        return {
            headers["webhook-signature"] == signature(headers, body) for headers, body in self.requests
        } == {True}
