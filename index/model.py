"""An embedder with its output checked and its document vectors cached."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np

from index.documents import Document, Passage, passages
from index.embedders import Embedder, Vector, unit_vectors
from index.meaning import Meaning
from index.queries import Query
from index.threads import with_pauses
from index.vector_cache import VectorCache


class Model:
    """Gives each document a matrix, with a row for each of its `passages`. Every method blocks."""

    def __init__(self, load: Callable[[], Embedder], cache_dir: Path) -> None:
        self._embedder = embedder = load()
        self.identity = embedder.identity
        self._cache = VectorCache(cache_dir, embedder.identity, embedder.dimensions)

    def cached(self, documents: Iterable[Document]) -> dict[Document, Vector]:
        """The vectors of those documents whose passages are all in the cache."""
        wanted = {document: passages(document) for document in with_pauses(documents)}
        return _complete(wanted, self._cache.get(set().union(*wanted.values())))

    def embed(self, documents: list[Document]) -> dict[Document, Vector]:
        wanted = {document: passages(document) for document in documents}
        needed: set[Passage] = set().union(*wanted.values())
        # An earlier batch, or another process, may have embedded the same text by now.
        known = self._cache.get(needed)
        if missing := needed - known.keys():
            new = self._embed(sorted(missing))
            self._cache.put(new)
            known |= new
        return _complete(wanted, known)

    def embed_query(self, query: Query) -> Meaning:
        shape = (self._embedder.dimensions,)
        vectors = [
            unit_vectors(self._embedder.embed_query(text), shape) for text in (query.text, *query.intents)
        ]
        return Meaning(self.identity, np.stack(vectors), self._embedder.unrelated)

    def _embed(self, missing: list[Passage]) -> dict[Passage, Vector]:
        texts = list(dict.fromkeys(text for passage in missing for text, _ in passage))
        dimensions = self._embedder.dimensions
        checked = unit_vectors(self._embedder.embed_documents(texts), (len(texts), dimensions))
        vectors = dict(zip(texts, checked, strict=True))
        return {
            passage: unit_vectors(sum(weight * vectors[text] for text, weight in passage), (dimensions,))
            for passage in missing
        }


def _complete(
    wanted: Mapping[Document, list[Passage]], known: Mapping[Passage, Vector]
) -> dict[Document, Vector]:
    return {
        document: np.stack([known[passage] for passage in each])
        for document, each in with_pauses(wanted.items())
        if all(passage in known for passage in each)
    }
