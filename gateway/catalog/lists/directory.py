"""Fits the names of many tools into one description."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence


def directory(groups: Mapping[str, Sequence[str]], room: int) -> str:
    """Return one line of tool names for each server, in at most `room` characters.

    Where not all names fit, each server gets a fair share and a count of the rest. What a small
    server leaves of its share goes to the larger ones.
    """
    whole = {server: _line(server, names, len(names)) for server, names in groups.items()}
    least = {server: min(whole[server], _line(server, names, 0), key=len) for server, names in groups.items()}
    spare = room - len("\n".join(least.values()))
    if spare < 0:
        return as_many_as_fit(list(least.values()), room, "servers")
    lines = {}
    for position, server in enumerate(sorted(groups, key=lambda s: (len(whole[s]) - len(least[s]), s))):
        share = len(least[server]) + spare // (len(groups) - position)
        fits = len(whole[server]) <= share
        lines[server] = whole[server] if fits else _longest_line(server, groups[server], share)
        spare -= len(lines[server]) - len(least[server])
    return "\n".join(lines[server] for server in groups)


def _line(server: str, names: Sequence[str], shown: int) -> str:
    rest = [f"(+{len(names) - shown} more)"] if shown < len(names) else []
    return f"{server}: " + " ".join([*names[:shown], *rest])


def _longest_line(server: str, names: Sequence[str], room: int) -> str:
    # Each name makes the line longer, by a space at least.
    counts = range(1, min(len(names), room // 2))
    return _line(server, names, bisect_right(counts, room, key=lambda n: len(_line(server, names, n))))


def as_many_as_fit(lines: Sequence[str], room: int, noun: str) -> str:
    if len(text := "\n".join(lines)) <= room:
        return text
    shown: list[str] = []
    room -= len(f"(+{len(lines)} more {noun})")
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        shown.append(line)
    return "\n".join([*shown, f"(+{len(lines) - len(shown)} more {noun})"])


def one_line(text: str, length: int) -> str:
    """Return the first sentence of a text, on one line of at most `length` characters."""
    first = " ".join(text.strip().partition("\n\n")[0][: length * 4].split())
    sentence, stop, _ = first.partition(". ")
    first = sentence + stop.strip()
    return first if len(first) <= length else first[: length - 1].rstrip() + "…"
