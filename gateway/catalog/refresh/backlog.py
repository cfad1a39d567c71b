"""Paces the reading of personal listings, of which thousands can be due at once."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

_READ_SECONDS, _ENTRY_SECONDS = 0.005, 0.000025
"""The time that is set aside for one read, and for each entry that it is expected to bring."""
_BURST_SECONDS = 0.1


@dataclass(slots=True)
class Due:
    """What is to be read of one personal listing."""

    kinds: set[str] = field(default_factory=set)
    wait: float = 0
    """How long clients' lists wait for it, once it has begun. With 0, calls do not wait either."""


class Backlog:
    """Starts reads at a steady rate, oldest first. It waits for none, so a hung server delays no other."""

    def __init__(self, start: Callable[[str, str, Due], int]) -> None:
        """`start` begins to read a server's lists for an owner, and returns how many entries it expects."""
        self._start = start
        self._due: OrderedDict[tuple[str, str], Due] = OrderedDict()
        self._booked_until = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def add(self, server: str, owner: str, kinds: Collection[str], wait: float) -> None:
        due = self._due.setdefault((server, owner), Due())
        due.kinds.update(kinds)
        due.wait = max(due.wait, wait)
        if self._timer is None:
            self._advance()

    def find(self, server: str, owner: str) -> Due | None:
        return self._due.get((server, owner))

    def take(self, server: str, owner: str) -> Due | None:
        return self._due.pop((server, owner), None)

    def _advance(self) -> None:
        self._timer, now = None, time.monotonic()
        while self._due and self._booked_until <= now + _BURST_SECONDS:
            (server, owner), due = self._due.popitem(last=False)
            seconds = _READ_SECONDS + _ENTRY_SECONDS * self._start(server, owner, due)
            self._booked_until = max(self._booked_until, now) + seconds
        if self._due:
            delay = self._booked_until - now - _BURST_SECONDS
            self._timer = asyncio.get_running_loop().call_later(max(delay, 0.001), self._advance)

    def close(self) -> None:
        self._due.clear()
        if self._timer:
            self._timer.cancel()
