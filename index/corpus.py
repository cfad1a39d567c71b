"""One set of documents, laid out for ranking. Not thread-safe: one thread builds and uses it."""

from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index import ranking
from index.documents import Document, ToolKey, Visible
from index.embedders import Vector
from index.history import History, learned_similarity
from index.keywords import Bag, KeywordTable, bag_of
from index.meaning import Meaning, VectorTable
from index.names import Names, NameTable, names_of
from index.queries import Query, intents, plain_words
from index.ranking import Lift, Scores
from index.spelling import MAX_CORRECTED_WORDS, Speller, prominent_words
from index.text import keywords, stems
from index.threads import with_pauses

_MASKS_KEPT = 128


class Hits(NamedTuple):
    documents: list[Document]
    weak: bool
    more: list[Document]
    fitting: list[Document]


class _Tokenised(NamedTuple):
    bag: Bag
    names: Names
    words: tuple[str, ...]


class Corpus:
    def __init__(self, documents: frozenset[Document], previous: "Corpus | None" = None) -> None:
        """Index the documents, reusing the tokens of those that `previous` also holds."""
        self.documents = documents
        known = previous._tokenised if previous else {}
        self._ordered = _in_order(documents, previous)
        self._tokenised: dict[Document, _Tokenised] = {
            d: known.get(d) or _Tokenised(bag_of(d), names_of(d), prominent_words(d))
            for d in with_pauses(self._ordered)
        }
        self._keywords = KeywordTable([each.bag for each in self._tokenised.values()])
        self._names = NameTable([each.names for each in self._tokenised.values()])
        self._speller = Speller(each.words for each in with_pauses(self._tokenised.values()))
        self._vectors = VectorTable(self._ordered)
        self._originals = _originals(self._ordered)
        # A tool may have several rows, since people may be offered different definitions of it.
        self._versions: dict[ToolKey, list[int]] = {}
        for row, document in enumerate(with_pauses(self._ordered)):
            self._versions.setdefault(document.key, []).append(row)
        # Not a cached method, whose reference to `self` would keep a replaced corpus in memory.
        rows = {document: row for row, document in enumerate(self._ordered)}
        self._mask = lru_cache(_MASKS_KEPT)(partial(_mask_of, rows))

    def read(self, typed: str, visible: Visible) -> Query:
        text = plain_words(typed)
        # A correction is appended rather than substituted, because the typed word may have been meant.
        return Query(typed, " ".join([text, *self._corrections(text, self._mask(visible))]), intents(text))

    def take_vectors(self, visible: Visible, vectors: Mapping[Document, Vector]) -> bool:
        """Copy in the vectors of `visible`. False if one is missing, so that meaning cannot be used yet."""
        return self._vectors.fill(self._mask(visible), vectors)

    def rank(
        self,
        query: Query,
        meaning: Meaning | None,
        history: History,
        visible: Visible,
        limit: int,
        in_all: int = 0,
    ) -> Hits:
        if not query.typed.strip() or not (mask := self._mask(visible)).any():
            return Hits([], weak=True, more=[], fitting=[])
        matched = self._keywords.match(query.text, mask)
        names = self._names.bonuses(query)
        places = partial(ranking.hits, mask=mask, originals=self._originals, limit=limit)
        if meaning is None:
            evidence = ranking.by_keywords(matched, names)
            found = places(evidence)
        else:
            similarities = self._vectors.similarities(meaning)
            evidence = ranking.by_meaning(similarities, matched, names)
            found = places(evidence)
            if overlooked := ranking.overlooked(similarities, mask, found):
                evidence = ranking.with_places_for(evidence, overlooked)
                found = places(evidence)
            if lifts := self._lifts(meaning, similarities[0], history, mask):
                unused = [row for row in found if not history.has_examples(self._ordered[row].key)]
                evidence = ranking.with_history(evidence, lifts, found, unused)
                found = places(evidence)
        others = mask.copy()
        others[found] = False
        more, fits = (
            ranking.best_of(evidence, others, self._originals, in_all - len(found)),
            ranking.fits(evidence),
        )
        fitting = [row for row in found + more if fits[row]]
        return Hits(self._at(found), ranking.is_weak(evidence, found), self._at(more), self._at(fitting))

    def _at(self, rows: list[int]) -> list[Document]:
        return [self._ordered[row] for row in rows]

    def _corrections(self, text: str, mask: NDArray[np.bool_]) -> list[str]:
        if len(words := keywords(text)) > MAX_CORRECTED_WORDS:
            return []
        unknown = (
            w for w, stem in zip(words, stems(words), strict=True) if not self._keywords.knows(stem, mask)
        )
        return [correction for word in unknown if (correction := self._speller.correction(word, mask))]

    def _lifts(
        self, meaning: Meaning, described: Scores, history: History, mask: NDArray[np.bool_]
    ) -> dict[int, Lift]:
        def rows(tool: ToolKey) -> list[int]:
            return [row for row in self._versions.get(tool, ()) if mask[row]]

        lifts = {}
        for tool, votes in history.votes(meaning, lambda tool: bool(rows(tool))).items():
            for row in rows(tool):
                learned = learned_similarity(meaning, self._vectors.own_vector(row), votes.vectors)
                if learned > described[row]:
                    lifts[row] = Lift(learned - described[row], votes.people)
        return lifts


def _in_order(documents: frozenset[Document], previous: Corpus | None) -> list[Document]:
    """Sort the documents. Those of `previous` are in order already, which spares most comparisons."""
    if previous is None:
        return sorted(documents)
    return sorted([*filter(documents.__contains__, previous._ordered), *(documents - previous.documents)])


def _mask_of(rows: dict[Document, int], visible: Visible) -> NDArray[np.bool_]:
    mask = np.zeros(len(rows) + 1, np.bool_)  # the last one takes the documents that are not indexed
    mask[list(map(rows.get, visible, repeat(-1)))] = True
    return mask[:-1]


def _originals(documents: list[Document]) -> NDArray[np.intp]:
    """For each document, the first row with its name and description: one server may be added many times."""
    first: dict[tuple[str, str], int] = {}
    return np.fromiter(
        (first.setdefault((d.name, d.description), row) for row, d in enumerate(documents)), np.intp
    )
