"""Counts the bytes of large messages against `limits.maxBufferedBytes`, and makes those who hold many wait.

Room is taken for a whole message before it is read, so nobody waits while holding half of one.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from adapters import turns
from adapters.tasks import first_of
from adapters.transports.room import UNCOUNTED_BYTES, NoRoom
from gateway.infra.shares import Tally, has_used_share

REQUEST_WAIT_SECONDS = 30.0
RESULT_WAIT_SECONDS = 120.0
NOT_READING_SECONDS = 5.0
"""After this long without reading, a person's further results are dropped rather than kept waiting."""

_UNASKED_PART = 512
"""While there is plenty of room, a result of up to this part of the limit is read without asking."""

Kind = Literal["request", "result"]


@dataclass(slots=True, eq=False)
class Hold:
    """The room for one message."""

    buffers: "Buffers"
    kind: Kind
    person: str | None
    server: str | None
    """The server from which the message is being read."""
    size: int = 0
    own: Callable[[], int] = int
    """The bytes of earlier answers in the same batch, which wait for this one."""

    def resize(self, size: int) -> None:
        self.buffers.count(self, size - self.size)
        self.size = size

    def release(self) -> None:
        self.resize(0)


@dataclass(slots=True, eq=False)
class _Waiter:
    hold: Hold
    size: int
    granted: asyncio.Future[None]


class Buffers:
    def __init__(self, limit: Callable[[], int]) -> None:
        self.limit = limit
        self._people, self._servers, self._kinds = Tally(), Tally(), Tally()
        self.reading: dict[str, set[Holdings]] = {}
        """By person, the requests whose large responses are being written."""
        self._waiters: list[_Waiter] = []
        self._is_waking = False

    @property
    def total(self) -> int:
        return self._people.total

    def held_by(self, person: str | None, kind: Kind) -> int:
        return self._people.of((person, kind))

    def count(self, hold: Hold, change: int) -> None:
        holders = (
            (self._people, (hold.person, hold.kind)),
            (self._servers, hold.server),
            (self._kinds, hold.kind),
        )
        for tally, holder in holders:
            tally.remove(holder, -change)  # which forgets a holder who has nothing left
        if change < 0 and self._waiters and not self._is_waking:
            self._is_waking = True  # later, since the bytes may be about to pass to another hold
            asyncio.get_running_loop().call_soon(self._wake)

    def _fits(self, hold: Hold, size: int) -> bool:
        """Whether a message may be read now. Half of the limit is kept for people who hold nothing."""
        limit, total = self.limit(), self.total
        if not self._kinds.of(hold.kind):
            return True  # requests keep their room until they have results, so neither may shut the other out
        if hold.server and has_used_share(self._servers.of(hold.server), total, limit):
            return False
        if hold.person and (held := self.held_by(hold.person, hold.kind)):
            if held == hold.own():
                return not has_used_share(held, total, limit)
            return total + size <= limit // 2
        return total < limit

    async def take(self, hold: Hold, size: int, is_in_vain: Callable[[], bool] = bool) -> Hold:
        """Wait for room, and return `hold` with that size. Raises `NoRoom`."""
        if self._fits(hold, size):
            hold.resize(size)
            return hold
        waiter = _Waiter(hold, size, asyncio.get_running_loop().create_future())
        ends = time.monotonic() + (REQUEST_WAIT_SECONDS if hold.kind == "request" else RESULT_WAIT_SECONDS)
        self._waiters.append(waiter)
        try:
            while not waiter.granted.done() and not is_in_vain() and (left := ends - time.monotonic()) > 0:
                await first_of(waiter.granted, timeout=min(left, NOT_READING_SECONDS / 5))
        except asyncio.CancelledError:
            hold.release()
            raise
        finally:
            self._waiters.remove(waiter)
        if not hold.size:
            raise self.refusal()
        return hold

    def _wake(self) -> None:
        self._is_waking = False
        for waiter in sorted(self._waiters, key=lambda w: self.held_by(w.hold.person, w.hold.kind)):
            if not waiter.granted.done() and self._fits(waiter.hold, waiter.size):
                waiter.hold.resize(waiter.size)
                waiter.granted.set_result(None)

    def refusal(self) -> NoRoom:
        return NoRoom(f"{self.limit():,} bytes (limits.maxBufferedBytes)")


_current: ContextVar["Holdings | None"] = ContextVar("holdings", default=None)


class Holdings:
    """What one HTTP request holds until its response is written. The tasks that it starts find it here."""

    __slots__ = ("_holds", "_is_open", "_last_write", "_tokens", "buffers", "person")

    def __init__(self, buffers: Buffers, person: str) -> None:
        """The task that makes this must `close` it."""
        self.buffers, self.person = buffers, person
        self._holds: list[Hold] = []
        self._is_open, self._last_write = True, 0.0
        self._tokens = _current.set(self), turns.worker.set(person)

    @staticmethod
    def current() -> "Holdings | None":
        return _current.get()

    def close(self) -> None:
        _current.reset(self._tokens[0])
        turns.worker.reset(self._tokens[1])
        self._is_open = False
        while self._holds:
            self._holds.pop().release()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Note that the client has yet to take a piece of a large response."""
        self._last_write = time.monotonic()
        (theirs := self.buffers.reading.setdefault(self.person, set())).add(self)
        try:
            yield
        finally:
            theirs.remove(self)
            if not theirs:
                del self.buffers.reading[self.person]

    async def take_for_body(self, size: int) -> Hold:
        self._holds.append(hold := Hold(self.buffers, "request", self.person, None))
        return await self.buffers.take(hold, size)

    def keep(self, size: int, *, had_room: bool) -> Hold:
        """Count a message that waits for the client. Raises `NoRoom` if the person has used their share."""
        buffers, hold = self.buffers, Hold(self.buffers, "result", self.person, None)
        held = buffers.held_by(self.person, "result")
        if not had_room and held and has_used_share(held, buffers.total, buffers.limit()):
            raise buffers.refusal()
        if self._is_open:
            hold.resize(size)
            self._holds = [*(each for each in self._holds if each.size), hold]
        return hold

    def waits_in_vain(self) -> bool:
        """Whether the person has stopped reading, or holds only earlier answers of this same batch."""
        if theirs := self.buffers.reading.get(self.person):
            return time.monotonic() - max(each._last_write for each in theirs) > NOT_READING_SECONDS
        return self.results() == self.buffers.held_by(self.person, "result") > 0

    def results(self) -> int:
        return sum(hold.size for hold in self._holds if hold.kind == "result")


@dataclass(slots=True)
class CallRoom:
    """The `Room` of one call to a server."""

    holdings: Holdings
    server: str

    @property
    def unasked_bytes(self) -> int:
        limit = (buffers := self.holdings.buffers).limit()
        return max(UNCOUNTED_BYTES, limit // _UNASKED_PART if buffers.total < limit // 2 else 0)

    async def reserve(self, size: int, *, for_caller: bool) -> Hold:
        holdings, buffers = self.holdings, self.holdings.buffers
        hold = Hold(
            buffers, "result", holdings.person if for_caller else None, self.server, own=holdings.results
        )
        size = min(size, buffers.limit() // 2 or 1)  # mostly a guess, which must not fill a low limit
        return await buffers.take(hold, size, holdings.waits_in_vain if for_caller else bool)

    def keep(self, size: int, *, had_room: bool) -> None:
        self.holdings.keep(size, had_room=had_room)
