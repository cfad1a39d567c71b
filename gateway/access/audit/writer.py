"""Writes audit records in background batches, so that no call waits for the database."""

import asyncio
import itertools
import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from adapters.tasks import Tasks
from gateway.access.audit.backlog import Backlog
from gateway.access.audit.records import AuditRecord, as_row, payload_bytes
from gateway.config.current import CurrentConfig
from gateway.infra.outage import Outage
from gateway.infra.shared_run import SharedRun
from gateway.store import Store, StoreError, Workers

logger = logging.getLogger(__name__)

MAX_WAITING_BYTES = 64 << 20
"""The most memory for records that wait out a database outage. Further ones are counted and dropped."""

WRITE_SECONDS = 10.0
CLOSING_SECONDS = 6.0

_BATCH, _BATCH_PAYLOAD_BYTES = 1_000, 512 << 10
_SLOW_PAYLOAD_BYTES = 4_096
_FLUSH_SECONDS = 0.25  # a kill loses this interval plus two writes, which must stay under a second
_SETTLE_SECONDS = 7.0
_ROLLUP_SECONDS, _LONGEST_ROLLUP_SECONDS, _ROLLUP_WAIT_SECONDS = 5.0, 20.0, 60.0
_ROLLUP_SHARE = 0.01
_ROLLUP_REST_SECONDS = 0.11  # SQLite's other writers retry every 0.1 s
_DAY_SECONDS = 86_400
_NAMED_PEOPLE = 20


def rest_after_rollup(seconds: float) -> float:
    """Return the pause after a rollup that took `seconds`.

    A rollup's cost depends on how many totals change, so a large team's rows are cheaper in bigger batches.
    """
    return min(max(seconds / _ROLLUP_SHARE, _ROLLUP_SECONDS), _LONGEST_ROLLUP_SECONDS)


@dataclass
class _Batch:
    """Records that are written together. After a failure the same batch is tried again."""

    number: int
    records: list[AuditRecord]
    rows: list[dict[str, Any]] | None = None


def _describe(records: Sequence[AuditRecord]) -> str:
    times, people = [record.time for record in records], Counter(record.user for record in records)
    first, last = (datetime.fromtimestamp(at(times), UTC).isoformat(timespec="seconds") for at in (min, max))
    most = ", ".join(f"{count} of {user or 'nobody'}" for user, count in people.most_common(_NAMED_PEOPLE))
    return f"from {first} to {last}: {most}{', and more' if len(people) > _NAMED_PEOPLE else ''}"


class AuditWriter:
    def __init__(self, current: CurrentConfig, store: Store, secrets: Callable[[], Collection[str]]) -> None:
        self._current, self._store, self._secrets = current, store, secrets
        self._id, self._numbers = uuid.uuid4().hex, itertools.count(1)
        self._waiting = Backlog(MAX_WAITING_BYTES)
        self._batch: _Batch | None = None
        # An owner gets half of the threads, so one that is stuck on a dead connection leaves another.
        self._writers = Workers("audit", 4, WRITE_SECONDS)
        self._counters = Workers("rollups", 1, _ROLLUP_WAIT_SECONDS)
        self._cannot_write = Outage(logger, "Audit records are being written again.")
        self._cannot_count = Outage(logger, "The dashboard's totals are being updated again.")
        self._closing, self._has_work = threading.Event(), asyncio.Event()
        self._flushing = asyncio.Lock()
        self._settling = SharedRun(self._settle)
        self._tasks = Tasks()

    def record(self, record: AuditRecord) -> None:
        self._waiting.add(record)
        self._has_work.set()

    @property
    def backlog(self) -> int:
        return len(self._waiting) + (len(self._batch.records) if self._batch else 0)

    def start(self) -> None:
        self._tasks.spawn(self._keep_writing())
        self._tasks.spawn(self._keep_rolling_up())

    async def _keep_writing(self) -> None:
        while await self._has_work.wait():
            await asyncio.sleep(_FLUSH_SECONDS)
            await self.flush()
            if not self.backlog:
                self._has_work.clear()

    async def _keep_rolling_up(self) -> None:
        rest = _ROLLUP_SECONDS
        while True:
            await asyncio.sleep(rest)
            started = time.monotonic()
            is_behind = await self._roll_up()
            rest = _ROLLUP_REST_SECONDS if is_behind else rest_after_rollup(time.monotonic() - started)

    async def _roll_up(self) -> bool:
        try:
            is_behind = await self._counters.run(self._store.rollups.catch_up)
        except StoreError as error:
            self._cannot_count.failed(
                "The dashboard's totals are behind until the database answers. %s", error
            )
            return False
        self._cannot_count.succeeded()
        return is_behind

    async def settle(self) -> None:
        """Flush, and roll up one batch, so that a report includes this process's calls.

        If that fails or takes long, the report goes on without them.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECONDS):
                await self._settling.join()

    async def _settle(self) -> None:
        await self.flush()
        await self._roll_up()

    async def flush(self) -> None:
        """Write as many records as are queued now. Including later ones would never end under load."""
        async with self._flushing:
            left = self.backlog + len(self._waiting.dropped)
            while left > 0 and (batch := self._batch or self._next_batch()):
                self._batch = batch
                try:
                    await self._writers.run(
                        self._write, batch, sorted(self._secrets(), key=len, reverse=True)
                    )
                except StoreError as error:
                    text = "Audit records are kept in memory until the database answers. %d wait. %s"
                    self._cannot_write.failed(text, self.backlog, error)
                    return
                self._cannot_write.succeeded()
                self._batch, left = None, left - len(batch.records)

    def _next_batch(self) -> _Batch | None:
        records = self._waiting.take(_BATCH, _BATCH_PAYLOAD_BYTES)
        return _Batch(next(self._numbers), records) if records else None

    def _write(self, batch: _Batch, secrets: list[str]) -> None:
        if batch.rows is None:
            batch.rows = [self._redacted(record, secrets) for record in batch.records]
        self._store.audit.add(batch.rows, (self._id, batch.number))

    def _redacted(self, record: AuditRecord, secrets: list[str]) -> dict[str, Any]:
        if payload_bytes(record) < _SLOW_PAYLOAD_BYTES:
            return as_row(record, secrets)
        started = time.thread_time()
        row = as_row(record, secrets)
        # A pattern holds the GIL while it runs, so the event loop gets as long again.
        self._closing.wait(time.thread_time() - started)
        return row

    async def expire(self) -> None:
        """Delete the records and rollups that are past their retention. Raises `StoreError`."""
        before = time.time() - self._current.config.audit.retention_days * _DAY_SECONDS
        while await self._store.writing.run(self._store.audit.delete_before, before):
            pass
        await self._store.writing.run(self._store.rollups.delete_before, before)

    async def close(self) -> None:
        """Write what is left, in bounded time, and log what could not be written."""
        self._closing.set()
        await self._tasks.cancel()
        for _ in range(2):
            with suppress(TimeoutError):
                async with asyncio.timeout(CLOSING_SECONDS / 2):
                    await self.flush()
            self._waiting.omit_payloads()  # redacting them is what takes long, and the records matter more
        if self.backlog:
            tried = self._batch.records if self._batch else []
            logger.error(
                "%d audit records could not be written, %s. %d of them may be stored, but unconfirmed.",
                self.backlog + self._waiting.dropped.total(),
                _describe([*tried, *self._waiting.records()]),
                len(tried),
            )
