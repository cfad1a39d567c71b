"""`toolbooth setup`, and the instructions that it prints."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from gateway.console.client_setup import CLIENTS, read_only_tools
from tests.support.upstreams import child

TEAM = "https://mcp.example.com/team"


def test_stdout_is_just_what_to_paste(cli):
    command = "claude mcp add --scope user --transport http toolbooth http://127.0.0.1:8765/mcp\n"
    assert cli("setup", "claude-code").stdout == cli("setup", "Claude Code").stdout == command
    assert json.loads(cli("setup", "vscode", "--url", "http://localhost:9/mcp").stdout) == {
        "servers": {"toolbooth": {"type": "http", "url": "http://localhost:9/mcp"}}
    }


def test_the_address_and_sign_in_come_from_the_configuration(cli):
    cli.files["project"].write_text(json.dumps({"publicUrl": TEAM, "auth": {}}))
    assert "codex mcp login" in cli("setup", "codex").stderr
    assert cli("setup", "claude-desktop").stdout == f"{TEAM}/mcp\n"


def test_claude_desktop_launches_a_local_gateway_in_this_folder(cli):
    entry = json.loads(cli("setup", "claude-desktop", "--data-dir", "d").stdout)["mcpServers"]["toolbooth"]
    assert entry["args"] == [
        "serve",
        "--stdio",
        "--directory",
        str(Path.cwd()),
        "--data-dir",
        str(Path("d").absolute()),
    ]


def test_the_clients_are_listed(cli):
    assert {"cursor", "gemini", "chatgpt"} <= {row["client"] for row in cli.json("setup")}
    assert "Choose one of claude-code" in cli("setup", "emacs", status=2).stderr


@pytest.mark.parametrize("client", CLIENTS)
def test_the_json_has_all_that_is_printed_and_the_url_stays_plain_text(cli, client):
    arguments = "setup", client, "--url", f"{TEAM}/$(x)'y"
    printed, setup = cli(*arguments), cli.json(*arguments)
    first, *others = setup["steps"]
    assert (setup["id"], printed.stdout) == (client, first["snippet"] + "\n")
    assert first.items() <= setup.items()
    told = [setup["why"], setup["approvals"], setup["then"], first["where"]]
    assert all(text in printed.stderr for text in [*told, *(step["snippet"] for step in others)])

    read = {"sh": shlex.split, "json": json.loads, "toml": tomllib.loads, "text": str}
    values = [read[step["language"]](step["snippet"]) for step in setup["steps"]]
    assert f'"{TEAM}/$(x)\'y{setup["route"]}"' in json.dumps(values[0])
    assert all(bool(step["file"]) == (step["language"] in ("json", "toml")) for step in setup["steps"])


def test_codex_is_told_not_to_defer_the_gateways_tools(cli):
    entry = tomllib.loads(cli("setup", "codex").stdout)["mcp_servers"]["toolbooth"]
    assert (entry["url"], entry["omit_tools_from"]) == ("http://127.0.0.1:8765/mcp", ["deferred"])


async def test_the_tools_that_are_approved_are_just_the_gateways_read_only_ones(cli, gateway):
    gw = await gateway({"s": child()}, maxResultTokens=1000)
    listed = await (await gw.client()).tools()
    reads = {name for name, tool in listed.items() if tool["annotations"]["readOnlyHint"]}
    assert set(read_only_tools()) == reads < set(listed)
    for client in ("claude-code", "claude-desktop", "claude-web", "cursor", "opencode", "gemini", "cline"):
        assert set(re.findall("|".join(listed), cli("setup", client).output)) == reads, client


def test_a_tilde_that_no_shell_has_expanded_is_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "c.json").write_text("{}")
    snippet = cli("setup", "claude-desktop", "--config=~/c.json", "--data-dir=~/data").stdout
    *_, config, _, data_dir = json.loads(snippet)["mcpServers"]["toolbooth"]["args"]
    assert (config, data_dir) == (str(tmp_path / "c.json"), str(tmp_path / "data"))
