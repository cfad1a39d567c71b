"""The audit records that wait to be written, in bounded memory that people share."""

from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import count

from gateway.access.audit.records import AuditRecord, clip_texts, omit_payloads, payload_bytes

_RECORD_BYTES = 600


def _size(record: AuditRecord) -> int:
    return _RECORD_BYTES + clip_texts(record) + payload_bytes(record)


@dataclass(slots=True)
class _Entry:
    number: int
    record: AuditRecord
    size: int


@dataclass(slots=True)
class _Queue:
    """One person's records, oldest first."""

    entries: deque[_Entry] = field(default_factory=deque)
    with_payloads: deque[_Entry] = field(default_factory=deque)
    size: int = 0


class Backlog:
    """When it is full, whoever holds the most loses arguments and results, and then whole records.

    Records without a user, such as strangers' refusals, count as one person's.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._queues: dict[str | None, _Queue] = {}  # in the order of their turns
        self._numbers = count()
        self._count = self._size = 0
        self.dropped: Counter[str | None] = Counter()
        """How many of each person's records were dropped since the last `take`."""

    def __len__(self) -> int:
        return self._count

    def add(self, record: AuditRecord) -> None:
        entry = _Entry(next(self._numbers), record, _size(record))
        queue = self._queues.get(record.user) or self._queues.setdefault(record.user, _Queue())
        queue.entries.append(entry)
        if record.arguments or record.result:
            queue.with_payloads.append(entry)
        self._count += 1
        self._resize(queue, entry.size)
        while self._size > self._max_bytes:
            self._shrink(max(self._queues, key=lambda user: self._queues[user].size))

    def _resize(self, queue: _Queue, change: int) -> None:
        queue.size += change
        self._size += change

    def _shrink(self, user: str | None) -> None:
        queue = self._queues[user]
        if queue.with_payloads:
            self._omit_newest_payloads(queue)
            return
        self._resize(queue, -queue.entries.pop().size)
        self._count -= 1
        self.dropped[user] += 1
        if not queue.entries:
            del self._queues[user]

    def _omit_newest_payloads(self, queue: _Queue) -> None:
        entry = queue.with_payloads.pop()
        omit_payloads(entry.record)
        before, entry.size = entry.size, _size(entry.record)
        self._resize(queue, entry.size - before)

    def omit_payloads(self) -> None:
        for queue in self._queues.values():
            while queue.with_payloads:
                self._omit_newest_payloads(queue)

    def take(self, max_count: int, max_payload_bytes: int) -> list[AuditRecord]:
        """Remove a batch, for which people take turns. An `audit gap` follows for each who lost records."""
        taken: list[_Entry] = []
        while self._queues and len(taken) < max_count and max_payload_bytes > 0:
            user = next(iter(self._queues))
            queue = self._queues.pop(user)
            taken.append(entry := queue.entries.popleft())
            if queue.with_payloads and queue.with_payloads[0] is entry:
                queue.with_payloads.popleft()
            if queue.entries:
                self._queues[user] = queue
            self._resize(queue, -entry.size)
            max_payload_bytes -= payload_bytes(entry.record)
        self._count -= len(taken)
        batch = [entry.record for entry in sorted(taken, key=lambda entry: entry.number)]
        for user, lost in self.dropped.items():
            batch.append(
                AuditRecord("admin", "audit gap", target=user, detail=f"{lost} records were dropped")
            )
        self.dropped.clear()
        return batch

    def records(self) -> list[AuditRecord]:
        return [entry.record for queue in self._queues.values() for entry in queue.entries]
