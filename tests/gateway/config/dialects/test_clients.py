"""The files of opencode, Zed and Continue, and what a client switches off outside an entry."""

import json

import pytest

from gateway.config import ConfigError, load_config, watched_files
from gateway.config.importing import read_for_import
from gateway.config.source import read_source

URL = "https://example.com/mcp"
LOCAL = {"type": "local", "command": ["npx", "notes"], "environment": {"A": "1"}}
NOTES = {"command": "npx", "args": ["notes"], "env": {"A": "1"}}
CONTINUE = """\
name: Mine
version: 1.0.0
schema: v1
context:
  - provider: code
rules:
  - |
    Answer like this:
    ```json
    {"command": "x"}
    ```
mcpServers:
  - name: notes
    command: npx
    args: [notes]
    env:
      A: 1
"""


def keys_of(entries):
    return {name: entry.keys for name, entry in entries.items()}


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (
            "opencode.json",
            {"$schema": "https://opencode.ai/config.json", "model": "a/b", "mcp": {"notes": LOCAL}},
        ),
        ("pasted", {"mcp": {"notes": LOCAL}}),
        (
            "pasted",
            {"mcp": {"timeout": {"startup": 9000}, "servers": {"notes": {**LOCAL, "codemode": False}}}},
        ),
        ("pasted", {"notes": LOCAL}),
        ("settings.json", {"vim_mode": True, "context_servers": {"notes": {"source": "custom", **NOTES}}}),
        (
            "pasted",
            {"context_servers": {"notes": {"command": {"path": "npx", "args": ["notes"], "env": {"A": 1}}}}},
        ),
        ("config.yaml", CONTINUE),
        ("pasted", CONTINUE),
        ("README.md", f"Add this:\n\n````yaml\n{CONTINUE}````\n"),
        ("pasted", CONTINUE.partition("mcpServers:\n")[2]),
        ("pasted", {"mcpServers": [{"name": "notes", **NOTES}]}),
    ],
)
def test_each_layout_is_imported_and_can_be_served(imported, tmp_path, file, content):
    [entry] = imported(content, file).values()
    assert (entry.name, entry.warnings) == ("notes", ())
    assert {key: value for key, value in entry.keys.items() if key != "type"} == NOTES
    (tmp_path / file).write_text(content if isinstance(content, str) else json.dumps(content))
    assert load_config(tmp_path / file).servers["notes"].model_dump() == entry.server.model_dump()


def test_opencodes_variables_timeouts_and_switch(imported):
    servers = {
        "a": {
            "type": "remote",
            "url": URL,
            "headers": {"K": "{env:K} ${env:L}"},
            "oauth": False,
            "timeout": 9000,
        },
        "b": {"command": ["b", "{file:~/key}"], "enabled": False, "timeout": 900_000},
        "c": {"command": ["c"], "timeout": {"startup": 9000, "catalog": 20_000, "execution": 7000}},
    }
    entries = imported({"mcp": servers})
    assert keys_of(entries) == {
        "a": {
            "type": "auto",
            "url": URL,
            "headers": {"K": "${K} ${env:L}"},
            "oauth": False,
            "startupTimeout": 9000,
        },
        "b": {"command": "b", "args": ["${file:~/key}"], "disabled": True}
        | {"startupTimeout": 900_000, "timeout": 900_000},
        "c": {"command": "c", "startupTimeout": 20_000, "timeout": 7000},
    }
    assert "left to fill in" in entries["b"].warnings[-1].message


@pytest.mark.parametrize(
    "rules",
    [
        lambda denied: {"tools": {"a_read": True, **dict.fromkeys(denied, False)}},
        lambda denied: {"permission": {"a_read": "ask", **dict.fromkeys(denied, "deny")}},
        lambda denied: {
            "permissions": [{"action": each, "resource": "*", "effect": "deny"} for each in denied]
        },
    ],
)
def test_what_opencode_denies_stays_denied(tmp_path, rules):
    file = tmp_path / "opencode.json"
    denials = rules(["bash", "a_delete_*", "my_b*", "*_drop"])
    file.write_text(json.dumps({"mcp": dict.fromkeys(("a", "my b", "c"), LOCAL), **denials}))
    config = load_config(file)
    assert {name: (server.deny_tools, server.disabled) for name, server in config.servers.items()} == {
        "a": (("delete_*",), False),
        "my b": ((), True),
        "c": ((), False),
    }
    assert sum("is not applied" in warning for warning in config.warnings) == 1


def test_zeds_seconds_switch_and_extensions(imported):
    servers = {
        "a": {"url": URL, "headers": {"K": "v"}, "timeout": 90, "enabled": False},
        "b": {"command": "b", "remote": False, "settings": {}},
        "c": {"source": "extension", "settings": {"token": "hunter2"}},
    }
    entries = imported({"context_servers": servers})
    assert entries["a"].keys == {"url": URL, "headers": {"K": "v"}, "timeout": 90_000, "disabled": True}
    assert (entries["b"].keys, entries["b"].warnings) == ({"command": "b"}, ())
    assert "a Zed extension provides this server" in str(entries["c"].errors)


def test_continues_secrets_headers_and_hub_blocks(imported):
    text = f"""\
mcpServers:
  - name: My Wiki
    type: streamable-http
    url: {URL}
    apiKey: ${{{{ secrets.WIKI_KEY }}}}
    connectionTimeout: 9000
    requestOptions:
      verifySsl: false
      headers:
        X-Team: ${{{{inputs.team-id}}}}
  - uses: acme/notes
"""
    wiki, block = imported(text, "config.yaml").values()
    headers = {"X-Team": "${TEAM_ID}", "Authorization": "Bearer ${WIKI_KEY}"}
    assert wiki.keys == {"type": "http", "url": URL, "startupTimeout": 9000, "headers": headers}
    assert [warning.message for warning in wiki.warnings] == ["left out of requestOptions: verifySsl."]
    assert [error.line for error in block.errors if "Continue's hub" in error.message] == [11]


def test_continues_older_json_has_no_names(imported):
    servers = [{"transport": {"type": "stdio", "command": "a"}}]
    entries = imported({"models": [], "experimental": {"modelContextProtocolServers": servers}})
    assert keys_of(entries) == {"server-1": {"type": "stdio", "command": "a"}}


def test_geminis_brackets_are_no_part_of_a_tools_name(translated):
    assert translated({"command": "x", "includeTools": ["run(ls)", "read"]})["allowTools"] == ["run", "read"]


@pytest.mark.parametrize("folder", ["home/.gemini", "project/.gemini"])
def test_a_server_that_gemini_has_switched_off_is_disabled(tmp_path, monkeypatch, folder):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "home"))
    file, switches = tmp_path / folder / "settings.json", tmp_path / "home/.gemini/mcp-server-enablement.json"
    for each in (file, switches):
        each.parent.mkdir(parents=True, exist_ok=True)
    servers = dict.fromkeys(("Notes", "on", "other", "Gone"), NOTES)
    file.write_text(json.dumps({"mcpServers": servers, "mcp": {"excluded": ["gone"]}}))
    switches.write_text(json.dumps({"notes": {"enabled": False}, "on": {"enabled": True}}))

    entries = read_for_import(read_source(file)).entries
    assert [entry.name for entry in entries if entry.server.disabled] == ["Notes", "Gone"]
    assert load_config(file).servers["Notes"].disabled
    assert switches in watched_files(file)
    switches.write_text("{ broken")
    with pytest.raises(ConfigError, match="mcp-server-enablement"):
        read_for_import(read_source(file))
