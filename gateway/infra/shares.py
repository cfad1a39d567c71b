"""Counts who holds how much of a shared resource, so that nobody can use up what others need."""

from collections.abc import Hashable


class Tally:
    """How much of one resource is held, in all and by each holder, such as a user or a server."""

    def __init__(self) -> None:
        self.total = 0
        self._held: dict[Hashable, int] = {}

    def of(self, holder: Hashable) -> int:
        return self._held.get(holder, 0)

    def add(self, holder: Hashable, amount: int = 1) -> None:
        self.total += amount
        self._held[holder] = self._held.get(holder, 0) + amount

    def remove(self, holder: Hashable, amount: int = 1) -> None:
        self.total -= amount
        if left := self._held.pop(holder, 0) - amount:
            self._held[holder] = left


class Held:
    """Counts one for a holder for the length of a `with` block."""

    def __init__(self, tally: Tally, holder: Hashable) -> None:
        self._tally, self._holder = tally, holder

    def __enter__(self) -> None:
        self._tally.add(self._holder)

    def __exit__(self, *exception: object) -> None:
        self._tally.remove(self._holder)


def has_used_share(held: int, total: int, limit: int) -> bool:
    """Whether one who holds `held` of the `total` in use must be refused more of `limit`.

    One holder alone can take half, and one who holds nothing is refused only when nothing is left. The
    share shrinks with the square of what is free. If it were half of what is free, a dozen holders who
    came one after another would use up a limit of 4,000; this way it takes over eighty.
    """
    free = limit - total
    return free <= 0 or held * limit >= 2 * free * free
