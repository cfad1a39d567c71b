"""Which connections exist, and how they follow the configuration."""

import asyncio
import gc
import weakref

import pytest

from tests.support.clients import text_of
from tests.support.harness import free_port, is_gone, until
from tests.support.scripted import tool
from tests.support.upstreams import child


async def pid(client, server="s"):
    return (await client.value(f"{server}__process"))["pid"]


async def test_connections_are_per_user_unless_shared_and_listing_starts_none(gateway):
    gw = await gateway({"s": child(), "common": child(isolation="shared")}, team=True)
    ann, ann_again, bob = [await gw.client(user=user) for user in ("ann", "ann", "bob")]
    await ann.tools(), await bob.search(query="echo")
    assert {each.owner for each in gw.gateway.pool.connections()} == {"(gateway)"}
    assert await pid(ann) == await pid(ann_again) != await pid(bob)
    assert await pid(ann, "common") == await pid(bob, "common")


async def test_an_idle_connection_stops_and_starts_again_but_a_busy_one_stays(gateway):
    servers = {"s": child(), "busy": child()}
    gw = await gateway(servers)
    client = await gw.client()
    listed, first, held = await client.tools(), await pid(client), await client.start_call("busy__hold")
    await held.next()
    gw.reload(servers, limits={"idleTimeout": 50})
    await until(lambda: is_gone(first))
    assert await client.tools() == listed
    assert await pid(client) != first
    await client.call("busy__release")
    assert text_of((await held.next())["result"]) == "released"


async def test_at_the_cap_the_longest_idle_connection_stops_and_never_a_busy_one(gateway):
    gw = await gateway({"s": child()}, team=True, limits={"maxConnections": 2})
    ann, bob, cat = [await gw.client(user=user) for user in ("ann", "bob", "cat")]

    async def pid_once_listed(client):
        """Get the pid, and wait for the listing, during which a new connection is busy."""
        found = await pid(client)
        await until(lambda: not any(each.busy for each in gw.gateway.pool.connections()))
        return found

    anns, bobs = await pid_once_listed(ann), await pid_once_listed(bob)
    assert await pid(ann) == anns
    await pid(cat)
    await until(lambda: is_gone(bobs))
    held = [await client.start_call("s__hold") for client in (ann, cat)]
    assert "limits.maxConnections" in await bob.failure("s__process")
    assert await pid(ann) == anns
    for response in held:
        response.close()


async def test_more_servers_than_connections_are_all_listed_in_turn(gateway):
    gw = await gateway({name: child({"tools": [tool("t")]}) for name in "abc"}, limits={"maxConnections": 2})
    client = await gw.client(path="/mcp/full")

    async def all_listed():
        return list(await client.tools()) == ["a__t", "b__t", "c__t"]

    await until(all_listed)


async def test_a_reload_restarts_only_what_changed_and_lets_calls_finish(gateway, upstream):
    remote = await upstream()
    gw = await gateway({"s": child(env={"X": "1"}), "same": child(), "gone": remote.entry("ws")})
    client = await gw.client()
    old, same, held = await pid(client), await pid(client, "same"), await client.start_call("gone__hold")
    await held.next()
    gw.reload(
        {"s": child(env={"X": "2"}), "same": child(description="New", denyTools=["echo"]), "new": child()}
    )
    assert (await client.value("s__process"))["env"]["X"] == "2"
    assert await pid(client, "same") == same
    await client.value("new__echo")
    for name in ("same__echo", "gone__echo"):
        assert "Unknown tool" in await client.failure("call_tool", name=name)
    remote.latest.released.set()
    assert text_of((await held.next())["result"]) == "released"
    await until(lambda: is_gone(old))


async def test_a_changed_server_is_judged_by_its_new_annotations(gateway):
    gw = await gateway({"s": child({"tools": [tool("sql", annotations={"readOnlyHint": True})]})})
    gw.reload({"s": child({"tools": [tool("sql")]})})
    assert "Use call_tool" in await (await gw.client()).failure("call_read_tool", name="s__sql")


async def test_a_gateway_that_is_its_own_upstream_says_so(gateway):
    port = free_port()
    gw = await gateway({}, port=port)
    gw.reload({"me": {"url": f"http://localhost:{port}/mcp/full"}})
    assert "cannot be its own upstream" in await (await gw.client()).failure("me__x")


async def test_another_gateway_is_an_upstream_like_any_other(gateway):
    inner = await gateway({"s": child()}, folder="inner")
    client = await (await gateway({"in": {"url": f"{inner.url}/mcp/full"}})).client("legacy")
    answers = await asyncio.gather(*(client.value("in__s__echo", n=n) for n in range(3)))
    assert [answer["params"]["arguments"]["n"] for answer in answers] == [0, 1, 2]


@pytest.mark.parametrize("subscribed", ["a", "b", "c"])
async def test_a_reload_that_changes_every_server_and_lowers_the_cap_keeps_a_subscription(
    gateway, subscribed
):
    def servers(version):
        return {name: child(env={"VERSION": version}) for name in "abc"}

    gw = await gateway(servers("1"))
    client, uri = await gw.client(), f"toolbooth://{subscribed}/r://1"
    stream = await client.listen(uri)
    gw.reload(servers("2"), limits={"maxConnections": 2})
    while (heard := await stream.next())["method"] != "notifications/resources/updated":
        pass
    assert heard["params"]["uri"] == uri
    await gw.listed()
    for name in "abc":
        await until(lambda: sum(each.busy for each in gw.gateway.pool.connections()) == 1)
        assert (await client.value(f"{name}__process"))["env"]["VERSION"] == "2"


async def test_a_reload_that_cannot_be_built_changes_nothing(gateway, monkeypatch):
    gw = await gateway({"s": child()})
    client = await gw.client()
    before = await pid(client)
    monkeypatch.setattr("gateway.upstream.names.prefixes", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gw.reload({"s": child(env={"CHANGED": "1"})}, access={})
    assert await pid(client) == before


@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_a_closed_connection_is_freed_without_the_garbage_collector(gateway, upstream, era):
    """A large team's gateway seldom makes a full collection, which would stall every call."""
    server = await upstream(era=era, errors={"big": {"code": 1, "message": "No"}})
    gw = await gateway({"s": server.entry()}, team=True)
    client = await gw.client(user="ann")
    gc.disable()
    try:
        await client.value("s__echo")
        await client.error("tools/call", {"name": "s__big"})
        supervised = gw.gateway.pool.existing("s", "ann")
        parts = [weakref.ref(each) for each in (supervised, supervised.open_connection._rpc.transport)]
        del supervised
        gw.gateway.pool.stop_connections_of("ann")
        await until(lambda: not any(part() for part in parts), 5)
    finally:
        gc.enable()
