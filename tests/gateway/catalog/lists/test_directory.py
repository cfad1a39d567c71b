import re
from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from gateway.catalog.lists.directory import Section, directory, one_line

word = st.text("abc_", min_size=1, max_size=30)
servers = st.dictionaries(word, st.lists(word, min_size=1, max_size=30, unique=True), max_size=12)


def sections(first, second):
    return [
        Section(first, [(place, "\nFIRST") for place in "xzy"]),
        Section(second, [(place, "\nSECOND") for place in "yzx"]),
    ]


def read(texts):
    """The names and the counts of the others, by heading and server. Servers left out count under None."""
    names, counts = defaultdict(list), defaultdict(int)
    for line in "".join(texts.values()).split("\n")[1:]:
        if line in ("FIRST", "SECOND"):
            heading = line
        elif left_out := re.fullmatch(r"\(\+(\d+) more servers\)", line):
            counts[heading, None] = int(left_out[1])
        else:
            server, shown, more = re.fullmatch(r"(\w+): ([abc_ ]*)(?:\(\+(\d+) more\))?", line).groups()
            names[heading, server] += shown.split()
            counts[heading, server] += int(more or 0)
    return names, counts


@given(servers, servers, st.integers(40, 900), st.integers(40, 900), st.integers(-10, 900))
def test_it_fits_and_accounts_for_every_name_under_its_own_heading(first, second, x, y, z):
    rooms = {"x": x, "y": y, "z": z}
    texts = directory(sections(first, second), rooms)
    assert all(len(texts[place]) <= max(room, 0) for place, room in rooms.items())
    names, counts = read(texts)
    for heading, groups in (("FIRST", first), ("SECOND", second)):
        listed = [server for server in groups if (heading, server) in names]
        assert len(listed) + counts[heading, None] == len(groups)
        for server in listed:
            first_ones = groups[server][: len(groups[server]) - counts[heading, server]]
            assert sorted(names[heading, server]) == sorted(first_ones)


def test_names_stay_in_their_first_place_while_they_fit_and_then_spill_over():
    both = sections({"s": ["bb", "aa", "cc"]}, {"t": ["dd"]})
    assert directory(both, {"x": 18, "y": 18, "z": 18}) == {
        "x": "\nFIRST\ns: aa bb cc",
        "y": "\nSECOND\nt: dd",
        "z": "",
    }
    assert directory(both, {"x": 17, "y": 18, "z": 18})["z"] == "\nFIRST\ns: cc"


def test_a_large_server_cannot_crowd_out_the_others():
    names = [f"tool{n:03}" for n in range(500)]
    text = directory(sections({"a": names, "b": ["only"], "c": names[:100]}, {}), {"x": 400, "y": 0})["x"]
    large, small, other = text.split("\n")[2:]
    assert small == "b: only"
    assert abs(len(large) - len(other)) <= 10
    assert len(text) > 380


def test_a_summary_is_the_first_sentence_on_one_line():
    assert one_line("\n Lists\n files. Use it often.\n\nMore", 50) == "Lists files."
    assert one_line("x" * 200, 10) == "xxxxxxxxx…"
