"""`toolbooth setup`, and the instructions that it prints."""

import json
import shlex
from pathlib import Path

import pytest

from gateway.console.client_setup import instructions

TEAM = "https://mcp.example.com/team"


def test_stdout_is_just_what_to_paste(cli):
    command = "claude mcp add --scope user --transport http toolbooth http://127.0.0.1:8765/mcp/full\n"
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


@pytest.mark.parametrize("client", instructions(f"{TEAM}/$(x)'y", sign_in=True), ids=lambda client: client.id)
def test_each_snippet_carries_its_route_as_plain_text(cli, client):
    url = f"{TEAM}/$(x)'y{client.route}"
    if client.language == "json":
        assert (
            cli.json("import", "-", "--dry-run", input=client.snippet)["mcpServers"]["toolbooth"]["url"]
            == url
        )
    else:
        assert url == (shlex.split(client.snippet)[-1] if client.language == "sh" else client.snippet)


def test_a_tilde_that_no_shell_has_expanded_is_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "c.json").write_text("{}")
    snippet = cli("setup", "claude-desktop", "--config=~/c.json", "--data-dir=~/data").stdout
    *_, config, _, data_dir = json.loads(snippet)["mcpServers"]["toolbooth"]["args"]
    assert (config, data_dir) == (str(tmp_path / "c.json"), str(tmp_path / "data"))
