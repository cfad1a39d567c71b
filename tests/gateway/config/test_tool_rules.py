import json

import pytest

from tests.gateway.cli.conftest import cli  # noqa: F401


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ({"arguments": {"owner": "acme"}}, 'must be a JSON Schema, like { "const": "acme" }'),
        ({"arguments": {"owner": {"enums": ["a"]}}}, "Did you mean 'enum'?"),
        ({"arguments": {"to": {"items": {"patern": "a"}}}}, "Did you mean 'pattern'?"),
        ({"arguments": {"to": {"$ref": "https://example.com/x"}}}, "no keyword that a rule can use"),
        ({"arguments": {"path": {"pattern": "("}}}, "is not a valid JSON Schema. Correct its pattern"),
        ({"arguments": {"to": {"format": "e-mail"}}}, "is not a valid JSON Schema"),
        ({"approval": "leads"}, 'must be "self", or a list of groups'),
        ({"approval": []}, 'must be "self", or a list of groups'),
        ({"approval": True}, 'must be "self", or a list of groups'),
        ({"approval": ["self"]}, 'Write "approval": "self"'),
        ({"aproval": "self"}, 'Did you mean "approval"?'),
    ],
)
def test_a_rule_that_would_silently_do_nothing_is_refused(refuse, rule, says):
    error = str(refuse({"mcpServers": {"s": {"command": "x", "toolRules": {"*": rule}}}}))
    assert says in error
    assert "toolRules" in error


ARGUMENTS = {
    "a": {"const": None},
    "b": {"enum": [1, "1", False, 2**70]},
    "c": {"maximum": 2.5, "maxLength": 3},
}
ENTRY = {"command": "x", "args": [3.10], "toolRules": {"*": {"arguments": ARGUMENTS, "approval": " Self "}}}


def test_a_rule_keeps_its_values_as_they_are(load_server):
    server = load_server(ENTRY)
    assert (server.tool_rules["*"].arguments, server.tool_rules["*"].approval) == (ARGUMENTS, "self")
    assert [type(arg) for arg in server.args] == [str]


def test_so_does_an_import(cli):  # noqa: F811
    cli("import", "-", input=json.dumps({"mcpServers": {"s": ENTRY}}))
    saved = json.loads(cli.files["local"].read_text())
    assert saved["mcpServers"]["s"]["toolRules"]["*"]["arguments"] == ARGUMENTS
