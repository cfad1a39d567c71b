"""Decodes the outer levels of large JSON in short steps. The bulk stays `Raw`, which encodes as it came.

Decoded, `[]` takes twenty times its size, and the gateway reads nothing that lies deep in a large message.
"""

import math
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from msgspec import Raw

from adapters.protocol import jsonrpc, scanning
from adapters.protocol.jsonrpc import Result
from adapters.protocol.scanning import Data
from adapters.turns import Work

MAX_MEMBERS = 100_000
"""The most members that are decoded of one message's outer objects."""
MAX_VALUES = 8192
"""The most values that are decoded of the arrays and objects inside those."""

_ONE_STEP_BYTES = 1 << 20
_LEVELS = 6
_SPACE = re.compile(rb"[ \t\r\n]*+")
_KEY = re.compile(rb'\s*+("(?:[^"\\]++|\\.)*+")\s*+:')


class TooMany(Exception):
    """An array or an object has more children than its reader takes."""


def stripped(value: Data) -> Raw:
    """The value without the white space before it, so that its first byte tells its type."""
    space = _SPACE.match(view := memoryview(value))
    return Raw(view[space.end() if space else 0 :])


def items_in(run: memoryview) -> list[Raw]:
    if scanning.is_one_child(run):
        return [item] if (item := stripped(run)) else []
    return jsonrpc.decode_items(b"[%b]" % bytes(run))


def members_in(run: memoryview) -> Result:
    if not scanning.is_one_child(run):
        return jsonrpc.decode_members(b"{%b}" % bytes(run))
    if key := _KEY.match(run, 0, _ONE_STEP_BYTES):
        return {jsonrpc.decode_strictly(key[1]): stripped(run[key.end() :])}
    if stripped(run):
        raise TooMany  # no key is this long
    return {}


def each_item(array: Raw) -> Iterator[Raw | None]:
    """Yield the items of a valid array, and None for each pause."""
    if len(array) <= scanning.WINDOW or not jsonrpc.starts_with(array, b"["):
        yield from jsonrpc.decode_items(array)
        return
    for run in scanning.runs(array):
        yield from (None,) if run is None else items_in(run)


def items(array: Raw, limit: int) -> Work[list[Raw]]:
    """Decode a valid array one level deep. Raises `TooMany`."""
    found: list[Raw] = []
    for item in each_item(array):
        if item is None:
            yield
        elif len(found) == limit:
            raise TooMany
        else:
            found.append(item)
    return found


def members(value: Raw, limit: int = MAX_MEMBERS) -> Work[Result | None]:
    """Decode a valid object one level deep. Returns None for any other value, and raises `TooMany`."""
    if not jsonrpc.starts_with(value, b"{"):
        return None
    found: Result = {}
    for run in scanning.runs(value) if len(value) > scanning.WINDOW else ():
        if run is None:
            yield
        elif found.update(members_in(run)) or len(found) > limit:
            raise TooMany
    if len(found := found or jsonrpc.decode_members(value)) > limit:
        raise TooMany
    return found


def text_of(string: Raw) -> Iterator[str]:
    """Decode a valid string in pieces."""
    if len(string) <= scanning.WINDOW:
        yield jsonrpc.decode(string)
        return
    for kind, piece in scanning.pieces(string):
        if kind == "text":
            yield jsonrpc.decode(b'"%b"' % piece)
        elif kind == "tokens" and piece.strip():
            yield jsonrpc.decode(piece)  # it was long only for the white space after it


def quoted(text: Data) -> Iterator[bytes]:
    """Encode UTF-8 as a string, in pieces."""
    yield b'"'
    for window in scanning.windows(text):
        # As Latin-1 each byte stands for itself, so a window may split a character.
        yield jsonrpc.encode(window.decode("latin-1")).decode().encode("latin-1")[1:-1]
    yield b'"'


def write(members: Result, target: BytesIO) -> Work[None]:
    """Encode an object whose values can be large."""
    if len(members) < MAX_VALUES and sum(map(len, members.values())) <= _ONE_STEP_BYTES:
        target.write(jsonrpc.encode(members))
        return
    for position, (key, value) in enumerate(members.items()):
        target.write(b"%b%b:" % (b"," if position else b"{", jsonrpc.encode(key)))
        for window in scanning.windows(value):
            target.write(window)
            yield
    target.write(b"}")


def is_light(data: bytes, values: int = MAX_VALUES) -> bool:
    """Whether JSON has so few values that it can be decoded whole, in one step."""
    return len(data) < values or (len(data) <= _ONE_STEP_BYTES and jsonrpc.most_values_in(data) <= values)


@dataclass(slots=True)
class _Allowance:
    members: int = MAX_MEMBERS
    values: int = MAX_VALUES


def decode(
    data: Data, apart: tuple[str, ...] = (), sharers: int = 1, longest_text: float = math.inf
) -> Work[Any]:
    """Decode valid JSON from the outside in. An array or an object that is past the allowance stays `Raw`.

    The value at the path `apart` has an allowance of its own, so the rest does not change how it is decoded.
    `sharers` is the number of messages that share one allowance. A string over `longest_text` stays `Raw`.
    """
    top: dict[str, Any] = {"": stripped(data)}
    allowance = _Allowance(MAX_MEMBERS // sharers, MAX_VALUES // sharers)
    waiting: deque[tuple[dict[str, Any], tuple[str, ...], _Allowance]] = deque([(top, ("",), allowance)])
    while waiting:
        holder, path, left = waiting.popleft()
        value = holder[key := path[-1]]
        yield
        if jsonrpc.starts_with(value, b"{") or jsonrpc.starts_with(value, b"["):
            left = _Allowance() if apart and path[1:] == apart else left
            size = jsonrpc.most_values_in(bytes(value)) if len(value) <= _ONE_STEP_BYTES else MAX_VALUES + 1
            if size > left.values:
                if len(path) <= _LEVELS and (opened := (yield from _open(value, left))) is not None:
                    holder[key] = opened
                    by_size = sorted(opened, key=lambda name: (len(opened[name]), name))
                    yield
                    waiting.extend((opened, (*path, name), left) for name in by_size)
                continue
            left.values -= size
        if len(value) <= longest_text:
            holder[key] = jsonrpc.decode_strictly(value)
    return top[""]


def _open(value: Raw, left: _Allowance) -> Work[Result | None]:
    try:
        opened = yield from members(value, left.members)
    except TooMany:
        return None
    left.members -= len(opened or ())
    return opened
