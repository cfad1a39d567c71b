"""Validates and normalizes the rows given to `visualize`, and writes them as text for hosts without Apps."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Literal

from gateway.console.dashboard.markdown import bar, document, inert, sparkline, table, top
from gateway.console.reports import Report, ReportError
from gateway.console.reports.formatting import counted

MAX_ROWS, MAX_COLUMNS, MAX_SERIES, MAX_CHARACTERS = 5_000, 50, 6, 2_000_000
MAX_CELLS = 50_000  # the SDK converts each on the event loop, where other people's calls wait

_TEXT_ROWS, _TEXT_COLUMNS = 20, 8
_EXACT_IN_JAVASCRIPT = 2**53
# SQL drivers give decimals and big integers as text. A leading zero means a code, not an amount.
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?")

Kind = Literal["table", "bar", "line"]
Cell = str | int | float | None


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
    """The positions of the columns that are plotted. Empty if the rows hold no numbers."""


def _cell(value: object) -> Cell:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        limit = 1e100 if isinstance(value, float) else _EXACT_IN_JAVASCRIPT
        if abs(value) < limit:
            return value
    return json.dumps(value, ensure_ascii=False)


def _is_numeric(cells: Sequence[Cell]) -> bool:
    given = [cell for cell in cells if cell not in (None, "")]
    return bool(given) and all(not isinstance(cell, str) or _NUMERAL.fullmatch(cell) for cell in given)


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
        return Dataset(title, "table", [], [], 0, [])
    cells = [[_cell(row.get(name)) for name in names] for row in rows]
    if sum(len(cell) for row in cells for cell in row if isinstance(cell, str)) > MAX_CHARACTERS:
        raise ReportError(f"The rows hold over {MAX_CHARACTERS:,} characters. Leave out the long columns.")
    columns = [
        Column(name, _is_numeric(values))
        for name, values in zip(names, zip(*cells, strict=True), strict=True)
    ]

    def position(name: str) -> int:
        if name not in names:
            raise ReportError(
                f"There is no column {inert(name)}. The rows have: {', '.join(map(inert, names))}."
            )
        return names.index(name)

    best_label = min(columns, key=lambda column: (column.name in y, column.numeric))
    label = position(x or best_label.name)
    numeric = [n for n, column in enumerate(columns) if column.numeric and n != label]
    drawn = [position(name) for name in y] or numeric[:MAX_SERIES]
    if wrong := [names[n] for n in drawn if not columns[n].numeric]:
        raise ReportError(f"The column {inert(wrong[0])} is not all numbers. Name another in `y`.")
    if kind != "table" and not drawn:
        raise ReportError(
            'A chart needs a column of numbers beside its labels. Add one, or use kind "table".'
        )
    return Dataset(title, kind, columns, cells, label, drawn)


def _numbers(data: Dataset, column: int) -> list[float]:
    return [float(value) for row in data.rows if (value := row[column]) is not None and value != ""]


def as_text(data: Dataset) -> str:
    heading = f"## {inert(data.title, 100) or 'Rows'}{top(_TEXT_ROWS, len(data.rows), 'first')}"
    if not data.rows:
        return document(heading, "There are no rows.")
    shown = list(range(len(data.columns)))[:_TEXT_COLUMNS] if data.kind == "table" else [data.x, *data.y]
    rows = data.rows[:_TEXT_ROWS]
    cells = [[inert("" if row[n] is None else str(row[n]), 40) for n in shown] for row in rows]
    if data.kind == "bar":
        for place, n in enumerate(data.y, start=1):
            largest = max(abs(float(row[n] or 0)) for row in rows)
            for line, row in zip(cells, rows, strict=True):
                line[place] += f" {bar(abs(float(row[n] or 0)), largest)}"
    lines = [
        f"- {sparkline(_numbers(data, n))} {inert(data.columns[n].name)}"
        for n in (data.y if data.kind == "line" else ())
    ]
    width = counted(len(data.columns), "column") + top(len(shown), len(data.columns), "showing")
    right = [place for place, n in enumerate(shown) if data.columns[n].numeric]
    return document(
        heading,
        "\n".join(lines),
        table([inert(data.columns[n].name, 40) for n in shown], cells, right),
        f"{counted(len(data.rows), 'row')}, {width}.",
    )
