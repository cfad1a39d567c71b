"""A copy in memory of a table that is polled."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from sqlalchemy import ColumnElement, Row, bindparam, func, select, true

from gateway.store.database import Database

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_OVERLAP_SECONDS = 2.0


class Mirror(Generic[K, V]):
    """Follows a table by a checksum, and reads little more than the rows that are new.

    A cursor alone would miss rows, since transactions commit out of order and replicas' clocks differ. So
    if the newest rows do not explain the checksum, as after a deletion, all rows are read.
    """

    def __init__(
        self,
        database: Database,
        columns: Sequence[ColumnElement[Any]],
        time: ColumnElement[float],
        stamp: ColumnElement[int],
        entry_in: Callable[[Row[Any]], tuple[K, V]],
    ) -> None:
        """`time` is later in newer rows, and `stamp` is a number that differs between rows and versions."""
        self._database, self._entry_in = database, entry_in
        self._checksum = select(func.count(), func.coalesce(func.sum(stamp), 0))
        self._all = select(*columns, time.label("mirrored_time"), stamp.label("mirrored_stamp"))
        # With the checksum, since rows can be added between two queries.
        sums = self._checksum.subquery()
        self._newer = self._all.add_columns(*sums.c).join(sums, true()).where(time > bindparam("after"))
        self._entries: dict[K, V] = {}
        self._stamps: dict[K, int] = {}
        self._known, self._newest = (0, 0), 0.0
        self._lock = threading.Lock()

    def read(self) -> Mapping[K, V]:
        """The table as it is now. A change makes a new mapping, so an old one is a snapshot."""
        with self._lock:
            [checksum] = self._database.rows(self._checksum)
            if checksum == self._known:
                return self._entries
            newer = self._database.rows(self._newer, {"after": self._newest - _OVERLAP_SECONDS})
            self._add(newer)
            if not newer or newer[0][-2:] != self._known:
                rows = self._database.rows(self._all)
                self._entries, self._stamps, self._newest = {}, {}, 0.0
                self._add(rows)
            return self._entries

    def _add(self, rows: Sequence[Row[Any]]) -> None:
        entries = dict(self._entries)
        for row in rows:
            key, entries[key] = self._entry_in(row)
            self._stamps[key], self._newest = row.mirrored_stamp, max(self._newest, row.mirrored_time)
        self._entries, self._known = entries, (len(entries), sum(self._stamps.values()))
