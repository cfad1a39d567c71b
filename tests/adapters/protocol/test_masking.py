"""Masking takes a secret out of what a server says, and changes nothing else."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.protocol.masking import mask, mask_in_steps
from adapters.protocol.scanning import WINDOW
from adapters.turns import at_once

SECRETS = st.sampled_from(
    ["123456789012", "nosecrets", 'a "b" \\ c d', "tRuE,fAlSe", '", "key": "', "pässwörd-😀"]
)


def masked_by_hand(value, secret):
    if isinstance(value, dict):
        return {key: masked_by_hand(item, secret) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_by_hand(item, secret) for item in value]
    return value.replace(secret, "***") if isinstance(value, str) else value


@given(st.data(), SECRETS)
def test_only_string_values_change(data, secret):
    # A line break before "osecrets" is written as a backslash and the secret.
    texts = st.lists(st.sampled_from([secret, secret[1:], "\n", '"', "\\", ":", "x"])).map("".join)
    values = st.recursive(
        texts | st.sampled_from([123456789012, 9123456789012.5, True, None]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    )
    value = data.draw(values)
    written = json.dumps(
        value, ensure_ascii=data.draw(st.booleans()), indent=data.draw(st.sampled_from([None, 1]))
    ).encode()
    assert json.loads(mask(written, [secret])) == masked_by_hand(value, secret)


def test_a_string_that_cannot_be_read_is_not_passed_on_with_its_secret():
    assert mask(b'{"a": "\\x the-secret"}', ["the-secret"]) == b'{"a": ?}'


@pytest.mark.parametrize(
    "written", [r"abcd\/efgh1234", r"ab\u0026cd1234xyz", r"p\u00E4ssw0rd-123", r"\u002b\/&&&&&&"]
)
def test_a_secret_is_found_however_its_server_escapes_it(written):
    secret = json.loads(f'"{written}"')
    assert mask(f'["no {written}!", "a\\/b"]'.encode(), [secret]) == rb'["no ***!", "a\/b"]'


@given(SECRETS, st.integers(-30, 30), st.booleans())
def test_a_secret_is_masked_where_a_long_text_is_cut_into_steps(secret, offset, ensure_ascii):
    value = {
        secret: ["x" * (size + offset) + secret * 2 + "y" * WINDOW for size in (WINDOW - 30, 2 * WINDOW)]
    }
    written = json.dumps(value, ensure_ascii=ensure_ascii).encode()
    assert json.loads(at_once(mask_in_steps(written, [secret]))) == masked_by_hand(value, secret)
