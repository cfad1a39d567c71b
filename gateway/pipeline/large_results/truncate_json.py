"""Shrinks structured content so that it still fits its schema and says that it was cut.

The note must be inside it, since some clients show the model structured content instead of the text.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from msgspec import Raw

from adapters.protocol import jsonrpc, scanning, shallow
from adapters.turns import Work

NOTE_KEY = "_truncated"

_FIELDS_TRIED = 20
_LEAST_STRING = 80  # shorter ones tend to be ids, dates and members of an enum
_MOST_FIELDS = 50  # an object with more is a map, whose entries can go like those of an array
_VALUES_EACH, _VALUES_IN_ALL, _MOST_LEVELS = 10_000, 150_000, 20

Path = tuple[str | int, ...]


def beginning_of(value: Raw, budget: int) -> Work[Any]:
    """Decode as much of a value as a shorter form can use. Raises `TooMany` if that is too much."""
    count = 0

    def begin(part: Raw, levels: int) -> Work[Any]:
        nonlocal count
        yield
        if count > _VALUES_IN_ALL or not levels:
            raise shallow.TooMany
        if len(part) <= scanning.WINDOW and (size := jsonrpc.most_values_in(bytes(part))) <= _VALUES_EACH:
            count += 1 if jsonrpc.starts_with(part, b'"') else size
            return jsonrpc.decode(part)
        count += 1
        if jsonrpc.starts_with(part, b'"'):
            return "".join(islice(shallow.text_of(part), 2 + budget * 6 // scanning.WINDOW))[: budget + 1]
        is_array, start, kept = jsonrpc.starts_with(part, b"["), count, dict[Any, Any]()
        for run in scanning.runs(part):
            yield
            if run is None:
                continue
            children = (
                dict(enumerate(shallow.items_in(run), len(kept))) if is_array else shallow.members_in(run)
            )
            for key, child in children.items():
                if count - start > _VALUES_EACH and (is_array or len(kept) > _MOST_FIELDS):
                    return list(kept.values()) if is_array else kept
                kept[key] = yield from begin(child, levels - 1)
        return list(kept.values()) if is_array else kept

    return (yield from begin(value, _MOST_LEVELS))


def shrunk(value: Any, note: str, budget: int, is_valid: Callable[[bytes], bool]) -> Work[bytes | None]:
    """Return a smaller form that holds `note`, or None if none is both valid and within the budget."""
    room = budget - len(jsonrpc.encode(note)) - len(NOTE_KEY) - 6
    for items, strings in ((True, False), (True, True), (False, True)):
        if (smaller := (yield from _largest_within(value, room, items, strings))) is not None:
            for noted in _with_note(smaller, note):
                yield
                if is_valid(text := jsonrpc.encode(noted)):
                    return text
    return None


def _largest_within(value: Any, room: int, items: bool, strings: bool) -> Work[Any]:
    def cut_to(size: int) -> Any:
        count = (1 + size // _LEAST_STRING if strings else size) if items else None
        return _cut(value, count, max(size, _LEAST_STRING) if strings else None)

    best, low, high = None, 1, room
    while low <= high:
        yield
        # Bisect from below, so that no candidate is much larger than the budget.
        size = min((low + high) // 2, low * 4)
        if len(jsonrpc.encode(candidate := cut_to(size))) <= room:
            best, low = candidate, size + 1
        else:
            high = size - 1
    return best


def _cut(value: Any, count: int | None, length: int | None) -> Any:
    if isinstance(value, dict):
        kept = islice(value.items(), count if len(value) > _MOST_FIELDS else None)
        return {key: _cut(item, count, length) for key, item in kept}
    if isinstance(value, list):
        return [_cut(item, count, length) for item in value[:count]]
    if isinstance(value, str) and length is not None and len(value) > length:
        return value[:length] + "…"
    return value


def _with_note(value: Any, note: str) -> Iterator[Any]:
    """Yield the value with the note in each place that a schema may allow, the least intrusive first."""
    if isinstance(value, dict) and NOTE_KEY not in value:
        yield {NOTE_KEY: note, **value}
    parts = list(_parts(value))
    lists = [(path, part) for path, part in parts if isinstance(part, list)][:_FIELDS_TRIED]
    for path, items in lists:
        yield _replaced(value, path, [*items, note])
    texts = sorted(((path, part) for path, part in parts if isinstance(part, str)), key=lambda p: -len(p[1]))
    # Try only each field's longest text, since a field that refuses the note does so in every row.
    by_field: dict[Path, tuple[Path, str]] = {}
    for path, text in texts:
        by_field.setdefault(tuple(step for step in path if isinstance(step, str)), (path, text))
    for path, text in islice(by_field.values(), _FIELDS_TRIED):
        yield _replaced(value, path, f"{text} {note}")


def _parts(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    yield path, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts(item, (*path, step))


def _replaced(value: Any, path: Path, part: Any) -> Any:
    if not path:
        return part
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], part)
    return copy
