"""What is searched, and which of its text is embedded."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from index.text import clip, spoken

MAX_PHRASES = 20

_SHORT_TEXT_CHARS = 300
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=\u3002)|\n")

Passage = tuple[tuple[str, float], ...]
"""Texts, each with its weight, whose vectors add up to one vector."""


class ToolKey(NamedTuple):
    """A tool's identity, which stays the same when its definition changes."""

    group: str
    name: str


@dataclass(frozen=True, slots=True, order=True)
class Document:
    """One tool. Documents sort by their fields, which is how ties in a ranking are broken."""

    name: str
    group: str
    description: str
    parameters: str = ""
    group_description: str = ""
    title: str = ""
    aliases: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    """Further ways to ask for the tool, from the operator. The first `MAX_PHRASES` are read."""
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Computed once, because a search can look up every document.
        texts = (self.name, self.group, self.description, self.parameters, self.group_description, self.title)
        object.__setattr__(self, "_hash", hash((texts, self.aliases, self.phrases)))

    def __hash__(self) -> int:
        return self._hash

    @property
    def key(self) -> ToolKey:
        return ToolKey(self.group, self.name)


class Visible(Hashable, Iterable[Document], Protocol):
    """The documents that one search may find. It must never change, and iterate on any thread."""


def phrases_of(document: Document) -> list[str]:
    return [clip(phrase, _SHORT_TEXT_CHARS) for phrase in document.phrases[:MAX_PHRASES] if phrase.strip()]


def first_sentence(document: Document) -> str:
    text = clip((document.description or document.title).lstrip(), _SHORT_TEXT_CHARS)
    return _SENTENCE_END.split(text, maxsplit=1)[0]


def passages(document: Document) -> list[Passage]:
    """The tool's own passage, then one for each phrase, so that phrases dilute nothing.

    The first sentence says what a tool does and the rest mostly how to call it, so that sentence is
    embedded once more on its own. Adding parameters or the group's description ranks no better.
    """
    group, name = spoken(clip(document.group)), spoken(clip(document.name))
    whole = clip(f"{group} {name}: {clip(document.description or document.title)}")
    headline = clip(f"{name}: {first_sentence(document)}")
    return [((whole, 1.0), (headline, 0.5)), *(((phrase, 1.0),) for phrase in phrases_of(document))]
