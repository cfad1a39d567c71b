"""Walks JSON of any size a window at a time, so that no step is long and nothing is built for each value.

This only finds the places where JSON can be cut. msgspec still judges and decodes the pieces.
"""

import codecs
import re
from collections.abc import Iterator
from typing import Literal

import msgspec
import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from adapters.turns import Work

WINDOW = 1 << 15

Data = bytes | bytearray | memoryview | Raw
Kind = Literal["tokens", "quote", "text"]
"""What a piece holds: whole tokens, one quote of a string that is longer than a window, or text from it."""

_skip = msgspec.json.Decoder(Raw).decode
_FIRST_HALF = re.compile(rb"\\u[dD][89abAB]..")
_QUOTE, _COMMA = b'",'
_IS_MARK = bytes(byte in b'"[]{},' for byte in range(256))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_CLOSERS = bytes.maketrans(b"[{", b"]}")


def windows(data: Data, overlap: int = 0) -> Iterator[bytes]:
    view, size = memoryview(data), max(WINDOW, overlap)
    for start in range(0, len(view), size):
        yield bytes(view[start : start + size + overlap])


def contains(data: Data, *sought: bytes) -> Work[bool]:
    for window in windows(data, max(map(len, sought))):
        if any(each in window for each in sought):
            return True
        yield
    return False


def is_utf8(data: Data) -> Work[bool]:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for window in windows(data):
            decoder.decode(window)
            yield
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def pieces(data: Data) -> Iterator[tuple[Kind, bytes]]:
    """Cut JSON into pieces of at most a window. No cut splits a character or parts a key from its colon."""
    view, start, in_string = memoryview(data), 0, False
    while start < len(view):
        end = min(start + WINDOW, len(view))
        for _ in range(3):
            end -= end < len(view) and 0x80 <= view[end] < 0xC0  # a byte that continues a character
        text = bytes(view[start:end])
        plain, is_last = _without_escaped_quotes(text), end == len(view)
        if not in_string:
            size = _end_of_tokens(plain, is_last)
        elif (size := plain.find(_QUOTE)) < 0:
            size = len(text) if is_last else _end_of_text(plain)
        if size:
            yield "text" if in_string else "tokens", text[:size]
        else:
            yield "quote", b'"'
            in_string = not in_string
        start += size or 1


def _without_escaped_quotes(text: bytes) -> bytes:
    """Blank out escaped quotes and backslashes, so that every quote left starts or ends a string."""
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


def _end_of_tokens(plain: bytes, is_last: bool) -> int:
    last_quote = plain.rfind(_QUOTE)
    if plain.count(_QUOTE) % 2:
        return last_quote
    if is_last:
        return len(plain)
    if after_comma := plain.rfind(_COMMA, last_quote + 1) + 1:
        return after_comma
    last_string = plain.rfind(_QUOTE, 0, max(last_quote, 0))
    return last_string if last_string > 0 else plain.rfind(b":", last_quote + 1) + 1 or len(plain)


def _end_of_text(plain: bytes) -> int:
    """Where to cut a string so that no escape, and no pair of surrogates, is split."""
    if (escape := plain.rfind(b"\\", -6)) < 0:
        return len(plain)
    return escape - 6 if _FIRST_HALF.match(plain, escape - 6) else escape


def _marks(tokens: bytes, depth: int) -> tuple[NDArray[np.intp], NDArray[np.uint8], NDArray[np.int32]]:
    """The brackets and commas outside strings: their places, their bytes, and the depth after each."""
    plain = _without_escaped_quotes(tokens)
    places = np.flatnonzero(np.frombuffer(plain.translate(_IS_MARK), np.bool_))
    marks = np.frombuffer(plain, np.uint8).take(places)
    if _QUOTE in plain:
        quotes = marks == _QUOTE
        outside = np.flatnonzero(~(np.logical_xor.accumulate(quotes) | quotes))
        places, marks = places.take(outside), marks.take(outside)
    return places, marks, _STEPS.take(marks).cumsum(dtype=np.int32) + np.int32(depth)


def check(data: Data, max_depth: int) -> Work[None]:
    """Raise `DecodeError` unless `data` is JSON, and `RecursionError` if it nests too deeply.

    The text between two commas is judged by itself, inside the brackets that are open at each.
    """
    opened, unjudged = b"", bytearray()
    for kind, piece in pieces(data):
        yield
        if kind == "text":
            _skip(b'"%b"' % piece)
            continue
        places, marks, depths = _marks(piece, len(opened))
        if depths.max(initial=0) > max_depth:
            raise RecursionError
        if len(commas := np.flatnonzero(marks == _COMMA)):
            last = commas[-1]
            opened = _still_open(opened, marks[:last], depths[:last])
            filler = b',"":0' if opened.endswith(b"{") else b",0"
            _skip(unjudged + piece[: places[last]] + filler + opened[::-1].translate(_CLOSERS))
            unjudged = bytearray(opened.replace(b"{", b'{"":') + b"0")
            piece, marks, depths = piece[places[last] :], marks[last:], depths[last:]
        opened = _still_open(opened, marks, depths)
        unjudged += piece
    _skip(unjudged)


def depth_of(data: Data) -> Work[int]:
    """How many levels deep valid JSON nests."""
    deepest = depth = 0
    for kind, piece in pieces(data):
        if kind == "tokens" and len(depths := _marks(piece, depth)[2]):
            deepest, depth = max(deepest, int(depths.max())), int(depths[-1])
        yield
    return deepest


def _still_open(opened: bytes, marks: NDArray[np.uint8], depths: NDArray[np.int32]) -> bytes:
    if not len(marks):
        return opened
    unclosed = (_STEPS.take(marks) > 0) & (np.minimum.accumulate(depths[::-1])[::-1] >= depths)
    return opened[: max(int(depths.min()), 0)] + marks[unclosed].tobytes()


def runs(container: Data) -> Iterator[memoryview | None]:
    """Yield the children of a valid array or object in runs, without brackets, and None for each pause.

    A run that `is_one_child` holds a single one. Any other is short enough to decode in one step.
    """
    view, start, offset, depth = memoryview(container), 1, 0, 0
    for kind, piece in pieces(view):
        if kind == "tokens":
            places, marks, depths = _marks(piece, depth)
            ends = places[((marks == _COMMA) & (depths == 1)) | (depths == 0)]
            depth = int(depths[-1]) if len(depths) else depth
            for end in sorted({int(ends[0]), int(ends[-1])}) if len(ends) else ():
                yield view[start : offset + end]
                start = offset + end + 1
        offset += len(piece)
        yield None


def is_one_child(run: memoryview) -> bool:
    return len(run) > WINDOW


def without_spaces(tokens: bytes) -> bytes:
    """Remove the white space between whole tokens."""
    plain = np.frombuffer(_without_escaped_quotes(tokens), np.uint8)
    kept = np.logical_xor.accumulate(plain == _QUOTE) | (plain > ord(" "))
    return np.frombuffer(tokens, np.uint8)[kept].tobytes()
