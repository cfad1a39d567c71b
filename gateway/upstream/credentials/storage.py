"""An async interface to the vault."""

from functools import partial

from mcp.client.oauth import StoreKey

from gateway.store import BatchedLookup, Store, Vault


class Storage:
    """Implements `mcp.client.oauth.OAuthStore`, and takes our own string keys too. Raises `StoreError`."""

    def __init__(self, vault: Vault, store: Store) -> None:
        self._vault, self._values = vault, BatchedLookup(store.reading, vault.get_many)
        self._write = partial(store.writing.run, owner="credentials")

    async def get(self, key: StoreKey | str, /) -> str | None:
        return await self._values.get(str(key))

    async def put(self, key: str, value: str | None, ttl: int | None = None) -> None:
        await self._write(self._vault.put, key, value, ttl)

    async def compare_and_set(
        self, key: StoreKey | str, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await self._write(self._vault.swap, str(key), expected, value, ttl)
