"""Keeps the vectors of every document, and embeds queries. Its state belongs to the event loop."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from pathlib import Path
from typing import Literal

from index.documents import Document, Visible
from index.embedders import Embedder, Vector
from index.embedders.base import NotInstalled
from index.meaning import Meaning
from index.model import Model
from index.queries import Query
from index.threads import Worker

logger = logging.getLogger(__name__)

# Small, so that progress is saved often and removed documents are soon skipped.
_BATCH = 16

Mode = Literal["indexing", "hybrid", "keyword"]


@dataclass(frozen=True, slots=True)
class Timing:
    """The index's timeouts and retry delays, in seconds."""

    query: float = 2.0
    """How long a search waits for the vector of its query."""
    catch_up: float = 1.0
    """How long a search waits for the vectors of a few new documents."""
    first_retry: float = 30.0
    """The pause after the model fails, which doubles with each further failure."""
    longest_retry: float = 900.0


class Fallback(Enum):
    """Why keywords answer alone. Models read these words, so details go to the log instead."""

    OFF = "semantic search is switched off"
    LOADING = "the embedding model is still loading"
    INDEXING = "tools are still being indexed"
    UNAVAILABLE = "the embedding model could not be loaded"
    FAILED = "the embedding model failed"
    SLOW = "the embedding model is answering too slowly"

    @property
    def mode(self) -> Mode:
        return "indexing" if self in (Fallback.LOADING, Fallback.INDEXING) else "keyword"


class SemanticIndex:
    def __init__(self, load: Callable[[], Embedder] | None, cache_dir: Path, timing: Timing) -> None:
        self.vectors: dict[Document, Vector] = {}
        self._load = load
        self._cache_dir = cache_dir
        self._timing = timing
        self._model: Model | None = None
        self._documents: frozenset[Document] = frozenset()
        self._pending: set[Document] = set()
        self._not_looked_up: set[Document] = set()
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._failure = None if load else Fallback.OFF
        self._query_failure: Fallback | None = None
        self._overdue: Future[Meaning] | None = None
        # Two threads, so that a query never queues behind documents.
        self._indexer = Worker("index-documents")
        self._querier = Worker("index-queries")

    def start(self) -> None:
        if self._load and not self._task:
            self._task = asyncio.create_task(self._maintain(self._load), name="index")

    async def aclose(self) -> None:
        self._load = self._model = None
        self._failure = Fallback.OFF
        self._notify()
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def replace(self, documents: frozenset[Document]) -> None:
        added, removed = documents - self._documents, self._documents - documents
        self._documents = documents
        for document in removed:
            self.vectors.pop(document, None)
        self._pending = (self._pending - removed) | added
        self._not_looked_up = (self._not_looked_up - removed) | added
        self._notify()

    @property
    def fallback(self) -> Fallback | None:
        """Why a search over all documents would use keywords alone, or None if it would not."""
        return self._fallback_for(self._documents) or self._query_failure

    async def settled(self) -> None:
        await self._until(lambda: self._failure is not None or not self._fallback_for(self._documents))

    async def embed_query(self, query: Query, visible: Visible) -> Meaning | Fallback:
        """The query's vectors, or why they cannot be compared with all of `visible`."""
        if self._fallback_for(visible) is Fallback.INDEXING and len(self._pending) <= _BATCH:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._timing.catch_up):
                    await self._until(lambda: self._fallback_for(visible) is not Fallback.INDEXING)
        if fallback := self._fallback_for(visible):
            return fallback
        assert self._model is not None
        if self._overdue and not self._overdue.done():
            return Fallback.SLOW
        job = self._querier.submit(self._model.embed_query, query)
        try:
            meaning = await asyncio.wait_for(asyncio.wrap_future(job), self._timing.query)
        except TimeoutError:
            if job.running():
                self._overdue = job
            return self._query_failed(Fallback.SLOW, f"no answer within {self._timing.query:g} s")
        except Exception as error:
            return self._query_failed(Fallback.FAILED, repr(error))
        self._query_failure = None
        return meaning

    def _query_failed(self, fallback: Fallback, detail: str) -> Fallback:
        if fallback is not self._query_failure:
            logger.warning("Searching by keywords only, because %s: %s", fallback.value, detail)
        self._query_failure = fallback
        return fallback

    def _fallback_for(self, visible: Visible) -> Fallback | None:
        if self._model is None:
            return self._failure or Fallback.LOADING
        if self._pending and not self._pending.isdisjoint(visible):
            return self._failure or Fallback.INDEXING
        return None

    async def _maintain(self, load: Callable[[], Embedder]) -> None:
        pause = self._timing.first_retry
        while True:
            try:
                await self._advance(load)
            except NotInstalled as error:
                self._failure = Fallback.UNAVAILABLE
                self._notify()
                logger.warning("Searching by keywords only, because %s", error)
                return
            except Exception as error:
                self._failure = Fallback.FAILED if self._model else Fallback.UNAVAILABLE
                self._notify()
                logger.warning(
                    "Searching by keywords only, because %s (next attempt in %g s): %s",
                    self._failure.value,
                    pause,
                    error,
                    exc_info=logger.isEnabledFor(logging.DEBUG),
                )
                await asyncio.sleep(pause)
                pause = min(2 * pause, self._timing.longest_retry)
            else:
                self._failure = None
                self._notify()
                pause = self._timing.first_retry
                await self._until(lambda: bool(self._pending))

    async def _advance(self, load: Callable[[], Embedder]) -> None:
        """Takes one step: loads the model, looks new documents up on disk, or embeds a batch."""
        if self._model is None:
            self._model = await asyncio.wrap_future(self._indexer.submit(Model, load, self._cache_dir))
            return
        if self._not_looked_up:
            job = self._indexer.submit(self._model.cached, self._not_looked_up)
            self._not_looked_up = set()
        else:
            job = self._indexer.submit(self._model.embed, list(islice(self._pending, _BATCH)))
        vectors = await asyncio.wrap_future(job)
        # Documents may have been removed, or removed and added again, in the meantime.
        wanted = self._pending.intersection(vectors)
        self.vectors.update((document, vectors[document]) for document in wanted)
        self._pending -= wanted
        self._not_looked_up -= wanted

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._changed.wait()
