"""Learns from the team: a search and the same user's next successful call make a ranking example."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from cachetools import LRUCache

import index
from adapters.tasks import Tasks
from gateway.catalog.search import lessons
from gateway.catalog.search.lessons import Followed, LookedUp, Searched
from gateway.infra.events.bus import EventBus
from gateway.store import Store, StoreError
from gateway.store.examples import RESET, ExampleRow, Examples
from index import Example, Ranking, SearchIndex, ToolKey

logger = logging.getLogger(__name__)

Event = TypeVar("Event", Searched, LookedUp, Followed)

_OWNER = "examples"
_MAX_USERS = 5_000
_POLL_SECONDS = 2.0
_OVERLAP_SECONDS = 60.0  # rows do not commit in the order of their times, nor do clocks agree
_CAPS = {
    ("server", "tool", "is_guess", "user"): index.MAX_EXAMPLES_PER_TOOL_AND_PERSON,
    ("server", "tool", "is_guess"): index.MAX_EXAMPLES_PER_TOOL,
    ("user",): index.MAX_EXAMPLES_PER_PERSON,
    (): index.MAX_EXAMPLES,
}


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
        bus.subscribe(Searched, partial(self._apply, lessons.after_search))
        bus.subscribe(LookedUp, partial(self._apply, lessons.after_lookup))
        bus.subscribe(Followed, partial(self._apply, lessons.after_call))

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

    def _apply(self, after: Callable[[Sequence[Searched], Event], list[Searched]], event: Event) -> None:
        if searches := after(self._open.pop(event.user, ()), event):
            self._open[event.user] = searches

    def searched(self, user: str, ranking: Ranking) -> None:
        """Open a search. It is another try at the one before if that found nothing good, or is related."""
        if not (query := ranking.query) or not self.enabled:
            return
        retries = None
        for last in self._open.get(user, ())[-1:]:
            retries = last.time if last.weak or query.is_related_to(last.model, last.vector) else None
        hits: list[lessons.Key] = [document.key for document in ranking.fitting]
        self._bus.broadcast(
            Searched(user, time.time(), query.model, query.vector, hits, ranking.weak, retries)
        )

    def looked_up(self, user: str, tools: Iterable[ToolKey]) -> None:
        if user in self._open:
            self._bus.broadcast(LookedUp(user, frozenset(tools)))

    def called(self, user: str, tool: ToolKey) -> None:
        """Learn from a successful call. This is on the call path, so it waits for nothing."""
        if user not in self._open or not self.enabled:
            return
        for search, is_guess in lessons.lessons(tool, self._open[user], time.time()):
            self._bus.broadcast(Followed(user, search.time, tool, closes=tool in search.hits))
            self._current_index().add_examples([Example(search.model, tool, user, search.vector, is_guess)])
            self._writes.spawn(self._write(ExampleRow(search.model, *tool, user, search.vector, is_guess)))

    def called_by_script(self, user: str, tool: ToolKey) -> None:
        """Close the user's searches, and learn nothing: any of a script's tools could be the one sought."""
        for search in self._open.get(user, ()):
            self._bus.broadcast(Followed(user, search.time, tool))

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
    kept = (row for row in rows if row.model != RESET)
    return [Example(r.model, ToolKey(r.server, r.tool), r.user, r.vector, r.is_guess) for r in kept]
