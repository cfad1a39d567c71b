"""Numbers cross the gateway as their sender wrote them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.protocol import jsonrpc

# All but the integer -0, which is read as 0.
JSON_NUMBERS = st.from_regex(r"(-?[1-9][0-9]{0,30}|0)(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,3})?", fullmatch=True)


@pytest.mark.parametrize(
    "number",
    [
        "1.5",
        "1.0",
        "1.50",
        "-0.0",
        "1E5",
        "1e+16",
        "1e16",
        "1e400",
        "1e-400",
        "0." + "3" * 40,
        "9" * 40,
    ],
)
def test_a_number_is_written_back_as_it_was_read(number):
    data = f'{{"n":[{number}]}}'.encode()
    assert jsonrpc.encode(jsonrpc.decode(data)) == jsonrpc.encode_sorted(jsonrpc.decode(data)) == data


@given(JSON_NUMBERS)
def test_any_number_keeps_its_text_and_has_its_value(number):
    value = jsonrpc.decode(number.encode())
    assert (jsonrpc.encode(value).decode(), float(value)) == (number, float(number))


def test_only_an_unusual_number_carries_its_text():
    assert [type(number) for number in jsonrpc.decode(b"[0.25, 0.250]")] == [float, jsonrpc.ExactFloat]
