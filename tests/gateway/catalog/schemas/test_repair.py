import copy

import pytest

from gateway.catalog.schemas import repair

OBJECT = {"type": "object"}


def test_a_sound_definition_is_untouched():
    sound = {
        "name": "q",
        "description": "a `tick`, a > b; c and <id>",
        "inputSchema": {
            "type": "object",
            "properties": {"p": {"$ref": "#/$defs/P"}, "r": {"type": "string", "x-mcp-header": "R"}},
            "$defs": {"P": {"type": "integer"}},
            "additionalProperties": False,
        },
        "outputSchema": {"type": "array", "items": True},
        "annotations": {"readOnlyHint": True, "xHint": None},
        "icons": [{"src": "https://example.com/i.png", "xIcon": 1}],
        "execution": {"taskSupport": "optional"},
        "xTool": None,
    }
    assert repair.tool(copy.deepcopy(sound)) == sound


@pytest.mark.parametrize(
    ("listed", "mended"),
    [
        ({}, {}),
        ({"inputSchema": {}}, {}),
        ({"inputSchema": None, "description": None, "title": 5, "_meta": [], "annotations": None}, {}),
        ({"inputSchema": {"type": ["object", "null"], "properties": [], "required": None}}, {}),
        ({"outputSchema": {"type": "object", "properties": {"a": {"$ref": "#/$defs/Gone"}}}}, {}),
        ({"outputSchema": {"$ref": "http://127.0.0.1:9/schema"}}, {}),
        ({"icons": [{"sizes": "48x48"}], "execution": {"taskSupport": True}}, {}),
        ({"annotations": {"readOnlyHint": "true", "title": "T"}}, {"annotations": {"title": "T"}}),
        (
            {"inputSchema": {"properties": {"a": True, "b": False}}},
            {"inputSchema": {**OBJECT, "properties": {"a": {}, "b": {"not": {}}}}},
        ),
        (
            {"inputSchema": {"properties": {"a": {"type": "number", "x-mcp-header": "A"}}}},
            {"inputSchema": {**OBJECT, "properties": {"a": {"type": "number"}}}},
        ),
    ],
)
def test_what_strict_clients_refuse_is_mended(listed, mended):
    assert repair.tool({"name": "q", **listed}) == {"name": "q", "inputSchema": OBJECT, **mended}


def nested(depth):
    return {"not": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("listed", "why"),
    [
        ("q", "not an object"),
        ({"name": 5}, "no name"),
        ({"name": "q", "inputSchema": "{}"}, "inputSchema is not an object"),
        ({"name": "q", "inputSchema": {"type": "string"}}, 'is not "object"'),
        ({"name": "q", "inputSchema": nested(70)}, "nests more than 64"),
    ],
)
def test_what_cannot_be_mended_says_why(listed, why):
    with pytest.raises(repair.Malformed, match=why):
        repair.tool(listed)


def test_prompts_and_resources_are_mended_too():
    assert repair.prompt({"name": "p", "arguments": [{"name": "a", "required": None}], "title": None}) == {
        "name": "p",
        "arguments": [{"name": "a"}],
    }
    listed = {
        "uri": "a://b",
        "size": "big",
        "annotations": {"priority": 2, "lastModified": "today", "audience": []},
    }
    assert repair.resource(listed) == {"uri": "a://b", "name": "a://b", "annotations": {"audience": []}}
