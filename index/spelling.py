"""Guesses what a mistyped word was meant to be, from the words that tools are known by."""

import sys
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA

from index.documents import Document, first_sentence, phrases_of
from index.text import clip, keywords

# Longer queries are not corrected: they have enough good words, and more rare ones that look like typos.
MAX_CORRECTED_WORDS = 6

_SHORTEST_TYPO = 4
# Below this, another letter mostly makes another word: book and bool, beach and batch.
_SHORTEST_WITH_WRONG_LETTER = 6


def prominent_words(document: Document) -> tuple[str, ...]:
    texts = (document.name, document.group, document.title, first_sentence(document), *phrases_of(document))
    return tuple({sys.intern(word) for text in texts for word in keywords(clip(text)) if _spellable(word)})


class Speller:
    def __init__(self, words_by_row: Iterable[tuple[str, ...]]) -> None:
        # The rows of each word, grouped by first letter, which is seldom the mistyped one.
        self._rows: dict[str, dict[str, list[int]]] = {}
        for row, words in enumerate(words_by_row):
            for word in words:
                self._rows.setdefault(word[0], {}).setdefault(word, []).append(row)

    def correction(self, typo: str, mask: NDArray[np.bool_]) -> str | None:
        """The word one edit from `typo` that the most documents in `mask` have, if any."""
        if not _spellable(typo):
            return None
        known = self._rows.get(typo[0], {})
        counts = [(int(mask[rows].sum()), word) for word, rows in known.items() if _is_slip(typo, word)]
        count, word = max(counts, default=(0, None))
        return word if count else None


def _spellable(word: str) -> bool:
    return len(word) >= _SHORTEST_TYPO and word.isalpha()


def _is_slip(typo: str, word: str) -> bool:
    """Whether the two differ by one letter that is missing, added, swapped with the next, or wrong."""
    if OSA.distance(typo, word, score_cutoff=1) != 1:
        return False
    return len(typo) >= _SHORTEST_WITH_WRONG_LETTER or len(typo) != len(word) or sorted(typo) == sorted(word)
