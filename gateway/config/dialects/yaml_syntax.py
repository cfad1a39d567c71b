"""Parses YAML, as Continue writes it, into the same tree as JSON.

The tree is built from the parser's events, so no tag ever makes an object, and the limits apply before an
alias is expanded. Scalars are read as YAML 1.2 has them, except that a number stays as it is written.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, NoReturn

import yaml

from gateway.config.errors import ConfigError, KeyPath, Problem
from gateway.config.jsonc import MAX_DEPTH, Document, Node, Span
from gateway.config.source import Source

MAX_CHARACTERS = 1024 * 1024
"""The limit on the text, and also on what it holds once every alias is written out."""

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(?:str|int|float|bool|null|seq|map)")
# Text copied from a web page has no-break spaces in its indents and after its keys.
_BEFORE_A_VALUE = re.compile(r"(?m)(?:^|(?<=\r))[ \xa0]*+(?:-[ \xa0]+)?(?:[\w.-]++:[ \xa0]+)?")


class _Value(NamedTuple):
    node: Node
    size: int
    depth: int


def parse(source: Source) -> Document:
    return _Builder(source).document()


class _Builder:
    def __init__(self, source: Source) -> None:
        self._source = source
        text = _BEFORE_A_VALUE.sub(lambda found: found[0].replace("\xa0", " "), source.text)
        self._events: Iterator[yaml.Event] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str, _Value] = {}
        self._problems: list[Problem] = []
        self._size = 0

    def document(self) -> Document:
        if len(self._source.text) > MAX_CHARACTERS:
            self._fail(None, "is over the limit of 1 MiB for YAML. Check that it is the right file.")
        root = None
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent) and (node := self._value(event, ()).node).kind != "null":
                    if root:
                        self._fail(_line(event), "a second YAML document begins here. Keep only one.")
                    root = node
        except yaml.YAMLError as error:  # its message may quote the file
            mark = getattr(error, "problem_mark", None)
            fix = "Indent with spaces, and put quotes around a value that has a colon or begins with @ or {."
            self._fail(mark and mark.line + 1, f"not valid YAML. {fix}")
        return Document(self._source, root or Node("object", Span(0, 0)), (), tuple(self._problems))

    def _value(self, event: yaml.Event, keys: KeyPath) -> _Value:
        assert isinstance(event, yaml.NodeEvent)
        size_before, start = self._size, self._source.offset_of(_line(event))
        if (tag := getattr(event, "tag", None)) and not _STANDARD_TAG.fullmatch(tag):
            self._fail(_line(event), "YAML tags are not read. Put quotes around a value that begins with !.")
        if isinstance(event, yaml.AliasEvent):
            if (value := self._anchors.get(event.anchor or "")) is None:
                self._fail(
                    _line(event), "no anchor is defined for this alias. If it is text, put it in quotes."
                )
            self._count(event, value.size, len(keys) + value.depth)
            return value
        span = Span(start, start)
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, len(event.value) + 1, len(keys))
            node, depth = _scalar(event, span), 0
        else:
            self._count(event, 1, len(keys) + 1)
            collect = self._mapping if isinstance(event, yaml.MappingStartEvent) else self._sequence
            node, depth = collect(span, keys)
        value = _Value(node, self._size - size_before, depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _sequence(self, span: Span, keys: KeyPath) -> tuple[Node, int]:
        items: list[_Value] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, (*keys, len(items))))
        depth = max((item.depth for item in items), default=0)
        return Node("array", span, items=tuple(item.node for item in items)), depth + 1

    def _mapping(self, span: Span, keys: KeyPath) -> tuple[Node, int]:
        members: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        depth = 0
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                self._fail(_line(event), "a key must be plain text. Put quotes around a value with { in it.")
            name, key = event.value, self._value(event, keys).node.span
            node, _, its_depth = self._value(next(self._events), (*keys, name))
            depth = max(depth, its_depth)
            if name == "<<" and all(part.kind == "object" for part in node.items or [node]):
                for part in node.items or [node]:
                    merged |= {k: member for k, member in part.members.items() if k not in merged}
            elif name in members:
                why = f"duplicate key, also on line {self._source.line_at(members[name].start)}. Remove one."
                self._problems.append(Problem(self._source.path, _line(event), why, (*keys, name)))
            else:
                members[name] = replace(node, key=key)
        return Node("object", span, members=merged | members), depth + 1

    def _count(self, event: yaml.Event, size: int, depth: int) -> None:
        self._size += size
        if depth > MAX_DEPTH:
            self._fail(
                _line(event),
                f"values are nested more than {MAX_DEPTH} deep. Check that it is the right file.",
            )
        if self._size > MAX_CHARACTERS:
            self._fail(_line(event), "its aliases expand to over the limit of 1 MiB. Use fewer of them.")

    def _fail(self, line: int | None, message: str) -> NoReturn:
        raise ConfigError([Problem(self._source.path, line, message)]) from None


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _scalar(event: yaml.ScalarEvent, span: Span) -> Node:
    is_bare = not event.style and not (event.tag or "").endswith(":str")
    if is_bare and event.value in ("", "~", "null", "Null", "NULL"):
        return Node("null", span)
    if is_bare and event.value in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return Node("boolean", span, scalar=event.value.lower() == "true")
    return Node("string", span, scalar=event.value)
