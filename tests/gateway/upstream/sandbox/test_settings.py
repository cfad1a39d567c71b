"""Which servers get a sandbox, and what the operator is told."""

import json

import pytest

from gateway.config import ConfigError, load_config
from gateway.upstream.sandbox import kernel
from gateway.upstream.sandbox.settings import sandboxes_of, warnings_about
from tests.gateway.upstream.sandbox.conftest import REFUSED, prober, why_down
from tests.support.landlock import needs_sandbox

SERVERS = {
    "plain": {"command": "x"},
    "own": {"command": "x", "sandbox": {"network": False}},
    "trusted": {"command": "x", "sandbox": False},
    "remote": {"url": "http://127.0.0.1:1/mcp"},
}


def loaded(tmp_path, **settings):
    (tmp_path / "toolbooth.json").write_text(json.dumps({"mcpServers": SERVERS, **settings}))
    return load_config(tmp_path / "toolbooth.json")


def test_an_entrys_own_value_replaces_the_top_level_one(tmp_path):
    sandboxes = sandboxes_of(loaded(tmp_path, sandbox={"read": ["docs"]}), {}, tmp_path / "data")
    found = {name: (each.setting.read, each.setting.network) for name, each in sandboxes.items()}
    assert found == {"plain": (("docs",), True), "own": ((), False)}
    assert sandboxes_of(loaded(tmp_path), {}, tmp_path / "data").keys() == {"own"}


def test_a_stronger_files_value_replaces_a_weaker_ones_and_absent_files_are_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "user" / "toolbooth").mkdir(parents=True)
    (tmp_path / "user" / "toolbooth" / "config.json").write_text('{"sandbox": {"write": ["a"]}}')
    loaded(tmp_path, sandbox={"read": ["b"]})
    sandbox = sandboxes_of(load_config(None), {}, tmp_path / "data")["plain"]
    assert (sandbox.setting.read, sandbox.setting.write, sandbox.setting.origin.folder) == (
        ("b",),
        (),
        tmp_path,
    )
    assert tmp_path / "toolbooth.local.json" in sandbox.secrets.config_files


@pytest.mark.parametrize("path", [" ", "${user:TOKEN}", "${person:email}"])
def test_a_path_that_can_never_work_is_a_fault_of_the_file(tmp_path, path):
    with pytest.raises(ConfigError, match=r"empty path|no path can have"):
        loaded(tmp_path, sandbox={"read": [path]})


def test_only_a_team_is_warned_and_only_of_what_nobody_has_decided(tmp_path):
    team = {"auth": {"enabled": True}}
    [warning] = warnings_about(loaded(tmp_path, **team))
    assert warning.startswith("Without a sandbox, plain can read the secret key")
    for settings in ({}, {**team, "sandbox": True}, {**team, "sandbox": False}):
        assert warnings_about(loaded(tmp_path, **settings)) == []


async def test_serve_and_check_warn_and_check_says_what_is_enforced(process, probe):
    await process.start({"p": probe(), "leaky": probe(sandbox={"read": ["."]})}, team=True, dashboard={})
    await process.says("WARNING Without a sandbox, p can read")
    check = ("check", "--no-connect", "--config", process.file)
    status, out, err = await process.command(*check)
    assert (status, "leaky  failed       Its sandbox.read has" in out) == (1, True)
    assert f"The sandbox (Landlock ABI {needs_sandbox()}) restricts files" in err
    assert "Warning: Without a sandbox, p can read" in err
    assert "files" in json.loads((await process.command(*check, "--json"))[1])["sandbox"]["enforced"]


async def test_check_names_the_fix_for_a_server_that_lacks_a_file(process, probe, tmp_path):
    (tmp_path / "needed").touch()
    process.write({"p": probe(args=["-c", f"open({str(tmp_path / 'needed')!r})"], sandbox=True)})
    _, out, _ = await process.command("check", "--config", process.file)
    assert "Permission denied" in out
    assert "It runs in a sandbox. Name what it needs" in out


async def test_a_change_of_the_setting_restarts_the_server_and_no_other_does(gateway, probe):
    gw = await gateway({"p": probe()})
    attempt, pids = await prober(gw), []
    for sandbox in (None, True, {}, {"network": False}, False):
        gw.reload({"p": probe()}, sandbox=sandbox)
        pids.append((await attempt("self"))["done"]["pid"])
        assert (await attempt("read", gw.file) in REFUSED) == (sandbox not in (None, False))
    assert (pids[1], len(set(pids))) == (pids[2], 4)


async def test_a_shared_server_has_one_folder(gateway, probe):
    gw = await gateway({"p": probe(isolation="shared", sandbox=True)}, team=True)
    assert "done" in await (await prober(gw, "ann"))("write", "note")
    bob = await prober(gw, "bob")
    assert await bob("read", "note") == {"done": "written"}
    assert await bob("read", gw.file) in REFUSED


async def test_without_landlock_the_server_does_not_start(gateway, probe, monkeypatch):
    monkeypatch.setattr(kernel, "this_kernel", lambda: kernel.Kernel(0, "this kernel has no Landlock"))
    gw = await gateway({"p": probe(sandbox=True), "free": probe()})
    assert "there is none here, because this kernel has no Landlock" in await why_down(gw)
    assert "done" in await (await prober(gw, server="free"))("self")


async def test_the_launcher_says_why_it_cannot_start_a_command(gateway, probe, tmp_path):
    (tmp_path / "program" / "text").write_text("not a program")
    gw = await gateway({"p": probe(command=str(tmp_path / "program" / "text"), sandbox=True)})
    assert "its command cannot be started in the sandbox" in await why_down(gw)
