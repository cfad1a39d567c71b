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


def chart(kind="line", x=None, y=(), **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return dataset(rows, "", kind, x, y)


@pytest.mark.parametrize("cell", ["0E-8", "1.5e+3", "-2E2", ".5", "-0.00042"])
def test_a_drivers_decimal_is_a_number(cell):
    assert chart(name=["a", "b"], sum=[cell, "1"]).y == [1]


@pytest.mark.parametrize("cell", ["1e999", "007", "+4930123", "NaN", "1e"])
def test_what_only_looks_like_a_number_is_text(cell):
    assert chart("table", name=["a", "b"], sum=[cell, "1"]).y == []


@pytest.mark.parametrize(
    ("name", "value", "is_drawn"),
    [
        *((name, 7, False) for name in ("id", "ID", "user_id", "userId", "issue number", "month", "port")),
        *((name, "2026", False) for name in ("year", "Fiscal Year")),
        ("created_at", 1_790_000_000, False),
        *((name, 7, True) for name in ("paid", "valid", "years", "orders_per_day", "lines_of_code", "time")),
        ("sales_this_year", 2026, True),
        ("year", 12.5, True),
    ],
)
def test_identifiers_and_times_are_drawn_only_if_asked_for(name, value, is_drawn):
    columns = {name: [value], "city": ["Oslo"], "sum": [3]}
    assert (chart("bar", **columns).x, chart("bar", **columns).y) == (1, [0, 2] if is_drawn else [2])
    assert chart("bar", y=[name], **columns).y == [0]


def test_the_labels_are_the_column_that_tells_the_rows_apart():
    assert chart(id=[1, 2], sum=[5, 6], year=[2026, 2025]).x == 2
    assert chart(shop=["a", "b"], day=["2026-01-02", "2026-01-01"], sum=[5, 6]).x == 1
    assert chart(year=[2026, 2026], month=[1, 2], sum=[5, 6]).x == 1


@pytest.mark.parametrize(
    "newest_first",
    [
        ["2026-03-01", "2026-02-01", "2026-01-01"],
        ["2026-01-01T23:00:00-02:00", "2026-01-02T00:00:00Z", "2026-01-01 23:00:00"],
        ["2026-02", "2026-01", "2025-12"],
        ["Feb 2026", "Jan 2026", "Dec 2025"],
        ["2026-Q2", "2026-Q1", "2025-Q4"],
        ["01/01/2026", "12/31/2025", "12/30/2025"],
        [2026, 2025, 2024],
    ],
)
def test_a_line_runs_forward_in_time(newest_first):
    assert "- ▁▅█ sum: from 0 at" in as_text(chart(x="when", when=newest_first, sum=[100, 60, 0]))


def test_dates_written_as_numbers_are_to_scale():
    first, second = chart(date=[20261231, 20270101], sum=[1, 2]).places
    assert second - first == 86_400


def test_dates_that_can_be_read_in_two_ways_keep_their_order():
    assert chart(day=["01/02/2026", "02/01/2026"], sum=[1, 2]).places is None


def test_a_line_in_text_keeps_gaps_and_digits():
    days = [f"2026-01-0{n}" for n in (1, 2, 3, 4, 7)]
    text = as_text(chart(day=days, rate=[0.00042, None, 0, 0, 0.00042]))
    assert "- █·▁▁··█ rate: from 0.00042 at 2026-01-01" in text
    assert "- ·▁·█ sum" in as_text(chart(name=list("abcd"), sum=[None, 0, None, 1]))


def test_bars_in_text_have_a_sign_and_distinct_labels():
    names = [f"{'long ' * 10}{end}" for end in ("east", "west")]
    east, west = as_text(chart("bar", name=names, sum=[-500, 100])).splitlines()[4:6]
    assert east.endswith("east | -500 ██████████│░░░░░░░░░░ |")
    assert west.endswith("west |  100 ░░░░░░░░░░│██░░░░░░░░ |")


@pytest.mark.parametrize("kind", [int, str])
def test_months_as_numbers_are_a_month_apart_across_a_new_year(kind):
    data = chart(shop=["a"] * 3, month=list(map(kind, (202601, 202512, 202511))), sum=[3, 2, 1])
    days = [(place - data.places[-1]) / 86_400 for place in data.places]
    assert (data.x, data.y, days) == (1, [2], [61, 30, 0])
