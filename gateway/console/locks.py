"""A lock among all the processes that share the database."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from adapters.tasks import Tasks
from gateway.store import StoreError
from gateway.upstream.credentials.storage import Storage

_LOCK_SECONDS, _POLL_SECONDS = 10, 0.1


@asynccontextmanager
async def locked(storage: Storage, lock: str) -> AsyncIterator[None]:
    """The lock is renewed while it is held, so that a crash frees it soon. Raises `StoreError`."""
    holder, renewing = secrets.token_hex(8), Tasks()

    async def renew() -> None:
        while True:
            await asyncio.sleep(_LOCK_SECONDS / 4)
            with suppress(StoreError):
                await storage.compare_and_set(lock, holder, holder, _LOCK_SECONDS)

    while not await storage.compare_and_set(lock, None, holder, _LOCK_SECONDS):
        await asyncio.sleep(_POLL_SECONDS)
    renewing.spawn(renew())
    try:
        yield
    finally:
        await renewing.cancel()
        with suppress(StoreError):  # the work is done, and the lock lapses
            await storage.compare_and_set(lock, holder, None, None)
