"""The geometry of the console's charts, which templates draw as SVG. Lengths are percentages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from gateway.console.reports.formatting import moment
from gateway.console.reports.periods import PeriodName

_MOST_LABELS = 4  # as many as fit on a phone


@dataclass(frozen=True)
class Box:
    series: int
    x: float
    y: float
    width: float
    height: float
    label: str
    value: int


@dataclass(frozen=True)
class Columns:
    boxes: list[Box]
    levels: list[tuple[float, int]]
    labels: list[tuple[float, str]]


def ceiling(highest: int) -> int:
    """Return a round, even number at or above `highest`, for the top of an axis."""
    unit = 10 ** max(0, math.floor(math.log10(max(highest, 1))) - 1)
    steps = (2, 4, 6, 8, 10, 12, 16, 20, 30, 40, 50, 60, 80, 100)
    return int(next(step * unit for step in steps if step * unit >= highest))


def columns(starts: Sequence[int], period: PeriodName, series: Sequence[Sequence[int]]) -> Columns:
    """Lay out a column chart. The series overlap, with the shorter box in front."""
    top, slot = ceiling(max(map(max, series))), 100 / len(starts)
    names = [moment(start, "%b %d" if period.endswith("d") else "%H:%M") for start in starts]
    boxes = []
    for n, values in enumerate(series):
        for step, value in enumerate(values):
            if value:
                left, height = (step + 0.15) * slot, max(100 * value / top, 0.8)
                boxes.append(Box(n, left, 100 - height, 0.7 * slot, height, names[step], value))
    every = -(-len(starts) // _MOST_LABELS)
    labels = [((step + 0.5) * slot, names[step]) for step in range(len(starts) - 1, -1, -every)]
    return Columns(sorted(boxes, key=lambda box: -box.value), [(0, top), (50, top // 2), (100, 0)], labels)


def share(value: float | None, largest: float) -> float:
    """Return a bar's length in percent. Any value above zero gets a visible bar."""
    return round(max(100 * value / largest, 2), 1) if value else 0


def spark_points(values: Sequence[int]) -> list[str]:
    top, last = max(values) or 1, len(values) - 1
    return [f"{100 * n / last:.1f},{95 - 90 * value / top:.1f}" for n, value in enumerate(values)]
