"""The `${NAME}` syntax.

`${NAME}` and `${env:NAME}` stand for a variable, and either may end in `:-default`.
`${user:NAME}`, and VS Code's `${input:NAME}`, stand for a secret of the person whose connection it is.
`${person:name}` and `${person:dir}` stand for that person's name and their private folder.
Editors' `${/}` is read as a variable of that name. Anything else is plain text, so
that a bare `$NAME` or a `${file%.txt}` still reaches the shell script it was written for.
"""

import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
PERSONAL = "user:"
"""The prefix of a personal secret's name among an `Expander`'s values."""

PERSON_NAME, PERSON_DIR = PERSON = ("person:name", "person:dir")

_PERSONAL_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
INPUT = re.compile(rf"\$\{{input:({_PERSONAL_NAME})\}}")

_OPENING = re.compile(rf"\$\{{(?:env:)?({PERSONAL}{_PERSONAL_NAME}|person:{_NAME}|{_NAME}|/)(\}}|:-)")
EDITOR_VARIABLE = re.compile(r"\$\{(?:input|file|command|config):(?![-=?+0-9])[^{}]*\}")
"""A reference such as `${command:pick}`, which only the editor that defined it can fill in."""


def with_braces(text: str) -> str:
    """Rewrite each bare `$NAME` as `${NAME}`, for entries that use `bareVariables`."""
    return re.sub(rf"\$({_NAME})", r"${\1}", text)


def inputs_as_personal(text: str) -> str:
    return INPUT.sub(rf"${{{PERSONAL}\1}}", text)


def name_from(words: str) -> str:
    """A valid variable name made from any text, such as a server's name."""
    name = re.sub(r"[^A-Z0-9]+", "_", words.upper()).strip("_")
    if not words.isascii():  # or all names in a non-Latin script would collide
        name += f"_{zlib.crc32(words.encode()):08X}"
    return name if re.fullmatch(_NAME, name) else f"_{name}"


def names_in(text: str) -> set[str]:
    """Every variable that the text refers to, even in a default that may go unused."""
    return {match[1] for match in _OPENING.finditer(text)}


def personal_names_in(text: str) -> list[str]:
    """The NAME of each well-formed `${user:NAME}`."""
    return re.findall(rf"\$\{{{PERSONAL}({_PERSONAL_NAME})\}}", text)


def person_variables_in(texts: Iterable[str]) -> set[str]:
    """The names that begin with `person:`, whether or not they exist."""
    return {name for text in texts for name in names_in(text) if name.startswith("person:")}


def mentions_personal(text: str) -> bool:
    return any(name.startswith(PERSONAL) for name in names_in(text))


@dataclass(repr=False)
class Expander:
    """Fills in variables, noting which it used and which were unset. A value is never expanded again."""

    available: Mapping[str, str]
    used: dict[str, str] = field(default_factory=dict)
    unset: set[str] = field(default_factory=set)

    def expand(self, text: str) -> str:
        closers = _closing_braces(text)
        pieces: list[str] = []
        # The end offsets of the defaults being expanded, innermost last. The first is the text's end.
        ends = [len(text)]
        at = 0
        while ends:
            match = _OPENING.search(text, at, ends[-1])
            if match is None:
                pieces.append(text[at : ends[-1]])
                at = ends.pop() + 1
                continue
            name, has_default, end = match[1], match[2] == ":-", closers.get(match.start() + 1)
            pieces.append(text[at : match.start()])
            if end is None:
                pieces.append(match[0])
                at = match.end()
            elif has_default and not self.available.get(name):
                ends.append(end)
                at = match.end()
            else:
                pieces.append(self._value(name))
                at = end + 1
        return "".join(pieces)

    def _value(self, name: str) -> str:
        if name not in self.available:
            self.unset.add(name)
            return ""
        return self.used.setdefault(name, self.available[name])


def _closing_braces(text: str) -> dict[int, int]:
    """The offset of each `{`'s matching `}`, so that a default may hold JSON or another variable."""
    closers: dict[int, int] = {}
    opened: list[int] = []
    for brace in re.finditer(r"[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            closers[opened.pop()] = brace.start()
    return closers
