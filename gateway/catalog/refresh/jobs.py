"""The state of reading one server's lists: what is under way, when to try again, and who may wait."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from gateway.upstream.pool import Failure
from gateway.upstream.pool.supervisor import backoff

# A server that announces changes without end must not keep us busy, least of all with a long list.
_REST_SECONDS, _REST_PER_ENTRY = 0.05, 0.00005
_STORM_ATTEMPTS = 5
_STORM_REST_SECONDS = 1.0


class Job:
    """Reads one kind of list until it is current. A burst of requests causes one more attempt."""

    task: asyncio.Task[None]

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.wanted = asyncio.Event()
        """An event that is set if an attempt was requested since the latest one began."""
        self.attempted = asyncio.Event()
        """An event that is clear until a load has had its first attempt. Calls wait for it."""
        self.attempted.set()
        self.not_before = 0.0
        """The monotonic time until which the server has asked to be left alone."""
        self.entries = 0
        """The length of the list at the latest attempt."""
        self._in_a_row = 0
        self._awaited = asyncio.Event()
        self.settled = asyncio.Event()
        """An event that is set once the list is current, or an attempt has failed."""
        self._lists_wait_until: float | None = None

    @property
    def in_storm(self) -> bool:
        """Whether the list changes without a pause, so that it will never be current."""
        return self._in_a_row >= _STORM_ATTEMPTS

    def request(self, wait: float) -> None:
        """Ask for an attempt, for which clients' lists wait up to `wait` seconds."""
        # Lists share one deadline until an attempt succeeds, so a hung server cannot hold up every list.
        if wait and self._lists_wait_until is None:
            self._lists_wait_until = time.monotonic() + wait
        self.wanted.set()
        self.settled.clear()

    async def run(self, attempt: Callable[[], Awaitable[bool]], *, retry: bool) -> None:
        """Make attempts while any is wanted. With `retry`, one that returns False is repeated unasked."""
        failures = 0
        while self.wanted.is_set() or (failures and retry):
            self.wanted.clear()
            self._awaited.clear()
            failures = 0 if await attempt() else failures + 1
            self.attempted.set()
            if failures or not self.wanted.is_set():
                self.settled.set()
                self._lists_wait_until = 0 if failures else None
            if failures:
                await _wait(self.wanted, backoff(failures))
            self._in_a_row = 0 if failures else self._in_a_row + 1
            await self._rest()

    async def _rest(self) -> None:
        least = max(_REST_SECONDS, self.entries * _REST_PER_ENTRY)
        await asyncio.sleep(max(least, self.not_before - time.monotonic()))
        if self.in_storm:
            await _wait(self._awaited, _STORM_REST_SECONDS)

    def cancel(self) -> None:
        self.task.cancel()
        del self.task  # whose traceback will lead back here
        self.attempted.set()
        self.settled.set()

    async def wait_for_list(self) -> None:
        if not self.settled.is_set():
            self._awaited.set()
        await _wait(self.settled, (self._lists_wait_until or 0) - time.monotonic())

    async def wait_for_load(self, seconds: float) -> None:
        if not self.attempted.is_set():
            self._awaited.set()
        await _wait(self.attempted, seconds)


@dataclass(eq=False, slots=True)
class Source:
    """One server, as it is listed over one owner's connection."""

    server: str
    owner: str
    jobs: dict[str, Job] = field(default_factory=dict)
    """The jobs under way, by kind of list."""
    loaded_at: float | None = None
    """The monotonic time at which the listing's latest load began."""
    outdated: bool = False
    """Whether the listing still has the tools of former settings or credentials, and must not be cached."""
    is_stale: bool = False
    """Whether a reload has changed the server's settings since a personal listing was loaded."""
    failure: Failure | None = None
    """Why the tools could not be listed at the last attempt."""

    def cancel_jobs(self) -> None:
        while self.jobs:
            self.jobs.popitem()[1].cancel()


async def all_settled(jobs: list[Job]) -> None:
    for job in jobs:
        await job.settled.wait()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    if seconds > 0 and not event.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), seconds)
