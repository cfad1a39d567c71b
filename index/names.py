"""Recognises the names of tools and groups in a query, however loosely they are remembered."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.documents import Document, phrases_of
from index.queries import Query
from index.ranking import EXACT_NAME, GROUP_MENTIONED, NAME_MENTIONED, SAME_WORDS, Scores
from index.text import clip, spoken, stems, terms
from index.threads import with_pauses

_WRAPPING = " \t\r\n\"'`\u2018\u2019\u201c\u201d"


class Names(NamedTuple):
    exact: tuple[str, ...]
    loose: tuple[str, ...]
    name_terms: tuple[str, ...]
    group_terms: tuple[str, ...]


def names_of(document: Document) -> Names:
    names = (document.name, *document.aliases)
    return Names(
        exact=tuple({form for name in names for form in _exact(name)}),
        loose=tuple(
            {form for text in (*names, document.title, *phrases_of(document)) for form in _loose(text)}
        ),
        name_terms=tuple(set(terms(spoken(clip(document.name))))),
        group_terms=tuple(set(terms(spoken(clip(document.group))))),
    )


class NameTable:
    def __init__(self, names: Sequence[Names]) -> None:
        self._exact = _Lookup([each.exact for each in names])
        self._loose = _Lookup([each.loose for each in names])
        self._name_terms = _Lookup([each.name_terms for each in names])
        self._group_terms = _Lookup([each.group_terms for each in names])

    def bonuses(self, query: Query) -> Scores:
        """Each row's bonus, for a query that is its name, has the same words, or mentions it among others."""
        asked = set(terms(query.text))
        return (
            EXACT_NAME * self._exact.counts(_exact(query.typed))
            + SAME_WORDS * self._loose.counts(_loose(query.typed))
            # Squared, because half of a name is mostly just its verb.
            + NAME_MENTIONED * self._name_terms.shares(asked) ** 2
            + GROUP_MENTIONED * self._group_terms.shares(asked) ** 2
        )


class _Lookup:
    """Counts how many of some keys each row has."""

    def __init__(self, keys_by_row: Sequence[tuple[str, ...]]) -> None:
        self._rows: dict[str, list[int]] = {}
        for row, keys in enumerate(with_pauses(keys_by_row)):
            for key in keys:
                self._rows.setdefault(key, []).append(row)
        self._sizes: NDArray[np.float64] = np.array([len(keys) or 1 for keys in keys_by_row], np.float64)

    def counts(self, keys: Iterable[str]) -> Scores:
        counts = np.zeros_like(self._sizes)
        for key in keys:
            counts[self._rows.get(key, [])] += 1
        return counts

    def shares(self, keys: Iterable[str]) -> Scores:
        return self.counts(keys) / self._sizes


def _exact(text: str) -> tuple[str, str]:
    """The text in any case, and in its own. The right case matches both: `Search` is not `search`."""
    name = text.strip(_WRAPPING)
    return name.casefold(), f"`{name}`"


def _loose(text: str) -> tuple[str, ...]:
    """The text's stems, in order and sorted. The right order matches both: html_to_pdf is not pdf_to_html."""
    words = stems(spoken(clip(text)).casefold().split())
    return (" ".join(words), ",".join(sorted(words))) if words else ()
