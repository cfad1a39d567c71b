"""Finds the list requests that crash a server, so that reading its lists does not keep it out of service."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from adapters.client.connection import Connection
from adapters.protocol.errors import NotDelivered

_ENOUGH = 2


class Crashes:
    """Counts, for one server, how often in a row its connection has ended during each list request."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._turn = asyncio.Lock()

    def is_fatal(self, method: str) -> bool:
        return self._counts[method] >= _ENOUGH

    @asynccontextmanager
    async def watching(self, connection: Connection, method: str) -> AsyncIterator[None]:
        """Wrap a list request. After a crash they take turns, which shows the one that is to blame."""
        async with self._turn if self._counts else nullcontext():
            was_open = not connection.failure.done()
            try:
                yield
            finally:
                if not connection.failure.done():
                    del self._counts[method]
                elif was_open and not isinstance(connection.failure.result(), NotDelivered):
                    self._counts[method] += 1
