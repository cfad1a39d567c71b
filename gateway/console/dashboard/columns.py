"""Tells what a column of `visualize`'s rows holds: amounts, times, identifiers or text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

Cell = str | int | float | None
Role = Literal["amount", "time", "identifier", "text"]

LARGEST = 1e100

# SQL drivers give decimals and big integers as text. A leading zero means a code, not an amount.
_NUMERAL = re.compile(r"-?((0|[1-9][0-9]{0,30})(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IDENTIFIERS = {"id", "pk", "rowid", "key", "code", "zip", "zipcode", "sku", "number", "no", "port", "pid"}
_OF_AN_AMOUNT = {"of", "per", "by", "a", "this", "last", "next", "prior", "previous", "total", "avg", "sum"}
_EPOCH = range(10**9, 10**19)
# The whole numbers that a column holds if the last word of its name makes it a time.
_CALENDAR = {
    **dict.fromkeys(("year", "yr"), range(1000, 3000)),
    **dict.fromkeys(("timestamp", "ts", "epoch", "time", "at"), _EPOCH),
    "date": range(10**7, 10**19),
    "quarter": range(1, 5),
    "month": range(1, 13),
    "week": range(54),
    "day": range(367),
    "hour": range(25),
}
_DATE_FORMATS = (
    *("%Y-%m", "%Y/%m", "%Y/%m/%d", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y"),
    *("%b %Y", "%B %Y", "%b %d, %Y", "%B %d, %Y", "%d %b %Y", "%d %B %Y", "%a, %d %b %Y %H:%M:%S GMT"),
    *("%H:%M", "%H:%M:%S"),
)
_YEAR_MONTH = re.compile(r"([12][0-9]{3})(0[1-9]|1[0-2])")
_QUARTER = re.compile(r"(?P<year>[0-9]{4})[- ]?Q(?P<quarter>[1-4])|Q([1-4])[- ]([0-9]{4})")


def number(cell: Cell) -> float | None:
    """Return the value of a cell in a numeric column."""
    return None if cell is None or cell == "" else float(cell)


def is_numeric(cells: Sequence[Cell]) -> bool:
    given = [cell for cell in cells if cell not in (None, "")]
    return bool(given) and all(
        not isinstance(cell, str) or (_NUMERAL.fullmatch(cell) and abs(float(cell)) < LARGEST)
        for cell in given
    )


def role_of_numbers(name: str, cells: Sequence[Cell]) -> Role:
    """Tell `year` and `user_id` from `orders_per_day`, by the name and the values together."""
    words = [word.lower() for word in _WORD.findall(name)]
    values = [value for value in map(number, cells) if value is not None]
    if not words or not all(value.is_integer() for value in values):
        return "amount"
    if "id" in (words[0], words[-1]):
        return "identifier"
    if not _OF_AN_AMOUNT.isdisjoint(words):
        return "amount"
    if all(int(value) in _CALENDAR.get(words[-1], ()) for value in values):
        return "time"
    if words[-1] in ("month", "yearmonth", "period") and all(
        _YEAR_MONTH.fullmatch(str(c)) for c in cells if c
    ):
        return "time"
    return "identifier" if words[-1] in _IDENTIFIERS else "amount"


def places_of_times(cells: Sequence[Cell]) -> list[float | None] | None:
    """Place times that are given as numbers. In 202512 and 20251231 the digits are a date."""
    given = [str(cell) for cell in cells if cell]
    if all(map(_YEAR_MONTH.fullmatch, given)):
        return times([cell and f"{cell}01" for cell in cells])
    return times(cells) if all(len(text) == len("20251231") for text in given) else list(map(number, cells))


def _start_of_quarter(text: str) -> datetime:
    if (found := _QUARTER.fullmatch(text)) is None:
        raise ValueError(text)
    year, quarter = found["year"] or found[4], found["quarter"] or found[3]
    return datetime(int(year), 3 * int(quarter) - 2, 1, tzinfo=UTC)


def _reader(pattern: str) -> Callable[[str], datetime]:
    return lambda text: datetime.strptime(text, pattern).replace(tzinfo=UTC)


_READERS = (datetime.fromisoformat, _start_of_quarter, *map(_reader, _DATE_FORMATS))


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def times(cells: Sequence[Cell]) -> list[float | None] | None:
    """Read a text column as times, in seconds. None unless just one format fits: 01/02/2026 has two."""
    texts: dict[Cell, str] = {
        cell: str(cell).removesuffix(" UTC") for cell in cells if cell not in (None, "")
    }
    readings = []
    for read in _READERS:
        with suppress(ValueError):
            seconds = {cell: _seconds(read(text)) for cell, text in texts.items()}
            readings.append([seconds.get(cell) for cell in cells])
    return readings[0] if texts and readings and all(each == readings[0] for each in readings) else None
