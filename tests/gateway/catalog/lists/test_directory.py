import re

from hypothesis import given
from hypothesis import strategies as st

from gateway.catalog.lists.directory import directory, one_line

word = st.text("abc_", min_size=1, max_size=30)


@given(
    st.dictionaries(word, st.lists(word, min_size=1, max_size=30), min_size=1, max_size=12),
    st.integers(40, 900),
)
def test_it_fits_and_accounts_for_every_name(groups, room):
    text = directory(groups, room)
    assert len(text) <= room
    lines = text.split("\n")
    if left_out := re.fullmatch(r"\(\+(\d+) more servers\)", lines[-1]):
        assert len(lines[:-1]) + int(left_out[1]) == len(groups)
        return
    for line, (server, names) in zip(lines, groups.items(), strict=True):
        shown, more = re.fullmatch(rf"{server}: ([abc_ ]*)(?:\(\+(\d+) more\))?", line).groups()
        assert shown.split() == names[: len(names) - int(more or 0)]
    whole = "\n".join(f"{server}: {' '.join(names)}" for server, names in groups.items())
    assert len(whole) > room or text == whole


def test_a_large_server_cannot_crowd_out_the_others():
    names = [f"tool{n:03}" for n in range(500)]
    large, small, other = directory({"a": names, "b": ["only"], "c": names[:100]}, 400).split("\n")
    assert small == "b: only"
    assert abs(len(large) - len(other)) <= 10
    assert len(large + small + other) > 385


def test_a_summary_is_the_first_sentence_on_one_line():
    assert one_line("\n Lists\n files. Use it often.\n\nMore", 50) == "Lists files."
    assert one_line("x" * 200, 10) == "xxxxxxxxx…"
