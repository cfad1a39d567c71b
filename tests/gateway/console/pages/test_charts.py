from hypothesis import given
from hypothesis import strategies as st

from gateway.console.pages.charts import columns


@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=30))
def test_every_value_above_zero_gets_a_box_inside_the_chart(values):
    chart = columns(range(len(values)), "24h", [values])
    assert sorted(box.value for box in chart.boxes) == sorted(filter(None, values))
    assert all(0 <= box.y < 100 and 0 <= box.x < box.x + box.width <= 100 for box in chart.boxes)
    top, half, _ = (value for _, value in chart.levels)
    assert top == 2 * half >= max(values)
