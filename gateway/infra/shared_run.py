"""Lets concurrent callers share one run of something that brings state up to date."""

import asyncio
from collections.abc import Awaitable, Callable


class SharedRun:
    """Runs `work` for one caller at a time. All who arrive during one run are served by the next."""

    def __init__(self, work: Callable[[], Awaitable[None]]) -> None:
        self._work = work
        self._lock = asyncio.Lock()
        self._begun = self._ended = 0
        self._error: Exception | None = None

    async def join(self) -> None:
        """Wait for a run that begins after this call, and raise what it raises."""
        begun_before = self._begun
        async with self._lock:
            if self._ended <= begun_before:
                self._begun += 1
                try:
                    await self._work()
                    self._error = None
                except Exception as error:
                    self._error = error
                self._ended = self._begun
            if self._error:
                raise self._error
