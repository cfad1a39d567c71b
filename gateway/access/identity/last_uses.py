"""Records when each key and sign-in was last used, to the minute, so that a request costs no write."""

import asyncio
import time
from contextlib import suppress

from gateway.access.identity.user import Credential
from gateway.store import Store, StoreError

_PRECISION_SECONDS = 60.0
_WRITE_SECONDS = 1.0


class LastUses:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._noted: dict[str, float] = {}
        self._unwritten: dict[str, float] = {}

    def note(self, credential: Credential, now: float) -> None:
        """Note a use. That of a sign-in also counts for its key, which would otherwise look abandoned."""
        if now - self._noted.get(credential.id, 0) >= _PRECISION_SECONDS:
            self._noted[credential.id] = self._unwritten[credential.id] = now
            if credential.key_id:
                self._unwritten[credential.key_id] = now

    async def flush(self) -> None:
        if not self._unwritten:
            return
        times, self._unwritten, recent = self._unwritten, {}, time.time() - _PRECISION_SECONDS
        self._noted = {credential: at for credential, at in self._noted.items() if at > recent}
        with suppress(StoreError):  # the outage is logged elsewhere, and the next minute's use is written
            await self._store.writing.run(self._store.keys.note_uses, times)

    async def flush_regularly(self) -> None:
        while True:
            await asyncio.sleep(_WRITE_SECONDS)
            await self.flush()
