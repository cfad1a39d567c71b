"""Real servers in the sandbox: for a team, and for a user who is not root and has no network."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from mcp import Client, StdioServerParameters

from gateway.upstream.folders import PrivateFolders
from tests.interop.programs import FOLDER, chromium, node, npm_server
from tests.support import needs
from tests.support.clients import text_of
from tests.support.harness import Running
from tests.support.landlock import needs_sandbox
from tests.support.launching import TOOLBOOTH

OFFLINE = {"npm_config_offline": "true"}
LOOPBACK_UP = (
    "import fcntl, os, socket, struct, sys;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1));"  # SIOCSIFFLAGS, IFF_UP
    "os.execvp(sys.argv[1], sys.argv[1:])"
)
TULIP = {"entities": [{"name": "tulip", "entityType": "plant", "observations": []}]}


@pytest.mark.parametrize(
    "entry",
    [{"sandbox": True}, {"env": {"MEMORY_FILE_PATH": "${person:dir}/notes.jsonl"}}],
    ids=["in a sandbox", "with a folder"],
)
async def test_two_peoples_memory_servers_keep_separate_files(gateway, entry):
    needs_sandbox()
    gw = await gateway({"memory": npm_server("memory", **entry)}, team=True)
    ann, bob = await gw.client(user="ann"), await gw.client(user="bob")
    await ann.call("memory__create_entities", **TULIP)
    assert "tulip" in text_of(await ann.call("memory__read_graph"))
    assert "tulip" not in text_of(await bob.call("memory__read_graph"))
    [file] = (gw.folder / "data" / "people").rglob("*.jsonl")
    assert file.parent == PrivateFolders(gw.folder / "data", "memory").of("ann")


async def test_the_filesystem_server_gets_no_more_than_its_sandbox(gateway, tmp_path):
    needs_sandbox()
    (tmp_path / "docs").mkdir()
    allowed = (tmp_path / "docs", tmp_path / "gateway")
    gw = await gateway({"files": npm_server("filesystem", *allowed, sandbox={"write": ["../docs"]})})
    client = await gw.client()
    written = await client.call("files__write_file", path=str(tmp_path / "docs" / "note"), content="tulip")
    assert not written.get("isError"), written
    assert (tmp_path / "docs" / "note").read_text() == "tulip"
    for file in (gw.file, gw.folder / "data" / "secret.key"):
        assert "EACCES" in await client.failure("files__read_text_file", path=str(file))


@pytest.mark.install
async def test_a_server_from_pypi_runs_by_uvx(gateway):
    needs_sandbox()
    entry = {"command": needs.program("uvx", "it comes with uv"), "args": ["mcp-server-time@2026.10.19"]}
    gw = await gateway({"time": entry | {"sandbox": {"network": False}}}, environ=_network_settings())
    now = await (await gw.client()).call("time__get_current_time", timezone="Asia/Tokyo")
    assert json.loads(text_of(now))["datetime"].endswith("+09:00")


def _network_settings():
    return {
        name: value for name, value in os.environ.items() if name.upper().endswith(("_PROXY", "CERT_FILE"))
    }


async def test_a_database_in_wal_mode_needs_its_folder(gateway, tmp_path):
    node(22)
    needs_sandbox()
    (tmp_path / "db").mkdir()
    with closing(sqlite3.connect(tmp_path / "db" / "orders.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE orders AS SELECT 'tea' AS item")
    entry = {"preset": "sqlite", "cwd": str(FOLDER), "env": OFFLINE}
    servers = {"without": entry, "with": entry | {"sandbox": {"write": ["../db"]}}}
    gw = await gateway(servers, sandbox=True, environ={"DSN": f"sqlite://{tmp_path}/db/orders.db"})
    client, query = await gw.client(), {"sql": "SELECT * FROM orders"}
    assert "db in its sandbox.write" in await client.failure("without__execute_sql", **query)
    assert "tea" in text_of(await client.call("with__execute_sql", **query))


async def test_the_presets_work_for_a_user_who_is_not_root(tmp_path):
    node(22)
    needs_sandbox()
    unshare = needs.program("unshare", "it is part of util-linux")
    isolated = [unshare, "--map-root-user", "--net", sys.executable, "-c", LOOPBACK_UP]
    isolated += [unshare, "--map-user=1000", "--map-group=1000"]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("this user cannot make a network namespace")
    with closing(sqlite3.connect(tmp_path / "orders.db")) as db:
        db.execute("CREATE TABLE orders AS SELECT 'tea' AS item")
    browser = {"PLAYWRIGHT_MCP_EXECUTABLE_PATH": chromium(), "PLAYWRIGHT_MCP_SANDBOX": "false"}
    servers = {
        "db": {"preset": "sqlite", "env": OFFLINE | {"DSN": f"sqlite://{tmp_path}/orders.db"}},
        "web": {"preset": "playwright", "env": OFFLINE | browser},
    }
    (gw := Running(tmp_path / "gateway")).write(servers, sandbox={"read": [str(FOLDER / "node_modules")]})
    for server in servers:  # so that npx finds the pinned versions installed
        (packages := PrivateFolders(gw.folder / "data", server).packages).mkdir(parents=True)
        (packages / "node_modules").symlink_to(FOLDER / "node_modules")

    serve = [TOOLBOOTH, "serve", "--stdio", "--config", str(gw.file), "--data-dir", str(gw.folder / "data")]
    env = {"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    async with Client(
        StdioServerParameters(command=isolated[0], args=isolated[1:] + serve, env=env)
    ) as client:

        async def call(name, **arguments):
            result = await client.call_tool("call_tool", {"name": name, "arguments": arguments})
            assert not result.is_error, result.content
            return result.content

        assert "tea" in (await call("db__execute_sql", sql="SELECT * FROM orders"))[0].text
        opened = await call("web__browser_navigate", url="data:text/html,<h1>Tulips</h1>")
        assert 'heading "Tulips"' in opened[0].text
        assert (await call("web__browser_take_screenshot", scale="css", filename="a.png"))[1].type == "image"


async def test_npx_runs_what_is_installed_in_the_gateways_folder(gateway, monkeypatch):
    node()
    needs_sandbox()
    monkeypatch.chdir(FOLDER)
    entry = {"command": "npx", "args": ["mcp-server-memory"], "env": {"npm_config_offline": "true"}}
    client = await (await gateway({"m": entry}, sandbox=True)).client()
    assert (await client.value("m__read_graph"))["entities"] == []


async def test_a_file_that_node_was_refused_is_named(gateway, tmp_path):
    needs_sandbox()
    (tmp_path / "program").mkdir()
    (tmp_path / "words.txt").write_text("")
    (script := tmp_path / "program" / "server.js").write_text(
        'require("fs").readFileSync(__dirname + "/../words.txt")'
    )
    gw = await gateway({"n": {"command": node(), "args": [str(script)]}}, sandbox=True)
    assert "EACCES: permission denied, open" in await (await gw.client()).failure("n__any")
