import json

import pytest

from gateway.catalog.rules import MAX_CHECKED_BYTES, RuleTable
from gateway.catalog.schemas.arguments import BadArguments
from gateway.config.tool_rules import ToolRule
from tests.support.oversight import READS
from tests.support.scripted import tool
from tests.support.upstreams import child

TEXT = {"type": "string"}
GET = tool("get", {"owner": TEXT, "repo": {**TEXT, "default": "any"}, "page": {"type": "integer"}})
OWNED = {**GET["inputSchema"], "required": ["owner"]}
RULES = {
    "*": {"arguments": {"owner": {"const": "acme"}}},
    "get": {"arguments": {"repo": {"enum": ["a", "b"]}}},
}


def rules_for(definition, rules=RULES):
    return RuleTable.of({pattern: ToolRule(**rule) for pattern, rule in rules.items()}).for_tool(definition)


def test_a_definition_loses_its_fixed_parameters_and_shows_the_allowed_values():
    schema = rules_for(GET).applied_to(GET)["inputSchema"]
    assert schema["properties"] == {"repo": {**TEXT, "enum": ["a", "b"]}, "page": {"type": "integer"}}
    assert schema["required"] == ["repo"]
    assert rules_for(other := tool("me")).applied_to(other) == other


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#/$defs/In", "$defs": {"In": OWNED}},
        {"allOf": [{"$ref": "#/$defs/In"}], "$defs": {"In": OWNED}},
        {"anyOf": [OWNED, {"properties": {"id": TEXT}}]},
        {"required": ["owner", "repo"]},
    ],
)
def test_a_fixed_parameter_goes_wherever_the_schema_has_it(schema):
    listed = json.dumps(definition := {"name": "x", "inputSchema": schema})
    shown = json.dumps(rules_for(definition).applied_to(definition))
    assert ("owner" in shown, "repo" in shown, json.dumps(definition)) == (False, True, listed)
    assert rules_for(definition).enforced({}) == {"owner": "acme"}


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({}, "repo is required"),
        ({"repo": "c"}, "repo must fit"),
        ({"repo": ["a"]}, "repo must fit"),
        ({"repo": None}, "repo must fit"),
        ({"repo": "a", "owner": "other"}, "owner has a fixed value"),
        ({"repo": "a", "Owner": "other"}, "write owner"),
        ({"repo": "a" * MAX_CHECKED_BYTES}, "the most that a rule can check"),
    ],
)
def test_arguments_that_break_a_rule_are_refused(given, says):
    with pytest.raises(BadArguments, match=says):
        rules_for(GET).enforced(given)


def test_a_fixed_value_is_supplied_only_where_the_tool_has_the_parameter_and_is_checked_everywhere():
    for given in ({"repo": "a"}, {"repo": "a", "owner": "acme"}):
        assert rules_for(GET).enforced(given) == {"owner": "acme", "repo": "a"}
    assert rules_for(tool("me")).enforced({}) == {}
    with pytest.raises(BadArguments):
        rules_for(tool("me")).enforced({"owner": "other"})
    referring = {"name": "x", "inputSchema": {"$ref": "#/$defs/In", "$defs": {"In": GET["inputSchema"]}}}
    assert rules_for(referring).enforced({}) == {"owner": "acme"}


@pytest.mark.parametrize(
    ("rule", "allowed", "refused"),
    [
        ({"maximum": 9}, 9, "99"),
        ({"pattern": "^a"}, "a", ["b"]),
        ({"items": {"pattern": "^a"}}, ["a"], '["b"]'),
        ({"properties": {"n": {"maximum": 9}}}, {"n": 9}, {"n": "99"}),
        ({"not": {"pattern": "^b"}}, "a", ["b"]),
        ({"type": ["string", "null"], "pattern": "^a"}, None, "b"),
    ],
)
def test_a_value_of_another_type_does_not_slip_past_a_keyword(rule, allowed, refused):
    rules = rules_for(tool("any", {"x": {}}), {"*": {"arguments": {"x": rule}}})
    assert rules.enforced({"x": allowed}) == {"x": allowed}
    with pytest.raises(BadArguments):
        rules.enforced({"x": refused})


def test_a_rule_hides_nothing_of_the_servers_own_schema():
    own = {"body": {"properties": {"title": TEXT}}, "state": {"enum": ["a", "b", "c"]}}
    rule = {"body": {"properties": {"org": {"const": "acme"}}}, "state": {"enum": ["b", "z"]}}
    shown = rules_for(definition := tool("post", own), {"*": {"arguments": rule}}).applied_to(definition)
    assert shown["inputSchema"]["properties"] == {
        "body": {**own["body"], "allOf": [rule["body"]]},
        "state": {"enum": ["b"]},
    }


@pytest.mark.parametrize("own", [{"const": "other"}, {"enum": ["other"]}])
@pytest.mark.parametrize("given", [{}, {"owner": "other"}])
def test_the_caller_is_not_blamed_for_rules_that_contradict_each_other(own, given):
    with pytest.raises(BadArguments, match="the rules for owner contradict each other"):
        rules_for(GET, {**RULES, "get": {"arguments": {"owner": own}}}).enforced(given)


def test_a_rule_that_allows_none_of_the_servers_values_serves_no_empty_enum():
    definition = tool("list", {"state": {"enum": ["open"]}})
    rules = rules_for(definition, {"*": {"arguments": {"state": {"enum": ["OPEN"]}}}})
    assert rules.applied_to(definition)["inputSchema"]["properties"] == {"state": {"enum": ["open"]}}
    with pytest.raises(BadArguments, match="allow none of the values that the server takes"):
        rules.enforced({"state": "open"})


def test_every_matching_rule_applies():
    rules = {
        "*": {"readOnly": False, "approval": ["b", "a"], "description": "Any"},
        "g*": {"readOnly": True, "approval": "self", "description": "Own"},
    }
    found = rules_for(GET, rules)
    assert (found.read_only, found.approvals) == (False, [(), ("a", "b")])
    assert found.applied_to(GET)["description"] == "Own"


async def test_search_and_the_read_only_split_follow_the_rules_and_a_reload(gateway):
    script = {"tools": [tool("falcon"), tool("wipe", **READS)]}
    rules = {"falcon": {"description": "Find invoices", "readOnly": True}, "wipe": {"readOnly": False}}
    gw = await gateway({"s": child(script, toolRules=rules, readOnlyTools=["*"])})
    client = await gw.client()
    [hit] = (await client.search(query="invoices"))["tools"]
    assert (hit["description"], hit["callWith"]) == ("Find invoices", "call_read_tool")
    assert "review" not in await client.failure("call_read_tool", name="s__wipe")
    listed = await (await gw.client(path="/mcp/full")).tools()
    assert [each["annotations"]["readOnlyHint"] for each in listed.values()] == [True, False]
    gw.reload({"s": child(script)})
    assert (await client.search(query="invoices"))["tools"] == []
    assert await client.value("call_read_tool", name="s__wipe")


async def test_a_fixed_value_satisfies_a_strict_schema_and_its_header(gateway, upstream):
    schema = {"required": ["owner"], "additionalProperties": False}
    marked = tool("get", {"owner": {**TEXT, "x-mcp-header": "Owner"}, "page": {"type": "integer"}})
    up = await upstream(era="modern", tools=[{**marked, "inputSchema": marked["inputSchema"] | schema}])
    gw = await gateway({"s": up.entry(toolRules=RULES)})
    sent = await (await gw.client(path="/mcp/full")).value("s__get", page="2")
    assert json.dumps(sent["params"]["arguments"]) == '{"owner": "acme", "page": 2}'
    assert up.requests[-1].headers["mcp-param-owner"] == "acme"
