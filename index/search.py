"""The search index's public interface."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from index.corpus import Corpus
from index.documents import Document, Visible
from index.embedders import Embedder, encode_vector
from index.history import Example, History, QueryVector
from index.meaning import Meaning
from index.queries import Query
from index.semantic import Fallback, Mode, SemanticIndex, Timing
from index.text import MAX_QUERY_CHARS, clip
from index.threads import Worker

_QUIET_SECONDS = 1.5


@dataclass(frozen=True, slots=True)
class Ranking:
    documents: list[Document]
    """The documents that fit the query, best first. There may be fewer than were asked for, or none."""
    more: list[Document]
    """The next best, whether they fit or not."""
    fitting: list[Document]
    """Those of `documents` and `more` that fit."""
    mode: Mode
    reason: str = ""
    """Why keywords answered alone, as a clause fit to show a model. Empty when hybrid."""
    weak: bool = False
    """Whether no document fits well. Any that are given are then merely the nearest."""
    query: QueryVector | None = None
    """The query's vector, for making an `Example`. None when keywords answered alone."""


class SearchIndex:
    """An index of all users' documents. Call every method on the event loop; none of them blocks it.

    `load` runs on a thread, and again after a pause if it fails. None means keywords only.
    A search sees every change that was made before it began.
    """

    def __init__(
        self, load: Callable[[], Embedder] | None, cache_dir: Path, *, timing: Timing | None = None
    ) -> None:
        self._semantic = SemanticIndex(load, cache_dir, timing or Timing())
        self._documents: frozenset[Document] = frozenset()
        # Only the ranker's thread touches the corpus and the history.
        self._ranker = Worker("index-ranking")
        self._corpus = Corpus(self._documents)
        self._history = History()
        self._building: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """Begins loading the model in the background."""
        self._semantic.start()

    async def aclose(self) -> None:
        """Abandons any download or indexing. Keywords still answer afterwards."""
        if self._building:
            self._building.cancel()
        await self._semantic.aclose()

    def replace(self, documents: Iterable[Document]) -> None:
        """Replaces the whole set of documents."""
        documents = frozenset(documents)
        if documents != self._documents:
            self._documents = documents
            self._semantic.replace(documents)
            # A search builds the corpus if need be, so a storm of changes that nobody searches costs nothing.
            if self._building:
                self._building.cancel()
            build = partial(self._ranker.submit, self._current_corpus)
            self._building = asyncio.get_running_loop().call_later(_QUIET_SECONDS, build)

    def add_examples(self, examples: Iterable[Example]) -> None:
        """Learns from examples, oldest first. Their model need not have loaded, nor their tools be listed.

        Damaged ones and another model's are ignored. Adding one again only makes it the newest.
        """
        self._ranker.submit(self._history.add, list(examples))

    def replace_examples(self, examples: Iterable[Example]) -> None:
        """Forgets all that was learned, and learns from these."""
        self._ranker.submit(self._history.replace, list(examples))

    def clear_examples(self) -> None:
        self.replace_examples(())

    @property
    def mode(self) -> Mode:
        fallback = self._semantic.fallback
        return fallback.mode if fallback else "hybrid"

    async def settled(self) -> None:
        """Returns once the current documents are embedded, or the model is known to be unavailable."""
        self.start()
        self._ranker.submit(self._current_corpus)
        await self._semantic.settled()

    async def search(self, query: str, visible: Visible, limit: int, in_all: int = 0) -> Ranking:
        """Ranks the documents in `visible`. Passing an equal value again saves work.

        `limit` bounds the ranking's `documents`, and its `more` fills them up to `in_all`.
        """
        read = await asyncio.wrap_future(
            self._ranker.submit(self._read, clip(query, MAX_QUERY_CHARS), visible)
        )
        meaning = await self._semantic.embed_query(read, visible)
        return await asyncio.wrap_future(
            self._ranker.submit(self._rank, read, meaning, visible, limit, in_all)
        )

    def _current_corpus(self) -> Corpus:
        # Reads the latest set, so that a burst of replacements costs one rebuild.
        if (documents := self._documents) is not self._corpus.documents:
            self._corpus = Corpus(documents, self._corpus)
        return self._corpus

    def _read(self, typed: str, visible: Visible) -> Query:
        return self._current_corpus().read(typed, visible)

    def _rank(
        self, query: Query, meaning: Meaning | Fallback, visible: Visible, limit: int, in_all: int
    ) -> Ranking:
        corpus = self._current_corpus()
        if isinstance(meaning, Meaning):
            if corpus.take_vectors(visible, self._semantic.vectors):
                hits = corpus.rank(query, meaning, self._history, visible, limit, in_all)
                vector = QueryVector(meaning.model, encode_vector(meaning.vectors[0]), meaning.unrelated)
                return Ranking(**hits._asdict(), mode="hybrid", query=vector)
            # The documents were replaced while the query was being embedded.
            meaning = Fallback.INDEXING
        hits = corpus.rank(query, None, self._history, visible, limit, in_all)
        return Ranking(**hits._asdict(), mode=meaning.mode, reason=meaning.value)
