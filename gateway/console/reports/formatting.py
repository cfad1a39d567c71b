"""Formats numbers and times for both the chat and the console."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from os.path import commonprefix

from gateway.console.reports.health import State

NOTHING = "\N{EN DASH}"

STATES: dict[State, str] = {
    "up": "up",
    "idle": "idle",
    "starting": "starting",
    "unconnected": "needs connecting",
    "failing": "failing",
    "down": "down",
}


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def whole(number: int) -> str:
    return f"{number:,}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return NOTHING
    if milliseconds >= 999.5:
        return f"{milliseconds / 1000:,.1f} s"
    return f"{milliseconds:.0f} ms" if milliseconds >= 9.95 else f"{milliseconds:.1f} ms"


def percent(share: float) -> str:
    if 0.9995 <= share < 1:
        return ">99.9%"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}".replace(".0%", "%")


def compact(number: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def trend(now: int, before: int) -> str:
    if not before:
        return "↑ new" if now else NOTHING
    change = round((now / before - 1) * 100)
    return f"{'↑' if change > 0 else '↓' if change else '→'} {abs(change):,}%"


def shortened(labels: Iterable[str], width: int) -> dict[str, str]:
    """Cut each label to about `width` characters, so that different labels stay different."""
    alike = defaultdict(list)
    for label in dict.fromkeys(labels):
        alike[label if len(label) <= width else f"{label[: width - 1]}…"].append(label)
    short, taken = {}, Counter[str]()
    for cut, group in alike.items():
        shared = len(commonprefix(group))  # noqa: RUF071, since these are no paths
        for label in group:
            text = cut if len(group) == 1 else _around_difference(label, shared, width)
            taken[text] += 1
            short[label] = text if taken[text] == 1 else f"{text} ({taken[text]})"
    return short


def _around_difference(label: str, shared: int, width: int) -> str:
    """Keep a label's start, what follows the `shared` characters, and its end."""
    head = width // 4
    room, rest = width - head - 1, label[shared - 2 :]
    if len(rest) <= room:
        return f"{label[:head]}…{label[-room:]}"
    return f"{label[:head]}…{rest[: room - room // 2 - 1]}…{rest[-(room // 2) :]}"


def day(time: float) -> str:
    return moment(time, "%b %d, %Y")


def moment(time: float, pattern: str = "%b %d %H:%M:%S") -> str:
    return datetime.fromtimestamp(time, UTC).strftime(pattern)
