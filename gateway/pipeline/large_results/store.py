"""Truncates oversized results, and keeps their full text for a while so that `read_result` can read it."""

import logging
import secrets
import sys
from collections.abc import Callable, Iterable
from functools import partial

import msgspec

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import Result
from adapters.protocol.shallow import TooMany
from adapters.turns import in_turns, turn
from gateway.access.identity import User, tokens
from gateway.access.policy import permissions_of, permits
from gateway.catalog.tools import Tool
from gateway.config.current import CurrentConfig
from gateway.pipeline.large_results import paging
from gateway.pipeline.large_results.truncate import STRUCTURE_HEADING, cut, in_parts
from gateway.pipeline.results import has_structure
from gateway.store import StoreError, Vault, Workers

logger = logging.getLogger(__name__)

KEPT_SECONDS = 3_600
MAX_KEPT_PER_USER, MAX_BYTES_PER_USER = 50, 64 << 20

_THREADS, _WAIT_SECONDS = 3, 30.0
_PARTS, _SEAL_BYTES = "result-part", 64
_HOW_TO_READ = '[Use it by call_read_tool. In a script, call("read_result", {"id": ...}) gives all.]'
_GONE = "There is no result with this id, or no longer. They are kept for an hour."


class NotReadable(Exception):
    """A kept result cannot be read. The message tells the model what to do."""


class _Kept(msgspec.Struct):
    server: str | None
    """None for the output of a script."""
    tool: str
    read_only: bool
    budget: int
    text: str
    """The first part."""
    further: list[int] = []
    """The lengths of the other parts, which are stored apart."""
    has_structure: bool = False
    called: list[tuple[str, str, bool]] = []
    """The server, name and read-only mark of each tool that a script called."""
    tool_sets: frozenset[str] = frozenset()
    """The tool sets within which it was made. A reader who is narrowed further cannot have it."""

    def sources(self) -> list[tuple[str, str, bool]]:
        """The tools that a reader must still be allowed to use."""
        return self.called if self.server is None else [(self.server, self.tool, self.read_only)]


class LargeResults:
    """Keeps full results in the vault, since they can be as secret as the credentials that fetched them."""

    def __init__(self, current: CurrentConfig, vault: Vault) -> None:
        self._current, self._vault = current, vault
        self._workers = Workers("large results", _THREADS, _WAIT_SECONDS)

    async def truncate(self, user: User, tool: Tool, result: Result) -> Result:
        """Cut a result to its budget. It stays whole if the rest cannot be kept, so nothing is ever lost."""
        budget = self._current.config.result_budget(tool.server)
        if not budget or sum(map(len, result.values())) <= budget:
            return result
        result_id = secrets.token_hex(6)
        try:
            await turn()
            if done := await in_turns(cut(result, tool.definition.get("outputSchema"), result_id, budget)):
                kept = _Kept(tool.server, tool.original, tool.read_only, budget, *_head_of(done[0]))
                kept.has_structure = has_structure(result)
                await self._workers.run(self._keep, user, result_id, kept, done[0], owner=user.id)
                return done[1]
        except StoreError as error:
            logger.warning("A result goes out whole, since it cannot be kept. %s", error)
        except (TooMany, *jsonrpc.MALFORMED):
            pass
        return result

    async def fit_output(self, user: User, called: Iterable[Tool], text: str, budget: int) -> str:
        """Cut a script's output to `budget`, and keep the rest."""
        if len(data := text.encode()) <= budget:
            return text
        result_id, parts = secrets.token_hex(6), await in_turns(in_parts([data]))
        sources = [(tool.server, tool.original, tool.read_only) for tool in called]
        kept = _Kept(None, "", True, budget, *_head_of(parts), called=sources)
        try:
            await self._workers.run(self._keep, user, result_id, kept, parts, owner=user.id)
        except StoreError as error:
            logger.warning("A script's output goes out whole, since it cannot be kept. %s", error)
            return text
        whole = paging.Text(list(map(len, parts)), parts.__getitem__)
        return "\n".join([*paging.page(whole, result_id, 0, budget - len(_HOW_TO_READ) - 2), _HOW_TO_READ])

    def _keep(self, user: User, result_id: str, kept: _Kept, parts: list[str]) -> None:
        """Store the parts one by one, so that no step is long and a page needs only one or two."""
        size, kept.tool_sets = 0, user.tool_sets
        for number, part in enumerate(parts[1:], start=1):
            self._vault.put(f"{_folder(user, _PARTS)}{result_id}/{number}", part, KEPT_SECONDS)
            size += len(part.encode()) + _SEAL_BYTES
        self._vault.put(_folder(user) + result_id, msgspec.json.encode(kept).decode(), KEPT_SECONDS)
        self._vault.trim(_folder(user), MAX_KEPT_PER_USER, MAX_BYTES_PER_USER)
        if size:
            self._vault.trim(_folder(user, _PARTS), sys.maxsize, max(size, MAX_BYTES_PER_USER))

    async def read(self, user: User, result_id: str, offset: int, search: str) -> list[str]:
        """Return a page of a kept result, or the matches of `search` in it. Raises `NotReadable`."""
        return await self._off_the_loop(user, partial(self._read, user, result_id.strip(), offset, search))

    async def read_whole(self, user: User, result_id: str) -> list[str]:
        """Return, as one text, what a script would have got of a kept result. Raises `NotReadable`."""
        return await self._off_the_loop(user, partial(self._read_whole, user, result_id.strip()))

    async def _off_the_loop(self, user: User, read: Callable[[], list[str]]) -> list[str]:
        try:
            return await self._workers.run(read, owner=user.id)
        except StoreError:
            raise NotReadable("The gateway's database does not answer. Try again shortly.") from None

    def _read(self, user: User, result_id: str, offset: int, search: str) -> list[str]:
        kept, text = self._open(user, result_id)
        if offset >= text.length:
            raise NotReadable(f"The offset is past the end: the result has {text.length} characters.")
        if search:
            return paging.matches(text, search, offset, kept.budget)
        return paging.page(text, result_id, offset, kept.budget)

    def _read_whole(self, user: User, result_id: str) -> list[str]:
        kept, text = self._open(user, result_id)
        whole = text.between(0, text.length)
        return [whole.rpartition(STRUCTURE_HEADING)[2] if kept.has_structure else whole]

    def _open(self, user: User, result_id: str) -> tuple[_Kept, paging.Text]:
        stored = self._vault.get(_folder(user) + result_id) if result_id.isalnum() else None
        kept = msgspec.json.decode(stored, type=_Kept) if stored else None
        config = self._current.config
        permissions = permissions_of(config, user)
        if kept is None or not user.tool_sets <= kept.tool_sets:
            raise NotReadable(_GONE)
        if not all(permits(config, permissions, *source) for source in kept.sources()):
            raise NotReadable(_GONE)

        def load(number: int) -> str:
            name = f"{_folder(user, _PARTS)}{result_id}/{number}"
            if (part := self._vault.get(name) if number else kept.text) is None:
                raise NotReadable(_GONE)
            return part

        return kept, paging.Text([len(kept.text), *kept.further], load)


def forget_results_of(vault: Vault, user: User) -> None:
    for kind in ("result", _PARTS):
        vault.delete_under(_folder(user, kind))


def _head_of(parts: list[str]) -> tuple[str, list[int]]:
    return parts[0], [len(part) for part in parts[1:]]


def _folder(user: User, kind: str = "result") -> str:
    return f"{kind}/{tokens.digest(user.id)}/"
