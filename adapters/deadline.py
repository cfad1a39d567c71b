"""A time limit that can be paused, and that needs no timer of its own for a quick block.

Every call has three time limits. With `asyncio.timeout` in their place, a call takes 10 to 13% more CPU.
"""

import asyncio
from types import TracebackType

_TICK_SECONDS = 0.05
"""The interval of a timer that deadlines share. Most blocks end within two, and never need their own."""

_groups: dict[asyncio.AbstractEventLoop, set["Deadline"]] = {}
"""The deadlines that wait for the next tick of each loop."""


class Deadline:
    """Raises `TimeoutError` out of a `with` block that takes too long. None sets no limit."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._timer: asyncio.TimerHandle | None = None
        self._group: set[Deadline] | None = None
        self._expired = False
        self._pauses, self._ends = 0, 0.0

    def __enter__(self) -> "Deadline":
        task = asyncio.current_task()
        assert task is not None
        self._task, self._cancellations = task, task.cancelling()
        self._run()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._stop()
        self._seconds = None
        task = self._task
        del self._task  # a task that fails keeps its traceback, which can lead back here
        # A cancellation from elsewhere must not turn into a timeout.
        if self._expired and task.uncancel() <= self._cancellations and kind is asyncio.CancelledError:
            raise TimeoutError from error

    def pause(self) -> None:
        """Stop the clock until every `pause` has had its `resume`."""
        self._pauses += 1
        if self._timer or self._group:
            self._seconds = self._ends - self._task.get_loop().time()
            self._stop()

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self._run()

    def _run(self) -> None:
        if self._seconds is None:
            return
        self._ends, self._is_new = self._task.get_loop().time() + self._seconds, True
        self._wait(self._seconds)

    def _wait(self, seconds: float) -> None:
        """Wait for the next shared tick. If no more than a tick remains, set a timer instead."""
        loop = self._task.get_loop()
        if seconds <= _TICK_SECONDS:
            self._group, self._timer = None, loop.call_at(self._ends, self._expire)
            return
        if (group := _groups.get(loop)) is None:
            group = _groups[loop] = set()
            loop.call_later(_TICK_SECONDS, self._tick, loop)
        group.add(self)
        self._group = group

    @staticmethod
    def _tick(loop: asyncio.AbstractEventLoop) -> None:
        """Give a timer to each deadline that has waited a whole tick, and let the newer ones wait again."""
        for each in _groups.pop(loop):
            each._wait(each._ends - loop.time() if each._is_new else 0)
            each._is_new = False

    def _stop(self) -> None:
        if self._group:
            self._group.remove(self)
        elif self._timer:
            self._timer.cancel()
        self._group = self._timer = None

    def _expire(self) -> None:
        self._expired, self._timer, self._seconds = True, None, None
        self._task.cancel()
