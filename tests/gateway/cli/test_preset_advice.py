"""What `add` and `check --no-connect` say about presets. No provider is contacted."""

import json

import pytest

SLACK = {"preset": "slack", "oauth": {"clientId": "a"}}
WAY_ROUND = "execute_sentry_tool runs any"


@pytest.mark.parametrize(
    ("entry", "settings", "said"),
    [
        (SLACK, {}, "https redirect URI"),
        ({"url": "https://mcp.slack.com/mcp"}, {"publicUrl": "http://localhost:1"}, "https redirect URI"),
        (SLACK, {"publicUrl": "https://mcp.example.com", "auth": {}}, None),
        ({"preset": "slack", "headers": {"Authorization": "Bearer ${user:T}"}}, {}, None),
        ({"preset": "sentry"}, {}, None),
        ({"preset": "sentry", "denyTools": ["update_issue"]}, {}, WAY_ROUND),
        ({"preset": "sentry", "readOnlyTools": ["*"]}, {}, WAY_ROUND),
        ({"preset": "sentry"}, {"access": {"*": {"deny": ["s__update_*"]}}}, WAY_ROUND),
        ({"preset": "sentry"}, {"access": {"*": {"deny": ["s__*"]}}}, None),
        ({"preset": "sentry", "denyTools": ["update_issue", "execute_*"]}, {}, None),
        ({"preset": "playwright"}, {}, None),
        ({"preset": "playwright", "cwd": "."}, {}, "can upload the files in it"),
        ({"preset": "playwright", "args": ["--output-dir=/srv"]}, {}, "can upload the files in it"),
    ],
)
def test_check_warns_where_an_entry_does_less_than_it_seems_to(cli, entry, settings, said):
    cli.files["project"].write_text(json.dumps({"mcpServers": {"s": entry}, **settings}))
    warnings = cli.json("check", "--no-connect")["warnings"]
    assert [said in warning for warning in warnings] == [True] if said else warnings == []


def test_add_names_sentrys_real_control_and_slacks_need(cli):
    assert "skills ticked on its consent page" in cli("add", "--preset", "sentry").stderr
    assert "https redirect URI" in cli("add", "--preset", "slack", "--client-id", "a").stderr
    assert "still needed" not in cli("add", "--preset", "playwright").stderr
    assert cli.saved()["playwright"] == {"preset": "playwright"}
