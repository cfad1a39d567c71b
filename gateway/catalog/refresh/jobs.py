"""When a list is read: once for a burst of requests, again after a failure, and who may wait for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from adapters.tasks import Tasks
from gateway.upstream.pool.supervisor import backoff

_REST_SECONDS = 0.05  # a server that announces changes without end must not keep us busy


@dataclass(eq=False)
class Job:
    """Reads one kind of list from one link, again and again until it is current."""

    server: str
    owner: str
    kind: str
    wanted: asyncio.Event = field(default_factory=asyncio.Event)
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the latest attempt has ended, however it ended."""
    lists_wait_until: float | None = None
    first_attempt: asyncio.Event | None = None
    """For a server that has never been listed as it is configured now: calls wait for this."""
    task: asyncio.Task[None] | None = None


class Jobs:
    def __init__(self, attempt: Callable[[Job], Awaitable[bool]], shared_owner: str) -> None:
        """`attempt` says whether it succeeded. Only the jobs of `shared_owner` are retried unasked."""
        self._attempt, self._shared_owner = attempt, shared_owner
        self._jobs: dict[tuple[str, str, str], Job] = {}
        self._tasks = Tasks()

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._jobs.values()))

    def get(self, server: str, owner: str, kind: str) -> Job | None:
        return self._jobs.get((server, owner, kind))

    def want(self, server: str, owner: str, kind: str, wait: float) -> Job:
        """`wait` is for how many seconds a client's list waits for it."""
        job = self._jobs.setdefault((server, owner, kind), Job(server, owner, kind))
        # One wait until it has succeeded: a server that hangs must not hold up every list.
        if wait and job.lists_wait_until is None:
            job.lists_wait_until = time.monotonic() + wait
        job.wanted.set()
        job.settled.clear()
        job.task = job.task or self._tasks.spawn(self._run(job))
        return job

    async def _run(self, job: Job) -> None:
        failures = 0
        while job.wanted.is_set() or (failures and job.owner == self._shared_owner):
            job.wanted.clear()
            failures = 0 if await self._attempt(job) else failures + 1
            if job.first_attempt:
                job.first_attempt.set()
            if failures or not job.wanted.is_set():
                job.settled.set()
                job.lists_wait_until = 0 if failures else None
            if failures:
                with suppress(TimeoutError):
                    await asyncio.wait_for(job.wanted.wait(), backoff(failures))
            await asyncio.sleep(_REST_SECONDS)
        del self._jobs[job.server, job.owner, job.kind]

    def drop(self, server: str | None = None, owner: str | None = None) -> None:
        """None stands for any."""
        for job in self:
            if server in (None, job.server) and owner in (None, job.owner):
                del self._jobs[job.server, job.owner, job.kind]
                job.settled.set()
                if job.first_attempt:
                    job.first_attempt.set()
                if job.task:
                    job.task.cancel()

    async def close(self) -> None:
        self.drop()
        await self._tasks.cancel()


async def wait_for(jobs: Iterable[Job]) -> None:
    for job in list(jobs):
        seconds = (job.lists_wait_until or 0) - time.monotonic()
        if seconds > 0 and not job.settled.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(job.settled.wait(), seconds)
