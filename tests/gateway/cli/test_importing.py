"""`toolbooth import`. The samples are only ever parsed: nothing in them is launched or contacted."""

import json
import re
from pathlib import Path

import pytest

from gateway.config import ConfigError, load_config

SAMPLES = Path(__file__).parent.parent / "config" / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text("utf-8"))["files"]
READABLE = [name for name, expected in EXPECTED.items() if "servers" in expected]
# expected.json gives each warning's meaning. These are our words for it.
WARNINGS = {
    "claude-code-home.claude.json": [
        "ledger: came from the project /home/robin/src/billing",
        "scratch: came from the project /home/robin/src/billing",
    ],
    "claude-desktop-mcp-remote.json": ["metrics: holds a literal credential in headers.Authorization, which"],
    "cursor.mcp.json": ["lint: depends on ${workspaceFolder}", "lint: envFile belongs to one machine"],
    "awkward-names-and-values.json": ["would collide with those of team wiki", "named Cafe_Menu__*"],
    "fenced-fragment.md": ['files: its command line was split into "command" and "args"'],
}
WIKI = '{"mcpServers": {"wiki": {"url": "https://%s.example.com/mcp"}}}'


def summary(server):
    fields = {
        key: getattr(server, key) for key in ("transport", "command", "url", "env", "headers", "disabled")
    }
    return {**fields, "args": list(server.args)}


def test_every_sample_has_an_expected_result():
    assert {file.name for file in SAMPLES.glob("[!.]*")} == {*EXPECTED, "expected.json"}
    assert WARNINGS.keys() == {name for name, expected in EXPECTED.items() if "warnings" in expected}


@pytest.mark.parametrize("sample", READABLE)
def test_a_sample_gives_its_expected_result(cli, sample):
    expected, answer = EXPECTED[sample], cli.json("import", SAMPLES / sample, "--dry-run")
    assert list(Path.cwd().iterdir()) == []
    cli("import", SAMPLES / sample)
    servers, said = load_config(None).servers, "\n".join(answer["warnings"])

    assert cli.saved() == answer["mcpServers"]
    assert {name: summary(server) for name, server in servers.items()} == expected["servers"]
    assert {n: list(s.deny_tools) for n, s in servers.items() if s.deny_tools} == expected.get(
        "deny_tools", {}
    )
    assert {n: [*s.allow_tools] for n, s in servers.items() if s.allow_tools} == expected.get(
        "allow_tools", {}
    )
    needs = re.findall(r"(?:still needed:|their own) (.+?)(?:\. Set|, through)", said)
    assert [name for line in needs for name in line.split(", ")] == expected.get("needs", [])
    assert [warning for warning in WARNINGS.get(sample, ()) if warning not in said] == []
    for name, error in expected.get("server_errors", {}).items():
        lines = " ".join(line for line in answer["warnings"] if line.startswith(f"{name} was skipped: line"))
        assert all(word in lines for word in error["mentions"])


@pytest.mark.parametrize("sample", READABLE)
def test_serve_reads_a_sample_as_import_does(cli, sample):
    if "server_errors" in EXPECTED[sample]:
        with pytest.raises(ConfigError):
            load_config(SAMPLES / sample)
        return
    cli("import", SAMPLES / sample)
    direct, imported = load_config(SAMPLES / sample).servers, load_config(None).servers
    assert {n: s.model_dump() for n, s in direct.items()} == {n: s.model_dump() for n, s in imported.items()}


@pytest.mark.parametrize("sample", sorted(EXPECTED.keys() - READABLE))
def test_a_broken_sample_is_refused_with_its_line_and_cause(cli, sample):
    error, said = EXPECTED[sample]["error"], cli("import", SAMPLES / sample, status=2).stderr
    assert all(word in said for word in (*error["mentions"], *(f"line {n}" for n in error["lines"])))
    assert "example.com" not in said
    assert list(Path.cwd().iterdir()) == []


def test_what_the_samples_notes_ask_for(cli):
    def entry(sample, name):
        return cli.json("import", SAMPLES / sample, "--dry-run")["mcpServers"][name]

    assert entry("claude-code.mcp.json", "tickets")["timeout"] == 120_000
    assert entry("cline_mcp_settings.json", "search") == {
        "type": "http",
        "url": "https://search.example.com/mcp",
        "timeout": 60_000,
        "disabled": False,
    }
    assert entry("codex.config.toml", "deploys")["timeout"] == 90_000
    assert entry("gemini.settings.json", "sandbox")["cwd"] == "./tools"
    assert entry("cursor.mcp.json", "calendar")["oauth"] == {
        "clientId": "team-calendar",
        "clientSecret": "${env:CALENDAR_SECRET}",
        "scopes": ["events.read"],
        "issuer": "${CALENDAR_ISSUER}",
    }
    said = cli("import", SAMPLES / "claude-code-home.claude.json").output + cli.files["local"].read_text()
    assert not re.search("numStartups|theme|allowedTools", said)


def test_a_dry_runs_json_is_a_configuration_and_all_else_is_masked(cli):
    sample = SAMPLES / "claude-desktop-mcp-remote.json"
    Path("converted.json").write_text(cli("import", sample, "--dry-run", "--json").stdout)
    assert (
        load_config(Path("converted.json")).servers["metrics"].headers["Authorization"]
        == "Bearer placeholder"
    )
    for options in (["--dry-run"], ["--json"], []):
        assert "placeholder" not in cli("import", sample, *options).output


def test_it_never_overwrites_without_being_told(cli):
    cli("import", "-", input=WIKI % "first")
    assert "unchanged" in cli("import", "-", input=WIKI % "first").stdout
    assert "--overwrite" in cli("import", "-", input=WIKI % "second", status=1).stderr
    cli("import", "-", "--overwrite", "--dry-run", input=WIKI % "second")
    assert "first" in cli.saved()["wiki"]["url"]
    cli("import", "-", "--overwrite", input=WIKI % "second")
    assert "second" in cli.saved()["wiki"]["url"]


def test_a_missing_file_leads_to_those_that_are_there(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "Without one, use `toolbooth add`" in cli("import", ".mcp.json", status=2).stderr
    (tmp_path / ".claude.json").write_text(WIKI % "a")
    assert "These are here: ~/.claude.json" in cli("import", ".mcp.json", status=2).stderr
    cli("import", "~/.claude.json")
    assert list(cli.saved()) == ["wiki"]


def test_it_runs_nothing(cli):
    cli(
        "import",
        "-",
        input=json.dumps({"x": {"command": "touch", "args": ["ran"], "headersHelper": "touch ran"}}),
    )
    assert cli.saved() == {"x": {"command": "touch", "args": ["ran"]}}
    assert not Path("ran").exists()


def test_only_variables_that_are_not_set_are_still_needed(cli, monkeypatch):
    monkeypatch.setenv("IN_SHELL", "1")
    Path(".env").write_text("IN_FILE=1")
    entry = {"command": "x", "args": ["${IN_SHELL}", "${IN_FILE}", "${B}", "${C:-${A}}"]}
    assert "still needed: A, B." in cli("import", "-", "--name", "s", input=json.dumps(entry)).stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no servers"),
        ('{"mcpServers": []}', "must be an object"),
        ('{"mcpServers": {"a": {"comand": "x"}}}', "a was skipped"),
        ('{"command": "x"}', "--name"),
        ("claude mcp add wiki https://wiki.example.com/mcp", "`toolbooth add` in the place of"),
    ],
)
def test_with_nothing_to_take_nothing_is_written(cli, text, said):
    assert said in cli("import", "-", input=text, status=2).stderr
    assert list(Path.cwd().iterdir()) == []


def test_an_unknown_key_is_left_out_unless_it_could_guard_something(cli):
    servers = {
        "a": {"command": "x", "fromGalleryId": "1"},
        "b": {"command": "x", "hiddenTools": ["drop"]},
        "c": {"command": "x", "isActive": False},
    }
    said = cli("import", "-", input=json.dumps({"mcpServers": servers, "auth": {}})).stderr
    assert cli.saved() == {"a": {"command": "x"}}
    assert all(part in said for part in ("a: fromGalleryId", "b was skipped", "auth: was not imported"))


def test_the_client_can_be_named_where_the_file_does_not_show_it(cli):
    text = '{"s": {"command": "x", "timeout": 60, "env": {"K": "$TOKEN"}}}'
    unsure = cli.json("import", "-", "--dry-run", input=text)
    assert [("milliseconds" in line, "$NAME" in line) for line in unsure["warnings"]] == [(1, 0), (0, 1)]
    assert (
        cli.json("import", "-", "--dry-run", "--from", "cline", input=text)["mcpServers"]["s"]["timeout"]
        == 60_000
    )
    assert "still needed: TOKEN" in cli("import", "-", "--from", "gemini", input=text).stderr


@pytest.mark.parametrize("settings", [{"excludeTools": ["s__drop"]}, {"tools": {"exclude": ["s__drop"]}}])
def test_a_filter_for_all_servers_is_not_lost_in_silence(cli, settings):
    text = json.dumps({"mcpServers": {"s": {"command": "x"}}, "theme": "dark", **settings})
    assert 'put them in "denyTools"' in cli("import", "-", input=text).stderr
    Path("settings.json").write_text(text)
    assert 'put them in "denyTools"' in load_config(Path("settings.json")).warnings[0]


def test_the_files_of_opencode_zed_and_continue_are_found(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = ["opencode.jsonc", ".continue/mcpServers/a.yaml", "~/.config/zed/settings.json"]
    for file in (Path(name).expanduser() for name in files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert f"These are here: {', '.join(files)}\n" in cli("import", ".mcp.json", status=2).stderr
