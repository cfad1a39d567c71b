import pytest

from adapters.protocol import jsonrpc
from gateway.catalog.schemas.arguments import (
    BadArguments,
    unwrap,
    validate_and_coerce,
    validator_for_upstream,
)
from gateway.catalog.schemas.validation import compile_schema

SCHEMA = {
    "type": "object",
    "properties": {
        "n": {"type": "integer"},
        "x": {"type": "number"},
        "text": {"type": "string"},
        "either": {"type": ["string", "integer"]},
        "maybe": {"anyOf": [{"$ref": "#/$defs/Count"}, {"type": "null"}]},
        "flag": {"type": "boolean"},
        "level": {"enum": [1, 2]},
        "0": {"type": "integer"},
        "rows": {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "integer"}}}},
        "email": {"type": "string", "format": "email"},
    },
    "$defs": {"Count": {"type": "integer"}},
    "additionalProperties": False,
}


def fitted(text, schema=SCHEMA):
    given, validator = jsonrpc.decode_strictly(text), validator_for_upstream(schema)
    return jsonrpc.encode(validate_and_coerce(given, schema, validator, for_upstream=True)).decode()


@pytest.mark.parametrize(
    ("sent", "forwarded"),
    [
        ('{"n":"5","text":"5","either":"5"}', '{"n":5,"text":"5","either":"5"}'),
        ('{"n":"18446744073709551617","x":"0.10"}', '{"n":18446744073709551617,"x":0.10}'),
        (
            '{"x":1E5,"maybe":"3","flag":"false","level":"2","0":"1"}',
            '{"x":1E5,"maybe":3,"flag":false,"level":2,"0":1}',
        ),
        (r'{"rows":"[{\"id\":\"1\"},\"{}\"]"}', '{"rows":[{"id":1},{}]}'),
        ('{"email":"the server decides","wait_for_previous":true}', '{"email":"the server decides"}'),
    ],
)
def test_a_string_becomes_its_value_only_where_the_schema_wants_that(sent, forwarded):
    assert fitted(sent) == forwarded


@pytest.mark.parametrize(
    "sent",
    [
        *(f'{{"n":"{text}"}}' for text in ("five", "1.5", "007", "1,000", "", "true", "NaN")),
        '{"flag":"1"}',
        '{"level":"true"}',
        '{"maybe":"null"}',
        '{"text":5}',
        '{"n":null}',
        '{"extra":1}',
    ],
)
def test_nothing_is_guessed_or_dropped(sent):
    with pytest.raises(BadArguments, match=next(iter(jsonrpc.decode_strictly(sent)))):
        fitted(sent)


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"n": {"type": "int"}}},
        {"properties": {"n": {"$ref": "http://127.0.0.1:9/n"}}},
        {"$ref": "#"},
        {"properties": {"wait_for_previous": {}}},
    ],
)
def test_a_schema_that_says_nothing_usable_leaves_the_server_to_judge(schema):
    assert fitted('{"n":"5"}', schema) == '{"n":"5"}'


def test_a_tools_own_wait_for_previous_is_kept():
    assert (
        fitted('{"wait_for_previous":1}', {"properties": {"wait_for_previous": {}}})
        == '{"wait_for_previous":1}'
    )


@pytest.mark.parametrize(
    "envelope",
    [
        {"arguments": {"a": 1, "b": 2}},
        {"arguments": '{"a": 1, "b": 2}'},
        {"a": 1, "b": 2},
        {"arguments": None, "a": 1, "b": 2},
        {"arguments": {"a": 1, "b": 2}, "b": 2},
        {"arguments": {"a": 1}, "b": 2},
    ],
)
def test_arguments_may_be_nested_a_string_or_flattened(envelope):
    assert unwrap({"name": "s__t", **envelope}) == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    "envelope",
    [{"arguments": "{'a': 1}"}, {"arguments": "[1]"}, {"arguments": [1]}, {"arguments": {"a": 1}, "a": True}],
)
def test_unreadable_arguments_never_become_empty_ones(envelope):
    with pytest.raises(BadArguments):
        unwrap({"name": "s__t", **envelope})


def test_a_recursive_filter_is_mended_or_explained_unless_its_branches_could_take_for_ever():
    """Trying three branches at each of 25 levels would outlast any timeout."""
    parts = {"type": "array", "items": {"$ref": "#/$defs/F"}}
    branches = [
        {"properties": {"op": {"const": op}, "args": parts}, "required": ["op"]}
        for op in ("and", "or", "not")
    ]
    leaf = {"properties": {"value": {"type": "integer"}}, "required": ["value"]}
    schema = {"properties": {"f": {"$ref": "#/$defs/F"}}, "$defs": {"F": {"anyOf": [*branches, leaf]}}}

    def nested(levels, value):
        return '{"f":' + '{"op":"not","args":[' * levels + f'{{"value":{value}}}' + "]}" * levels + "}"

    assert fitted(nested(4, '"5"'), schema) == nested(4, "5")
    with pytest.raises(BadArguments, match="f: not one of the forms"):
        fitted(nested(4, '"five"'), schema)
    assert fitted(nested(25, '"five"'), schema) == nested(25, '"five"')


def test_large_arguments_pass_as_they_are_but_are_not_mended():
    text = "x" * 200_000
    assert fitted(f'{{"text":"{text}","n":5}}').endswith('"n":5}')
    assert fitted(f'{{"text":"{text}","n":"5"}}').endswith('"n":"5"}')


def test_the_gateways_own_tools_get_no_large_misfit():
    with pytest.raises(BadArguments, match="do not fit"):
        validate_and_coerce({"text": "x" * 200_000, "n": "5"}, SCHEMA, compile_schema(SCHEMA))
