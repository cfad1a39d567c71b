"""Parses a document in JSON or YAML, within the limits on its size and nesting."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml.reader import ReaderError

from adapters.openapi.operations import MAX_DOCUMENT_BYTES
from adapters.openapi.reading.document import METHODS, BadDocument, Document
from adapters.protocol import jsonrpc

MAX_NESTING = 128

_TOO_DEEP = f"nests more than {MAX_NESTING} levels deep, which is the limit"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_LIKE_JSON = re.compile(r'\s*(\{\s*)?/[/*]|\s*\{\s*"')  # with a comment, it is JSON that is not valid
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")


def parse(data: bytes) -> Document:
    """Raises `BadDocument`. Its texts never quote the file, which may be another one that holds secrets."""
    try:
        text = data.decode(json.detect_encoding(data)).lstrip("\ufeff")
    except UnicodeDecodeError:
        raise BadDocument("is not UTF-8 text; save it as that") from None
    if re.match(r"\s*<", text):
        raise BadDocument('is a web page; point "spec" at the JSON or YAML itself, such as /openapi.json')
    root = _from_json(text) if _LIKE_JSON.match(text) else _YamlBuilder(text).root()
    if isinstance(root, dict) and "swagger" in root:
        raise BadDocument("is Swagger 2.0; convert it with `npx swagger2openapi FILE --outfile openapi.json`")
    if not isinstance(root, dict) or not re.match(r"3(\.|$)", str(root.get("openapi")).strip()):
        raise BadDocument('is not OpenAPI 3: it has no line like "openapi": "3.1.0"')
    return Document(root)


def _from_json(text: str) -> Any:
    try:
        root = jsonrpc.decode_strictly(jsonrpc.mend_surrogates(text.encode()))
    except RecursionError:
        raise BadDocument(_TOO_DEEP) from None
    except jsonrpc.MALFORMED as error:
        place = re.search(r"byte (\d+)", str(error))
        line = text.encode().count(b"\n", 0, int(place[1]) if place else None) + 1
        raise BadDocument(f"is not valid JSON; see line {line}") from None
    if jsonrpc.nests_deeper_than(root, MAX_NESTING):
        raise BadDocument(_TOO_DEEP)
    return root


class _YamlBuilder:
    """Builds JSON's values from PyYAML's events.

    PyYAML's own loaders follow YAML 1.1, in which `NO` is false and `2024-01-01` a date. OpenAPI wants 1.2,
    with every key a string. Events also let the limits count each alias as what it stands for.
    """

    def __init__(self, text: str) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str | None, tuple[Any, int, int]] = {}  # the value, its size and its height
        self._text, self._size = text, 0

    def root(self) -> Any:
        try:
            first = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
            return first and self._value(first, 0)[0]
        except ReaderError as error:
            line = self._text.count("\n", 0, self._text.find(chr(error.character))) + 1
            raise BadDocument(
                f"has the control character U+{error.character:04X} on line {line}; remove it"
            ) from None
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            place = f"; see line {mark.line + 1}" if mark else ""
            is_tab = mark and self._text.startswith("\t", mark.index)
            cause = ", and indent with spaces" if is_tab else f": {error.problem}"
            raise BadDocument(f"is not valid YAML{place}{cause}") from None

    def _value(self, event: Any, depth: int) -> tuple[Any, int]:
        """The value that begins with this event, and the levels that it has."""
        size_before = self._size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise BadDocument(
                    f"has an alias on line {_line(event)} that follows no whole anchor; use a $ref"
                )
            value, size, height = self._anchors[event.anchor]
            self._count(size, depth + height)
            return value, height
        if isinstance(event, yaml.ScalarEvent):
            self._count(len(event.value) + 1, depth)
            value, height = _scalar(event), 0
        else:
            self._count(1, depth + 1)
            collect = self._mapping if isinstance(event, yaml.MappingStartEvent) else self._sequence
            value, height = collect(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, height
        return value, height

    def _sequence(self, depth: int) -> tuple[Any, int]:
        items = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
        return [item for item, _ in items], 1 + max((height for _, height in items), default=0)

    def _mapping(self, depth: int) -> tuple[Any, int]:
        members: dict[str, Any] = {}
        tallest, written = 0, set[str]()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key, _ = self._value(event, depth)
            value, height = self._value(next(self._events), depth)
            tallest = max(tallest, height)
            if key != "<<":
                name = event.value if isinstance(event, yaml.ScalarEvent) else str(key)
                if name in written:
                    _refuse_lost_operation(name, depth, _line(event))
                written.add(name)
                members[name] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                members |= {k: v for k, v in jsonrpc.object_at(merged).items() if k not in members}
        return members, tallest + 1

    def _count(self, size: int, depth: int) -> None:
        self._size += size
        if depth > MAX_NESTING:
            raise BadDocument(_TOO_DEEP)
        if self._size > MAX_DOCUMENT_BYTES:
            raise BadDocument(f"has aliases that expand past the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")


def _refuse_lost_operation(repeated_key: str, depth: int, line: int) -> None:
    if depth == 2 and repeated_key.startswith("/"):
        raise BadDocument(f"repeats a path on line {line}; put all its methods under one")
    if depth == 3 and repeated_key in METHODS:
        raise BadDocument(f"repeats a method on line {line}; give each operation its own path")


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _scalar(event: yaml.ScalarEvent) -> Any:
    if event.style or (event.tag or "").endswith(":str"):
        return event.value
    if _NUMBER.fullmatch(event.value):
        return jsonrpc.decode_strictly(event.value)
    return _WORDS.get(event.value, event.value)
