"""A REST API's tools are the same for everybody, so they are listed once."""

import pytest

from gateway.catalog.refresh import reader
from tests.support.guarded import link_in, post_form, visit  # noqa: F401
from tests.support.harness import until
from tests.support.rest import document, entry, operation, rest  # noqa: F401

OWN_KEY = {"X-Key": "${user:KEY}"}


def with_tool(name):
    return document({f"/{name}": {"get": operation(name)}})


@pytest.fixture
def listings(monkeypatch):
    """An item for each time that a list was read."""
    read, fetch = [], reader.fetch
    monkeypatch.setattr(reader, "fetch", lambda *arguments: read.append(1) or fetch(*arguments))
    return read


async def has(client, name):
    async def is_listed():
        return name in await client.tools()

    await until(is_listed)


@pytest.mark.parametrize("headers", [OWN_KEY, {"X-User": "${person:name}"}])
async def test_people_cost_no_listing_and_no_copy(gateway, entry, visit, listings, headers):  # noqa: F811
    gw = await gateway({"s": entry(with_tool("a"), headers=headers)}, team=True)
    listings.clear()
    for person in ("ann", "bob", "cy"):
        if headers is OWN_KEY:
            await post_form(*await visit(gw, person), **{"secret.KEY": f"key-of-{person}"})
        await (client := await gw.client(path="/mcp/full", user=person)).value("s__a")
    entry(with_tool("b"))
    await has(client, "s__b")
    await client.value("s__b")
    await gw.gateway.refresher.close()
    assert len(listings) == 1
    assert list(gw.gateway.store.linked_accounts.listings()) == []


@pytest.mark.parametrize("person", ["ann", None])
async def test_before_connecting_tools_are_found_and_nothing_is_sent(gateway, entry, rest, person):  # noqa: F811
    gw = await gateway({"s": entry(with_tool("a"), headers=OWN_KEY)}, team=bool(person))
    client = await gw.client("legacy", user=person)
    found = await client.search(server="s")
    assert "s__a" in str(found)
    assert link_in(found["note"]) == link_in(await client.failure("call_tool", name="s__a"))
    assert rest.seen == []


async def test_a_held_change_is_held_for_a_newcomer_too(gateway, entry, visit):  # noqa: F811
    gw = await gateway({"s": entry(with_tool("a"), headers=OWN_KEY, review="hold")}, team=True)
    entry(with_tool("b"))
    await until(lambda: gw.gateway.catalog.listing("s").tools[0]["name"] == "b")
    await post_form(*await visit(gw, "ann"), **{"secret.KEY": "key-of-ann"})
    assert "s__b" not in await (await gw.client(path="/mcp/full", user="ann")).tools()
