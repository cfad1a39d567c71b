"""A model's API on a loopback port that plays a script: Anthropic's Messages, and OpenAI's Responses."""

import json
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Turn:
    """`script` is an async generator. It yields (tool, arguments), and is sent the text of each result."""

    script: object
    prefix: str
    """What the client puts before the name of each of the gateway's tools."""
    requests: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    failure: Exception | None = None
    printed: str = ""

    @property
    def transcript(self):
        """What the client has told the person and the model."""
        return self.printed + json.dumps(self.requests[-1])

    async def next_call(self, request, results):
        """Return the call that follows these results, or None at the end. A retry gets the same again."""
        self.requests.append(request)
        if len(results) == len(self.calls):
            try:
                self.calls.append(await self.script.asend(json.dumps(results[-1]) if results else None))
            except StopAsyncIteration:
                pass
            except Exception as failure:
                self.failure = failure
        if len(results) >= len(self.calls):
            return None
        name, arguments = self.calls[len(results)]
        return self.prefix + name, arguments


class ScriptedModel:
    turn = None

    async def start(self, cleanup):
        app = web.Application(client_max_size=1 << 24)
        app.add_routes([web.post("/v1/messages", self._messages), web.post("/v1/responses", self._responses)])
        runner = web.AppRunner(app, shutdown_timeout=0.01)
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return self

    async def _messages(self, request):
        body = await request.json()
        blocks = [block for m in body["messages"] if isinstance(m["content"], list) for block in m["content"]]
        results = [block["content"] for block in blocks if block["type"] == "tool_result"]
        # A request with no tools is a client's own errand, such as giving the conversation a title.
        if call := body.get("tools") and await self.turn.next_call(body, results):
            block = {"type": "tool_use", "id": f"toolu_{len(results)}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(results)}", "role": "assistant", "model": body["model"], "usage": usage}
        return _events(
            ("message_start", {"message": {**message, "type": "message", "content": []}}),
            ("content_block_start", {"index": 0, "content_block": block}),
            ("content_block_delta", {"index": 0, "delta": delta}),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}),
            ("message_stop", {}),
        )

    async def _responses(self, request):
        body = await request.json()
        results = [item["output"] for item in body["input"] if item.get("type", "").endswith("_output")]
        if call := await self.turn.next_call(body, results):
            # Codex's default model reaches MCP tools only from JavaScript. Codex would return from a slow
            # script before its result, were it not told to wait.
            code = (
                f'// @exec: {{"yield_time_ms": 100000}}\ntext(await tools.{call[0]}({json.dumps(call[1])}))'
            )
            item = {
                "type": "custom_tool_call",
                "call_id": f"call_{len(results)}",
                "name": "exec",
                "input": code,
            }
        else:
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Done."}],
            }
        response = {"id": f"resp_{len(results)}"}
        return _events(
            ("response.created", {"response": response}),
            ("response.output_item.done", {"item": item}),
            ("response.completed", {"response": response}),
        )


def _events(*events):
    text = "".join(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events)
    return web.Response(text=text, content_type="text/event-stream")
