"""Writes audit records in background batches, so that no call waits for the database."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress

from adapters.tasks import Tasks
from gateway.access.audit.records import AuditRecord, as_row
from gateway.config.current import CurrentConfig
from gateway.store import Store, StoreError

logger = logging.getLogger(__name__)

MAX_WAITING_BYTES = 64 << 20
"""The most memory for records that wait out a database outage. Further ones are counted and dropped."""

_RECORD_BYTES = 600
_BATCH = 1_000
_FLUSH_SECONDS = 0.25  # a kill loses this interval plus two writes, which must stay under a second
_ROLLUP_SECONDS, _LONGEST_ROLLUP_SECONDS = 5.0, 20.0
_ROLLUP_SHARE = 0.01
_ROLLUP_REST_SECONDS = 0.11  # SQLite's other writers retry every 0.1 s
_DAY_SECONDS = 86_400


def _size(record: AuditRecord) -> int:
    return _RECORD_BYTES + len(record.arguments or b"") + len(record.result or b"")


def rest_after_rollup(seconds: float) -> float:
    """Return the pause after a rollup that took `seconds`.

    A rollup's cost depends on how many totals change, so a large team's rows are cheaper in bigger batches.
    """
    return min(max(seconds / _ROLLUP_SHARE, _ROLLUP_SECONDS), _LONGEST_ROLLUP_SECONDS)


class AuditWriter:
    def __init__(self, current: CurrentConfig, store: Store, secrets: Callable[[], Collection[str]]) -> None:
        self._current, self._store, self._secrets = current, store, secrets
        self._waiting: deque[AuditRecord] = deque()
        self._waiting_bytes = self._dropped = 0
        self._failing = False
        self._closing, self._has_work = asyncio.Event(), asyncio.Event()
        self._flushing = asyncio.Lock()
        self._rolling_up = asyncio.Lock()
        self._tasks = Tasks()

    def record(self, record: AuditRecord) -> None:
        if self._waiting_bytes > MAX_WAITING_BYTES:
            self._dropped += 1
        else:
            self._has_work.set()
            self._waiting.append(record)
            self._waiting_bytes += _size(record)

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def start(self) -> None:
        self._tasks.spawn(self._keep_writing())
        self._tasks.spawn(self._keep_rolling_up())

    async def _is_open_after(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), seconds)
        return not self._closing.is_set()

    async def _keep_writing(self) -> None:
        while await self._has_work.wait() and await self._is_open_after(_FLUSH_SECONDS):
            await self.flush()
            if not self._waiting and not self._closing.is_set():
                self._has_work.clear()

    async def _keep_rolling_up(self) -> None:
        rest = _ROLLUP_SECONDS
        while await self._is_open_after(rest):
            is_behind, started = False, time.monotonic()
            with suppress(StoreError):  # flush reports an outage
                is_behind = await self._roll_up()
            rest = _ROLLUP_REST_SECONDS if is_behind else rest_after_rollup(time.monotonic() - started)

    async def _roll_up(self) -> bool:
        async with self._rolling_up:
            return await asyncio.to_thread(self._store.rollups.catch_up)

    async def settle(self) -> None:
        """Flush, and roll up one batch, so that reports include this process's calls. Raises `StoreError`."""
        await self.flush()
        await self._roll_up()

    async def flush(self) -> None:
        """Write the records that are queued now. Including later ones would never end under load."""
        async with self._flushing:
            left = len(self._waiting)
            while left:
                batch = [self._waiting.popleft() for _ in range(min(_BATCH, left))]
                left -= len(batch)
                try:
                    await asyncio.to_thread(
                        self._write, batch, sorted(self._secrets(), key=len, reverse=True)
                    )
                except StoreError as error:
                    self._waiting.extendleft(reversed(batch))
                    if not self._failing:
                        logger.error("Audit records are kept in memory until the database answers. %s", error)
                    self._failing = True
                    return
                self._failing = False
                self._waiting_bytes -= sum(map(_size, batch))
                if self._dropped and self._waiting_bytes <= MAX_WAITING_BYTES:
                    dropped, self._dropped = self._dropped, 0
                    self.record(AuditRecord("admin", "audit gap", detail=f"{dropped} records were dropped"))
                    left = len(self._waiting)

    def _write(self, batch: list[AuditRecord], secrets: list[str]) -> None:
        self._store.audit.add([as_row(record, secrets) for record in batch])

    async def expire(self) -> None:
        """Delete the records and rollups that are past their retention. Raises `StoreError`."""
        before = time.time() - self._current.config.audit.retention_days * _DAY_SECONDS
        while await asyncio.to_thread(self._store.audit.delete_before, before):
            pass
        await asyncio.to_thread(self._store.rollups.delete_before, before)

    async def close(self) -> None:
        self._closing.set()
        self._has_work.set()
        await self._tasks.join()
        await self.flush()
        if lost := len(self._waiting) + self._dropped:
            logger.error("%d audit records could not be written", lost)
