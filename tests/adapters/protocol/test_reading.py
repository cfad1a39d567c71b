"""A large message that is read in steps comes out as a small one does."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.protocol import jsonrpc, reading, scanning, shallow
from adapters.turns import at_once

TEXTS = st.lists(st.sampled_from(['"', "\\", ",", "]", "{", "é😀", "x" * 20_000])).map("".join)
VALUES = st.recursive(
    TEXTS | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=12,
)


def reply(result, indent=None):
    return json.dumps({"result": result, "jsonrpc": "2.0", "id": 7}, indent=indent).encode()


@given(st.dictionaries(TEXTS, VALUES, max_size=4), st.sampled_from([None, 1]))
def test_members_keep_their_values(result, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "ONE_PASS_BYTES", 0)
        patch.setattr(shallow, "_ONE_STEP_BYTES", 1 << 18)
        [message] = at_once(reading.messages_in(reply({**result, "pad": "x" * (1 << 18)}, indent)))
    del message.result["pad"]
    assert (message.id, {key: jsonrpc.decode(value) for key, value in message.result.items()}) == (7, result)


def test_the_steps_are_short_however_dense_the_message_is():
    data = reply({"rows": [[]] * 1_000_000})
    assert sum(1 for _ in reading.messages_in(data)) >= len(data) // scanning.WINDOW


def test_a_large_message_that_is_cut_off_is_no_message():
    assert at_once(reading.messages_in(reply({"rows": [[]] * 1_000_000})[:-1])) == []
