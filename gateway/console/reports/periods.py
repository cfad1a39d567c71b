"""The time periods that reports cover."""

from dataclasses import dataclass
from typing import Literal

from gateway.store.rollup_sql import DAY, FIVE_MINUTES, HOUR

PeriodName = Literal["1h", "24h", "7d", "30d"]

PERIODS: dict[PeriodName, tuple[str, int, int]] = {
    "1h": ("hour", FIVE_MINUTES, 12),
    "24h": ("24 hours", HOUR, 24),
    "7d": ("7 days", DAY, 7),
    "30d": ("30 days", DAY, 30),
}
"""Each period's label after "the last", its step in seconds, and its number of steps."""


@dataclass(frozen=True)
class Period:
    """A period in whole steps of UTC time. The last step is still in progress."""

    name: PeriodName
    now: float

    @property
    def span(self) -> int:
        return PERIODS[self.name][1]

    @property
    def starts(self) -> range:
        end = (int(self.now) // self.span + 1) * self.span
        return range(end - PERIODS[self.name][2] * self.span, end, self.span)

    @property
    def since(self) -> int:
        return self.starts[0]

    @property
    def since_before(self) -> int:
        return self.since - len(self.starts) * self.span

    def weight_before(self, start: int) -> float:
        """Weight a step of the previous period. Its last one is prorated, or mornings would show a drop."""
        return self.now % self.span / self.span if start == self.since - self.span else 1.0


def words_for(period: PeriodName) -> str:
    return f"the last {PERIODS[period][0]}"
