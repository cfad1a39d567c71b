"""Adds and removes servers in a file's text, keeping its comments, order and layout."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gateway.config import jsonc
from gateway.config.jsonc import Document, Node
from gateway.config.source import LINE_BREAK, Source

_SECTION = "mcpServers"


def with_server(source: Source, name: str, entry: Mapping[str, Any]) -> Source:
    """The source with this server added last, or replaced in place if the name exists."""
    document = jsonc.parse(source)
    root, section = document.root, document.root.child(_SECTION)
    if root.span.start == root.span.end:  # nothing but blanks and comments
        gap = _newline(source) if source.text.strip() and not source.text.endswith(("\r", "\n")) else ""
        return with_server(replace(source, text=f"{source.text}{gap}{{}}{_newline(source)}"), name, entry)
    if section is None:
        return _appended(document, root, _SECTION, {name: entry})
    if section.kind == "null":
        return _replaced(document, section, {name: entry})
    if present := section.child(name):
        return _replaced(document, present, entry)
    return _appended(document, section, name, entry)


def without_server(source: Source, name: str) -> Source:
    """The source without this server. Comments inside the entry go with it; those around it stay."""
    document = jsonc.parse(source)
    members = list(document.root.members[_SECTION].members.values())
    member, text = document.root.members[_SECTION].members[name], source.text
    own_comma = _comma_after(document, member)
    if own_comma is not None:
        text = text[:own_comma] + text[own_comma + 1 :]
    start, end = member.start, member.span.end
    line_start = start - source.column_at(start) + 1
    if (rest := re.match(r"[ \t]*(\r\n?|\n)", text[end:])) and not text[line_start:start].strip():
        start, end = line_start, end + rest.end()
    text = text[:start] + text[end:]
    # Strict JSON has no trailing comma, and other programs may read this file too.
    if own_comma is None and len(members) > 1 and (comma := _comma_after(document, members[-2])) is not None:
        text = text[:comma] + text[comma + 1 :]
    return replace(source, text=text)


def _replaced(document: Document, node: Node, value: object) -> Source:
    source = document.source
    written = _rendered(document, value, _indent_at(source, node.start))
    return replace(source, text=source.text[: node.span.start] + written + source.text[node.span.end :])


def _appended(document: Document, parent: Node, key: str, value: object) -> Source:
    source, text, newline = document.source, document.source.text, _newline(document.source)
    last = next(reversed(parent.members.values()), None)
    outer = _indent_at(source, parent.start)
    on_own_line = last is not None and source.line_at(last.start) != source.line_at(parent.span.start)
    indent = _indent_at(source, last.start) if last and on_own_line else outer + _indent_unit(document)
    has_trailing_comma = last is not None and _comma_after(document, last) is not None
    member = f"{json.dumps(key, ensure_ascii=False)}: {_rendered(document, value, indent)}"

    closer = parent.span.end - 1
    at = len(text[:closer].rstrip())  # after any comments, so that they stay beside their member
    before_closer = text[at:closer] if LINE_BREAK.search(text, at, closer) else newline + outer
    head = text[:at]
    if last and not has_trailing_comma:
        head = f"{head[: last.span.end]},{head[last.span.end :]}"
    added = f"{newline}{indent}{member}{',' * has_trailing_comma}{before_closer}"
    return replace(source, text=head + added + text[closer:])


def _comma_after(document: Document, node: Node) -> int | None:
    text, at, comments = document.source.text, node.span.end, dict(document.comments)
    while text[at] not in ",}":
        at = comments.get(at, at + 1)
    return at if text[at] == "," else None


def _rendered(document: Document, value: object, indent: str) -> str:
    return _json(value, _newline(document.source) + indent, _indent_unit(document))


def _json(value: object, line_start: str, unit: str) -> str:
    """`value` as JSON, with a line for each member of an object and each list on one line."""
    if not isinstance(value, Mapping) or not value:
        return json.dumps(value, ensure_ascii=False)
    inner = line_start + unit
    members = (f"{inner}{_json(key, '', '')}: {_json(member, inner, unit)}" for key, member in value.items())
    return f"{{{','.join(members)}{line_start}}}"


def _newline(source: Source) -> str:
    return match[0] if (match := LINE_BREAK.search(source.text)) else "\n"


def _indent_at(source: Source, offset: int) -> str:
    line = source.text[offset - source.column_at(offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_unit(document: Document) -> str:
    first = next(iter(document.root.members.values()), None)
    return (_indent_at(document.source, first.start) if first else "") or "  "
