"""Reading JSON a window at a time agrees with reading it whole, wherever the windows end."""

import json
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from adapters.protocol import jsonrpc, scanning, shallow
from adapters.turns import at_once

TEXTS = st.lists(st.sampled_from([*'"\\,:[]{} \né😀u', "ud83d", "x" * 9]), max_size=30).map("".join)
VALUES = st.recursive(
    TEXTS | st.sampled_from([0, -1.5, True, None]),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(TEXTS, inner, max_size=6),
    max_leaves=25,
)
DOCUMENTS = st.builds(
    lambda value, escaped, indent: json.dumps(value, ensure_ascii=escaped, indent=indent).encode(),
    VALUES,
    st.booleans(),
    st.sampled_from([None, 1]),
)
WINDOWS = st.integers(20, 60).map(lambda size: patch.object(scanning, "WINDOW", size))


def is_accepted(read):
    try:
        read()
    except msgspec.DecodeError:
        return False
    return True


@given(DOCUMENTS, WINDOWS)
def test_pieces_are_short_and_lose_nothing(data, window):
    with window as size:
        pieces = [piece for _, piece in scanning.pieces(data)]
        at_once(scanning.check(data, 100))
    assert b"".join(pieces) == data
    assert all(len(piece) <= size and piece.decode() for piece in pieces)


@settings(max_examples=400)
@given(DOCUMENTS, WINDOWS, st.data())
def test_damage_is_judged_as_the_decoder_judges_it(data, window, draws):
    place, dropped = draws.draw(st.integers(0, len(data))), draws.draw(st.integers(0, 2))
    added = draws.draw(st.sampled_from([b"", b",", b"]", b"}", b"[", b"{", b'"', b"\\", b":", b"0"]))
    data = data[:place] + added + data[place + dropped :]
    with window:
        verdict = is_accepted(lambda: at_once(scanning.check(data, 100)))
    assert verdict == is_accepted(lambda: msgspec.json.decode(data, type=Raw))


@pytest.mark.parametrize("broken", [b"[,1]", b"[1,]", b'{,"a":1}', b"1,2", b"[1],[2]", b"[1,2}", b"[1]],2"])
def test_a_cut_at_a_comma_hides_no_fault(broken):
    with pytest.raises(msgspec.DecodeError):
        at_once(scanning.check(broken, 100))


def test_nesting_is_counted_across_windows_and_not_in_strings():
    data = (b"[" + b" " * scanning.WINDOW) * 3 + b'"[[["]]]'
    at_once(scanning.check(data, 3))
    with pytest.raises(RecursionError):
        at_once(scanning.check(data, 2))


@given(DOCUMENTS, WINDOWS, st.sampled_from([1, 2000, 50_000]))
def test_a_shallow_value_encodes_to_the_same_json(data, window, sharers):
    with window:
        value = at_once(shallow.decode(data, sharers=sharers))
        items = at_once(shallow.items(Raw(b"[%b,%b]" % (data, data)), 2))
    assert json.loads(jsonrpc.encode([value, *items])) == [json.loads(data)] * 3


def test_bulk_stays_bytes_and_what_lies_beside_it_is_decoded():
    rows = b"[%b]" % b",".join([b"[]"] * 20_000)
    value = at_once(shallow.decode(b'{"a": {"rows": %b, "n": 1, "n": 2, "tags": ["x"]}}' % rows))
    assert value == {"a": {"rows": Raw(rows), "n": 2, "tags": ["x"]}}
