"""Answers a call of a script tool: admits the script, watches its limits, and words its result."""

import asyncio
import itertools
import secrets

from adapters.deadline import Deadline
from adapters.protocol.jsonrpc import Result
from adapters.tasks import first_of
from gateway.config import Config
from gateway.config.current import CurrentConfig
from gateway.infra.shares import Held, Tally, has_used_share
from gateway.pipeline.ask import UrlElicitationRequired
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.pipeline.large_results import LargeResults
from gateway.pipeline.results import text_result
from gateway.pipeline.scripts.caller import ScriptCaller
from gateway.pipeline.scripts.inner_calls import InnerCalls
from gateway.pipeline.scripts.mistakes import ScriptFailed
from gateway.pipeline.scripts.worker import Worker

MAX_CODE_LENGTH = 50_000
WRITE_GRACE_SECONDS = 2.0
"""How long a script that has ended waits for its writes under way."""

_TICK_SECONDS, _TICKS_PER_PROGRESS = 0.2, 5
_LINE_SECONDS = 0.3  # for a script that is told to stop to say where it was
_NO_OUTPUT = "The script ran, and gave no output. End it with an expression, or print."
_LEFT_RUNNING = "The script ended while calls were under way, and those were cancelled."
_CANCELLED = "It was cancelled."


class Scripts:
    def __init__(self, current: CurrentConfig, large_results: LargeResults, run_steps: Next) -> None:
        self._current, self._large_results, self._run_steps = current, large_results, run_steps
        self._running = Tally()

    @property
    def count(self) -> int:
        return self._running.total

    async def run(self, call: ToolCall, code: str) -> Result:
        config, user = self._current.config, call.request.user
        if len(code) > MAX_CODE_LENGTH:
            raise CallError("invalid", f"The code is over {MAX_CODE_LENGTH:,} characters. Split the work.")
        with self._slot(user.id, config):
            call.record.call_id = secrets.token_hex(8)
            script = _Run(call, code, config, self._run_steps)
            text, failure = await script.to_its_end()
            call.record.inner_bytes = 0 if failure else script.calls.result_bytes
            call.record.detail = script.calls.writes.summary() or None
            # The client then repeats the whole call by itself, so the script must not have written.
            if isinstance(failure, UrlElicitationRequired) and not script.calls.writes:
                raise failure
            if failure and script.calls.writes and len(text.encode()) > config.output_budget:
                text = f"{script.calls.writes.warning()}\n{text}"  # the cause alone may fill the first part
            text = await self._large_results.fit_output(user, script.calls.tools, text, config.output_budget)
        if failure:
            raise CallError(failure.outcome, text)
        return text_result(text)

    def _slot(self, user: str, config: Config) -> Held:
        own, total, limits = self._running.of(user), self._running.total, config.scripts
        if own >= limits.max_running_per_user:
            reason = f"You have {own} scripts running (scripts.maxRunningPerUser)"
        elif total >= limits.max_running:
            reason = f"{total} scripts are running (scripts.maxRunning)"
        elif config.auth.enabled and has_used_share(own, total, limits.max_running):
            reason = f"You have {own} scripts running, a full share of scripts.maxRunning"
        else:
            return Held(self._running, user)
        raise CallError("limited", f"{reason}. Nothing ran; try again when one has ended.", reason=reason)


class _Run:
    """One script, from its start to the end of its last call."""

    def __init__(self, call: ToolCall, code: str, config: Config, run_steps: Next) -> None:
        self._code, self._limits = code, config.scripts
        self._deadline = Deadline(config.scripts.timeout / 1000)
        self._caller = ScriptCaller(call.request.caller, self._deadline)
        self.calls = InnerCalls(call, self._caller, config, run_steps)
        self._worker = Worker(code, config.scripts, self.calls)

    async def to_its_end(self) -> tuple[str, CallError | None]:
        """Return the text for the model, and why the script failed if it did."""
        running, left_some = asyncio.create_task(self._work()), False
        try:
            try:
                await self._watch(running)
            finally:
                running.cancel()
            left_some = await self.calls.close(WRITE_GRACE_SECONDS)
        except asyncio.CancelledError:
            # Where the gateway cancels, at shutdown or for a revoked key, the client still reads the answer.
            if task := asyncio.current_task():
                task.uncancel()
            self.calls.stop(CallError("cancelled", _CANCELLED))
            await self.calls.close(0)
            return f"The script failed. {_CANCELLED}\n{self.calls.writes}", CallError("cancelled", _CANCELLED)
        await asyncio.wait([running])
        return self._report(None if running.cancelled() else running.result(), left_some)

    async def _work(self) -> str | ScriptFailed:
        try:
            return await self._worker.run()
        except ScriptFailed as failure:
            return ScriptFailed(str(failure), failure.line)  # without the traceback, which holds this task

    async def _watch(self, running: asyncio.Task[str | ScriptFailed]) -> None:
        """Wait until the script has ended, or has been stopped."""
        stopped, cpu_seconds = self.calls.stopped, self._limits.max_cpu_time / 1000
        try:
            with self._deadline:
                for tick in itertools.count(1):
                    await first_of(running, stopped, timeout=_TICK_SECONDS)
                    if running.done() or stopped.done():
                        break
                    if self._worker.cpu_seconds() > cpu_seconds:
                        text = f"It used its {cpu_seconds:g} s of CPU time (scripts.maxCpuTime)."
                        self.calls.stop(CallError("limited", f"{text} Look for a loop that does not end."))
                    elif tick % _TICKS_PER_PROGRESS == 0:
                        self._caller.report_progress(f"The script runs. Calls ended: {self.calls.ended}.")
        except TimeoutError:
            text = f"It timed out after {self._limits.timeout / 1000:g} s (scripts.timeout)."
            advice = "Look for a loop that does not end, use asyncio.gather, or split the work."
            self.calls.stop(CallError("limited", f"{text} {advice}"))
        if not running.done():
            await first_of(running, timeout=_LINE_SECONDS)

    def _report(self, ending: str | ScriptFailed | None, left_some: bool) -> tuple[str, CallError | None]:
        printed, writes = str(self._worker.printed), self.calls.writes
        if self.calls.stopped.done():
            failure = self.calls.stopped.result()
            ending = ScriptFailed(str(failure), ending.line if isinstance(ending, ScriptFailed) else None)
        elif isinstance(ending, ScriptFailed):
            failure = CallError("error", str(ending))
        else:
            note = f"[{_LEFT_RUNNING} {writes}]" if left_some and writes else ""
            return _on_lines(note, printed, ending or "") or _NO_OUTPUT, None
        text = _on_lines(ending.describe(self._code), str(writes), printed and f"It printed:\n{printed}")
        return text, failure


def _on_lines(*texts: str) -> str:
    *others, last = [text for text in texts if text] or [""]
    return "".join(text if text.endswith("\n") else f"{text}\n" for text in others) + last
