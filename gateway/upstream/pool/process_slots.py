"""Counts the child processes that exist, from before each is launched until it has exited."""

import asyncio
from collections import deque

from adapters.protocol.errors import UpstreamError

_WAIT_SECONDS = 10.0  # ending a child takes at most three


class ProcessSlots:
    """A semaphore whose size a reload can change. The longest waiter gets the next slot."""

    def __init__(self) -> None:
        self.taken = 0
        self._limit, self._setting = 0, ""
        self._waiters: deque[asyncio.Future[None]] = deque()

    def configure(self, limit: int, setting: str) -> None:
        self._limit, self._setting = limit, setting
        self._hand_out()

    @property
    def has_waiters(self) -> bool:
        return bool(self._waiters)

    async def acquire(self) -> None:
        """Take a slot. This waits for a child that is being ended, but not for long."""
        self._waiters.append(granted := asyncio.get_running_loop().create_future())
        self._hand_out()
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                await asyncio.shield(granted)
        except BaseException as error:
            if granted.done():
                self.release()
            else:
                self._waiters.remove(granted)
            if isinstance(error, TimeoutError):
                text = f"all {self._limit} processes of the gateway are still running ({self._setting})"
                raise UpstreamError(text) from None
            raise

    def release(self) -> None:
        self.taken -= 1
        self._hand_out()

    def _hand_out(self) -> None:
        while self._waiters and self.taken < self._limit:
            self.taken += 1
            self._waiters.popleft().set_result(None)
