"""Finds out whether a result's texts only repeat its structured content, as the specification recommends.

SDKs wrap a lone value in an object, and send a list as one block for each item.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from msgspec import Raw

from adapters.protocol import jsonrpc, scanning, shallow
from adapters.protocol.scanning import Data
from adapters.turns import Work

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')


def compacted(data: Data) -> Iterator[bytes]:
    """Yield JSON in pieces, without white space or needless escapes. Raises `jsonrpc.MALFORMED`."""
    if len(data) < 1000:
        yield jsonrpc.encode(jsonrpc.decode(bytes(data)))
        return
    for kind, piece in scanning.pieces(data):
        tight = scanning.without_spaces(piece) if kind == "tokens" else piece
        if b"\\u" not in tight and b"\\/" not in tight:
            yield tight
        elif kind == "tokens":
            yield _STRING.sub(lambda string: jsonrpc.encode(jsonrpc.decode(string[0])), tight)
        else:
            yield jsonrpc.encode(jsonrpc.decode(b'"%b"' % tight))[1:-1]


def repeats(structured: bytes, text: bytes, starts: Sequence[int]) -> Work[bool]:
    """`structured` is compacted, and `text` holds the blocks' texts, which begin at `starts`."""
    view, ends = memoryview(text), len(text) + 1

    def texts() -> Iterator[memoryview]:
        yield from (view[start : end - 1] for start, end in pairwise(starts))
        yield from (view[start : ends - 1] for start in starts[-1:])

    if shallow.is_light(structured) and shallow.is_light(text) and len(starts) <= shallow.MAX_VALUES:
        return _repeats_value(jsonrpc.decode(structured), [str(each, "utf-8") for each in texts()])
    forms: list[Data] = [structured]
    with suppress(shallow.TooMany):
        forms += ((yield from shallow.members(Raw(structured), 1)) or {}).values()
    for form in forms:
        readings = [_listed(map(write, texts())) for write in (compacted, shallow.quoted)]
        for reading in (compacted(view), shallow.quoted(view), *readings):
            if (yield from _spells(reading, memoryview(form))):
                return True
    return False


def _listed(items: Iterable[Iterator[bytes]]) -> Iterator[bytes]:
    for position, item in enumerate(items):
        yield b"," if position else b"["
        yield from item
    yield b"]"


def _spells(pieces: Iterator[bytes], expected: memoryview) -> Work[bool]:
    start = 0
    with suppress(*jsonrpc.MALFORMED):
        for piece in pieces:
            if piece != bytes(expected[start : (start := start + len(piece))]):
                return False
            yield
        return start == len(expected)
    return False


def _repeats_value(structured: Any, texts: list[str]) -> bool:
    """Compare small values decoded, so that the order of keys does not count."""
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    return any(
        _encodes("\n".join(texts), form)
        or (isinstance(form, list) and len(form) == len(texts) > 0 and all(map(_encodes, texts, form)))
        for form in forms
    )


def _encodes(text: str, value: Any) -> bool:
    with suppress(*jsonrpc.MALFORMED):
        return bool(text == value or jsonrpc.decode_strictly(text) == value)
    return False
