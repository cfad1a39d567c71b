import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.openapi.reading.schemas import MAX_DEFS_BYTES
from gateway.catalog.schemas import repair
from gateway.catalog.schemas.validation import clients_can_compile
from tests.support.rest import INTEGER, STRING, an_object, document, operation, read, ref

READ_ONLY = {"type": "integer", "readOnly": True}


def arguments_for(body, **schemas):
    return read(document({"/a": {"post": operation("a", body=body)}}, schemas)).tools["a"]["inputSchema"]


def accepts(schema, body):
    return jsonschema_rs.is_valid(schema, {"body": body})


def test_a_body_that_is_a_reference_is_written_out_with_only_the_definitions_that_it_reaches():
    tags = {"type": "array", "items": ref("Tag")}
    schema = arguments_for(ref("Pet"), Pet=an_object(tags=tags), Tag=an_object(id=INTEGER), Other=STRING)
    assert schema["properties"]["body"] == an_object(tags={"type": "array", "items": {"$ref": "#/$defs/Tag"}})
    assert schema["$defs"] == {"Tag": an_object(id=INTEGER)}


def test_recursion_stays_a_reference():
    schema = arguments_for(ref("A"), A=an_object(n=INTEGER, b=ref("B")), B=an_object(a=ref("A")))
    assert schema["$defs"].keys() == {"A", "B"}
    assert accepts(schema, {"b": {"a": {"b": {"a": {"n": 1}}}}})
    assert not accepts(schema, {"b": {"a": {"b": {"a": {"n": "one"}}}}})


def test_a_reference_can_name_an_anchor():
    node = {"$anchor": "node", **an_object(n=INTEGER, next={"$ref": "#node"})}
    schema = arguments_for({"$ref": "#node"}, Holder={"$defs": {"a": node}}, Alias=node)
    assert schema["$defs"].keys() == {"node"}
    assert accepts(schema, {"next": {"next": {"n": 1}}})
    assert not accepts(schema, {"next": {"next": {"n": "one"}}})


def test_keywords_beside_a_reference_add_to_it():
    schema = arguments_for(
        ref("Dog"), Dog={**ref("Pet"), **an_object("b", b=STRING)}, Pet=an_object("a", a=STRING)
    )
    bodies = {"a": "", "b": ""}, {"a": ""}, {"b": ""}
    assert [accepts(schema, body) for body in bodies] == [True, False, False]


def test_a_discriminator_is_put_into_words():
    discriminator = {"propertyName": "kind", "mapping": {"cat": ref("Cat")["$ref"]}}
    pet = {"oneOf": [ref("Cat"), ref("Dog")], "discriminator": discriminator}
    schema = arguments_for(pet, Cat=an_object(kind=STRING), Dog=an_object(kind=STRING))
    assert schema["properties"]["body"]["description"] == 'Set "kind" to "cat" for Cat, "Dog" for Dog'
    assert accepts(schema, {"kind": "cat"})


def test_schemas_of_one_name_stay_apart():
    body = an_object(a=ref("A/properties/id"), b=ref("B~1C%20D/properties/id"))
    schema = arguments_for(body, A=an_object(id=STRING), **{"B/C D": an_object(id=INTEGER)})
    assert accepts(schema, {"a": "x", "b": 1})
    assert not accepts(schema, {"b": "x"})


@pytest.mark.parametrize(
    "field",
    [STRING, {**STRING, "enum": ["x"]}, ref("Text"), {"allOf": [ref("Text")]}, {**STRING, "oneOf": [STRING]}],
)
def test_nullable_is_translated(field):
    schema = arguments_for(an_object(a={**field, "nullable": True}, b=field), Text=STRING)
    assert "nullable" not in json.dumps(schema)
    bodies = {"a": None}, {"a": "x"}, {"a": 1}, {"b": None}
    assert [accepts(schema, body) for body in bodies] == [True, True, False, False]


@pytest.mark.parametrize(
    "body",
    [
        an_object("id", "name", id=READ_ONLY, name=STRING),
        an_object("id", "name", id=ref("Id"), name=STRING),
        an_object("id", "name", id={"allOf": [ref("Id")]}, name=STRING),
        {"allOf": [ref("Stored"), an_object("id", "name", name=STRING)]},
        {"allOf": [ref("Plain"), an_object(id=READ_ONLY)]},
        {"allOf": [{**ref("Plain"), "required": ["name"]}, an_object(id=READ_ONLY)]},
    ],
)
def test_a_read_only_property_is_neither_shown_nor_required(body):
    plain = an_object("id", "name", id=INTEGER, name=STRING)
    schema = arguments_for(body, Id=READ_ONLY, Stored=an_object(id=READ_ONLY), Plain=plain)
    assert '"id"' not in json.dumps(schema)
    assert [accepts(schema, each) for each in ({"name": "x"}, {}, {"name": 1})] == [True, False, False]


@pytest.mark.parametrize("closed_by", ["additionalProperties", "unevaluatedProperties"])
def test_an_object_that_was_read_can_be_written_back(closed_by):
    stored = {"id": READ_ONLY, "@odata.e-tag[]": READ_ONLY}
    schema = arguments_for({**an_object(**stored, name=STRING), closed_by: False})
    assert list(schema["properties"]["body"]["properties"]) == ["name"]
    assert clients_can_compile(schema)
    assert accepts(schema, {**dict.fromkeys(stored, 1), "name": "x"})
    assert [accepts(schema, {name: 1}) for name in ("ids", "@odata_e-tag[]")] == [False, False]


@pytest.mark.parametrize(
    ("written", "converted"),
    [
        ({"minimum": 1, "exclusiveMinimum": True, "exclusiveMaximum": False}, {"exclusiveMinimum": 1}),
        ({**STRING, "example": "x", "xml": {}, "x-own": 1, "required": True}, {**STRING, "examples": ["x"]}),
        ({**STRING, "enum": [1.5, True, "1.5"]}, {**STRING, "enum": ["1.5", "true"]}),
        ({**STRING, "pattern": r"(?i)a\-b"}, {**STRING, "description": r"It must match (?i)a\-b"}),
        ({**STRING, "pattern": "^a$"}, {**STRING, "pattern": "^a$"}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({**STRING, "const": 2.0, "default": 2.0}, {**STRING, "const": "2.0", "default": "2.0"}),
        ({**INTEGER, "default": "10"}, {**INTEGER, "default": 10}),
        (
            {"type": "array", "enum": ["a", 1], "items": STRING},
            {"type": "array", "items": {**STRING, "enum": ["a", "1"]}},
        ),
        ({"type": "array", "enum": [["a"]]}, {"type": "array", "enum": [["a"]], "items": {}}),
        ({"type": "date"}, {}),
        ({"default": {"$ref": "data"}}, {"default": {"$ref": "data"}}),
        (an_object(nullable=STRING, example=STRING), an_object(nullable=STRING, example=STRING)),
    ],
)
def test_keywords_become_json_schemas(written, converted):
    assert arguments_for(an_object(a=written))["properties"]["body"]["properties"]["a"] == converted


def test_where_every_schema_reaches_every_other_the_farthest_accept_anything():
    chain = {f"S{n}": an_object(next=ref(f"S{(n + 1) % 5000}"), n=INTEGER) for n in range(5000)}
    schema = arguments_for(ref("S0"), **chain)
    assert len(json.dumps(schema)) < 1.5 * MAX_DEFS_BYTES
    assert list(schema["$defs"].values())[-1] == {}
    assert not accepts(schema, {"next": {"next": {"n": "one"}}})


_KEYWORDS = st.sampled_from(
    "type properties items required allOf oneOf not enum nullable readOnly $ref pattern minimum example "  # noqa: SIM905
    "exclusiveMinimum additionalProperties patternProperties maxLength default format description".split()
)
_LEAVES = st.sampled_from(
    [None, True, False, -1, 0.5, "", "object", "array", "(", ref("A")["$ref"], ref("A")]
)
_ANY = st.recursive(_LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYWORDS, inner))


@settings(max_examples=150)
@given(st.dictionaries(_KEYWORDS, _ANY, min_size=1), _ANY)
def test_any_schema_gives_a_valid_one_or_a_reason(body, other):
    responses = {"200": {"content": {"application/json": {"schema": body}}}}
    api = read(document({"/a": {"post": operation("a", body=body, responses=responses)}}, {"A": other}))
    assert len(api.tools) + len(api.left_out) == 1
    for tool in api.tools.values():
        assert repair.tool(tool) == tool
        assert clients_can_compile(tool["inputSchema"])
