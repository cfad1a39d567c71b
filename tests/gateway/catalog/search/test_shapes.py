import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.catalog.search import shapes

PAGE = {"total": 2, "items": [{"id": 1, "title": "a", "tags": []}, {"id": 2, "title": None, "tags": ["x"]}]}
NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}


def shape(value):
    return shapes.of_result(json.dumps(value).encode())


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (PAGE, "{total:int,items:[{id:int,title:str|null,tags:[str]}]}"),
        ([], "[any]"),
        ([1.5, True], "[bool|float]"),
        ({"ann@example.com": 1}, "{str:int}"),
        ({"Ann Lee": {"age": 3}}, "{str:{age:int}}"),
        ({"1234": "a"}, "{str:str}"),
        ({"PROJ-123": {"open": True}, "PROJ-124": {"open": False}}, "{str:{open:bool}}"),
        ({"U01ABCDEF": "a"}, "{str:str}"),
        ({"Ann Lee": 1, "Bob": 2.5, "Cy": None}, "{str:float|int|null}"),
        ({"@odata.count": 1, "value": [{"id": 1, "sha256": "a"}]}, "{value:[{id:int,sha256:str}],…}"),
        ({"U024BE7LH": "a"}, "{str:str}"),
        ({name: {"open": 1} for name in ("ann", "bob", "cat")}, "{str:{open:int}}"),
        ({f"a{letter}": 1 for letter in "abcdefghijklmnopqrstuvwxyz"}, "{str:int}"),
    ],
)
def test_a_results_shape_has_no_value_and_no_key_that_is_data(value, expected):
    assert shape(value) == expected


def test_text_that_is_not_json_is_a_string():
    assert shapes.of_result(b"Salary: 90,000") == "str"


def test_a_long_line_loses_its_deepest_levels_and_a_long_result_is_read_in_part():
    person = {f"field_{letter}": (1, "a")[n % 2] for n, letter in enumerate("abcdefghijklmnopqrstuvwxyz")}
    assert shape([{"id": 1, "author": person, "owner": person}] * 2_000) == "[{id:int,author:{…},owner:{…}}]"


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"properties": {"n": {"type": ["integer", "null"]}, "x": {}}}, "{n:int|null,x:any}"),
        ({"type": "array", "items": {"anyOf": [{"type": "null"}, {"type": "string"}]}}, "[str|null]"),
        ({"type": "object", "additionalProperties": {"type": "number"}}, "{str:float}"),
        ({"$ref": "#/$defs/node", "$defs": {"node": NODE}}, "{next:" * 6 + "{…}" + "}" * 6),
        ({"$ref": "#"}, "…"),
    ],
)
def test_a_schemas_shape(schema, expected):
    assert shapes.of_schema(schema) == expected


KEYS = st.sampled_from(["type", "properties", "items", "anyOf", "$ref", "additionalProperties", "a"])
LEAVES = st.none() | st.integers() | st.sampled_from(["object", "array", "#", "#/a", "SECRET"])
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@given(st.dictionaries(KEYS, JSON))
def test_any_json_has_a_shape_without_its_values(value):
    assert "SECRET" not in shape(value) + shapes.of_schema(value)
