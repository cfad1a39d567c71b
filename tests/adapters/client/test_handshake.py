"""Finding a server's era gives the modern one where there is one, and harms no server."""

import asyncio
import json
import socket
import sys

import pytest
import uvicorn
from aiohttp import web
from mcp.server import MCPServer

from adapters.client import connection, handshake
from tests.support.clients import LEGACY, text_of
from tests.support.harness import until
from tests.support.scripted import MODERN
from tests.support.upstreams import child


def revision_of(gw):
    return gw.gateway.pool.connections()[0].status().revision


@pytest.mark.parametrize("mode", ["stateful", "stateless", "sse"])
async def test_an_sdk_server_of_both_eras_gets_the_modern_one(gateway, cleanup, mode):
    server, listener = MCPServer("both"), socket.create_server(("127.0.0.1", 0))
    server.add_tool(lambda: "hello", name="greet")
    app = (
        server.sse_app() if mode == "sse" else server.streamable_http_app(stateless_http=mode == "stateless")
    )
    http = uvicorn.Server(uvicorn.Config(app, log_config=None))
    cleanup.push_async_callback(asyncio.wait, [asyncio.create_task(http.serve([listener]))])
    cleanup.callback(setattr, http, "should_exit", True)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/{'sse' if mode == 'sse' else 'mcp'}"
    gw = await gateway({"s": {"url": url}})
    assert (revision_of(gw), text_of(await (await gw.client()).call("s__greet"))) == (MODERN, "hello")


@pytest.mark.parametrize("status", [400, 404, 500])
async def test_a_modern_server_may_refuse_initialize_in_any_way(gateway, upstream, status):
    server = await upstream(era="modern")

    async def refuse(request):
        return None if "mcp-method" in request.headers else web.Response(status=status)

    server.intercept = refuse
    assert revision_of(await gateway({"s": server.entry()})) == MODERN


@pytest.mark.parametrize("transport", ["sse", "ws"])
async def test_a_remote_legacy_server_hears_initialize_first_and_no_probe(gateway, upstream, transport):
    server = await upstream()
    assert revision_of(await gateway({"s": server.entry(transport)})) == LEGACY
    methods = [message["method"] for message in server.latest.received]
    assert (methods[0], "server/discover" in methods, len(server.sessions)) == ("initialize", False, 1)


async def test_a_session_that_the_check_of_the_era_opens_by_accident_is_ended(gateway, upstream):
    server, ended = await upstream(), []

    async def as_python_sdk_1(request):
        if request.method == "DELETE" and request.headers["mcp-session-id"] == "stray":
            ended.append(request)
            return web.Response()
        refusal = web.Response(status=400, text="Missing session ID", headers={"mcp-session-id": "stray"})
        return refusal if "mcp-method" in request.headers else None

    server.intercept = as_python_sdk_1
    await gateway({"s": server.entry()})
    assert len(ended) == len([each for each in server.requests if "mcp-method" in each.headers]) == 1


async def test_a_passing_fault_at_the_handshake_costs_no_capability(gateway, upstream):
    server = await upstream()

    async def fail_once(request):
        server.intercept = None
        return web.Response(status=500)

    server.intercept = fail_once
    await gateway({"s": server.entry()})
    [greeting] = await server.latest.seen("initialize")
    assert "url" in greeting["params"]["capabilities"]["elicitation"]


def logging_child(log, script):
    """A child that notes each of its starts in `log`."""
    entry = child(script)
    return {
        "command": "sh",
        "args": ["-c", 'echo >>"$0"; exec "$@"', str(log), entry["command"], *entry["args"]],
    }


async def test_the_probe_crashes_a_child_only_once_for_everybody(gateway, tmp_path):
    gw = await gateway({"s": logging_child(tmp_path / "log", {"exit_on": "server/discover"})}, team=True)
    before = len((tmp_path / "log").read_text())
    for user in ("ann", "bob"):
        await (await gw.client(user=user)).value("s__echo")
    assert (before, len((tmp_path / "log").read_text())) == (2, 4)


async def test_a_child_that_the_probe_freezes_comes_up_at_the_next_start(gateway, monkeypatch):
    monkeypatch.setattr(handshake, "PROBE_PATIENCE_SECONDS", 0.01)
    result = json.dumps({"protocolVersion": LEGACY, "capabilities": {"tools": {}}})
    code = f"""
import json, sys, time
for message in map(json.loads, sys.stdin):
    time.sleep(600 * (message["method"] == "server/discover"))
    print(json.dumps({{"jsonrpc": "2.0", "id": message.get("id"), "result": {result}}}), flush=True)
"""
    gw = await gateway(
        {"s": {"command": sys.executable, "args": ["-IS", "-c", code], "startupTimeout": 1000}}
    )
    assert await until(lambda: revision_of(gw)) == LEGACY


async def test_a_child_that_never_answers_pings_is_not_taken_for_frozen(gateway, monkeypatch):
    monkeypatch.setattr(handshake, "_SETTLING_SECONDS", 0.01)
    gw = await gateway({"s": child({"ignore": ["ping"]}, timeout=100)})
    client = await gw.client()
    monkeypatch.setattr(connection, "_HOUSEKEEPING_SECONDS", 0.5)
    await client.failure("s__hold")
    gw.reload({"s": child({"ignore": ["ping"]}, timeout=10_000)})
    assert len(await client.value("s__seen", method="tools/list", count=2)) == 2
