"""Prints text, tables and JSON, and exits with an error message."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn

import typer

FAILED, BAD_USAGE = 1, 2

# Control codes, bidirectional overrides and lone surrogates.
_UNSAFE_IN_TERMINAL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def show(text: object, *, err: bool = False) -> None:
    """Print a result. Control codes are replaced, since parts of it are untrusted."""
    typer.echo(_UNSAFE_IN_TERMINAL.sub("\ufffd", str(text).replace("\r\n", "\n")), err=err)


def say(text: object) -> None:
    """Print a message to stderr, where a script does not read it."""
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
    """Format a table cell so that an untrusted value cannot break the row or control the terminal."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    parts: Iterable[object] = value if isinstance(value, list) else [] if value is None else [value]
    return "".join(c if c.isprintable() else "\ufffd" for c in ", ".join(map(str, parts))) or "-"
