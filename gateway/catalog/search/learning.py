"""Learns from the team: a search and the same user's next successful call make a ranking example."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

from cachetools import LRUCache

import index
from adapters.tasks import Tasks
from gateway.infra.events.bus import EventBus
from gateway.store import Store, StoreError
from gateway.store.examples import RESET, ExampleRow, Examples
from index import Example, SearchIndex, ToolKey

logger = logging.getLogger(__name__)

FOLLOW_SECONDS = 300.0
"""How long after a search a call still counts as its outcome."""

_SEARCHES_PER_USER = 5  # models search for several things before they call any
_OWNER = "examples"
_MAX_USERS = 5_000
_POLL_SECONDS = 2.0
_OVERLAP_SECONDS = 60.0  # rows do not commit in the order of their times, nor do clocks agree
_CAPS = {
    ("server", "tool", "user"): index.MAX_EXAMPLES_PER_TOOL_AND_PERSON,
    ("server", "tool"): index.MAX_EXAMPLES_PER_TOOL,
    ("user",): index.MAX_EXAMPLES_PER_PERSON,
    (): index.MAX_EXAMPLES,
}


@dataclass(frozen=True)
class Searched:
    tag: ClassVar[str] = "Searched"
    user: str
    time: float
    model: str
    vector: bytes
    hits: list[tuple[str, str]]
    passed_by: tuple[tuple[str, str], ...] = ()
    """The tools that have since been the outcome of the user's other searches."""


@dataclass(frozen=True)
class Followed:
    """Event: the search that the user made at `time` has led to a call of `tool`."""

    tag: ClassVar[str] = "Followed"
    user: str
    time: float
    tool: tuple[str, str]


def search_behind(tool: ToolKey, searches: Sequence[Searched], now: float) -> Searched | None:
    """Pick the search that led to a call: the latest that found the tool, or else the latest of all.

    A miss has the most to teach, but a tool that is merely called again is not taken for its answer.
    """
    recent = [search for search in reversed(searches) if now - search.time <= FOLLOW_SECONDS]
    missed = next((search for search in recent if tool not in search.passed_by), None)
    return next((search for search in recent if tool in search.hits), missed)


class Learning:
    def __init__(self, store: Store, bus: EventBus, current_index: Callable[[], SearchIndex]) -> None:
        self.enabled = False
        self._following: asyncio.Task[None] | None = None
        self._store, self._table = store, Examples(store.database)
        self._bus, self._current_index = bus, current_index
        self._open: LRUCache[str, list[Searched]] = LRUCache(_MAX_USERS)  # searches that await an outcome
        self._seen: set[str] | None = None
        self._looked_at = 0.0
        self._looking = asyncio.Lock()
        self._follower, self._writes = Tasks(), Tasks()
        bus.subscribe(Searched, self._searched)
        bus.subscribe(Followed, self._followed)

    def restart(self, *, enabled: bool) -> None:
        """Give the index every stored example, or none if learning is off. The table is not changed."""
        self.enabled, self._seen = enabled, None
        self._open.clear()
        self._current_index().clear_examples()
        if self._following:
            self._following.cancel()
        self._following = self._follower.spawn(self._follow()) if enabled else None

    async def close(self) -> None:
        await self._follower.cancel()
        await self._writes.join()

    def _searched(self, search: Searched) -> None:
        self._open[search.user] = [*self._open.pop(search.user, ()), search][-_SEARCHES_PER_USER:]

    def _followed(self, event: Followed) -> None:
        if rest := [search for search in self._open.pop(event.user, ()) if search.time != event.time]:
            self._open[event.user] = [replace(each, passed_by=(*each.passed_by, event.tool)) for each in rest]

    def called(self, user: str, tool: ToolKey) -> None:
        """Learn from a successful call. This is on the call path, so it waits for nothing."""
        if user not in self._open or not self.enabled:
            return
        if (search := search_behind(tool, self._open[user], time.time())) is None:
            return
        self._bus.broadcast(Followed(user, search.time, tool))
        self._current_index().add_examples([Example(search.model, tool, user, search.vector)])
        self._writes.spawn(self._write(ExampleRow(search.model, *tool, user, search.vector)))

    async def _write(self, row: ExampleRow) -> None:
        try:
            await self._store.writing.run(self._table.add, row, _CAPS, owner=_OWNER)
        except StoreError as error:
            logger.warning("What a search taught was not stored. %s", error)

    async def _follow(self) -> None:
        while True:
            with suppress(StoreError):
                await self.catch_up()
            await asyncio.sleep(_POLL_SECONDS)

    async def catch_up(self) -> None:
        """Take in what other processes have learned or reset. Raises `StoreError`."""
        if not self.enabled:
            return
        async with self._looking:
            now, rows = time.time(), []
            if self._seen is not None:
                rows = await self._since(self._looked_at - _OVERLAP_SECONDS)
            new = [row for row in rows if row.id not in (self._seen or ())]
            if self._seen is None or any(row.model == RESET for row in new):
                rows = await self._since(0)
                self._current_index().replace_examples(_examples(rows))
            elif new:
                self._current_index().add_examples(_examples(new))
            self._seen, self._looked_at = {row.id for row in rows}, now

    async def _since(self, moment: float) -> list[ExampleRow]:
        return await self._store.reading.run(self._table.since, moment, owner=_OWNER)


def _examples(rows: Sequence[ExampleRow]) -> list[Example]:
    return [Example(r.model, ToolKey(r.server, r.tool), r.user, r.vector) for r in rows if r.model != RESET]
