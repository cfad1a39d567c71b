"""Work on the catalogue follows what has changed, and not the number of people."""

import asyncio

import pytest

from gateway.access.identity import User
from gateway.catalog import entries, listing
from gateway.catalog.catalog import CatalogChanged
from tests.support.harness import until
from tests.support.scripted import tool

ACCESS = {"*": {"allow": ["*"]}, "interns": {"deny": ["a__t0"]}}
TOOLS = [tool("add"), *(tool(f"t{n}") for n in range(50))]


@pytest.fixture
async def team(gateway, upstream):
    upstreams = {name: await upstream(tools=TOOLS) for name in "ab"}
    servers = {name: each.entry(isolation="shared") for name, each in upstreams.items()}
    return await gateway(servers, team=True, access=ACCESS), servers, upstreams


def person(number, *groups):
    return User(f"p{number}", frozenset({f"own{number}", *groups}))


async def test_people_whose_groups_no_rule_names_share_one_catalogue(team):
    catalog = team[0].gateway.catalog
    assert len({catalog.for_user(person(n)) for n in range(50)}) == 1
    member, intern = catalog.for_user(person(0)), catalog.for_user(person(0, "interns"))
    assert member.servers["a"] is not intern.servers["a"]
    assert member.servers["b"] is intern.servers["b"]


async def test_a_reload_that_changes_nothing_costs_nothing(team):
    (gw, servers, upstreams), changes = team, []
    gw.gateway.bus.subscribe(CatalogChanged, changes.append)
    await upstreams["a"].latest.seen("resources/templates/list")
    before, lists = gw.gateway.catalog.for_user(person(0)), await upstreams["a"].latest.seen("tools/list")
    gw.reload(servers, access=ACCESS)
    await (await gw.client(user="ann")).value("a__t1")
    assert (gw.gateway.catalog.for_user(person(0)), changes) == (before, [])
    assert await upstreams["a"].latest.seen("tools/list") == lists


async def test_a_change_reads_only_the_new_entry_and_leaves_other_servers_alone(team, monkeypatch):
    gw, read, original = team[0], [], entries._read
    monkeypatch.setattr(entries, "_read", lambda item, *more: read.append(item) or original(item, *more))
    before, client = gw.gateway.catalog.for_user(person(0)), await gw.client(user="ann")
    await client.call("a__add", kind="tools", entry=tool("a_new_one"))
    await until(lambda: gw.gateway.catalog.for_user(person(0)) is not before)
    assert [b"a_new_one" in bytes(item) for item in read] == [True]
    assert gw.gateway.catalog.for_user(person(0)).servers["b"] is before.servers["b"]


async def test_a_storm_of_changes_is_read_a_few_times_and_its_end_is_served(team):
    gw, _, upstreams = team
    server = upstreams["a"].latest
    for number in range(200):
        await server.tool_add(None, "tools", tool(f"new{number}"))
        await asyncio.sleep(0)
    await until(lambda: len(gw.gateway.catalog.listing("a").tools) == len(TOOLS) + 200)
    assert len(await server.seen("tools/list")) < 20


async def test_one_page_is_cut_at_the_limit_too(gateway, upstream, monkeypatch, caplog):
    monkeypatch.setattr(listing, "MAX_ENTRIES", 10)
    gw = await gateway({"s": (await upstream(tools=TOOLS)).entry()})
    assert len(await (await gw.client(path="/mcp/servers/s")).tools()) == 10
    assert "cut off at the limit of 10 entries" in caplog.text
