"""Fits the names of many tools into a few descriptions."""

from bisect import bisect_right
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple


class Section(NamedTuple):
    """Names of one kind, which stand under a heading of their own wherever they are."""

    servers: Mapping[str, Sequence[str]]
    """Each server's names, most useful first."""
    places: Sequence[tuple[str, str]]
    """The descriptions that they may go into, best first, each with the heading to use there."""


class _Line:
    """One server's names in one section."""

    def __init__(self, server: str, names: Sequence[str]) -> None:
        self._server, self._names = server, names
        self._ends = list(accumulate(len(name) + 1 for name in names))

    def text(self, share: int) -> str:
        """Return the line with the first names that fit `share` characters, and a count of the rest."""
        shown = bisect_right(self._ends, share)
        rest = f"(+{len(self._names) - shown} more)"
        # By alphabet, so that the line stays the same for as long as the same names are shown.
        if self._ends[-1] <= (self._ends[shown - 1] if shown else 0) + len(rest) + 1:
            return f"{self._server}: {' '.join(sorted(self._names))}"
        return f"{self._server}: {' '.join([*sorted(self._names[:shown]), rest])}"


def directory(sections: Sequence[Section], rooms: Mapping[str, int]) -> dict[str, str]:
    """Return the text to add to each description, in at most as many characters as it has room for.

    Where not all names fit, each server gets the same share, and what a small one leaves goes to the others.
    """
    lines = [[_Line(*server) for server in section.servers.items()] for section in sections]

    def with_share(share: int) -> dict[str, str] | None:
        return _packed(sections, [deque(line.text(share) for line in own) for own in lines], rooms)

    too_much = sum(max(room, 0) for room in rooms.values())
    if texts := with_share(too_much):
        return texts
    if not (best := with_share(enough := 0)):
        best = dict.fromkeys(rooms, "")
        for section, own in zip(sections, lines, strict=True):
            place, heading = section.places[0]
            counts = as_many_as_fit(
                [line.text(0) for line in own], rooms[place] - len(heading) - 1, "servers"
            )
            best[place] = counts and f"{heading}\n{counts}"
        return best
    while too_much - enough > 1:
        if texts := with_share(share := (enough + too_much) // 2):
            best, enough = texts, share
        else:
            too_much = share
    return best


def _packed(
    sections: Sequence[Section], lines: Sequence[deque[str]], rooms: Mapping[str, int]
) -> dict[str, str] | None:
    """Fill each section's first place, then each one's second, and so on. None if lines are left over."""
    texts = dict.fromkeys(rooms, "")
    for places in zip(*(section.places for section in sections), strict=True):
        for (place, heading), waiting in zip(places, lines, strict=True):
            if place in rooms and (taken := _take(waiting, rooms[place] - len(texts[place]) - len(heading))):
                texts[place] += "\n".join([heading, *taken])
    return None if any(lines) else texts


def _take(lines: deque[str], room: int) -> list[str]:
    """Take the lines that fit, each with a line break. The next is split between two names."""
    taken = []
    while lines and len(lines[0]) < room:
        room -= len(lines[0]) + 1
        taken.append(lines.popleft())
    if lines:
        server, _, names = lines[0].partition(": ")
        end = names.partition("(")[0].rstrip().rfind(" ", 0, max(room - len(server) - 2, 0))
        if end > 0:
            taken.append(f"{server}: {names[:end]}")
            lines[0] = f"{server}: {names[end + 1 :]}"
    return taken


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
