"""Paces the reading of personal listings, of which thousands can be due at once."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from adapters.tasks import Tasks
from gateway.infra.shares import Tally

READS_AT_ONCE = 8
"""For one server. Answers that come faster than they can be taken in would pile up in memory."""

_PATIENCE_SECONDS = 5.0  # after which a read no longer counts, so that a few that hang hold up no others
_READ_SECONDS, _ENTRY_SECONDS = 0.005, 0.000025
"""The time that is set aside for one read, and for each entry that it is expected to bring."""
_BURST_SECONDS = 0.1


@dataclass(slots=True)
class Due:
    """What is to be read of one personal listing."""

    kinds: set[str] = field(default_factory=set)
    wait: float = 0
    """How long clients' lists wait for it, once it has begun. With 0, calls do not wait either."""


@dataclass(frozen=True)
class Read:
    """A read that has begun."""

    expected_entries: int
    ended: Callable[[], Awaitable[object]]


class Backlog:
    """Starts reads at a steady rate. Each server has its own queue, so one that hangs delays no other."""

    def __init__(self, start: Callable[[str, str, Due], Read]) -> None:
        """`start` begins to read a server's lists for an owner."""
        self._start = start
        self._due: dict[str, OrderedDict[str, Due]] = {}  # by server, and then by owner, oldest first
        self._reading, self._tasks = Tally(), Tasks()
        self._booked_until = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, server: str, owner: str, kinds: Collection[str], wait: float) -> None:
        due = self._due.setdefault(server, OrderedDict()).setdefault(owner, Due())
        due.kinds.update(kinds)
        due.wait = max(due.wait, wait)
        self._advance()

    def find(self, server: str, owner: str) -> Due | None:
        return self._due[server].get(owner) if server in self._due else None

    def take(self, server: str, owner: str) -> Due | None:
        if due := self.find(server, owner):
            del self._due[server][owner]
            if not self._due[server]:
                del self._due[server]
        return due

    def _advance(self) -> None:
        while self._timer is None and (server := self._next_server()):
            if (delay := self._booked_until - (now := time.monotonic()) - _BURST_SECONDS) > 0:
                self._timer = asyncio.get_running_loop().call_later(max(delay, 0.001), self._resume)
                return
            owner, due = (queue := self._due.pop(server)).popitem(last=False)
            if queue:
                self._due[server] = queue  # behind the other servers
            read = self._start(server, owner, due)
            seconds = _READ_SECONDS + _ENTRY_SECONDS * read.expected_entries
            self._booked_until = max(self._booked_until, now) + seconds
            self._reading.add(server)
            self._tasks.spawn(self._follow(server, read))

    def _next_server(self) -> str | None:
        return next((server for server in self._due if self._reading.of(server) < READS_AT_ONCE), None)

    def _resume(self) -> None:
        self._timer = None
        self._advance()

    async def _follow(self, server: str, read: Read) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await read.ended()
        self._reading.remove(server)
        self._advance()

    async def close(self) -> None:
        self._due.clear()
        if self._timer:
            self._timer.cancel()
        await self._tasks.cancel()
