"""Compares the vectors of a query with those of documents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from index.documents import Document
from index.embedders import Vector
from index.threads import with_pauses


@dataclass(frozen=True, slots=True)
class Meaning:
    """A query's vectors from one model."""

    model: str
    vectors: Vector
    """The vector of the whole query, then one for each of its intents."""
    unrelated: float
    """The cosine that the model gives to unrelated texts."""

    def similarity(self, cosines: Vector) -> NDArray[np.float64]:
        """Rescale cosines to 0 for unrelated texts and 1 for equal ones, so one threshold suits any model."""
        return (cosines.astype(np.float64) - self.unrelated) / (1 - self.unrelated)


class VectorTable:
    """The documents' vectors as one matrix, filled in as searches first need them."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._filled = np.zeros(len(documents), np.bool_)
        self._own: Vector | None = None
        self._phrases: dict[int, Vector] = {}

    def fill(self, mask: NDArray[np.bool_], vectors: Mapping[Document, Vector]) -> bool:
        """Copy in the vectors of the documents in `mask`. False if one of them has none yet."""
        for row in with_pauses(np.flatnonzero(mask & ~self._filled).tolist()):
            if (found := vectors.get(self._documents[row])) is None:
                return False
            if self._own is None:
                self._own = np.zeros((len(mask), found.shape[1]), np.float32)
            self._own[row], self._filled[row] = found[0], True
            if len(found) > 1:
                self._phrases[row] = found[1:]
        return True

    def own_vector(self, row: int) -> Vector:
        assert self._own is not None
        vector: Vector = self._own[row]
        return vector

    def similarities(self, meaning: Meaning) -> NDArray[np.float64]:
        """Similarities by query vector and document. A document scores as its nearest passage does."""
        assert self._own is not None
        # Unlike a matrix product this rounds the same way for every document, so that ties stay ties.
        # Documents come first, so that the matrix is read from memory only once.
        cosines = np.vecdot(self._own[:, None], meaning.vectors)
        for row, phrases in self._phrases.items():
            cosines[row] = np.maximum(cosines[row], np.vecdot(phrases[:, None], meaning.vectors).max(axis=0))
        return meaning.similarity(np.ascontiguousarray(cosines.T))
