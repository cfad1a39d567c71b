"""Answers many callers' lookups with one query."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from gateway.store.errors import StoreError
from gateway.store.workers import Workers

V = TypeVar("V")

_KEYS_AT_ONCE = 500


class BatchedLookup(Generic[V]):
    """Runs one query at a time, for all the keys that were asked for during the last one.

    So a crowd, or a flood of wrong credentials, forms no queue. An answer is never older than its question.
    """

    def __init__(self, workers: Workers, find: Callable[[Sequence[str]], Mapping[str, V]]) -> None:
        self._workers, self._find = workers, find
        self._asked: list[tuple[str, asyncio.Future[V | None]]] = []
        self._answering: asyncio.Task[None] | None = None

    async def get(self, key: str) -> V | None:
        """Raises `StoreError`."""
        answer: asyncio.Future[V | None] = asyncio.get_running_loop().create_future()
        self._asked.append((key, answer))
        if self._answering is None or self._answering.done():
            self._answering = asyncio.create_task(self._answer_all())
        return await answer

    async def _answer_all(self) -> None:
        while self._asked:
            batch, self._asked = self._asked, []
            keys = list({key for key, answer in batch if not answer.done()})
            try:
                found = await self._workers.run(self._find_all, keys, owner=self._find.__qualname__)
            except Exception as error:
                for _, answer in batch:
                    with suppress(asyncio.InvalidStateError):  # its caller has left
                        # One each, since an exception collects the traceback of everybody who raises it.
                        answer.set_exception(
                            StoreError(str(error)) if isinstance(error, StoreError) else error
                        )
            else:
                for key, answer in batch:
                    with suppress(asyncio.InvalidStateError):
                        answer.set_result(found.get(key))

    def _find_all(self, keys: Sequence[str]) -> dict[str, V]:
        found: dict[str, V] = {}
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            found.update(self._find(keys[start : start + _KEYS_AT_ONCE]))
        return found
