"""Shares the event loop between long work and everything else.

A thread would not help, since a decoder or a pattern keeps the interpreter's lock until it is done. So long
work is a generator that yields after each short step, and `in_turns` runs the steps between other callbacks.
"""

import asyncio
import time
from collections import deque
from collections.abc import Generator, Hashable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Work = Generator[None, None, T]

SMALL_BYTES = 2048
"""The size of a message up to which its work needs no turn."""
CHORE = 16_384
"""The size that a chore counts as: opening or closing a connection, or taking in a piece of a body."""

worker: ContextVar[Hashable] = ContextVar("worker", default=None)
"""Whose work the task does. Workers take turns, however many tasks each has."""

_ROUND_SECONDS, _ROUND_BYTES = 0.005, 32_768
_MOMENT_SECONDS = 0.0002
_PASSES = 3
"""The passes of the loop that a round lasts, so that it includes the tasks that its work starts or wakes."""
_LONG_SECONDS, _LONGEST_REST_SECONDS = 0.02, 0.05


class _Rounds:
    """The rounds of long work on one loop, for as long as there is such work."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}
        self._begin()

    def _begin(self) -> None:
        self._began, self._bytes = time.monotonic(), 0
        self._loop.call_soon(self._passed, _PASSES - 1)

    async def take(self, size: int, whose: Hashable) -> None:
        if self._bytes >= _ROUND_BYTES or time.monotonic() - self._began >= _ROUND_SECONDS:
            granted = self._loop.create_future()
            self._waiting.setdefault(whose, deque()).append(granted)
            await granted
        self._bytes += size

    def _passed(self, passes_left: int) -> None:
        if passes_left:
            self._loop.call_soon(self._passed, passes_left - 1)
        elif self._waiting and (seconds := time.monotonic() - self._began) > _LONG_SECONDS:
            # Some steps cannot be split. The rest keeps one small call from meeting several of them.
            self._loop.call_later(min(seconds / 2, _LONGEST_REST_SECONDS), self._next)
        else:
            self._next()

    def _next(self) -> None:
        while self._waiting:
            queue = self._waiting.pop(name := next(iter(self._waiting)))
            granted = queue.popleft()
            if queue:
                self._waiting[name] = queue
            if not granted.done():
                granted.set_result(None)
                self._begin()
                return
        del _rounds[self._loop]


_rounds: dict[asyncio.AbstractEventLoop, _Rounds] = {}


async def turn(size: int = 0, whose: Hashable = None) -> None:
    """Wait until the loop has time for a step, in the queue of `whose` or else of the task's `worker`.

    `size` stands for work that the step leaves to other tasks: the bytes of a message, or `CHORE`.
    """
    if (rounds := _rounds.get(loop := asyncio.get_running_loop())) is None:
        rounds = _rounds[loop] = _Rounds(loop)
    await rounds.take(size, whose or worker.get())


async def in_turns(work: Work[T]) -> T:
    """Do the work, and wait for a turn at a yield whenever it has run for a moment.

    Brief work takes no turn, so a loop over many pieces of work must take its own.
    """
    try:
        while True:
            until = time.monotonic() + _MOMENT_SECONDS
            next(work)
            while time.monotonic() < until:
                next(work)
            await turn()
    except StopIteration as stop:
        result: T = stop.value
        return result
    finally:
        work.close()


def at_once(work: Work[T]) -> T:
    """Do the work without a pause: off the loop, or where it is known to be short."""
    try:
        while True:
            next(work)
    except StopIteration as stop:
        result: T = stop.value
        return result


def with_rests(work: Work[T]) -> T:
    """Do the work on a thread, and rest at each yield.

    A busy thread keeps the interpreter's lock for 5 ms each time that the loop makes a system call.
    """
    try:
        while True:
            next(work)
            time.sleep(_MOMENT_SECONDS)
    except StopIteration as stop:
        result: T = stop.value
        return result
