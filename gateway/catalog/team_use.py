"""Follows how often the team calls each tool, from the audit trail's rollups."""

import asyncio
import time
from collections import Counter
from contextlib import suppress

from gateway.catalog.catalog import Catalog
from gateway.catalog.usefulness import levels
from gateway.store import Store, StoreError
from gateway.store.rollup_sql import BY_TOOL, DAY
from gateway.store.rollups import RollupFilter

_DAYS = 28
_HOUR = 3_600
_PAST_THE_HOUR = 300  # by when the calls of the hour before are in the rollups


class TeamUse:
    def __init__(self, store: Store, catalog: Catalog) -> None:
        self._store, self._catalog = store, catalog
        self.calls = Counter[tuple[str, str]]()
        """The last weeks' calls, less those that failed. Search adds those since the rollups were read."""

    async def follow(self) -> None:
        """Catch up every hour, at the same moment on each replica."""
        while True:
            await asyncio.sleep(_HOUR - (time.time() - _PAST_THE_HOUR) % _HOUR)
            await self.catch_up()

    async def catch_up(self) -> None:
        """Read the rollups. If the database fails, the last figures stand.

        Lists go by whole days, so that they change at most once a day and are the same after a restart.
        """
        today = int(time.time()) // DAY * DAY
        with suppress(StoreError):  # at a start, the calls of the last run's final seconds are not rolled up
            await self._store.writing.run(self._store.rollups.catch_up, owner="team use")
        with suppress(StoreError):
            before, since = await self._store.reading.run(self._read, today, owner="team use")
            self.calls = before + since
            self._catalog.follow_use(levels(before or since))

    def _read(self, today: int) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
        """Return the calls before today, and today's."""
        before, since = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        wanted = RollupFilter(DAY, BY_TOOL, today - _DAYS * DAY, {"kind": "call"}, without_server="")
        for day, server, tool, count, errors in self._store.rollups.counts(
            wanted, ["start", "server", "tool"]
        ):
            (before if day < today else since)[server, tool] += count - errors
        return +before, +since
