import math
import time
from functools import lru_cache

_MAX_TRACKED = 50_000


class RateLimiter:
    """A token bucket for each key. It holds a minute's allowance, and refills evenly."""

    def __init__(self) -> None:
        # A bucket holds the tokens left and the time of that count. A new one is full.
        self._bucket_of = lru_cache(_MAX_TRACKED)(lambda key: [math.inf, 0.0])

    def try_acquire(self, key: str, per_minute: int, now: float | None = None) -> float:
        """Take a token and return 0, or else return the seconds until one is available."""
        now = time.monotonic() if now is None else now
        bucket: list[float] = self._bucket_of(key)
        left, then = bucket
        left = min(per_minute, left + (now - then) * per_minute / 60)
        bucket[:] = left - 1 if left >= 1 else left, now
        return 0 if left >= 1 else (1 - left) * 60 / per_minute
