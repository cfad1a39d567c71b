"""Keeps count of the sessions in recent use that were ended to make room, for the operator to see."""

import logging
import math
import time
from collections import Counter, deque

logger = logging.getLogger(__name__)

_SHOWN_MINUTES = 60
_LOG_SECONDS = 60.0


class Evictions:
    def __init__(self) -> None:
        self.totals: Counter[tuple[str, str]] = Counter()
        """How many since the start, by server and by the setting that was reached."""
        self._minutes: deque[tuple[int, Counter[str]]] = deque(maxlen=_SHOWN_MINUTES)
        self._unlogged: Counter[str] = Counter()
        self._logged_at = -math.inf

    def count(self, server: str, setting: str) -> None:
        self.totals[server, setting] += 1
        if not self._minutes or self._minutes[-1][0] != _minute():
            self._minutes.append((_minute(), Counter()))
        self._minutes[-1][1][setting] += 1
        self._unlogged[setting] += 1
        self.log()

    def log(self) -> None:
        """Log those that have not been logged yet, at most once a minute."""
        if self._unlogged and time.monotonic() - self._logged_at >= _LOG_SECONDS:
            for setting, count in self._unlogged.items():
                logger.warning("%s. Raise %s.", ended(count), setting)
            self._unlogged.clear()
            self._logged_at = time.monotonic()

    def in_last_hour(self) -> Counter[str]:
        """How many, by the setting that was reached."""
        since = _minute() - _SHOWN_MINUTES
        return sum((counts for minute, counts in self._minutes if minute > since), Counter())


def ended(count: int) -> str:
    sessions = "1 session in recent use was" if count == 1 else f"{count:,} sessions in recent use were"
    return f"{sessions} ended to make room"


def _minute() -> int:
    return int(time.monotonic() // 60)
