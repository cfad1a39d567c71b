"""JSON with comments and trailing commas, parsed into a tree that records every position.

The structure is scanned here and strings are decoded by the standard library, because no parser package
fits: json5 keeps neither positions nor comments, json-five claims json5's import name and is dormant,
tree-sitter-json misreads trailing commas and `1e+5`, and jsonc-document needs Python 3.12.

This module knows nothing of the schema, and its messages never quote the text.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, NoReturn

from gateway.config.errors import ConfigError, KeyPath, Problem
from gateway.config.source import Source

MAX_DEPTH = 64
CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"
WINDOWS_PATH_FIX = "In a Windows path, double each backslash (C:\\\\tools) or use forward slashes."

Kind = Literal["object", "array", "string", "number", "boolean", "null"]

# Text copied from a web page brings no-break and zero-width spaces with it.
_BLANK = re.compile(r"[\s\u200b\ufeff]*")
_COMMENT = re.compile(r"//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\r\n]|\\[^\r\n])*+"')
_FIRST_KEY = re.compile(_STRING.pattern + r"\s*:")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?(?![\w.:-])")
_WORD = re.compile(r"(?:true|false|null)\b")


class Numeral(str):
    """The text of a number. It is text to all settings but those that take any JSON value."""


class Span(NamedTuple):
    """Offsets into the source text."""

    start: int
    end: int


@dataclass(frozen=True)
class Node:
    """A JSON value. `key` is the position of its name, if it is a member of an object."""

    kind: Kind
    span: Span
    key: Span | None = None
    scalar: str | bool | None = field(default=None, repr=False)
    members: dict[str, "Node"] = field(default_factory=dict, repr=False)
    items: tuple["Node", ...] = field(default=(), repr=False)

    @property
    def start(self) -> int:
        return (self.key or self.span).start

    def plain(self) -> object:
        """The value as dicts and lists. A number stays the text that was written, so 3.10 is not 3.1."""
        if self.kind == "object":
            return {name: member.plain() for name, member in self.members.items()}
        if self.kind == "array":
            return [item.plain() for item in self.items]
        return Numeral(self.scalar) if self.kind == "number" else self.scalar

    def child(self, key: str | int) -> "Node | None":
        if isinstance(key, str):
            return self.members.get(key)
        return self.items[key] if key < len(self.items) else None

    def at(self, *keys: str | int) -> "Node | None":
        node: Node | None = self
        for key in keys:
            node = node.child(key) if node else None
        return node

    def texts_at(self, *keys: str | int) -> list[str]:
        """The strings in the list at `keys`, if there is one."""
        listed = self.at(*keys)
        return [item.scalar for item in listed.items if isinstance(item.scalar, str)] if listed else []


def node_of(value: object, like: Node, written_as: Mapping[str, str] | None = None) -> Node:
    """Build a node from plain data. Each part is positioned at the same key in `like`, or at its parent."""
    bare = Node("null", like.span, like.key)
    if isinstance(value, dict):
        members = {k: node_of(v, like.child((written_as or {}).get(k, k)) or bare) for k, v in value.items()}
        return replace(bare, kind="object", members=members)
    if isinstance(value, list):
        items = tuple(node_of(item, like.child(index) or bare) for index, item in enumerate(value))
        return replace(bare, kind="array", items=items)
    if value is None or isinstance(value, bool):
        return bare if value is None else replace(bare, kind="boolean", scalar=value)
    return replace(
        bare, kind="number" if isinstance(value, Numeral | int | float) else "string", scalar=str(value)
    )


@dataclass(frozen=True)
class Document:
    """A parsed file. `problems` are the faults that the parser could read past; they are still errors."""

    source: Source
    root: Node
    comments: tuple[Span, ...]
    problems: tuple[Problem, ...]
    lacks_braces: bool = False
    """Whether the text is bare members with no braces around them, as copied from the middle of a file."""

    def problem(self, keys: KeyPath, message: str) -> Problem:
        """A problem on the line of the longest prefix of `keys` that the file has."""
        node, depth = self.root, 0
        while depth < len(keys) and (child := node.child(keys[depth])):
            node, depth = child, depth + 1
        line = self.source.line_at(node.start)
        return Problem(self.source.path, line, message, keys[:depth])


def parse(source: Source) -> Document:
    """Parse the text, or raise `ConfigError` if its structure is broken. A blank file is an empty object."""
    return _Parser(source).document()


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = source.text
        self._at = 0
        self._comments: list[Span] = []
        self._problems: list[Problem] = []

    def document(self) -> Document:
        lacks_braces = self._peek() == '"' and _FIRST_KEY.match(self._text, self._at) is not None
        if lacks_braces:
            root = Node("object", Span(self._at, len(self._text)), members=self._members((), closer=""))
        else:
            root = self._value(()) if self._peek() else Node("object", Span(self._at, self._at))
        if self._peek():
            self._fail((), "text follows the end of the JSON. Look for an extra } or a missing { before it.")
        return Document(self._source, root, tuple(self._comments), tuple(self._problems), lacks_braces)

    def _value(self, keys: KeyPath, key: Span | None = None) -> Node:
        first = self._peek()
        start = self._at
        if first in ("{", "[") and len(keys) >= MAX_DEPTH:
            self._fail((), f"values are nested more than {MAX_DEPTH} deep. Check that it is the right file.")
        if first == "{":
            members = self._members(keys)
            return Node("object", Span(start, self._at), key, members=members)
        if first == "[":
            items = self._items(keys)
            return Node("array", Span(start, self._at), key, items=items)
        if first == '"':
            text = self._string(keys)
            return Node("string", Span(start, self._at), key, text)
        if number := self._take(_NUMBER):
            return Node("number", Span(start, self._at), key, number)
        if not (word := self._take(_WORD)):
            self._unexpected(keys, "a value: text in double quotes, a number, true, false, null, [ or {")
        return Node("null" if word == "null" else "boolean", Span(start, self._at), key, json.loads(word))

    def _members(self, keys: KeyPath, closer: str = "}") -> dict[str, Node]:
        """Parse an object's members. With an empty `closer` they run to the end of the text."""
        members: dict[str, Node] = {}
        opened = self._at
        self._at += len(closer)
        while not self._closes(keys, opened, closer):
            if self._peek() != '"':
                self._unexpected(keys, "a key in double quotes, or }")
            start = self._at
            name = self._string(keys)
            key = Span(start, self._at)
            if self._peek() != ":":
                # The name is left out: without a colon it may well be a value.
                self._unexpected(keys, "a colon after the key")
            self._at += 1
            member = self._value((*keys, name), key)
            first = members.setdefault(name, member)
            if first.key and first.key != key:
                line = self._source.line_at(first.key.start)
                self._note((*keys, name), f"duplicate key, also on line {line}. Remove or rename one.", start)
            self._comma((*keys, name), "}")
        return members

    def _items(self, keys: KeyPath) -> tuple[Node, ...]:
        items: list[Node] = []
        opened = self._at
        self._at += 1
        while not self._closes(keys, opened, "]"):
            items.append(self._value((*keys, len(items))))
            self._comma((*keys, len(items) - 1), "]")
        return tuple(items)

    def _closes(self, keys: KeyPath, opened: int, closer: str) -> bool:
        if not closer:
            return self._peek() in ("", "}")
        if not self._peek():
            self._fail(keys, f"the {self._text[opened]} here is never closed. Add its {closer}.", opened)
        if self._peek() != closer:
            return False
        self._at += 1
        return True

    def _comma(self, keys: KeyPath, closer: str) -> None:
        value_end = self._at
        following = self._peek()
        if following == ",":
            self._at += 1
        elif following in ('"', "{", "[") and self._at > value_end:
            self._note(keys, "a comma is missing after this value. Add one.", value_end)
        elif following not in (closer, ""):
            self._unexpected(keys, f'a comma or {closer} (a quote inside a string is written \\")')

    def _string(self, keys: KeyPath) -> str:
        start = self._at
        literal = self._take(_STRING)
        if not literal:
            self._fail(
                keys,
                'a string is not closed on its line. End it with a straight quote ("), and write a line '
                "break in it as \\n and a backslash as \\\\.",
            )
        try:
            text: str = json.loads(literal, strict=False)
            text.encode()
        except json.JSONDecodeError:
            self._note(keys, f"a backslash starts an escape that JSON lacks. {WINDOWS_PATH_FIX}", start)
        except UnicodeEncodeError:
            self._note(keys, "a \\u escape is half of a character. Type the character itself.", start)
        else:
            return text
        return literal[1:-1]

    def _peek(self) -> str:
        """Move past blanks and comments, and return the next character: "" at the end of the file."""
        while True:
            self._take(_BLANK)
            start = self._at
            if self._take(_COMMENT):
                self._comments.append(Span(start, self._at))
            elif self._text.startswith("/*", start):
                self._fail((), "a /* comment is never closed. End it with */.")
            else:
                return self._text[start : start + 1]

    def _take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._at)
        if match is None:
            return ""
        self._at = match.end()
        return match[0]

    def _unexpected(self, keys: KeyPath, expected: str) -> NoReturn:
        found = self._peek()
        if not found:
            self._fail(keys, f"the file ends early. Add {expected}.")
        if found in CURLY_QUOTES:
            self._fail(keys, 'curly quotes are not JSON. Replace them with straight quotes (").')
        if found == "'":
            self._fail(keys, 'single quotes are not JSON. Replace them with double quotes (").')
        if found == "#":
            self._fail(keys, "# does not start a comment in JSON. Use // instead.")
        if found == "\x1b":
            self._fail(keys, "a terminal's colour codes are not JSON. Save it again with colours turned off.")
        if found == "`":
            self._fail(keys, "backticks are not JSON. Remove the Markdown around the snippet.")
        cause = "a word without quotes" if found.isalpha() or found == "$" else "not valid JSON"
        self._fail(keys, f"{cause} at column {self._source.column_at(self._at)}. Expected {expected}.")

    def _note(self, keys: KeyPath, message: str, offset: int) -> None:
        self._problems.append(Problem(self._source.path, self._source.line_at(offset), message, keys))

    def _fail(self, keys: KeyPath, message: str, offset: int | None = None) -> NoReturn:
        self._note(keys, message, self._at if offset is None else offset)
        raise ConfigError(self._problems)
