import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.protocol import jsonrpc
from gateway.catalog.schemas.loosening import loosened
from gateway.catalog.schemas.validation import compile_schema

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def needing(schema):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"]}


def fits(value, schema):
    return compile_schema(schema).is_valid(jsonrpc.encode(value))


@pytest.mark.parametrize(
    ("schema", "accepted", "refused"),
    [
        (needing({**TEXT, "default": "png"}), {}, {"a": 1}),
        (needing({**TEXT, "readOnly": True}), {}, {"a": 1}),
        (needing(needing({**TEXT, "default": ""})), {"a": {}}, {}),
        ({**needing({"$ref": "#/$defs/T"}), "$defs": {"T": {**TEXT, "default": ""}}}, {}, {"a": 1}),
        ({"items": needing({"anyOf": [{**TEXT, "default": ""}, NUMBER]})}, [{}], [{"a": None}]),
        ({**TEXT, "default": None}, None, 1),
        ({"enum": ["x"], "default": ""}, "", "y"),
        ({**NUMBER, "minimum": 1, "default": 0}, 0, -1),
        ({"enum": ["x"], "nullable": True}, None, "y"),
        ({"allOf": [TEXT], "x-nullable": True}, None, 1),
        ({**TEXT, "pattern": "^[a-z]+$"}, "The flag i is lost", 1),
        ({**TEXT, "pattern": r"^\w+$"}, "José", 1),
        ({**NUMBER, "multipleOf": 0.1}, 0.1 + 0.2, ""),
        ({"oneOf": [NUMBER, {"type": "integer"}]}, 1, ""),
        ({**TEXT, "$schema": DRAFT_7, "contentEncoding": "base64"}, "-_", 1),
        ({"type": "object", "patternProperties": {"^x": {}}, "additionalProperties": False}, {"X": 1}, 1),
    ],
)
def test_what_a_server_may_accept_passes_and_the_rest_does_not(schema, accepted, refused):
    assert not fits(accepted, schema)
    assert fits(accepted, loosened(schema))
    assert not fits(refused, loosened(schema))


def test_a_reference_into_a_loosened_part_still_finds_it():
    first = {"type": "object", "properties": {"n": NUMBER}, "default": None}
    schema = loosened({"properties": {"a": first, "b": {"$ref": "#/properties/a/properties/n"}}})
    assert (fits({"b": 1}, schema), fits({"b": ""}, schema)) == (True, False)


def test_properties_named_like_keywords_are_checked():
    schema = loosened({"properties": {"pattern": TEXT, "default": TEXT}, "required": ["default"]})
    assert compile_schema(schema).problems_in(b'{"pattern":1}') == [
        '"default" is a required property',
        'pattern: 1 is not of type "string"',
    ]


def test_a_default_does_not_blur_the_explanation():
    schema = loosened(needing({**TEXT, "default": "png"}))
    assert compile_schema(schema).problems_in(b'{"a":1}') == ['a: 1 is not of type "string"']


SCALARS = st.sampled_from([None, True, 0, 1, 2.5, "", "x"])
NAMES = st.sampled_from("ab")
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner))


def schemas_of(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    keywords = {
        "default": SCALARS,
        "required": st.lists(NAMES, unique=True),
        **dict.fromkeys(("properties", "patternProperties"), st.dictionaries(NAMES, inner)),
        **dict.fromkeys(("additionalProperties", "items", "not", "if", "then"), inner),
        **dict.fromkeys(("anyOf", "oneOf", "allOf", "prefixItems"), several),
    }
    pairs = st.one_of(st.tuples(st.just(key), value) for key, value in keywords.items())
    return st.lists(pairs, max_size=3).map(dict)


SCHEMAS = schemas_of(st.recursive(st.sampled_from([True, False, TEXT, NUMBER]), schemas_of, max_leaves=5))


@given(SCHEMAS, VALUES)
def test_it_accepts_whatever_the_schema_itself_does(schema, value):
    assert fits(value, loosened(schema)) or not fits(value, schema)
