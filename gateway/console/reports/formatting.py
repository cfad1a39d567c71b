"""Formats numbers and times for both the chat and the console."""

from datetime import UTC, datetime

from gateway.console.reports.health import State

NOTHING = "\N{EN DASH}"

STATES: dict[State, str] = {
    "up": "up",
    "idle": "idle",
    "starting": "starting",
    "unconnected": "needs connecting",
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


def day(time: float) -> str:
    return moment(time, "%b %d, %Y")


def moment(time: float, pattern: str = "%b %d %H:%M:%S") -> str:
    return datetime.fromtimestamp(time, UTC).strftime(pattern)
