"""Reading, caching and refreshing what the servers list."""

import asyncio

import pytest
from aiohttp import web

from gateway.access.identity import LOCAL_USER
from gateway.catalog import listing
from gateway.catalog.refresh import refresher
from tests.support.clients import ERAS
from tests.support.harness import until
from tests.support.scripted import tool
from tests.support.upstreams import child

FIVE = {
    "tools": [tool(f"t{n}") for n in range(5)],
    "prompts": [{"name": f"p{n}"} for n in range(5)],
    "resources": [{"uri": f"r://{n}", "name": "r"} for n in range(5)],
    "templates": [{"uriTemplate": f"t{n}://{{x}}", "name": "t"} for n in range(5)],
}
LISTS = ["tools/list", "prompts/list", "resources/list", "resources/templates/list"]
HANGS = {"ignore": ["server/discover", "initialize"]}


async def entries(client, method):
    [listed] = [value for value in (await client.result(method)).values() if isinstance(value, list)]
    return listed


@pytest.mark.parametrize(("paging", "count"), [(None, 5), ("loop", 5), ("empty-end", 5), ("fail", 2)])
async def test_every_list_is_read_to_its_end_and_survives_bad_paging(gateway, paging, count):
    client = await (await gateway({"s": child({**FIVE, "page": 2, "paging": paging})})).client(
        path="/mcp/full"
    )
    assert [len(await entries(client, method)) for method in LISTS] == [count] * 4


async def test_an_endless_list_is_cut_off_and_reported(gateway, monkeypatch, caplog):
    monkeypatch.setattr(listing, "MAX_PAGES", 3)
    client = await (await gateway({"s": child({**FIVE, "page": 1})})).client(path="/mcp/full")
    assert list(await client.tools()) == ["s__t0", "s__t1", "s__t2"]
    assert "tools/list was cut off after 3 pages" in caplog.text


async def test_a_malformed_tool_costs_only_itself(gateway, caplog):
    tools = [tool("good"), {"name": "bad", "inputSchema": []}, 7, tool("good", title="second")]
    client = await (await gateway({"s": child({"tools": tools})})).client(path="/mcp/full")
    assert await client.tools() == {"s__good": {**tool("good"), "name": "s__good"}}
    assert "entry 'bad' of tools/list was left out: its inputSchema is not an object" in caplog.text


async def test_the_first_list_waits_for_a_slow_server_and_readiness_does_not(gateway, upstream, monkeypatch):
    monkeypatch.setattr(refresher, "STARTUP_WAIT_SECONDS", 60)
    server, may_answer = await upstream(tools=[tool("late")]), asyncio.Event()

    async def hold(request):
        await may_answer.wait()

    server.intercept = hold
    gw = await gateway({"s": server.entry()}, wait=False)
    listed = asyncio.create_task((await gw.client(path="/mcp/full")).tools())
    ready = await gw.http.get(f"{gw.url}/readyz")
    assert (ready.status, await ready.json()) == (200, {"status": "ready", "search": "keyword"})
    assert not listed.done()
    may_answer.set()
    assert list(await listed) == ["s__late"]


async def test_servers_that_hang_or_exit_cost_only_their_own_tools(gateway, monkeypatch):
    """The broken servers' timeouts outlast the test's own, so it fails if anything waits for them."""
    monkeypatch.setattr(refresher, "STARTUP_WAIT_SECONDS", 0.3)
    forever = {"startupTimeout": 600_000}
    servers = {
        "hangs": child(HANGS, **forever),
        "mute": child({"ignore": ["tools/list"]}, **forever),
        "exits": {"command": "false"},
        "good": child({"tools": [tool("echo")], "ignore": ["resources/list", "prompts/list"]}, **forever),
    }
    gw = await gateway(servers, wait=False)
    assert (await (await gw.client()).value("call_tool", name="good__echo"))["method"] == "tools/call"
    assert list(await (await gw.client("legacy", "/mcp/full")).tools()) == ["good__echo"]


async def test_a_call_that_waits_for_a_server_goes_on_waiting_when_a_reload_corrects_it(gateway):
    gw = await gateway({"s": child(HANGS, startupTimeout=600_000)}, wait=False)
    waiting = asyncio.create_task(gw.gateway.refresher.before_call(LOCAL_USER.id, "tools", "s"))
    await asyncio.sleep(0)
    gw.reload({"s": child({"tools": [tool("echo")]})})
    await waiting
    assert list(gw.gateway.catalog.for_user(LOCAL_USER).tools) == ["s__echo"]


async def test_a_server_that_comes_up_late_is_listed_and_announced(gateway, upstream):
    server = await upstream(tools=[tool("late")])
    await server.stop()
    client = await (await gateway({"s": server.entry()})).client(path="/mcp/full")
    changes = await client.listen()
    assert await client.tools() == {}
    await server.start()
    assert (await changes.next())["method"] == "notifications/tools/list_changed"
    assert list(await client.tools()) == ["s__late"]


async def test_a_restart_lists_and_searches_from_the_cache_alone(gateway, upstream, monkeypatch):
    monkeypatch.setattr(refresher, "STARTUP_WAIT_SECONDS", 600)
    server = await upstream(**FIVE, instructions="Mind the gap.")
    first = await gateway({"s": server.entry()})
    before = [await entries(await first.client(path="/mcp/full"), method) for method in LISTS]
    await first.stop()

    async def hang(request):
        await asyncio.Event().wait()

    server.intercept = hang
    second = await gateway({"s": server.entry(startupTimeout=600_000)}, wait=False)
    assert [await entries(await second.client(path="/mcp/full"), method) for method in LISTS] == before
    found = await (await second.client()).search(query="t3")
    assert (found["tools"][0]["name"], "Mind the gap." in found["note"]) == ("s__t3", True)


async def test_the_cache_of_a_server_is_not_used_for_other_credentials(gateway, upstream):
    server = await upstream()
    first = await gateway({"s": server.entry(headers={"Authorization": "first-secret"})})
    await first.stop()
    assert not any(b"first-secret" in file.read_bytes() for file in (first.folder / "data").glob("*.db*"))

    async def refuse(request):
        return web.Response(status=401)

    server.intercept = refuse
    second = await gateway({"s": server.entry(headers={"Authorization": "second-secret"})})
    assert await (await second.client(path="/mcp/full")).tools() == {}


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("upstream_era", ERAS)
async def test_list_changes_reach_the_catalogue_the_index_and_both_eras(
    gateway, upstream, transport, upstream_era
):
    script = {"era": upstream_era}
    gw = await gateway({"s": child(script) if transport == "stdio" else (await upstream(**script)).entry()})
    clients = [await gw.client(era) for era in ERAS]
    streams = [await client.listen() for client in clients]
    added = {"tools": tool("juggle"), "prompts": {"name": "p"}, "resources": {"uri": "r://1", "name": "r"}}
    for kind, entry in added.items():
        await clients[0].call("s__add", kind=kind, entry=entry)
        for stream in streams:
            assert (await stream.next())["method"] == f"notifications/{kind}/list_changed"
    assert (await clients[1].search(query="juggling"))["tools"][0]["name"] == "s__juggle"
    assert await entries(clients[1], "prompts/list") == [{"name": "s__p"}]
    assert await entries(clients[0], "resources/list") == [{"uri": "toolbooth://s/r://1", "name": "r"}]


async def test_a_tool_can_be_called_right_after_the_call_that_added_it(gateway):
    client = await (await gateway({"s": child()})).client()
    await client.call("s__add", kind="tools", entry=tool("new"))
    assert (await client.value("s__new"))["params"]["name"] == "new"


async def test_resources_of_a_server_that_announces_nothing_are_still_current(gateway, upstream):
    server = await upstream(capabilities={"resources": {}})
    client = await (await gateway({"s": server.entry()})).client(path="/mcp/servers/s")
    server.latest.lists["resources"].append({"uri": "table://new", "name": "new"})
    assert await entries(client, "resources/list") == [{"uri": "table://new", "name": "new"}]


async def test_what_one_users_connection_lists_is_theirs_alone_and_goes_with_it(gateway):
    gw = await gateway({"s": child()}, team=True)
    ann, bob = await gw.client(user="ann"), await gw.client(user="bob")
    await ann.call("s__add", kind="tools", entry=tool("diary"))
    assert (await ann.search(query="diary"))["tools"][0]["name"] == "s__diary"
    assert (await bob.search(query="diary"))["tools"] == []
    assert "diary" not in str(await bob.tools())
    assert (await bob.error("tools/call", {"name": "s__diary"}))["code"] == -32602
    assert {each.owner for each in gw.gateway.pool.connections()} == {"(gateway)", "ann"}
    gw.reload({"s": child()}, limits={"idleTimeout": 50})
    await until(lambda: not gw.gateway.pool.connections())
    assert "diary" not in str(await ann.tools())


async def test_a_failing_list_of_templates_does_not_cost_the_resources(gateway):
    errors = {"resources/templates/list": {"code": -32603, "message": "Broken"}}
    client = await (await gateway({"s": child({**FIVE, "errors": errors})})).client()
    assert len(await entries(client, "resources/list")) == 5


async def test_a_change_without_a_word_is_found_on_each_connection(gateway, upstream, monkeypatch):
    monkeypatch.setattr(refresher, "_RELIST_SECONDS", 0.2)
    server = await upstream(era="legacy", tools=[tool("echo")])
    gw = await gateway({"s": server.entry()}, team=True)
    common = server.latest
    ann, bob = [await gw.client(path="/mcp/full", user=user) for user in ("ann", "bob")]
    await ann.call("s__echo")

    async def lists(client, name):
        return name in await client.tools()

    server.latest.lists["tools"].append(tool("diary"))
    await until(lambda: lists(ann, "s__diary"))
    common.lists["tools"].append(tool("news"))
    await until(lambda: lists(bob, "s__news"))
    assert list(await bob.tools()) == ["s__echo", "s__news"]
