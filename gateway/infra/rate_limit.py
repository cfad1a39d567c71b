"""Rate limits."""

import time
from collections import OrderedDict

_MAX_TRACKED = 50_000


class RateLimiter:
    """A token bucket for each key: a minute's worth at once, refilled evenly."""

    def __init__(self) -> None:
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()  # left and when; stalest first

    def try_acquire(self, key: str, per_minute: int, now: float | None = None) -> float:
        """Take one turn and return 0, or else return the seconds until there is one."""
        now = time.monotonic() if now is None else now
        left, then = self._buckets.pop(key, (per_minute, now))
        left = min(per_minute, left + (now - then) * per_minute / 60)
        self._buckets[key] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > _MAX_TRACKED:
            self._buckets.popitem(last=False)
        return 0 if left >= 1 else (1 - left) * 60 / per_minute
