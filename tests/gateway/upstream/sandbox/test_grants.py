"""Which paths a server gets, and which are refused."""

import shutil
import sys
from pathlib import Path

import pytest

import gateway as package
from gateway.upstream.sandbox import system
from tests.gateway.upstream.sandbox.conftest import PROBE, REFUSED, prober, why_down


async def test_paths_are_relative_to_the_file_and_take_home_and_variables(
    gateway, probe, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    folders = [tmp_path / name for name in ("gateway/docs", "home/notes", "from-env", "from-file", "out")]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "file").write_text("text")
    (tmp_path / "gateway" / ".env").write_text(f"B={folders[3]}")
    sandbox = {"read": ["docs", "~/notes", "${A}", "${B}/file"], "write": ["../out"]}
    attempt = await prober(await gateway({"p": probe()}, sandbox=sandbox, environ={"A": str(folders[2])}))
    for folder in folders:
        assert await attempt("read", folder / "file") == {"done": "text"}
        assert ("done" in await attempt("write", folder / "file")) == (folder.name == "out")


async def test_a_path_with_the_persons_name_is_theirs_alone(gateway, probe, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    gw = await gateway({"p": probe(sandbox={"write": [f"{shared}/${{person:name}}"]})}, team=True)
    ann, bob = await prober(gw, "ann"), await prober(gw, "bob")
    assert "done" in await ann("write", shared / "ann" / "file")
    assert await bob("read", shared / "ann" / "file") in REFUSED
    assert "cannot be a folder's" in await why_down(gw, user="../shared/ann")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"sandbox": {"read": ["/"]}}, "would expose the gateway's"),
        ({"sandbox": {"read": ["."]}}, "would expose the gateway's configuration"),
        ({"sandbox": {"read": ["../link"]}}, "would expose the gateway's"),
        ({"sandbox": {"read": ["toolbooth.json"]}}, "would expose the gateway's configuration"),
        ({"sandbox": {"write": [".env"]}}, "would expose the gateway's configuration"),
        ({"sandbox": {"read": ["../kept"]}}, "would expose the gateway's configuration"),
        ({"sandbox": {"read": ["data/secret.key"]}}, "is in the gateway's data folder"),
        ({"sandbox": {"read": ["../link/data/people"]}}, "is in the gateway's data folder"),
        ({"sandbox": {"read": ["${person:dir}/../.."]}}, "is in the gateway's data folder"),
        ({"sandbox": True, "cwd": "data"}, "is in the gateway's data folder"),
        ({"sandbox": {"write": [str(Path(package.__file__).parent / "cli")]}}, "the gateway's code"),
        ({"sandbox": {"write": ["/proc/sys"]}}, "the kernel's settings"),
        ({"sandbox": {"write": ["../program"]}}, "which a server could replace"),
        (
            {"sandbox": {"write": ["../drop"]}, "cwd": "../drop", "args": ["-m", "any"]},
            "which a server could replace",
        ),
        ({"sandbox": {"read": ["typo"]}}, "does not exist"),
        ({"sandbox": {"read": ["${UNSET}"]}}, "UNSET is not set"),
        ({"sandbox": {"read": ["${EMPTY}"]}}, "has an empty path"),
        ({"sandbox": {"read": ["/${TOOLBOOTH_SECRET_KEY}"]}}, "is never passed on"),
        ({"sandbox": {"read": ["/srv/${person:name}"]}, "isolation": "shared"}, 'needs "isolation": "user"'),
        ({"sandbox": True, "cwd": "typo"}, "is not a folder"),
        ({"sandbox": True, "command": "no-such-program"}, "was not found"),
    ],
)
async def test_a_server_that_asks_too_much_does_not_start(gateway, probe, tmp_path, entry, cause):
    for name in ("gateway", "kept", "drop"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("gateway")
    (tmp_path / "gateway" / ".env").symlink_to("../kept/variables")
    assert cause in await why_down(await gateway({"p": probe(**entry)}, environ={"EMPTY": ""}))


async def test_a_link_that_a_server_has_made_widens_no_sandbox(gateway, probe, tmp_path):
    for name in ("drop", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere" / "file").write_text("text")
    writer = probe(sandbox={"write": ["../drop"]})
    gw = await gateway({"p": writer})
    attempt = await prober(gw)
    for link in (tmp_path / "drop" / "inbox", "own"):
        assert "done" in await attempt("symlink", tmp_path / "elsewhere", link)

    gw.reload({"p": probe(sandbox={"read": ["${person:dir}/own"]}, cwd="${person:dir}/own")})
    assert await attempt("read", "file") in REFUSED
    gw.reload({"p": writer, "reader": probe(sandbox={"read": ["../drop/inbox"]})})
    assert "a link that a sandboxed server can change" in await why_down(gw, "reader")


@pytest.mark.parametrize("entry", [{}, {"cwd": "."}], ids=["from here", "with a cwd"])
async def test_a_script_beside_the_configuration_gets_only_code(process, probe, entry):
    folder = process.folder
    shutil.copy(PROBE, folder)
    (folder / "server.py").write_text("import probe\nprobe.main()")
    others = [folder / name for name in (".env", "toolbooth.json.bak", "start.sh", "pyproject.toml")]
    for file in others:
        file.write_text("")
    (folder / "data").symlink_to((folder.parent / "data").as_posix())
    (folder.parent / "data").mkdir()
    await process.start(
        {"p": {"command": sys.executable, "args": ["-S", "server.py"], **entry}}, sandbox=True
    )
    attempt = await prober(process)
    for file in (process.file, *others[:3], folder / "data" / "secret.key"):
        assert await attempt("read", file) in REFUSED


async def test_a_scripts_project_is_readable(gateway, probe, tmp_path):
    for name in ("program/package.json", "program/words.txt", "outside.txt"):
        (tmp_path / name).write_text("{}")
    attempt = await prober(await gateway({"p": probe(sandbox=True)}))
    assert "done" in await attempt("read", tmp_path / "program" / "words.txt")
    assert await attempt("read", tmp_path / "outside.txt") in REFUSED


async def test_peoples_folders_inside_a_project_stay_their_own(gateway, probe, tmp_path):
    (users := tmp_path / "program" / "users").mkdir()
    (users.parent / "pyproject.toml").write_text("")
    servers = {"p": probe(sandbox={"write": [f"{users}/${{person:name}}"]}), "other": probe(sandbox=True)}
    gw = await gateway(servers, team=True)
    assert "done" in await (await prober(gw, "ann"))("write", users / "ann" / "file")
    for attempt in (await prober(gw, "bob"), await prober(gw, "ann", "other")):
        assert await attempt("read", users / "ann" / "file") in REFUSED
        assert await attempt("list", users / "ann") in REFUSED
        assert "done" in await attempt("read", users.parent / "pyproject.toml")


async def test_a_project_with_the_configuration_gives_the_scripts_own_subfolder(gateway, probe, tmp_path):
    (tmp_path / "program" / "tools").mkdir()
    for name in ("package.json", "program/tools/a.js", "notes.txt"):
        (tmp_path / name).write_text("{}")
    attempt = await prober(await gateway({"p": probe(sandbox=True)}))
    assert [
        "done" in await attempt("read", tmp_path / name)
        for name in ("package.json", "program/tools/a.js", "notes.txt", "gateway/toolbooth.json")
    ] == [True, True, False, False]


async def test_a_gateway_inside_the_system_is_carved_out_of_it(gateway, probe, tmp_path, monkeypatch):
    monkeypatch.setattr(system, "_FOLDERS", (*system._FOLDERS, str(tmp_path)))
    (tmp_path / "gateway").mkdir()
    for name in ("library", "gateway/environment"):
        (tmp_path / name).write_text("text")
    (tmp_path / "link").symlink_to("gateway")
    attempt = await prober(await gateway({"p": probe(sandbox=True)}))
    assert "done" in await attempt("read", tmp_path / "library")
    for name in ("gateway/environment", "gateway/toolbooth.json", "link/data/secret.key"):
        assert await attempt("read", tmp_path / name) in REFUSED
    assert await attempt("list", "/etc") in REFUSED
