import pytest

from gateway.console.dashboard.datasets import MAX_ROWS, as_text, dataset
from gateway.console.reports import ReportError


def test_ragged_rows_become_regular_and_exact():
    rows = [{"zip": "01234", "sum": "10.50"}, {"sum": 2**60 + 1, "more": {"a": [True]}}]
    data = dataset(rows, "", "bar", None, ())
    assert data.rows == [["01234", "10.50", None], [None, str(2**60 + 1), '{"a": [true]}']]
    assert [column.numeric for column in data.columns] == [False, True, False]
    assert (data.x, data.y) == (0, [1])


@pytest.mark.parametrize(
    ("rows", "x", "y", "said"),
    [
        ([{"a": "x", "n": 1}], "nope", (), "no column nope. The rows have: a, n"),
        ([{"a": "x", "n": 1}], None, ("a",), "a is not all numbers"),
        ([{"a": "x"}], None, (), "needs a column of numbers"),
        ([{"n": 1}] * (MAX_ROWS + 1), None, (), "Aggregate them first"),
        ([dict.fromkeys("abcdefghijk", 1)] * MAX_ROWS, None, (), "50,000 cells"),
        ([{"a": "x" * 2_000_001, "n": 1}], None, (), "Leave out the long columns"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_the_fix(rows, x, y, said):
    with pytest.raises(ReportError, match=said):
        dataset(rows, "", "line", x, y)


def test_the_text_has_bars_or_a_line_and_says_what_it_cut():
    rows = [{"day": f"d{n}", "orders": n} for n in range(30)]
    bars, line = (as_text(dataset(rows, "Orders", kind, None, ())) for kind in ("bar", "line"))
    assert "## Orders (first 20 of 30)" in bars
    assert "| d0  |  0 ░░░░░░░░░░ |" in bars
    assert "| d19 | 19 ██████████ |" in bars
    assert "█ orders" in line
    assert "There are no rows." in as_text(dataset([], "", "bar", None, ()))


def test_a_column_that_is_drawn_is_not_also_taken_for_the_labels():
    data = dataset([{"orders": 3, "year": 2026}], "", "bar", None, ("orders",))
    assert (data.x, data.y) == (1, [0])
