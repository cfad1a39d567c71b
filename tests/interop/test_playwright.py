"""The playwright preset, with the real server and Chromium. They have no network, so pages are data: URLs."""

import base64
import os
import shlex
import subprocess

import pytest

from gateway.upstream.folders import PrivateFolders
from tests.interop.programs import FOLDER, chromium, node
from tests.support import needs
from tests.support.clients import text_of
from tests.support.harness import InProcess

PAGE = "data:text/html,<h1>Tulips</h1><input type=file><script>console.error('wilted')</script>"


@pytest.fixture(scope="module")
async def team(tmp_path_factory):
    """A gateway whose `npx` runs in an empty network namespace, and finds the pinned version installed."""
    node()
    isolated = [needs.program("unshare", "it is part of util-linux"), "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("this user cannot make a network namespace")
    top = tmp_path_factory.mktemp("playwright")
    (top / "node_modules").symlink_to(FOLDER / "node_modules")
    npx = shlex.join([*isolated, needs.program("npx", "it comes with Node.js")])
    (top / "npx").write_text(f'#!/bin/sh\nexec {npx} "$@"\n')
    (top / "npx").chmod(0o700)
    env = {
        "PATH": f"{top}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(top),
        "npm_config_offline": "true",
        "PLAYWRIGHT_MCP_EXECUTABLE_PATH": chromium(),
        "PLAYWRIGHT_MCP_SANDBOX": "false",  # in the namespace it is root
        "PLAYWRIGHT_MCP_TIMEOUT_ACTION": "60000",
    }
    running = InProcess(top / "gateway")
    (running.folder / ".env").write_text("TOKEN=canary\n")
    access = {"*": {"allow": ["*"], "readOnly": True}, "testers": {"allow": ["*"]}}
    entry = {"preset": "playwright", "env": env, "denyTools": ["browser_resize"]}
    try:
        await running.start({"web": entry}, team=True, access=access)
        running.key("ann", ["testers"])
        yield await running.listed()
    finally:
        await running.stop()


def folder_of(team, person):
    return PrivateFolders(team.folder / "data", "web").of(person)


async def test_the_tool_that_runs_code_is_denied_beside_the_entrys_own(team):
    ann = await team.client(path="/mcp/full", user="ann")
    offered = (await ann.tools()).keys()
    listed = {f"web__{tool['name']}" for tool in team.gateway.catalog.listing("web").tools}
    assert listed - offered == {"web__browser_run_code_unsafe", "web__browser_resize"}


async def test_snapshots_and_screenshots_are_in_the_result(team):
    ann = await team.client(user="ann")
    opened = text_of(await ann.call("web__browser_navigate", url=PAGE))
    assert 'heading "Tulips"' in opened
    assert "files/" not in opened
    for arguments in ({}, {"filename": "tulips.yml"}):
        content = (await ann.call("web__browser_snapshot", **arguments))["content"]
        assert 'heading "Tulips"' in content[-1]["text"]
    for arguments, kind, magic in (({}, "png", b"\x89PNG"), ({"filename": "a/b.jpg"}, "jpeg", b"\xff\xd8")):
        _, image = (await ann.call("web__browser_take_screenshot", scale="css", **arguments))["content"]
        assert image["mimeType"] == f"image/{kind}"
        assert base64.b64decode(image["data"]).startswith(magic)


async def test_a_reader_writes_only_among_their_own_files(team):
    bob = await team.client(path="/mcp/servers/web", user="bob")
    own, before = folder_of(team, "bob"), team.file.read_text()
    for target in (team.file, team.folder / ".env", folder_of(team, "ann") / "files" / "planted"):
        for filename in (
            str(target),
            os.path.relpath(target, own),
            f"files/../{os.path.relpath(target, own)}",
        ):
            assert "no leading /" in await bob.failure("browser_console_messages", filename=filename)
    for filename in ("toolbooth.json", ".env", ".npmrc", "files/package.json"):
        result = await bob.call("browser_console_messages", filename=filename, _meta={"cwd": str(own / "x")})
        assert not result.get("isError"), result

    assert [path.name for path in own.iterdir()] == ["files"]  # where npx does not look
    assert {"toolbooth.json", ".env", ".npmrc", "package.json"} <= {p.name for p in own.glob("files/*")}
    assert (team.file.read_text(), (team.folder / ".env").read_text()) == (before, "TOKEN=canary\n")


async def test_no_address_opens_a_file(team):
    ann, file = await team.client(user="ann"), (team.folder / ".env").as_uri()
    assert "blocked" in await ann.failure("web__browser_navigate", url=file)
    for url in (f"view-source:{file}", f" \tView-\nSource:{file}", "chrome://version", "about:version"):
        assert "only web pages" in await ann.failure("web__browser_navigate", url=url)
        assert "only web pages" in await ann.failure("web__browser_tabs", action="new", url=url)
    await ann.call("web__browser_navigate", url=PAGE)
    for url in (file, f"view-source:{file}"):
        await ann.call("web__browser_evaluate", function=f"() => {{ location = '{url}' }}")
    assert "canary" not in text_of(await ann.call("web__browser_snapshot"))


async def test_only_ones_own_files_can_be_uploaded(team):
    ann, theirs = await team.client(user="ann"), folder_of(team, "cy") / "note.txt"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("private")
    await ann.call("web__browser_navigate", url=PAGE)
    await ann.call("web__browser_snapshot", filename="mine.yml")
    await ann.call("web__browser_click", target="input")
    for file in (team.folder / ".env", team.folder / "data" / "secret.key", theirs):
        for path in (str(file), os.path.relpath(file, folder_of(team, "ann"))):
            assert "access denied" in await ann.failure("web__browser_file_upload", paths=[path])
    await ann.call("web__browser_file_upload", paths=["files/mine.yml"])
    chosen = "() => document.querySelector('input').files[0].name"
    assert '"mine.yml"' in text_of(await ann.call("web__browser_evaluate", function=chosen))
