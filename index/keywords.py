"""Field-weighted BM25 over stemmed words."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.documents import Document, phrases_of
from index.text import clip, terms
from index.threads import with_pauses

_K1 = 1.2
_B = 0.75

Bag = dict[str, float]
"""A document's terms, each with its count weighted by field."""


class KeywordMatch(NamedTuple):
    """A query's BM25 score and coverage for each row. Both are zero outside the mask."""

    scores: NDArray[np.float64]
    coverage: NDArray[np.float64]
    """The share of the query's terms that a document has, weighted by their rarity."""


def bag_of(document: Document) -> Bag:
    weighted_fields = (
        (3.0, document.name),
        (2.0, document.group),
        (2.0, " ".join(phrases_of(document))),
        (1.0, document.title),
        (1.0, document.description),
        (0.3, document.parameters),
        (0.3, document.group_description),
    )
    bag: Bag = {}
    for weight, text in weighted_fields:
        for term, count in Counter(terms(clip(text))).items():
            bag[term] = bag.get(term, 0.0) + weight * count
    return bag


class KeywordTable:
    """An inverted index. Row `i` is the document of the `i`th bag."""

    def __init__(self, bags: Sequence[Bag]) -> None:
        ids: dict[str, int] = {}
        term_ids = np.fromiter(
            (ids.setdefault(term, len(ids)) for bag in with_pauses(bags) for term in bag), np.intp
        )
        counts = np.fromiter(chain.from_iterable(bag.values() for bag in with_pauses(bags)), np.float64)
        rows = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
        by_term = np.argsort(term_ids, kind="stable")
        self._ids = ids
        self._starts = np.searchsorted(term_ids[by_term], np.arange(len(ids) + 1))
        self._rows = rows[by_term]
        self._counts = counts[by_term]
        self._lengths = np.bincount(rows, counts, len(bags))

    def knows(self, term: str, mask: NDArray[np.bool_]) -> bool:
        return bool(mask[self._rows[self._span(term)]].any())

    def match(self, query: str, mask: NDArray[np.bool_]) -> KeywordMatch:
        """Score the rows in `mask`, taking term rarity and average length from those rows alone.

        That way a ranking reveals nothing about documents that its caller may not see.
        """
        scores, covered = np.zeros(len(mask)), np.zeros(len(mask))
        lengths = self._lengths[mask]
        if not lengths.any():
            return KeywordMatch(scores, covered)
        average, asked = lengths.mean(), 0.0
        for term in dict.fromkeys(terms(query)):
            span = self._span(term)
            seen = mask[self._rows[span]]
            rows, counts = self._rows[span][seen], self._counts[span][seen]
            rarity = math.log(1 + (len(lengths) - len(rows) + 0.5) / (len(rows) + 0.5))
            saturation = _K1 * (1 - _B + _B * self._lengths[rows] / average)
            scores[rows] += rarity * counts * (_K1 + 1) / (counts + saturation)
            covered[rows] += rarity
            asked += rarity
        return KeywordMatch(scores, covered / (asked or 1))

    def _span(self, term: str) -> slice:
        term_id = self._ids.get(term)
        return slice(0) if term_id is None else slice(self._starts[term_id], self._starts[term_id + 1])
