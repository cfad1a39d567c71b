"""`toolbooth status`, `search` and `call`, against gateways of the test's own."""

import json
import socket
from types import SimpleNamespace

import pytest

from tests.support.scripted import text, tool
from tests.support.upstreams import child

TYPED = {"count": {"type": "integer"}, "tags": {"type": "array"}, "title": {"type": "string"}}
PICTURE = {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}
SCRIPT = {
    "tools": [
        tool("create_issue", TYPED, description="Open a ticket\x1b[2J in the\ntracker"),
        *map(tool, ("fails", "picture", "noisy")),
    ],
    "results": {
        "fails": json.dumps({**text("It went wrong"), "isError": True}),
        "picture": json.dumps(PICTURE),
        "noisy": json.dumps(text("one\x1b]0;title\x07\r\ntwo")),
    },
}


@pytest.fixture
async def gw(gateway):
    return await gateway(
        {"s": child(SCRIPT), "gone": {"command": "no-such"}, "mine": child(env={"K": "${user:K}"})}
    )


async def test_status_shows_each_server_and_what_to_do(cli, gw):
    lines = (await cli.beside(gw, "status")).stdout.splitlines()
    assert ["s", "up", "stdio", "4"] in [line.split() for line in lines]
    assert any(line.startswith("gone: ") and "was not found" in line for line in lines)
    assert any(line.startswith(f"mine: to connect it, open {gw.url}/connect/mine") for line in lines)
    servers = json.loads((await cli.beside(gw, "status", "--json")).stdout)["servers"]
    assert {server["name"]: server["state"] for server in servers}["gone"] == "down"


async def test_search_prints_a_table_or_the_models_json(cli, gw):
    table = (await cli.beside(gw, "search", "open", "a", "ticket", "--limit", "1")).stdout.splitlines()
    assert table[1].split("  ") == [
        "s__create_issue",
        "count? tags? title?",
        "Open a ticket\ufffd[2J in the tracker",
    ]
    [found] = json.loads((await cli.beside(gw, "search", "--name", "s__create_issue", "--json")).stdout)[
        "tools"
    ]
    assert found["inputSchema"]["properties"] == TYPED
    assert "no server 'zz'" in (await cli.beside(gw, "search", "--server", "zz", status=1)).stderr
    assert "Unknown tool" in (await cli.beside(gw, "search", "--name", "zz", status=1)).stderr


async def test_call_takes_pairs_json_or_standard_input(cli, gw):
    wanted = {"count": 5, "tags": ["a"], "title": "7=x"}
    for words, given in [
        (["count=5", 'tags=["a"]', "title=7=x"], None),
        ([json.dumps(wanted)], None),
        (["-"], json.dumps(wanted).encode("utf-16")),
    ]:
        echoed = await cli.beside(gw, "call", "s__create_issue", *words, input=given)
        assert json.loads(echoed.stdout)["params"]["arguments"] == wanted


async def test_call_prints_the_result_and_fails_if_the_tool_does(cli, gw):
    assert (await cli.beside(gw, "call", "s__noisy")).stdout == "one\ufffd]0;title\ufffd\ntwo\n"
    assert "[image: image/png" in (await cli.beside(gw, "call", "s__picture")).stdout
    assert (
        json.loads((await cli.beside(gw, "call", "s__picture", "--json")).stdout).items() >= PICTURE.items()
    )
    for words, status, said in [
        (["s__fails"], 1, "It went wrong"),
        (["s__create_isue"], 1, "s__create_issue"),
        (["s__create_issue", "count=many"], 1, "Bad arguments"),
        (["mine__echo"], 1, "/connect/mine"),
        (["s__fails", "{count: 5}"], 2, "not valid JSON"),
        (["s__fails", "five"], 2, "neither KEY=VALUE nor"),
        (["s__fails", "a=1", "a=2"], 2, "given twice"),
        (["s__fails", '{"a": 1e400}'], 2, "too large"),
        (["s__fails", "a=caf\udce9"], 2, "not valid text"),
    ]:
        assert said in (await cli.beside(gw, "call", *words, status=status)).stderr


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
async def test_call_runs_a_script_from_a_file_or_the_input(cli, gw, tmp_path, encoding, newline):
    code = 'echoed = await call("s__create_issue", {"title": """grö\nße"""})\nechoed["params"]["arguments"]\n'
    (file := tmp_path / "task.py").write_text(code, encoding, newline=newline)
    for source, given in [(file, None), ("-", file.read_bytes())]:
        ran = await cli.beside(gw, "call", "--script", str(source), input=given)
        assert json.loads(ran.stdout) == {"title": "grö\nße"}


async def test_a_script_that_cannot_run_fails_with_the_cause(cli, gw, tmp_path):
    for words, given, status, said in [
        (["run_read_script", "--script", "-"], 'await call("s__noisy")', 1, "not known to be read-only"),
        (["--script", "-"], "1\n1 / 0", 1, "line 2"),
        (["--script", "-"], " \n", 2, "is empty"),
        (["--script", str(tmp_path / "missing.py")], None, 2, "missing.py"),
        (["s__noisy", "--script", "-"], "1", 2, "takes no arguments"),
        ([], None, 2, "Name a TOOL"),
    ]:
        stderr = (await cli.beside(gw, "call", *words, input=given, status=status)).stderr
        assert said in stderr
        assert "configuration" not in stderr
    gw.reload({}, scripts={"enabled": False})
    assert "runs no scripts" in (await cli.beside(gw, "call", "--script", "-", input="1", status=1)).stderr


async def test_a_teams_gateway_takes_a_key_and_any_of_its_routes_as_its_address(cli, gateway):
    gw = await gateway({"s": child()}, team=True)
    at_route = SimpleNamespace(url=f"{gw.url}/mcp/full")
    for command in (["status"], ["search", "echo"], ["call", "s__echo"]):
        assert "needs a valid personal key" in (await cli.beside(gw, *command, status=1)).stderr
        assert (await cli.beside(at_route, *command, "--key", gw.key("ann"))).stdout
    assert {row["user"] for row in map(dict, await gw.audit(kind="call"))} == {"ann"}


async def test_what_is_not_a_gateway_or_has_no_search_is_said_to_be(cli, gateway, upstream):
    other = SimpleNamespace(url=(await upstream()).entry()["url"])
    assert "is not Toolbooth" in (await cli.beside(other, "search", "x", status=1)).stderr
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        nobody = SimpleNamespace(url=f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert "`toolbooth serve`" in (await cli.beside(nobody, "status", status=1)).stderr
    gw = await gateway({"s": child()}, toolSearch={"enabled": False})
    assert "has no search" in (await cli.beside(gw, "search", "x", status=1)).stderr
    assert (await cli.beside(gw, "call", "s__progress")).stdout == "done\n"
