"""Listings that come with a person's credentials: they recover with use, and go with the credentials."""

import asyncio
import json

import pytest

from gateway.catalog.refresh import refresher
from tests.support.guarded import LISTING, status
from tests.support.harness import until


async def test_connecting_at_the_cap_heals_once_there_is_room(gateway, guarded, connect):
    gw = await gateway({"s": (await guarded()).entry()}, team=True, limits={"maxConnections": 1})
    with gw.gateway.pool.get("s", "(gateway)"):
        assert "are busy" in (await connect(gw, "ann")).html
    await works(await gw.client(user="ann"))


async def works(client):
    async def answers():
        return not (await client.call("s__whoami")).get("isError")

    await until(answers, 5)


@pytest.mark.parametrize("code", [401, 502])
async def test_a_passing_refusal_of_the_list_does_not_last(gateway, guarded, connect, code):
    server = await guarded()
    gw = await gateway({"s": server.entry()}, team=True)
    server.faults["tools/list"] = status(code)
    assert "You can use" not in (await connect(gw, "ann")).html
    gw.gateway.pool.stop_connections_of("ann")
    server.faults.clear()
    await works(await gw.client(user="ann"))


async def test_somebody_connected_does_not_depend_on_the_anonymous_listing(gateway, guarded, connect):
    server = await guarded()
    server.open_to_all = LISTING
    gw = await gateway({"s": server.entry()}, team=True)
    await connect(gw, "ann")
    gw.gateway.pool.stop_connections_of("ann")
    server.open_to_all = ()
    await gw.gateway.refresher.relist_tools("s", "(gateway)")
    await works(await gw.client(user="ann"))


async def test_a_slow_first_listing_is_not_called_unconnected(gateway, guarded, connect, monkeypatch):
    server, released = await guarded(), asyncio.Event()
    gw = await gateway({"s": server.entry()}, team=True)
    monkeypatch.setattr(refresher, "STARTUP_WAIT_SECONDS", 0.01)

    async def slow(token, message):
        await released.wait()

    server.faults["tools/list"] = slow
    connecting = asyncio.create_task(connect(gw, "ann"))
    await until(lambda: gw.gateway.broker.has_credentials("s", "ann"))
    assert "still starting" in (await (await gw.client(user="ann")).search(server="s"))["note"]
    released.set()
    await connecting


async def test_resources_that_were_listed_with_a_grant_go_with_it(gateway, guarded, connect):
    server = await guarded(resources=[{"uri": "note://1", "name": "private note"}])
    server.open_to_all = LISTING
    gw = await gateway({"s": server.entry()})
    await connect(gw)
    client = await gw.client()
    assert "private note" in json.dumps(await client.result("resources/list"))
    await gw.http.delete(f"{gw.url}/api/connections/s")
    assert (await client.result("resources/list"))["resources"] == []


async def test_a_server_whose_401_was_a_slip_is_listed_again(gateway, guarded, monkeypatch):
    monkeypatch.setattr(refresher, "_RELIST_SECONDS", 0.1)
    server = await guarded()
    gw = await gateway({"s": server.entry()}, team=True)
    assert gw.gateway.catalog.listing("s", "(gateway)").needs_auth
    server.open_to_all = LISTING
    assert (await until(lambda: gw.gateway.catalog.listing("s", "(gateway)").tools))[0]["name"]


async def test_a_call_that_waits_for_a_listing_ends_when_another_asks_for_it_anew(gateway, guarded, connect):
    server, asked = await guarded(prompts=[{"name": "p"}]), asyncio.Event()
    gw = await gateway({"s": server.entry(startupTimeout=1000)}, team=True)

    async def hang(token, message):
        asked.set()
        await asyncio.Event().wait()

    server.faults |= {"tools/list": status(500), "prompts/list": hang}
    await connect(gw, "ann")
    await asked.wait()
    source, client = gw.gateway.refresher._find("s", "ann"), await gw.client(user="ann")
    calls = []
    for _ in range(2):
        await until(lambda: "tools" not in source.jobs)
        calls.append(asyncio.create_task(client.error("prompts/get", {"name": "s__p"})))
        await until(lambda: "tools" in source.jobs)
    for error in await asyncio.wait_for(asyncio.gather(*calls), 20):
        assert "did not list its tools" in error["message"]


async def test_after_a_reload_the_former_listing_is_served_until_it_is_read_again(
    gateway, guarded, connect, monkeypatch
):
    monkeypatch.setattr(refresher, "_BRIEF_SECONDS", 0.01)
    server, asked = await guarded(), asyncio.Event()
    gw = await gateway({"s": server.entry()}, team=True)
    await connect(gw, "ann")
    client = await gw.client(user="ann", path="/mcp/full")
    assert "s__whoami" in await client.tools()

    async def hang(token, message):
        asked.set()
        await asyncio.Event().wait()

    server.faults["tools/list"] = hang
    gw.reload({"s": server.entry(headers={"X-Team": "blue"})})
    assert "s__whoami" in await client.tools()
    await asked.wait()
    assert "s__whoami" in await client.tools()
