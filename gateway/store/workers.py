"""The threads on which a running gateway waits for its database.

asyncio's default executor would not do. It also serves DNS lookups, takes jobs in the order of arrival, and
makes the process wait at exit for a thread that is stuck.
"""

import asyncio
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

from gateway.store.errors import StoreError

T = TypeVar("T")
Args = TypeVarTuple("Args")

_IDLE_SECONDS = 10.0


class Workers:
    """Runs blocking jobs on a few daemon threads. Owners take turns, and none gets over half the threads."""

    def __init__(self, name: str, threads: int, seconds: float) -> None:
        """`seconds` bounds a caller's wait, in the queue and for the job together."""
        self._name, self._most, self._seconds = name, threads, seconds
        self._changed = threading.Condition()
        self._queues: dict[str, OrderedDict[Future[Any], Callable[[], Any]]] = {}  # in the order of turns
        self._running: Counter[str] = Counter()
        self._threads = 0
        self._waits: set[asyncio.Timeout] = set()
        self._closes_at = float("inf")

    async def run(self, job: Callable[[*Args], T], /, *args: *Args, owner: str = "") -> T:
        """Run a job for `owner`, such as a person. Raises `StoreError` if it takes too long.

        A job whose caller has left does not start. One that has started runs on, and may still commit.
        """
        now = asyncio.get_running_loop().time()
        if now < self._closes_at:
            wait = asyncio.timeout_at(min(now + self._seconds, self._closes_at))
            future = self._submit(owner, partial(job, *args))
            try:
                async with wait:
                    self._waits.add(wait)
                    return await asyncio.wrap_future(future)
            except TimeoutError:
                if not wait.expired():
                    raise
            finally:
                self._waits.discard(wait)
                self._withdraw(owner, future)
        if now + self._seconds > self._closes_at:
            raise StoreError("The database did not answer before the gateway stopped.")
        raise StoreError(
            f"The database did not answer within {self._seconds:g} s. It is locked or overloaded."
        )

    def close_in(self, seconds: float) -> None:
        """After this time every wait fails at once, so that a stuck database cannot hold up shutdown."""
        self._closes_at = asyncio.get_running_loop().time() + seconds
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(min(wait.when() or self._closes_at, self._closes_at))

    def _submit(self, owner: str, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            self._queues.setdefault(owner, OrderedDict())[future] = job
            if self._threads < self._most and self._threads < self._running.total() + self._queued():
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._threads += 1
            self._changed.notify()
        return future

    def _queued(self) -> int:
        return sum(map(len, self._queues.values()))

    def _withdraw(self, owner: str, future: Future[Any]) -> None:
        with self._changed:
            if (queue := self._queues.get(owner)) and queue.pop(future, None) and not queue:
                del self._queues[owner]

    def _take(self) -> tuple[str, Future[Any], Callable[[], Any]] | None:
        share = max(1, self._most // 2)
        if (owner := next((each for each in self._queues if self._running[each] < share), None)) is None:
            return None
        queue = self._queues.pop(owner)
        future, job = queue.popitem(last=False)
        if queue:
            self._queues[owner] = queue
        self._running[owner] += 1
        return owner, future, job

    def _work(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._changed:
            if (taken := self._changed.wait_for(self._take, _IDLE_SECONDS)) is None:
                self._threads -= 1
                return False
        owner, future, job = taken
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
        with self._changed:
            self._running -= Counter([owner])
            self._changed.notify()
        return True
