"""Reads the entries of a list, and keeps one copy of each however many listings have it.

A server mostly lists the same for everybody, and the same as last time. So an entry is decoded and repaired
only when its bytes are new, and equal listings hold the very same objects, which makes them quick to compare.
"""

import asyncio
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from msgspec import Raw

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject
from adapters.turns import turn
from gateway.catalog.schemas import repair

T = TypeVar("T")
Repair = Callable[[object], JsonObject]

_STEP_BYTES = 32 << 10
_KNOWN_IS_QUICKER_BY = 16
_LARGE_BYTES = 256 << 10  # repairing this much is too long a step for the event loop


class _Entry(dict[str, Any]):
    """A repaired entry. Unlike a plain dict, it can be referred to weakly."""

    __slots__ = ("__weakref__", "derived", "source")
    source: bytes
    """The digest of the bytes that it was last read from."""
    derived: dict[object, Any]


_by_content = WeakValueDictionary[bytes, _Entry]()
_by_source = WeakValueDictionary[bytes, _Entry]()


def shared(entry: JsonObject) -> _Entry:
    """Return the one copy of this entry. Nobody may change it."""
    copy = _Entry(entry)
    copy.source, copy.derived = b"", {}
    return _by_content.setdefault(sha256(jsonrpc.encode_sorted(entry)).digest(), copy)


def remembered(entry: JsonObject, derive: Callable[[JsonObject], T]) -> T:
    """Return `derive` of an entry. For a shared one, it is computed once."""
    known = entry.derived if isinstance(entry, _Entry) else {}
    if derive not in known:
        known[derive] = derive(entry)
    return cast(T, known[derive])


async def read_all(
    items: Sequence[Raw], method: str, key: str, repaired: Repair
) -> tuple[list[JsonObject], list[str]]:
    """Return the repaired entries, sorted and without duplicates, and why any others were left out."""
    entries: dict[str, JsonObject] = {}
    problems, work = [], 0
    for position, item in enumerate(items, start=1):
        source = sha256(item).digest() + method.encode()
        entry: _Entry | str | None = _by_source.get(source)
        work += (len(item) + 512) // (_KNOWN_IS_QUICKER_BY if entry else 1)
        if entry is None and len(item) > _LARGE_BYTES:
            entry = await asyncio.to_thread(_read, item, method, position, repaired)
        elif entry is None:
            entry = _read(item, method, position, repaired)
        if isinstance(entry, str):
            problems.append(entry)
        else:
            if entry.source != source:
                _by_source.pop(entry.source, None)
                _by_source[source], entry.source = entry, source
            entries.setdefault(entry[key], entry)
        if work > _STEP_BYTES:
            work = 0
            await turn()
    return [entries[name] for name in sorted(entries)], problems


def _read(item: Raw, method: str, position: int, repaired: Repair) -> _Entry | str:
    """Return the entry, or why it is left out."""
    value = None
    try:
        value = jsonrpc.decode(item)
        return shared(repaired(value))
    except (repair.Malformed, *jsonrpc.MALFORMED) as error:
        name = jsonrpc.object_at(value).get("name")
        label = f"{name!r:.80}" if isinstance(name, str) and name else f"number {position}"
        reason = error if isinstance(error, repair.Malformed) else "it cannot be read"
        return f"entry {label} of {method} was left out: {reason}"
