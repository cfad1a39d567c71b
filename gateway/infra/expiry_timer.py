"""A timer that goes by the wall clock, as the expiry of a key or a token does."""

import asyncio
import time
from collections.abc import Callable


class ExpiryTimer:
    """Calls back once `time.time()` has reached `expires`, and never before.

    The loop's own timer can be early: uvloop rounds to milliseconds, and the clock can be set back.
    A client that is cut off for an expired credential must find that credential refused.
    """

    def __init__(self, expires: float, callback: Callable[[], None]) -> None:
        self._expires, self._callback = expires, callback
        self._wait()

    def cancel(self) -> None:
        self._timer.cancel()

    def _wait(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._expires - time.time(), self._check)

    def _check(self) -> None:
        if time.time() < self._expires:
            self._wait()
        else:
            self._callback()
