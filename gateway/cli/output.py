"""Printing for people and for scripts, and ending with a message."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn

import typer

FAILED, BAD_USAGE = 1, 2

# Control codes, and the marks that turn the direction of writing around.
_STEERS_A_TERMINAL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def show(text: object, *, err: bool = False) -> None:
    """A command's result. Others wrote parts of it, so it is printed as text and nothing more."""
    typer.echo(_STEERS_A_TERMINAL.sub("\ufffd", str(text).replace("\r\n", "\n")), err=err)


def say(text: object) -> None:
    """A remark for the person, which a script does not read."""
    show(text, err=True)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def fail(message: object, status: int = FAILED) -> NoReturn:
    say(message)
    raise typer.Exit(status)


def timestamp(seconds: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def print_rows(rows: Sequence[Mapping[str, Any]], *, as_json: bool = False, if_none: str = "") -> None:
    if as_json:
        print_json(rows)
    elif not rows:
        say(if_none)
    else:
        from rich.cells import cell_len, set_cell_size

        table = [
            [name.upper() for name in rows[0]],
            *([_cell(value) for value in row.values()] for row in rows),
        ]
        widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
        for line in table:
            typer.echo("  ".join(map(set_cell_size, line, widths)).rstrip())


def _cell(value: object) -> str:
    """Others wrote some of these, and must not be able to break a row or steer the terminal."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    parts: Iterable[object] = value if isinstance(value, list) else [] if value is None else [value]
    return "".join(c if c.isprintable() else "\ufffd" for c in ", ".join(map(str, parts))) or "-"
