"""Collects what a script prints, and writes its last expression as JSON, within one bound on size."""

from collections.abc import Callable, Iterator

import msgspec

from adapters.turns import Work
from gateway.pipeline.scripts.mistakes import ScriptFailed, last_line

MAX_LENGTH = 4_000_000
"""The most characters that a script may print, and about the most in its last expression."""

TOO_LARGE = f"Its output is over {MAX_LENGTH:,} characters. Filter or count, and give back only the answer."

_COLLECTIONS = (list, tuple, set, frozenset)
_END = object()


class Printed:
    def __init__(self, on_overflow: Callable[[], None]) -> None:
        self._pieces: list[str] = []
        self._room, self._on_overflow = MAX_LENGTH, on_overflow

    def add(self, stream: str, text: str) -> None:
        if self._room > 0:
            self._pieces.append(text[: self._room])
        self._room -= len(text)
        if self._room < 0:
            self._on_overflow()

    def __str__(self) -> str:
        return "".join(self._pieces)


def as_json(value: object, code: str) -> Work[str]:
    """Write the last expression of `code`, or nothing for None. Raises `ScriptFailed`."""
    room = MAX_LENGTH
    # A list can hold another twice, so a small value in memory can be a vast one in JSON.
    for part in _parts(value):
        if (room := room - _least_length(part)) < 0:
            raise ScriptFailed(TOO_LARGE, last_line(code))
        yield
    try:
        return "" if value is None else msgspec.json.encode(value, enc_hook=_plain).decode()
    except (TypeError, ValueError, RecursionError) as error:
        cause = f"Its last expression cannot be JSON ({error}). Use lists, and dicts with text as keys."
        raise ScriptFailed(cause, last_line(code)) from None


def _plain(value: object) -> object:
    """Give an instance of the script's own class as its attributes, and an exception as its text."""
    return attributes if isinstance(attributes := getattr(value, "attributes", None), dict) else str(value)


def _parts(value: object) -> Iterator[object]:
    """Yield a value and all that it holds, without recursion."""
    open_ones: list[Iterator[object]] = [iter((value,))]
    while open_ones:
        if (part := next(open_ones[-1], _END)) is _END:
            open_ones.pop()
            continue
        if not isinstance(part, (str, bytes, int, float, dict, *_COLLECTIONS)) and part is not None:
            part = _plain(part)
        yield part
        if isinstance(part, dict):
            open_ones += iter(part), iter(part.values())
        elif isinstance(part, _COLLECTIONS):
            open_ones.append(iter(part))


def _least_length(part: object) -> int:
    if isinstance(part, int):
        return 2 + part.bit_length() // 4
    return 2 + (len(part) if isinstance(part, str | bytes) else 0)
