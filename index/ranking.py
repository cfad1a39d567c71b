"""Turns evidence into hits. Every amount here is on the scale of `Meaning.similarity`.

Three things are decided apart: whether a document fits at all, whether it gets one of the few
places, and where among the hits it stands. Arrays have one entry for each document.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.keywords import KeywordMatch

Scores = NDArray[np.float64]

# What is added to a document's similarity. An exact name gets more than all else can add up to.
EXACT_NAME = 10.0
SAME_WORDS = 0.15
GROUP_MENTIONED = 0.1
NAME_MENTIONED = 0.05
_BEST_KEYWORDS = 0.15

_INTENT_SHARE = 1 / 3
_OVERLOOKED_BY = 0.2
_RESERVED_PLACE = 1.0

# Half of the query's terms make a document fit, even if the model knows none of them.
_ALL_TERMS_FIT = 0.4
_FITS = 0.2
_FITS_WELL = 0.35

# Further copies of one tool come after everything else that fits.
_COPIES_SHOWN = 2
_SURPLUS_COPY = 2.0

_LIFT_PER_PERSON = 0.3
_UNUSED_BONUS = 0.15


@dataclass(frozen=True, slots=True)
class Evidence:
    fit: Scores
    """How well each document fits the query. Absolute, so it can show that all are bad."""
    claim: Scores
    """The score that selects the hits: the highest claims get a place."""
    standing: Scores
    """The score that orders the hits. The highest standing always gets a place."""


class Lift(NamedTuple):
    """How much nearer to the query a document's history is than its description, and how many say so."""

    amount: float
    people: int


def by_keywords(keywords: KeywordMatch, names: Scores) -> Evidence:
    """Evidence from keywords alone. They cannot tell a poor match from a good one: any shared word fits."""
    standing = _relative(keywords.scores) + names
    return Evidence(fit=(standing > 0).astype(np.float64), claim=standing, standing=standing)


def by_meaning(similarities: Scores, keywords: KeywordMatch, names: Scores) -> Evidence:
    """Evidence from vectors and keywords. `similarities` has a row for the query, then one per intent."""
    whole, nearest = similarities[0], similarities.max(axis=0)
    standing = whole + _BEST_KEYWORDS * _relative(keywords.scores) + names
    return Evidence(
        fit=np.maximum(nearest, 0) + _ALL_TERMS_FIT * keywords.coverage + names,
        # Answering one intent well earns a place, but the order is by the request as a whole.
        claim=standing + _INTENT_SHARE * (nearest - whole),
        standing=standing,
    )


def overlooked(similarities: Scores, mask: NDArray[np.bool_], found: list[int]) -> list[int]:
    """For each intent, its best document, if that answers it far better than any of the hits does."""
    rows = []
    for intent in similarities[1:]:
        best = int(np.where(mask, intent, -np.inf).argmax())
        if intent[best] >= intent[found].max(initial=0) + _OVERLOOKED_BY:
            rows.append(best)
    return rows


def with_places_for(evidence: Evidence, rows: list[int]) -> Evidence:
    claim = evidence.claim.copy()
    claim[rows] += _RESERVED_PLACE
    return Evidence(evidence.fit, claim, evidence.standing)


def with_history(
    evidence: Evidence, lifts: Mapping[int, Lift], found: list[int], unused: list[int]
) -> Evidence:
    """Add the lifts to the evidence. `found` are the hits before that, `unused` those with no examples."""
    whole, bounded = np.zeros_like(evidence.fit), np.zeros_like(evidence.fit)
    for row, lift in lifts.items():
        whole[row], bounded[row] = lift.amount, min(lift.amount, _LIFT_PER_PERSON * lift.people)
    claim, standing = evidence.claim + bounded, evidence.standing + bounded
    if newcomers := [row for row in lifts if row not in found]:
        # One newcomer may claim a place with its whole lift, however unlike the query it sounds.
        favourite = max(newcomers, key=lambda row: evidence.claim[row] + whole[row])
        claim[favourite] = evidence.claim[favourite] + whole[favourite]
    # Tools without examples get a bonus: one that is never shown is never used, and could never catch up.
    claim[unused] += _UNUSED_BONUS
    if found:
        standing[found[0]] += _UNUSED_BONUS if found[0] in unused else 0
        # No number of people can bury the tool that the query itself points to.
        claim[found[0]] = np.inf
    return Evidence(evidence.fit + whole, claim, standing)


def hits(evidence: Evidence, mask: NDArray[np.bool_], originals: NDArray[np.intp], limit: int) -> list[int]:
    """The rows of the hits, best first; ties go to the earlier row. `originals` marks copies of one tool."""
    return best_of(evidence, mask & fits(evidence), originals, limit)


def fits(evidence: Evidence) -> NDArray[np.bool_]:
    return evidence.fit >= _FITS


def best_of(
    evidence: Evidence, mask: NDArray[np.bool_], originals: NDArray[np.intp], limit: int
) -> list[int]:
    """As `hits`, whether they fit or not."""
    rows = np.flatnonzero(mask)
    claim, standing, originals = evidence.claim[rows], evidence.standing[rows], originals[rows]
    chosen: list[int] = []
    for _ in range(min(limit, len(rows))):
        best = int((claim if chosen else standing).argmax())
        chosen.append(best)
        claim[best] = -np.inf
        if np.count_nonzero(originals[chosen] == originals[best]) == _COPIES_SHOWN:
            claim[originals == originals[best]] -= _SURPLUS_COPY
    return [int(rows[best]) for best in sorted(chosen, key=lambda best: (-standing[best], best))]


def is_weak(evidence: Evidence, found: list[int]) -> bool:
    return not (evidence.fit[found] >= _FITS_WELL).any()


def _relative(scores: Scores) -> Scores:
    return scores / (float(scores.max(initial=0)) or 1)
