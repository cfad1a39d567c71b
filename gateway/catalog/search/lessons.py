"""Decides which of a person's recent searches a call was the outcome of, and how sure that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

FOLLOW_SECONDS = 300.0
"""How long after a search a call still counts as its outcome."""

_SEARCHES_PER_USER = 5  # models search for several things before they call any

Key = tuple[str, str]
"""A server's name, and its own name for a tool."""


@dataclass(frozen=True)
class Searched:
    """Event: the user has searched by query. The search stays open until it has an outcome."""

    tag: ClassVar[str] = "Searched"
    user: str
    time: float
    model: str
    vector: bytes
    hits: list[Key]
    """The tools that it showed and that fit the query, best first."""
    weak: bool = False
    retries: float | None = None
    """The time of the search of which this is another try."""
    passed_by: tuple[Key, ...] = ()
    """The tools that have since been the outcome of the user's other searches."""
    looked_up: frozenset[Key] = frozenset()
    has_taught: bool = False
    """Whether it has taught a tool that it missed. After that, only one of its hits can be its outcome."""


@dataclass(frozen=True)
class LookedUp:
    """Event: the user has fetched these tools by name, or by browsing their server."""

    tag: ClassVar[str] = "LookedUp"
    user: str
    tools: frozenset[Key]


@dataclass(frozen=True)
class Followed:
    """Event: the search that the user made at `time` has led to a call of `tool`."""

    tag: ClassVar[str] = "Followed"
    user: str
    time: float
    tool: Key
    closes: bool = True


class Lesson(NamedTuple):
    search: Searched
    is_guess: bool = False
    """Whether nothing ties the call to the search but that it came next."""


def after_search(searches: Sequence[Searched], event: Searched) -> list[Searched]:
    return [*(search for search in searches if not search.has_taught), event][-_SEARCHES_PER_USER:]


def after_lookup(searches: Sequence[Searched], event: LookedUp) -> list[Searched]:
    return [
        *searches[:-1],
        *(replace(last, looked_up=last.looked_up | event.tools) for last in searches[-1:]),
    ]


def after_call(searches: Sequence[Searched], event: Followed) -> list[Searched]:
    return [
        replace(each, passed_by=(*each.passed_by, event.tool), has_taught=each.has_taught or is_followed)
        for each in searches
        if not ((is_followed := each.time == event.time) and event.closes)
    ]


def lessons(tool: Key, searches: Sequence[Searched], now: float) -> list[Lesson]:
    """Return what a successful call teaches. `searches` are the caller's open ones, oldest first."""
    recent = [search for search in reversed(searches) if now - search.time <= FOLLOW_SECONDS]
    # A tool that is merely called again is not taken for the answer to a search that missed it.
    unanswered = [search for search in recent if not search.has_taught and tool not in search.passed_by]
    if showing := [search for search in recent if tool in search.hits]:
        found_by = min(showing, key=lambda search: search.hits.index(tool))
    elif looking := [search for search in unanswered if tool in search.looked_up]:
        found_by = looking[0]
    else:
        return [Lesson(search, is_guess=True) for search in unanswered[:1]]
    return [Lesson(found_by), *map(Lesson, _earlier_tries(found_by, unanswered))]


def _earlier_tries(search: Searched, latest_first: Sequence[Searched]) -> Iterator[Searched]:
    for earlier in latest_first:
        if earlier.time == search.retries:
            yield earlier
            search = earlier
