"""Sends the calls that a script makes through the pipeline, within the script's limits."""

import asyncio
import logging
from contextlib import closing, nullcontext

from msgspec.structs import replace

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from adapters.turns import CHORE, SMALL_BYTES, in_turns, turn
from gateway.catalog.lists.gateway_tools import CALL_TOOL_OF, SEARCH
from gateway.catalog.schemas.arguments import from_long_text, is_long_text
from gateway.catalog.schemas.coercion import parse
from gateway.catalog.tools import Tool
from gateway.config import Config
from gateway.infra.buffers import Holdings
from gateway.pipeline import results
from gateway.pipeline.ask import PageToOpen
from gateway.pipeline.call import CallError, Next, Request, ToolCall
from gateway.pipeline.round_trips import with_round_trips
from gateway.pipeline.scripts import mistakes
from gateway.pipeline.scripts.caller import ScriptCaller
from gateway.pipeline.scripts.worker import Reply
from gateway.pipeline.scripts.writes import Writes, is_write

logger = logging.getLogger(__name__)

_STOP: Reply = ("stop", "")
_NOT_FROM_A_SCRIPT = {SEARCH, *CALL_TOOL_OF, *CALL_TOOL_OF.values()}
_LONGEST_NAME, _LONGEST_ERROR = 300, 100_000


class InnerCalls:
    def __init__(self, script: ToolCall, caller: ScriptCaller, config: Config, run_steps: Next) -> None:
        self.stopped: asyncio.Future[CallError] = asyncio.get_running_loop().create_future()
        """Resolves to the reason why the script must end."""
        self.writes, self.ended, self.result_bytes = Writes(), 0, 0
        self.tools: set[Tool] = set()
        """The tools whose results the script has seen."""
        self._script, self._caller, self._run_steps = script, caller, run_steps
        self._limits, self._max_argument_bytes = config.scripts, config.limits.max_request_bytes
        self._slots = asyncio.Semaphore(config.scripts.max_parallel_calls)
        self._made, self._closed = 0, False
        # A reply is answered, then handed over to Monty, which delivers it when the script next waits.
        self._argument_bytes = self._answered_bytes = self._undelivered_bytes = 0
        self._replies: dict[asyncio.Task[None], asyncio.Future[Reply]] = {}
        self._in_the_steps: dict[asyncio.Task[None] | None, ToolCall] = {}

    async def send(self, name: str, arguments: str) -> Reply:
        """Make one call. `arguments` is JSON."""
        return self._handed_over(await self._start(name, arguments))

    async def send_all(self, calls: list[tuple[str, str]], despite_errors: bool) -> list[Reply]:
        """Make calls in parallel. The first error is the only reply, as in `asyncio.gather`."""
        await turn(CHORE)
        replies = [self._start(*call) for call in calls[: self._limits.max_calls + 1]]
        for next_to_end in asyncio.as_completed(replies):
            kind, text = await next_to_end
            if kind == "stop" or (kind == "error" and not despite_errors):
                for reply in replies:
                    if not reply.cancel():  # its call goes on
                        self._answered_bytes -= len(reply.result()[1])
                return [(kind, text)]
        return [self._handed_over(reply.result()) for reply in replies]

    def _start(self, name: str, arguments: str) -> asyncio.Future[Reply]:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        if refusal := self._admit(name, arguments):
            self._settle(reply, refusal)
        else:
            task = asyncio.create_task(self._answer(name[:_LONGEST_NAME], arguments, reply))
            self._replies[task] = reply
            task.add_done_callback(self._replies.pop)
        return reply

    def _admit(self, name: str, arguments: str) -> Reply | None:
        """Count a call, and return the reply that refuses it if it is past a limit."""
        if self._made == self._limits.max_calls:
            text = (
                f"It needs over {self._made} calls (scripts.maxCalls). Split the work, or use larger pages."
            )
            self.stop(CallError("limited", text))
        self._made += 1
        if not isinstance(name, str) or not isinstance(arguments, str):
            return "error", "Use call(name, arguments)."
        if name in _NOT_FROM_A_SCRIPT:
            return (
                "error",
                f'Use {name} outside the script. Here, write `await call("server__tool", {{...}})`.',
            )
        if len(arguments) > self._max_argument_bytes:
            limit = f"{self._max_argument_bytes:,} bytes (limits.maxRequestBytes)"
            return "error", f"The arguments are over {limit}."
        self._argument_bytes += len(arguments)
        self._check_memory()
        return _STOP if self.stopped.done() or self._closed else None

    def _settle(self, reply: asyncio.Future[Reply], answer: Reply) -> None:
        if not reply.done():
            self._answered_bytes += len(answer[1])
            self._check_memory()
        if not reply.done():
            reply.set_result(answer)

    def _handed_over(self, reply: Reply) -> Reply:
        self._answered_bytes -= len(reply[1])
        self._undelivered_bytes += len(reply[1])
        return reply

    def delivered(self) -> None:
        self._undelivered_bytes = 0

    def _check_memory(self) -> None:
        """What waits here on the script's behalf counts as its memory too."""
        waiting = self._argument_bytes + self._answered_bytes + self._undelivered_bytes
        if waiting > self._limits.max_memory_bytes:
            self.stop(CallError("limited", mistakes.out_of_memory(self._limits)))

    def stop(self, reason: CallError) -> None:
        """Start no further call, and raise in the script wherever it waits for one."""
        if not self.stopped.done():
            self.stopped.set_result(reason)
        self._leave_unanswered()

    def _leave_unanswered(self) -> None:
        for reply in self._replies.values():
            if not reply.done():
                reply.set_result(_STOP)

    async def close(self, seconds: float) -> bool:
        """Cancel the calls that are left, and say whether there were any.

        A write that is under way gets `seconds` to end, since its outcome is worth knowing.
        """
        self._closed = True
        self._leave_unanswered()
        tasks = set(self._replies)
        writing = {task for task, call in self._in_the_steps.items() if task and is_write(call)}
        for task in tasks - writing:
            task.cancel()
        try:
            if writing:
                await asyncio.wait(writing, timeout=seconds)
        finally:
            for task in writing:
                task.cancel()
            if tasks:
                await asyncio.wait(tasks)
        return bool(tasks)

    async def _answer(self, name: str, arguments: str, reply: asyncio.Future[Reply]) -> None:
        try:
            async with self._slots:
                if len(self._replies) > 1:  # a few scripts could fill the loop with their parallel calls
                    await turn(SMALL_BYTES)
                answer = _STOP if self.stopped.done() else await self._call(name, arguments)
        except PageToOpen as page:
            self.stop(page.with_traceback(None))
            return
        except CallError as error:
            answer = "error", f"{name}: {error}"
        except RpcError as error:
            if error.code == mcp.LEGACY_URL_ELICITATION_REQUIRED:
                self.stop(CallError("unconnected", f"{name}: {mcp.with_links(error.message, error.data)}"))
            answer = "error", f"{name}: {error.message}"
        except Exception:
            logger.exception("A script's call failed inside the gateway")
            answer = "error", f"{name}: The gateway failed; its log has the details."
        finally:
            self.ended += 1
            self._argument_bytes -= len(arguments)
        self._settle(reply, answer)

    async def _call(self, name: str, text: str) -> Reply:
        """Call as `call_tool` or `call_read_tool` would, so that the same rules hold."""
        decoded = await from_long_text(text) if is_long_text(text) else parse(text)
        envelope = {"name": name, "arguments": text if decoded is None else decoded}
        outer = self._script.request
        params: JsonObject = {"name": CALL_TOOL_OF[self._script.name], "arguments": envelope}
        if meta := object_at(outer.params, "_meta"):
            params["_meta"] = {key: value for key, value in meta.items() if key != "progressToken"}
        request = replace(outer, caller=self._caller, params=params, headers=None)
        # A large result gives its room back once it is read. The request's own would keep it to the end.
        held = Holdings.current()
        with closing(Holdings(held.buffers, held.person)) if held else nullcontext():
            result = await with_round_trips(request, self._pass_the_steps)
            if results.outcome_of(result) == "error":
                text = await in_turns(results.error_text(result))
                return "error", f"{name}: {text[:_LONGEST_ERROR]}"
            value = await in_turns(results.value_of(result))
        self.result_bytes += len(value)
        if changed := _for_next_page(result):
            return "page", (changed + b"\n" + value).decode(errors="replace")
        return "value", value.decode(errors="replace")

    async def _pass_the_steps(self, request: Request) -> Result:
        call = self._in_the_steps[task := asyncio.current_task()] = ToolCall.of(request, self._script)
        try:
            return await self._run_steps(call)
        finally:
            del self._in_the_steps[task]
            self.writes.note(call)
            if call.was_sent and call.to.tool:
                self.tools.add(call.to.tool)


def _for_next_page(result: Result) -> bytes:
    """The arguments to change if another page follows, as one line of JSON."""
    meta = result.get("_meta")
    members = jsonrpc.members_of(meta) if meta and len(meta) <= results.MAX_DECODED_META_BYTES else None
    return bytes((members or {}).get(mcp.NEXT_PAGE_KEY, b"")).replace(b"\n", b"")
