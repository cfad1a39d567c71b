"""An in-memory copy of the linked accounts, which polls the database for every process's changes."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from adapters.tasks import first_of
from gateway.infra.events.bus import EventBus
from gateway.infra.shared_run import SharedRun
from gateway.store import AccountKey, AccountRow, Store, StoreError

_POLL_SECONDS = 0.4


@dataclass(frozen=True)
class AccountChanged:
    """An account was linked, linked again or unlinked."""

    server: str
    holder: str
    connected: bool


class LinkedAccountCache:
    def __init__(self, store: Store, bus: EventBus) -> None:
        self.rows: Mapping[AccountKey, AccountRow] = {}
        """The linked accounts. Each change replaces the mapping, so an old reference is a snapshot."""
        self.store, self._table, self._bus = store, store.linked_accounts, bus
        self._reading = SharedRun(self._read)
        self._changed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def add(self, key: AccountKey, made_by: str) -> None:
        await self.store.writing.run(self._table.put, key, made_by, owner=made_by)
        await self.catch_up()

    async def remove(self, key: AccountKey) -> bool:
        existed = await self.store.writing.run(self._table.remove, key, owner=key.holder)
        await self.catch_up()
        return existed

    async def catch_up(self, *, quietly: bool = False) -> None:
        """Reload the rows and, unless `quietly`, publish what has changed. Raises `StoreError`."""
        if quietly:
            self.rows = await self._stored()
        else:
            await self._reading.join()

    async def _stored(self) -> Mapping[AccountKey, AccountRow]:
        return await self.store.reading.run(self._table.all, owner="linked accounts")

    async def _read(self) -> None:
        before, self.rows = self.rows, await self._stored()
        if self.rows is before:
            return
        changed = [
            key for key, row in self.rows.items() if (old := before.get(key)) is not row and old != row
        ]
        for key in (*changed, *(before.keys() - self.rows.keys())):
            self._bus.publish(AccountChanged(key.server, key.holder, key in self.rows))
        self._changed.set_result(None)
        self._changed = asyncio.get_running_loop().create_future()

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(StoreError):  # the authenticator reports an outage
                await self.catch_up()

    async def renewed(self, key: AccountKey, known: AccountRow | None, seconds: float) -> bool:
        """Whether the account has been linked since its row was `known`. Waits up to `seconds` for that."""
        with suppress(StoreError):
            await self.catch_up()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.rows.get(key) in (None, known):
                    await first_of(self._changed)
        return self.rows.get(key) not in (None, known)
