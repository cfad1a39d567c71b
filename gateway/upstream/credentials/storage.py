"""An async interface to the vault."""

import asyncio

from mcp.client.oauth import StoreKey

from gateway.store import Vault


class Storage:
    """Implements `mcp.client.oauth.OAuthStore`, and takes our own string keys too. Raises `StoreError`."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    async def get(self, key: StoreKey | str, /) -> str | None:
        return await asyncio.to_thread(self._vault.get, str(key))

    async def put(self, key: str, value: str | None, ttl: int | None = None) -> None:
        await asyncio.to_thread(self._vault.put, key, value, ttl)

    async def compare_and_set(
        self, key: StoreKey | str, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await asyncio.to_thread(self._vault.swap, str(key), expected, value, ttl)
