"""Runs one script in a Monty process of its own, which has no files, network or environment."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module, resources
from typing import TYPE_CHECKING, Any, Literal, Protocol

import psutil

from adapters.tasks import first_of
from adapters.turns import in_turns, turn
from gateway.config.schema import ScriptsConfig
from gateway.pipeline.call import CallError
from gateway.pipeline.scripts import mistakes, output, source
from gateway.pipeline.scripts.mistakes import ScriptFailed

if TYPE_CHECKING:
    from pydantic_monty import AsyncMontySession, MontyError

logger = logging.getLogger(__name__)

Reply = tuple[Literal["value", "page", "error", "stop"], str]
"""What `call` in the prelude makes a return value or an exception of.

A "page" is a value after one line of JSON, which has the arguments to change for the next page.
"""

_SCRIPT_FILE = "<python-input-1>"  # Monty numbers what it is fed, and the prelude comes first
_LOW_PRIORITY = 19 if os.name == "posix" else getattr(psutil, "IDLE_PRIORITY_CLASS", 0)
_SUSPENSIONS_PER_CALL, _OTHER_SUSPENSIONS = 4, 5_000  # such as sleeps


class Host(Protocol):
    """The gateway, as a script reaches it."""

    stopped: asyncio.Future[CallError]

    async def send(self, name: str, arguments: str) -> Reply: ...

    async def send_all(self, calls: list[tuple[str, str]], despite_errors: bool) -> list[Reply]: ...

    def stop(self, reason: CallError) -> None: ...

    def delivered(self) -> None:
        """Note that the script has taken the replies that were ready."""


@cache
def why_unavailable() -> str | None:
    """Return why this installation cannot run scripts, or None if it can."""
    try:
        import_module("pydantic_monty")
    except ImportError as error:
        fix = 'Install it beside Toolbooth, or set "scripts": {"enabled": false}.'
        return f"pydantic-monty cannot be imported ({error}). {fix}"
    return None


@cache
def _prelude() -> str:
    return resources.files(__package__).joinpath("prelude.py").read_text(encoding="utf-8")


def _lower_priority(process: psutil.Process) -> None:
    """On Linux, each thread has a priority of its own, and Monty interprets on its second."""
    for each in [psutil.Process(thread.id) for thread in process.threads()] if psutil.LINUX else [process]:
        each.nice(_LOW_PRIORITY)


class Worker:
    def __init__(self, code: str, limits: ScriptsConfig, host: Host) -> None:
        self.printed = output.Printed(partial(host.stop, CallError("limited", output.TOO_LARGE)))
        self._code, self._limits, self._host = code, limits, host
        self._process: psutil.Process | None = None
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waits_at: int | None = None
        """The offset in the code of the latest `await` that waited for several things."""

    def cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            if self._process:
                return float(sum(self._process.cpu_times()[:2]))
        return 0.0

    async def run(self) -> str:
        """Return the last expression as JSON, or raise `ScriptFailed`. Cancelling this kills the process."""
        from pydantic_monty import AsyncMonty, MontyError, ResourceLimits

        await turn(len(self._code))
        self._code = await in_turns(source.prepared(self._code))
        limits = ResourceLimits(
            max_memory=self._limits.max_memory_bytes,
            max_suspensions=self._limits.max_calls * _SUSPENSIONS_PER_CALL + _OTHER_SUSPENSIONS,
            # Monty's clock of CPU time makes each call half again as dear, so `Scripts` watches that.
            # This ends a busy worker whose gateway has died.
            max_feed_duration_secs=2 * self._limits.timeout / 1000,
        )
        try:
            async with (
                AsyncMonty(min_processes=0, max_processes=1, max_checkouts_per_worker=1) as pool,
                pool.checkout(limits=limits, os_policy={"sleep": "call_host"}) as session,
            ):
                return await self._run_in(session)
        except MontyError as error:
            raise await self._failure(error) from None
        except (OSError, RuntimeError) as error:
            logger.warning("A script's worker did not start or answer: %s", error)
            raise ScriptFailed("The script's worker failed. The gateway's log has the cause.") from None
        finally:
            self._ended.set_result(None)

    async def _run_in(self, session: "AsyncMontySession") -> str:
        from pydantic_monty import AsyncFunctionSnapshot, AsyncFutureSnapshot, MontyComplete

        await session.feed_run(_prelude())  # after which the process has all its threads
        with suppress(psutil.Error):
            self._process = psutil.Process(session.worker_pid or 0)
            _lower_priority(self._process)
        outside: dict[str, Callable[..., object]] = {
            "_send_to_gateway": self._host.send,
            "_send_all_to_gateway": self._host.send_all,
        }
        step = await session.feed_start(
            self._code, external_lookup=outside, print_callback=self.printed.add, os=self._only_sleep
        )
        while not isinstance(step, MontyComplete):
            if isinstance(step, AsyncFutureSnapshot) and step.position.filename == _SCRIPT_FILE:
                self._waits_at = step.position.start
            takes_replies = isinstance(step, AsyncFutureSnapshot) or (
                isinstance(step, AsyncFunctionSnapshot) and step.allow_eager_await
            )
            step = await step.resume_auto()
            if takes_replies:
                self._host.delivered()
        forgotten = await session.feed_run("_first_unstarted()")
        if isinstance(forgotten, str):
            raise await in_turns(source.never_awaited(self._code, forgotten))
        if isinstance(forgotten, int):
            raise ScriptFailed(
                f"This did not run, because its `await` is missing. {mistakes.AWAIT}", forgotten
            )
        await asyncio.sleep(0)  # converting a large value is a long step, and so was receiving it
        return await in_turns(output.as_json(step.output, self._code))

    def _only_sleep(self, *, name: str, args: tuple[Any, ...], **_: object) -> object:
        """Answer what a script asks of the operating system. Monty refuses what is not handled."""
        from pydantic_monty import NOT_HANDLED

        return self._sleep(args[0]) if name in ("asyncio.sleep", "time.sleep") else NOT_HANDLED

    async def _sleep(self, seconds: float) -> None:
        """Sleep no longer than the script lives, since Monty cancels nothing that it has started here."""
        await first_of(self._ended, self._host.stopped, timeout=seconds)
        if self._host.stopped.done():
            raise RuntimeError("The script is stopped.")  # the traceback then says where it slept

    async def _failure(self, error: "MontyError") -> ScriptFailed:
        from pydantic_monty import MontyRuntimeError, MontySyntaxError

        if not isinstance(error, MontyRuntimeError | MontySyntaxError):
            logger.warning("A script's worker crashed: %.300s", error)
            return ScriptFailed("The script's worker crashed. Try again, with less data or nesting.")
        lines = [frame.line for frame in error.traceback() if frame.filename == _SCRIPT_FILE]
        if not lines and error.traceback() and self._waits_at is not None:
            lines = [source.line_at(self._code, self._waits_at)]  # a gathered call has only its own frames
        if lines and self._host.stopped.done():
            lines = [await in_turns(source.stopped_at(self._code, lines[-1]))]
        cause = mistakes.with_remedy(error.display("type-msg"), self._limits)
        return ScriptFailed(cause, lines[-1] if lines else None)
