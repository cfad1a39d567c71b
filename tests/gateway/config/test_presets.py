import pytest

from gateway.config import expand_server
from gateway.config.presets.phrases import phrases_for

MEMORY = "@modelcontextprotocol/server-memory"
PERSON = {"person:name": "ann", "person:dir": "/people/ann"}


@pytest.mark.parametrize("own", [[], ["browser_close"], None])
def test_an_entry_cannot_take_back_what_its_preset_denies(load_server, own):
    denied = load_server({"preset": "playwright", "denyTools": own}).deny_tools
    assert {"browser_run_code_unsafe", *(own or ())} <= set(denied)


def test_a_shared_browser_has_a_folder_too(load_server):
    server = load_server({"preset": "playwright", "isolation": "shared"})
    assert expand_server(server, {}, person=PERSON).cwd == "/people/ann"


def test_an_entrys_relative_paths_still_start_at_the_gateways_folder(load_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("run", "pw.json", "chrome"):
        (tmp_path / name).touch()
    args = ["--config", "pw.json", "--secrets=./pw.json", "--browser", "chrome", "new.txt"]
    entry = {"preset": "playwright", "command": "./run", "args": args, "env": {"A": "pw.json"}}
    expanded, file = expand_server(load_server(entry), {}, person=PERSON), str(tmp_path / "pw.json")
    assert (expanded.command, expanded.env, expanded.cwd) == (
        str(tmp_path / "run"),
        {"A": file},
        "/people/ann",
    )
    assert expanded.args == ("--config", file, f"--secrets={file}", *args[3:])
    assert expand_server(load_server({**entry, "cwd": "tools"}), {}).args == tuple(args)


@pytest.mark.parametrize(
    "args",
    [
        ["-y", MEMORY],
        [f"{MEMORY}@latest"],
        [f"--package={MEMORY}@1.2.3", "mcp-server-memory"],
        ["-c", f"cd /srv && npx -y {MEMORY}"],
        [f"/opt/@team/tools/node_modules/{MEMORY}/dist/index.js"],
    ],
)
def test_a_known_package_has_phrases_however_it_is_started(args):
    assert "remember a fact about the user" in phrases_for(args)["create_entities"]


@pytest.mark.parametrize("args", [[], [f"{MEMORY}-pro"], ["@other/server-memory"], ["server-memory"]])
def test_another_package_has_none(args):
    assert phrases_for(args) == {}
