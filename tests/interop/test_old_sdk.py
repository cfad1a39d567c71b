"""Servers on the Python SDK 1.9, which crash on a method that they do not know.

`scripts/test --all` makes their environment. TOOLBOOTH_TEST_OLD_SDK names the Python of another one.
"""

import asyncio
import os
import subprocess
from pathlib import Path

import pytest
from mcp import Client
from mcp.client.sse import sse_client

from tests.support.clients import text_of
from tests.support.dashboards import ON, report

pytestmark = pytest.mark.old_sdk

PYTHON = os.environ.get("TOOLBOOTH_TEST_OLD_SDK") or Path(__file__).parents[2] / ".venv-old-sdk/bin/python"
SERVER = str(Path(__file__).with_name("old_sdk_server.py"))


@pytest.fixture
def serve(cleanup):
    async def start(mode):
        process = await asyncio.create_subprocess_exec(PYTHON, "-I", SERVER, mode, stdout=subprocess.PIPE)
        cleanup.push_async_callback(process.wait)
        cleanup.callback(process.kill)
        return f"http://127.0.0.1:{int(await process.stdout.readline())}/{'sse' if mode == 'sse' else 'mcp'}"

    return start


async def use_in_every_way(gw):
    """Two people call, the lists are read again, the dashboard probes, and the server is restarted."""
    for user in ("ann", "bob"):
        client = await gw.client(user=user)
        assert text_of(await client.call("old__echo", text=user)) == user
        await gw.gateway.refresher.relist_tools("old", user)
        [health] = (await report(client, "health", probe=True, server="old"))["servers"]
        assert health["state"] == "up"
        gw.gateway.pool.restart("old")


@pytest.mark.parametrize("mode", ["stateless", "stateful", "sse"])
async def test_a_remote_server_works_and_goes_on_serving_its_other_clients(gateway, serve, mode):
    url = await serve(mode)
    async with Client(sse_client(url) if mode == "sse" else url, mode="legacy") as bystander:
        gw = await gateway({"old": {"url": url}}, team=True, **ON)
        await use_in_every_way(gw)
        await gw.stop()
        assert (await bystander.call_tool("echo", {"text": "still"})).content[0].text == "still"


@pytest.mark.parametrize("mode", ["stateless", "stateful", "sse", "stdio"])
async def test_a_call_that_times_out_does_not_cost_the_server(gateway, serve, mode):
    entry = (
        {"command": str(PYTHON), "args": ["-I", SERVER, mode]}
        if mode == "stdio"
        else {"url": await serve(mode)}
    )
    gw = await gateway({"old": {**entry, "timeout": 200}})
    client = await gw.client()
    assert "did not answer within" in await client.failure("old__slow")
    gw.reload({"old": {**entry, "timeout": 10_000}})
    assert text_of(await client.call("old__slow")) == "late"
    assert text_of(await client.call("old__echo", text="hi")) == "hi"


async def test_a_session_is_not_ended_under_a_request_that_still_runs(gateway, serve):
    entry = {"url": await serve("stateful")}
    gw = await gateway({"old": {**entry, "timeout": 200}})
    client = await gw.client()
    await client.failure("old__slow")
    gw.reload({"old": {**entry, "headers": {"X-New": "session"}}})
    assert text_of(await client.call("old__slow")) == "late"  # by now the first one has ended too
    assert text_of(await client.call("old__echo", text="hi")) == "hi"


async def test_a_child_works(gateway):
    entry = {"command": str(PYTHON), "args": ["-I", SERVER, "stdio"]}
    await use_in_every_way(await gateway({"old": entry}, team=True, **ON))
