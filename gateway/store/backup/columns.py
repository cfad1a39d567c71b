"""How a column's values are written in a backup, whichever database they come from or go to."""

import base64
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import JSON, Boolean, Column, ColumnElement, Float, Integer, LargeBinary, String, Text, cast

from gateway.store.errors import StoreError


class _Codec(NamedTuple):
    write: Callable[[Any], object]
    read: Callable[[Any], object]


def _exactly(kind: type) -> _Codec:
    def read(value: object) -> object:
        if type(value) is not kind:
            raise TypeError
        return value

    return _Codec(lambda value: value, read)


_CODECS: dict[type, _Codec] = {
    Boolean: _exactly(bool),
    Integer: _exactly(int),
    String: _exactly(str),
    JSON: _exactly(str),
    # JSON has no number for infinity.
    Float: _Codec(lambda number: number if math.isfinite(number) else repr(number), float),
    LargeBinary: _Codec(
        lambda data: base64.b64encode(data).decode(), lambda text: base64.b64decode(text, validate=True)
    ),
}


def selected(column: Column[Any]) -> ColumnElement[Any]:
    """What to select for a column. JSON is read as text, which keeps exact numbers and `null` vs NULL."""
    return cast(column, Text) if isinstance(column.type, JSON) else column


def written(columns: Sequence[Column[Any]], rows: Iterable[Sequence[Any]]) -> list[list[Any]]:
    return _converted([_codec_of(column).write for column in columns], rows)


def read_back(columns: Sequence[Column[Any]], rows: Iterable[Sequence[Any]]) -> list[list[Any]]:
    """Convert a backup's rows to column values. Raises TypeError or ValueError for one that does not fit."""
    return _converted([_codec_of(column).read for column in columns], rows)


def _converted(steps: list[Callable[[Any], object]], rows: Iterable[Sequence[Any]]) -> list[list[Any]]:
    return [
        [None if value is None else step(value) for step, value in zip(steps, row, strict=True)]
        for row in rows
    ]


def _codec_of(column: Column[Any]) -> _Codec:
    for kind, codec in _CODECS.items():
        if isinstance(column.type, kind):
            return codec
    raise StoreError(f"A backup cannot hold the column {column}, of type {column.type}. Please report this.")
