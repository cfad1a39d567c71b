"""Checks the rows given to `visualize`, chooses what to draw, and writes them as text."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal

from gateway.console.dashboard.columns import (
    LARGEST,
    Cell,
    Role,
    is_numeric,
    number,
    places_of_times,
    role_of_numbers,
    times,
)
from gateway.console.dashboard.markdown import document, inert, table, top
from gateway.console.dashboard.text_charts import bars, distinct, line
from gateway.console.reports import Report, ReportError
from gateway.console.reports.formatting import NOTHING, counted, shortened

MAX_ROWS, MAX_COLUMNS, MAX_SERIES, MAX_CHARACTERS = 5_000, 50, 6, 2_000_000
MAX_CELLS = 50_000  # the SDK converts each on the event loop, where other people's calls wait

_TEXT_ROWS, _TEXT_COLUMNS, _TEXT_WIDTH, _LABEL_WIDTH = 20, 8, 40, 20
_SAMPLE = 30  # the rows that tell whether a column holds times; only the labels are read whole
_EXACT_IN_JAVASCRIPT = 2**53

Kind = Literal["table", "bar", "line"]


class Column(Report, frozen=True):
    name: str
    numeric: bool


class Dataset(Report, frozen=True):
    title: str
    kind: Kind
    columns: list[Column]
    rows: list[list[Cell]]
    x: int
    """The position of the column that labels a chart."""
    y: list[int]
    """The positions of the columns that are plotted. Empty if the rows hold no amounts."""
    labels: list[str]
    """Each row's label, short enough for an axis."""
    places: list[float | None] | None
    """Each row's place along the axis, if the labels are times or amounts. A line runs in that order."""


def _cell(value: object) -> Cell:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        limit = LARGEST if isinstance(value, float) else _EXACT_IN_JAVASCRIPT
        if abs(value) < limit:
            return value
    return json.dumps(value, ensure_ascii=False)


def _role(column: Column, cells: Sequence[Cell]) -> Role:
    if column.numeric:
        return role_of_numbers(column.name, cells)
    return "time" if times(cells[:_SAMPLE]) else "text"


def _best_label(kind: Kind, roles: Sequence[Role], values: Sequence[Sequence[Cell]], drawn: set[int]) -> int:
    """Choose the labels: a column that tells the rows apart, and for a line rather times than text."""

    def rank(n: int) -> tuple[bool, ...]:
        role, repeats = roles[n], len(set(values[n])) < len(values[n])
        preferred = "time" if kind == "line" else "text"
        return n in drawn, role == "amount", role == "identifier", repeats, role != preferred

    return min(range(len(roles)), key=rank)


def _places(column: Column, role: Role, cells: Sequence[Cell]) -> list[float | None] | None:
    if not column.numeric:
        return times(cells)
    if role == "time":
        return places_of_times(cells)
    return None if role == "identifier" else list(map(number, cells))


def dataset(
    rows: Sequence[Mapping[str, object]], title: str, kind: Kind, x: str | None, y: Sequence[str]
) -> Dataset:
    names = list(dict.fromkeys(name for row in rows for name in row))
    if len(rows) > MAX_ROWS or len(names) > MAX_COLUMNS or len(rows) * len(names) > MAX_CELLS:
        raise ReportError(
            f"At most {MAX_ROWS:,} rows, {MAX_COLUMNS} columns and {MAX_CELLS:,} cells can be shown. "
            "Aggregate them first."
        )
    if not names:
        return Dataset(title, "table", [], [], 0, [], [], None)
    cells = [[_cell(row.get(name)) for name in names] for row in rows]
    if sum(len(cell) for row in cells for cell in row if isinstance(cell, str)) > MAX_CHARACTERS:
        raise ReportError(f"The rows hold over {MAX_CHARACTERS:,} characters. Leave out the long columns.")
    values = list(zip(*cells, strict=True))
    columns = [Column(name, is_numeric(each)) for name, each in zip(names, values, strict=True)]
    roles = list(map(_role, columns, values))

    def position(name: str) -> int:
        if name not in names:
            raise ReportError(
                f"There is no column {inert(name)}. The rows have: {', '.join(map(inert, names))}."
            )
        return names.index(name)

    asked = list(dict.fromkeys(map(position, y)))
    label = position(x) if x else _best_label(kind, roles, values, set(asked))
    drawn = asked or [n for n, role in enumerate(roles) if role == "amount" and n != label][:MAX_SERIES]
    if wrong := [names[n] for n in drawn if not columns[n].numeric]:
        raise ReportError(f"The column {inert(wrong[0])} is not all numbers. Name another in `y`.")
    if kind != "table" and not drawn:
        raise ReportError(
            "A chart needs a column of numbers beside its labels. Ids and years are drawn only if named in "
            '`y`. Add such a column, name one, or use kind "table".'
        )
    texts = [NOTHING if cell in (None, "") else str(cell) for cell in values[label]]
    short, places = shortened(texts, _LABEL_WIDTH), _places(columns[label], roles[label], values[label])
    return Dataset(title, kind, columns, cells, label, drawn, [short[text] for text in texts], places)


def _line_of(data: Dataset, column: int) -> str:
    """Write a series as a sparkline. That has no axes, so its ends and extremes are given in words."""
    name, places = inert(data.columns[column].name), data.places or range(len(data.rows))
    placed = [(at, number(data.rows[n][column]), n) for n, at in enumerate(places) if at is not None]
    points = [(place, value, n) for place, value, n in placed if value is not None]
    if not points:
        return f"- No values of {name}"
    in_order, by_value = sorted(points), sorted(points, key=lambda point: point[1])
    first, last, lowest, highest = (
        f"{inert(str(data.rows[n][column]))} at {inert(data.labels[n])}"
        for *_, n in (in_order[0], in_order[-1], by_value[0], by_value[-1])
    )
    drawn = line([(place, value) for place, value, _ in placed])
    return f"- {drawn} {name}: from {first} to {last}; lowest {lowest}, highest {highest}"


def as_text(data: Dataset) -> str:
    heading = f"## {inert(data.title, 100) or 'Rows'}{top(_TEXT_ROWS, len(data.rows), 'first')}"
    if not data.rows:
        return document(heading, "There are no rows.")
    shown = list(range(len(data.columns)))[:_TEXT_COLUMNS] if data.kind == "table" else [data.x, *data.y]
    rows = data.rows[:_TEXT_ROWS]
    cells = [distinct(["" if row[n] is None else str(row[n]) for row in rows], _TEXT_WIDTH) for n in shown]
    if data.kind == "bar":
        for place, n in enumerate(data.y, start=1):
            drawn = bars([number(row[n]) for row in rows])
            cells[place] = [f"{text} {bar}" for text, bar in zip(cells[place], drawn, strict=True)]
    headings = distinct([data.columns[n].name for n in shown], _TEXT_WIDTH)
    width = counted(len(data.columns), "column") + top(len(shown), len(data.columns), "showing")
    right = [place for place, n in enumerate(shown) if data.columns[n].numeric]
    return document(
        heading,
        "\n".join(_line_of(data, n) for n in data.y) if data.kind == "line" else "",
        table(headings, zip(*cells, strict=True), right),
        f"{counted(len(data.rows), 'row')}, {width}.",
    )
