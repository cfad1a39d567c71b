"""Charts in plain text, for series that can have negative values, gaps and uneven steps."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from gateway.console.dashboard.markdown import bar, inert, sparkline
from gateway.console.reports.formatting import shortened

_STEPS = 15
_ZERO, _GAP = "\N{BOX DRAWINGS LIGHT VERTICAL}", "\N{MIDDLE DOT}"


def distinct(labels: Sequence[str], width: int) -> list[str]:
    """Make labels safe in Markdown, and cut them so that they can still be told apart."""
    short = shortened(labels, width)
    return [inert(short[label], 3 * width) for label in labels]  # room for wide characters


def bars(values: Sequence[float | None]) -> list[str]:
    """Draw a bar for each value. If any is negative, those run to the left of a zero line."""
    given = [value for value in values if value is not None]
    largest = max(map(abs, given), default=0)
    if min(given, default=0) >= 0:
        return [bar(value, largest) for value in values]
    return [bar(value and -value, largest)[::-1] + _ZERO + bar(value, largest) for value in values]


def line(points: Sequence[tuple[float, float | None]]) -> str:
    """Draw values at their places as a sparkline. A step with no value is a dot."""
    places = sorted({place for place, _ in points})
    span = places[-1] - places[0]
    nearest = min((later - earlier for earlier, later in pairwise(places)), default=0)
    last = round(min(span / nearest, _STEPS - 1)) if span else 0
    steps = defaultdict[int, list[float]](list)
    for place, value in points:
        if value is not None:
            steps[round((place - places[0]) / span * last) if span else 0].append(value)
    drawn = dict(zip(steps, sparkline([fmean(values) for values in steps.values()]), strict=True))
    return "".join(drawn.get(step, _GAP) for step in range(last + 1))
