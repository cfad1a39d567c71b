"""Counts who holds how much of a shared resource, so that nobody can use up what others need."""

from collections import Counter
from collections.abc import Hashable


class Tally:
    """How much of one resource is held, in all and by each holder, such as a user or a server."""

    def __init__(self) -> None:
        self.total = 0
        self._held: Counter[Hashable] = Counter()

    def of(self, holder: Hashable) -> int:
        return self._held[holder]

    def add(self, holder: Hashable, amount: int = 1) -> None:
        self.total += amount
        self._held[holder] += amount

    def remove(self, holder: Hashable, amount: int = 1) -> None:
        self.add(holder, -amount)
        if not self._held[holder]:
            del self._held[holder]


def has_used_share(held: int, total: int, limit: int) -> bool:
    """Whether one who holds `held` of the `total` in use must be refused more of `limit`.

    A holder gets no more than is left for the others. One alone can take half, two a third each, and so
    on, so there is room for a newcomer until the holders are about as many as the limit.
    """
    return held >= limit - total
