"""Past queries that led to a tool, and what they say about a new one. Not thread-safe.

People may be wrong or malicious. So an example affects only queries close to it, it can only
raise a tool, and a person has one vote for a tool however often they repeat themselves.
`ranking.with_history` bounds what a vote is worth. A guess counts only where several people agree.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from index.documents import ToolKey
from index.embedders import Vector, decode_vector
from index.meaning import Meaning

# Caps for each model. Past a cap, the oldest example that it covers is evicted.
MAX_EXAMPLES_PER_TOOL_AND_PERSON = 8
MAX_EXAMPLES_PER_TOOL = 64
MAX_EXAMPLES_PER_PERSON = 2_000
MAX_EXAMPLES = 10_000

# These bound the work of a search, and keep one person from crowding out what others taught.
_TOOLS_VOTED_FOR = 16
_VOTES_PER_PERSON = 8

_RELATED = 0.25
_ALIKE = 0.5
_SEVERAL = 3
# Two queries resemble each other more than a query resembles a description, whatever they ask for.
_HANDICAP = 0.05


@dataclass(frozen=True, slots=True)
class QueryVector:
    """A query's vector and the model that made it. Learning needs no more, so the text is not kept."""

    model: str
    vector: bytes
    unrelated: float = 0.0

    def is_related_to(self, model: str, vector: bytes) -> bool:
        own, other = decode_vector(self.vector), decode_vector(vector)
        if model != self.model or own is None or other is None or len(own) != len(other):
            return False
        return bool(Meaning(model, own, self.unrelated).similarity(np.vecdot(own, other)) > _RELATED)


@dataclass(frozen=True, slots=True)
class Example:
    """A search after which `person` used `tool`. `model` and `vector` come from its `QueryVector`."""

    model: str
    tool: ToolKey
    person: str
    vector: bytes
    is_guess: bool = False
    """Whether nothing ties the tool to the search but that it was called next."""


class Votes(NamedTuple):
    """The number of people who vote for one tool, and the vectors of their examples for it."""

    people: int
    vectors: Vector


class _Entry(NamedTuple):
    tool: ToolKey
    person: str
    digest: int
    is_guess: bool

    def scopes(self) -> tuple[tuple[Hashable, int], ...]:
        """Each group of examples that this one belongs to, with its cap, narrowest first."""
        return (
            ((self.tool, self.is_guess, self.person), MAX_EXAMPLES_PER_TOOL_AND_PERSON),
            ((self.tool, self.is_guess), MAX_EXAMPLES_PER_TOOL),
            (self.person, MAX_EXAMPLES_PER_PERSON),
            (None, MAX_EXAMPLES),
        )


class History:
    """Examples by model, since they may arrive before it is known which model will load."""

    def __init__(self) -> None:
        self._tables: dict[tuple[str, int], _ExampleTable] = {}
        self._in_use: tuple[str, int] | None = None

    def add(self, examples: Iterable[Example]) -> None:
        """Add examples, given oldest first. Damaged ones are skipped."""
        for example in examples:
            if (vector := decode_vector(example.vector)) is None:
                continue
            space = example.model, len(vector)
            if self._in_use in (None, space):
                if space not in self._tables:
                    self._tables[space] = _ExampleTable(len(vector))
                entry = _Entry(example.tool, example.person, hash(example.vector), example.is_guess)
                self._tables[space].put(entry, vector)

    def replace(self, examples: Iterable[Example]) -> None:
        self._tables = {}
        self.add(examples)

    def votes(self, meaning: Meaning, visible: Callable[[ToolKey], bool]) -> dict[ToolKey, Votes]:
        self._in_use = space = meaning.model, meaning.vectors.shape[1]
        table = self._tables.get(space)
        self._tables = {space: table} if table else {}
        return table.votes(meaning, visible) if table else {}

    def has_examples(self, tool: ToolKey) -> bool:
        return any(table.has_examples(tool) for table in self._tables.values())


def learned_similarity(meaning: Meaning, description: Vector, examples: Vector) -> float:
    """The query's similarity to the centroid of a tool's description and examples, or to its nearest example.

    The centroid generalises to new wordings. The nearest example keeps a rare use from drowning in
    the common ones.
    """
    together = np.vstack([description, examples])
    similarities = meaning.similarity(np.vecdot(together, meaning.vectors[0]))
    total = together.sum(axis=0)
    # The squared length of their sum, without the component that this model gives to all texts.
    square = (float(total @ total) - meaning.unrelated * len(together) ** 2) / (1 - meaning.unrelated)
    centroid = min(similarities.sum() / np.sqrt(max(square, 1)), 1)
    return float(max(centroid, similarities[1:].max())) - _HANDICAP


class _ExampleTable:
    """One model's examples, in a matrix whose rows are reused so that adding one rebuilds nothing."""

    def __init__(self, dimensions: int) -> None:
        self._vectors = np.zeros((1, dimensions), np.float32)
        self._entries: list[_Entry] = []
        self._free: list[int] = []
        self._oldest_first: dict[Hashable, dict[_Entry, int]] = {}

    def put(self, entry: _Entry, vector: Vector) -> None:
        if entry in self._oldest_first.get(None, ()):
            self._remove(entry)
        for scope, cap in entry.scopes():
            if len(held := self._oldest_first.get(scope, ())) >= cap:
                self._remove(next(iter(held)))
        row = self._free.pop() if self._free else self._new_row(entry)
        self._vectors[row], self._entries[row] = vector, entry
        for scope, _ in entry.scopes():
            self._oldest_first.setdefault(scope, {})[entry] = row

    def has_examples(self, tool: ToolKey) -> bool:
        return (tool, False) in self._oldest_first

    def votes(self, meaning: Meaning, visible: Callable[[ToolKey], bool]) -> dict[ToolKey, Votes]:
        """The votes by tool. Each person votes for the visible tools of their examples nearest the query."""
        nearness = meaning.similarity(np.vecdot(self._vectors[: len(self._entries)], meaning.vectors[0]))
        nearness[self._free] = 0
        related = np.flatnonzero(nearness > _RELATED)
        agreed = self._agreed(np.flatnonzero(nearness > _ALIKE).tolist(), visible)
        voters: dict[ToolKey, list[str]] = {}
        cast: Counter[str] = Counter()
        for row in related[np.argsort(-nearness[related], kind="stable")].tolist():
            tool, person, _, is_guess = self._entries[row]
            if is_guess and row not in agreed:
                continue
            if cast[person] == _VOTES_PER_PERSON or person in voters.get(tool, ()) or not visible(tool):
                continue
            if tool not in voters and len(voters) == _TOOLS_VOTED_FOR:
                break
            voters.setdefault(tool, []).append(person)
            cast[person] += 1
        return {
            tool: Votes(len(people), self._examples(tool, people, agreed)) for tool, people in voters.items()
        }

    def _agreed(self, alike: list[int], visible: Callable[[ToolKey], bool]) -> set[int]:
        """The guesses among these rows whose tool several people used, and no other tool more people.

        In a large team, a few people follow any common search with a tool that everybody calls all day.
        """
        if not (guesses := [row for row in alike if self._entries[row].is_guess]):
            return set()
        people = Counter(tool for tool, _ in {self._entries[row][:2] for row in alike})
        needed = max([_SEVERAL, *(count for tool, count in people.items() if visible(tool))])
        return {row for row in guesses if people[self._entries[row].tool] >= needed}

    def _examples(self, tool: ToolKey, people: list[str], agreed: set[int]) -> Vector:
        rows: list[int] = []
        for person in people:
            rows += self._oldest_first.get((tool, False, person), {}).values()
            rows += agreed.intersection(self._oldest_first.get((tool, True, person), {}).values())
        return self._vectors[rows]

    def _new_row(self, entry: _Entry) -> int:
        row = len(self._entries)
        if row == len(self._vectors):
            grown = np.zeros((min(2 * row, MAX_EXAMPLES), self._vectors.shape[1]), np.float32)
            grown[:row] = self._vectors
            self._vectors = grown
        self._entries.append(entry)
        return row

    def _remove(self, entry: _Entry) -> None:
        self._free.append(self._oldest_first[None][entry])
        for scope, _ in entry.scopes():
            del self._oldest_first[scope][entry]
            if not self._oldest_first[scope]:
                del self._oldest_first[scope]
