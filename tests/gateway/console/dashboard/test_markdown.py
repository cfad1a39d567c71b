import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from gateway.console.dashboard.markdown import bar, inert, sparkline, table

PIECES = [
    *"|`\\*_[]()<>!#&~$\n\r\x1b\u202e 界a1",
    "<img src=x>",
    "[a](b)",
    "```",
    "&lt;",
    "https://x.example",
]


def markup_in(markdown):
    """The kinds of inline element that a renderer finds, besides text and code."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    kinds = {token.type for block in blocks for token in block.children or ()}
    return (kinds | {b.type for b in blocks if "html" in b.type}) - {"text", "code_inline", "softbreak"}


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_stays_text_in_its_own_cell(text):
    written = table(["Name", "Next"], [[inert(text), "end"]])
    cells = [token.content for token in MarkdownIt().enable("table").parse(written) if token.type == "inline"]
    assert (len(cells), cells[-1]) == (4, "end")
    assert markup_in(written) == set()
    assert len({cell_len(line) for line in written.split("\n")}) == 1
    assert written.replace("\n", "").isprintable()


@pytest.mark.parametrize("text", ["https://x.example/a", "www.x.example", "a@x.example", "x.example"])
def test_what_a_renderer_would_link_by_itself_is_code(text):
    assert inert(text) == f"`{text}`"


def test_ordinary_names_are_left_as_they_are():
    assert inert("github__list_pull-requests") == "github__list_pull-requests"
    assert inert("x" * 100, 10) == "x" * 9 + "…"


def test_bars_have_one_width_and_show_anything_above_zero():
    bars = [bar(None, 0), bar(0, 0), bar(1, 1000), bar(5, 10), bar(7, 7)]
    assert [(len(each), each.count("█")) for each in bars] == [(10, 0), (10, 0), (10, 1), (10, 5), (10, 10)]


@pytest.mark.parametrize(
    ("values", "drawn"),
    [([], ""), ([0, 0], "▁▁"), ([3, 3], "▄▄"), ([0, 1, 1000], "▁▂█"), ([-5, 5], "▁█"), ([2] * 30, "▄" * 15)],
)
def test_sparklines(values, drawn):
    assert sparkline(values) == drawn
