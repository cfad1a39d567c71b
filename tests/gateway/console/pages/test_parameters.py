from hypothesis import given
from hypothesis import strategies as st

from gateway.console.pages.parameters import MOST_ROWS, parameters

KEYS = st.sampled_from(["properties", "items", "anyOf", "allOf", "$ref", "type", "enum", "required", "const"])
ANYTHING = st.recursive(
    st.sampled_from([None, True, 1, "#", "#/properties/items", "array"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


def test_references_and_alternatives_are_followed():
    user = {"type": "object", "properties": {"id": {"type": "integer", "minimum": 1}}, "required": ["id"]}
    owner = {"anyOf": [{"$ref": "#/$defs/User"}, {"type": "null"}], "default": None}
    team = {"type": "array", "items": {"$ref": "#/$defs/User"}}
    schema = {"$defs": {"User": user}, "properties": {"owner": owner, "team": team}, "required": ["team"]}
    assert [(row.path, row.type, row.required, row.limits) for row in parameters(schema)] == [
        ("owner", "object or null", False, [("default", "null")]),
        ("owner.id", "integer", True, [("at least", "1")]),
        ("team", "list of object", True, []),
        ("team[].id", "integer", True, [("at least", "1")]),
    ]


def test_a_schema_that_holds_itself_is_cut():
    schema = {"anyOf": [{"$ref": "#"}] * 2, "properties": {f"p{n}": {"$ref": "#"} for n in range(99)}}
    assert len(parameters(schema)) == MOST_ROWS + 1


@given(st.dictionaries(KEYS, ANYTHING))
def test_no_property_is_lost_however_odd_its_schema(properties):
    rows = parameters({"properties": properties})
    assert len(rows) > MOST_ROWS or [row.path for row in rows if "." not in row.path] == list(properties)
