from hypothesis import given
from hypothesis import strategies as st

from gateway.console.reports.formatting import percent, shortened

PIECES = st.sampled_from(["a", "b", "services/payments/", "-production-"])


@given(st.lists(st.lists(PIECES, max_size=8).map("".join)))
def test_different_labels_stay_different_and_short(labels):
    short = shortened(labels, 20)
    assert len(set(short.values())) == len(set(labels))
    assert all(len(text) <= 25 and (len(label) > 20 or text == label) for label, text in short.items())


def test_a_label_keeps_the_part_that_differs():
    labels = [f"projects/acme/regions/{region}/instances/db-{n}" for region in ("eu", "us") for n in (1, 2)]
    assert list(shortened(labels, 20).values())[1:3] == ["proje…s/eu/i…es/db-2", "proje…s/us/i…es/db-1"]


def test_only_all_and_none_are_shown_as_such():
    assert [percent(share) for share in (0, 0.0001, 0.9999, 1)] == ["0%", "<0.1%", ">99.9%", "100%"]
