"""An in-memory copy of the stored servers, which polls the database for every process's changes."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

from gateway.config import Config
from gateway.infra.events.bus import EventBus
from gateway.infra.shared_run import SharedRun
from gateway.store import Store, StoreError, Vault
from gateway.store.servers import ServerRow, ServerRows
from gateway.upstream.stored.entries import StoredEntry, entry_in, merged
from gateway.upstream.stored.settings import Settings

_POLL_SECONDS = 0.5
_OWNER = "servers"


@dataclass(frozen=True)
class StoredServersChanged:
    """Event: a stored server was added, changed or removed, here or by another replica."""


class StoredServers:
    """Its methods raise `StoreError`. Those that write return whether they did, once that is in force."""

    def __init__(self, store: Store, vault: Vault, bus: EventBus, rows: Mapping[str, ServerRow]) -> None:
        """`rows` have been read beforehand, so that the first registry has them."""
        self._store, self._table, self._bus = store, ServerRows(store.database, vault), bus
        self._reading = SharedRun(self._read)
        self.rows = rows
        self.entries: Mapping[str, StoredEntry] = {name: entry_in(row) for name, row in self.rows.items()}

    def merged_into(self, config: Config) -> Config:
        return merged(config, self.entries)

    async def save(
        self, name: str, settings: Settings, before: ServerRow | None, by: str, *, disabled: bool
    ) -> bool:
        """Add a server, or change the one that is still `before`."""
        row = ServerRow(name, asdict(settings.masked()), settings.secrets(), disabled, by)
        row, replacing = (replace(row, id=before.id), before.version) if before else (row, None)
        return await self._write(partial(self._table.put, row, replacing))

    async def switch(self, row: ServerRow, by: str, *, disabled: bool) -> bool:
        return await self._write(partial(self._table.switch, row, by, disabled=disabled))

    async def remove(self, row: ServerRow) -> bool:
        return await self._write(partial(self._table.remove, row))

    async def _write(self, write: partial[bool]) -> bool:
        has_written = await self._store.writing.run(write, owner=_OWNER)
        with suppress(StoreError):  # the write stands and must be audited, and polling goes on
            await self.catch_up()
        return has_written

    async def catch_up(self) -> None:
        await self._reading.join()

    async def _read(self) -> None:
        known = {name: row.version for name, row in self.rows.items()}
        if await self._store.reading.run(self._table.versions, owner=_OWNER) == known:
            return
        rows = await self._store.reading.run(self._table.all, owner=_OWNER)
        self.entries = {
            name: self.entries[name] if row == self.rows.get(name) else entry_in(row)
            for name, row in rows.items()
        }
        self.rows = rows
        self._bus.publish(StoredServersChanged())

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(StoreError):  # the authenticator reports an outage
                await self.catch_up()
