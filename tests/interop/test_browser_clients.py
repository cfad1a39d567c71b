"""The official TypeScript client, inside a page in Chromium, uses a gateway on another port."""

import json

import pytest

from tests.interop.programs import chromium, driven
from tests.support.clients import text_of
from tests.support.scripted import tool
from tests.support.upstreams import child

SERVERS = {
    "s": child(
        {"tools": [tool("progress"), tool("where", {"region": {"type": "string", "x-mcp-header": "R"}})]}
    )
}
WHERE = {"name": "s__where", "arguments": {"region": "eu"}}


@pytest.fixture(scope="module")
async def browser():
    async with driven("web-client.js", chromium()) as send:
        yield send


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_page_on_another_loopback_port_lists_and_calls(gateway, browser, mode):
    gw = await gateway(SERVERS)
    await browser("open", host="localhost")
    call = {"name": "call_tool", "arguments": {"name": "s__progress"}}
    seen = await browser("use", url=gw.url + "/mcp", mode=mode, call=call)
    assert seen["tools"] == ["call_read_tool", "call_tool", "run_read_script", "run_script", "search_tools"]
    assert (text_of(seen["result"]), seen["progress"], seen["session"]) == ("done", [1, 2], mode == "legacy")
    assert await browser("fetch", url=gw.url + "/api/status") is None


async def test_a_page_signs_in_from_the_challenge_on(gateway, browser):
    gw = await gateway(SERVERS, team=True)
    await browser("open", host="localhost")
    use = {"url": gw.url + "/mcp/full", "mode": "auto", "call": WHERE}
    await browser("signIn", url=(await browser("use", **use))["signInAt"], key=gw.key("ann"))
    seen = await browser("use", **use)
    assert json.loads(text_of(seen["result"]))["params"]["arguments"] == {"region": "eu"}
    assert [(row["user"], row["client"]) for row in await gw.audit(kind="call")] == [("ann", "Web page")]


async def test_a_page_elsewhere_works_once_it_is_listed(gateway, browser):
    gw = await gateway(SERVERS)
    origin = await browser("open", host="chat.test")
    assert await browser("fetch", url=gw.url + "/mcp") is None
    gw.reload(SERVERS, allowedOrigins=[origin])
    seen = await browser("use", url=gw.url + "/mcp/full", mode="legacy", call=WHERE)
    assert (seen["tools"], seen["result"].get("isError")) == (["s__progress", "s__where"], None)
    assert await browser("fetch", url=gw.url + "/api/status") is None
