import re

from hypothesis import given
from hypothesis import strategies as st

from gateway.pipeline.large_results.paging import Text, matches, page_end

BUDGET = 400
TEXTS = st.lists(st.sampled_from(["ab", "\n", "文" * 40, "x" * 70, "😀"]), min_size=1, max_size=80).map(
    "".join
)


@given(TEXTS)
def test_every_page_fits_and_makes_progress(text):
    offset = 0
    while offset < len(text):
        end = page_end(text, offset, 100)
        assert offset < end
        assert len(text[offset:end].encode()) <= 100
        offset = end


@given(TEXTS, st.integers(30, 2000))
def test_following_the_notes_shows_every_match_at_its_offset(text, part_length):
    parts = [text[start : start + part_length] for start in range(0, len(text), part_length)]
    stored = Text([len(part) for part in parts], parts.__getitem__)
    shown, offset = set(), 0
    while offset is not None:
        *found, note = matches(stored, "AB", offset, BUDGET)
        assert len("".join([*found, note]).encode()) <= BUDGET
        for start, part in re.findall(r"^(\d+): (.*)", "".join(found), re.MULTILINE):
            assert text.startswith(part, int(start))
            shown |= {int(start) + match.start() for match in re.finditer("ab", part)}
        offset = (onward := re.search(r"offset (\d+)", note)) and int(onward[1])
    assert shown == {match.start() for match in re.finditer("ab", text)}
