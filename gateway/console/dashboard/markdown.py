"""Helpers for Markdown that also reads well unrendered, in a terminal."""

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

_BAR_WIDTH = 10
_SPARKS = "▁▂▃▄▅▆▇█"
_LONGEST_SPARKLINE = 15

# Replaced, not escaped: renderers disagree about escapes in tables, and code spans have none.
_LOOK_ALIKES = str.maketrans({"|": "\N{BROKEN BAR}", "`": "'"})
# Markup, an underscore that could begin or end emphasis, and what renderers turn into links unasked.
_COULD_BE_MARKUP = re.compile(r"[\\*~\[\]<>&#@$]|(?<!\w)_|_(?!\w)|//|\.[^\W\d]")


def one_line(text: str, width: int) -> str:
    """Cut text to `width`, safe for a code block: no line break, control code, backtick or pipe."""
    printable = "".join(c if c.isprintable() else " " for c in text[: width * 4])
    line = " ".join(printable.translate(_LOOK_ALIKES).split())
    is_cut = cell_len(line) > width or len(text) > width * 4
    return set_cell_size(line, width - 1).rstrip() + "…" if is_cut else line


def inert(text: str, width: int = 60) -> str:
    """Make untrusted text safe in Markdown, anywhere but at the start of a line."""
    line = one_line(text, width)
    return f"`{line}`" if _COULD_BE_MARKUP.search(line) else line


def pad(text: str, width: int, *, right: bool = False) -> str:
    spaces = " " * (width - cell_len(text))
    return spaces + text if right else text + spaces


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[int] = ()) -> str:
    """Write a padded table. `right` holds the positions of the right-aligned columns."""
    lines, to_right = [headings, *rows], set(right)
    widths = [max(3, *map(cell_len, column)) for column in zip(*lines, strict=True)]
    cells = [[pad(cell, widths[n], right=n in to_right) for n, cell in enumerate(line)] for line in lines]
    cells.insert(1, ["-" * (width - 1) + (":" if n in to_right else "-") for n, width in enumerate(widths)])
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def bar(value: float | None, largest: float) -> str:
    """Draw a bar of fixed width. Any value above zero fills at least one cell."""
    filled = max(1, round(value / largest * _BAR_WIDTH)) if value and value > 0 else 0
    return "█" * filled + "░" * (_BAR_WIDTH - filled)


def sparkline(values: Sequence[float]) -> str:
    """Draw a series, scaled from zero or from its negative minimum. A long one is averaged in even steps."""
    step = max(1, -(-len(values) // _LONGEST_SPARKLINE))
    parts = (values[n : n + step] for n in range(0, len(values), step))
    means = [sum(x / len(part) for x in part) for part in parts]
    low, high = min([0, *means]), max([0, *means])
    if len(set(means)) == 1:
        return _SPARKS[3 if means[0] else 0] * len(means)
    return "".join(_SPARKS[max(mean > low, round((mean - low) / (high - low) * 7))] for mean in means)


def top(shown: int, total: int, word: str = "top") -> str:
    """Return a suffix such as " (top 10 of 25)", or "" if everything is shown."""
    return f" ({word} {shown:,} of {total:,})" if shown < total else ""


def document(*blocks: str) -> str:
    return "\n\n".join(block for block in blocks if block)
