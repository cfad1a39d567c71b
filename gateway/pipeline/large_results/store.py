"""Truncates oversized results, and keeps their full text for a while so that `read_result` can read it."""

import asyncio
import logging
import secrets

import msgspec

from adapters.protocol import jsonrpc
from adapters.protocol.errors import UpstreamError
from adapters.protocol.jsonrpc import Result
from gateway.access.identity import User, tokens
from gateway.access.policy import permissions_of, permits
from gateway.catalog.server_catalog import Tool
from gateway.config.current import CurrentConfig
from gateway.pipeline.large_results import paging
from gateway.pipeline.large_results.truncate import cut
from gateway.store import StoreError, Vault

logger = logging.getLogger(__name__)

KEPT_SECONDS = 3_600
MAX_KEPT_PER_USER, MAX_BYTES_PER_USER = 50, 64 << 20


class NotReadable(Exception):
    """A kept result cannot be read. The message tells the model what to do."""


class _Kept(msgspec.Struct):
    server: str
    tool: str
    read_only: bool
    budget: int
    text: str


class LargeResults:
    """Keeps full results in the vault, since they can be as secret as the credentials that fetched them."""

    def __init__(self, current: CurrentConfig, vault: Vault) -> None:
        self._current, self._vault = current, vault

    async def truncate(self, user: User, tool: Tool, result: Result) -> Result:
        """Cut a result to its budget. It stays whole if the rest cannot be kept, so nothing is ever lost."""
        budget = self._current.config.result_budget(tool.server)
        if not budget or sum(map(len, result.values())) <= budget:
            return result
        try:
            return await asyncio.to_thread(self._cut_and_keep, user, tool, result, budget)
        except StoreError as error:
            logger.warning("A result goes out whole, since it cannot be kept. %s", error)
        except (UpstreamError, *jsonrpc.MALFORMED):
            pass
        return result

    def _cut_and_keep(self, user: User, tool: Tool, result: Result, budget: int) -> Result:
        result_id = secrets.token_hex(6)
        if (parts := cut(result, tool.definition.get("outputSchema"), result_id, budget)) is None:
            return result
        kept = _Kept(tool.server, tool.original, tool.read_only, budget, parts[0])
        self._vault.put(_folder(user) + result_id, msgspec.json.encode(kept).decode(), KEPT_SECONDS)
        self._vault.trim(_folder(user), MAX_KEPT_PER_USER, MAX_BYTES_PER_USER)
        return parts[1]

    async def read(self, user: User, result_id: str, offset: int, search: str) -> list[str]:
        """Return a page of a kept result, or the matches of `search` in it. Raises `NotReadable`."""
        try:
            return await asyncio.to_thread(self._read, user, result_id.strip(), offset, search)
        except StoreError:
            raise NotReadable("The gateway's database does not answer. Try again shortly.") from None

    def _read(self, user: User, result_id: str, offset: int, search: str) -> list[str]:
        stored = self._vault.get(_folder(user) + result_id) if result_id.isalnum() else None
        kept = msgspec.json.decode(stored, type=_Kept) if stored else None
        config = self._current.config
        permissions = permissions_of(config, user)
        if kept is None or not permits(config, permissions, kept.server, kept.tool, kept.read_only):
            raise NotReadable("There is no result with this id, or no longer. They are kept for an hour.")
        if offset >= len(kept.text):
            raise NotReadable(f"The offset is past the end: the result has {len(kept.text)} characters.")
        if search:
            return paging.matches(kept.text, search, offset, kept.budget)
        return paging.page(kept.text, result_id, offset, kept.budget)


def _folder(user: User) -> str:
    return f"result/{tokens.digest(user.id)}/"
