"""Learning, with the real model."""

import json

import pytest
from typer.testing import CliRunner

from gateway.catalog.lists.gateway_tools import NO_LEARNING
from gateway.catalog.search import learning as module
from gateway.cli.learning import learning
from gateway.store.examples import Examples
from tests.support.harness import until
from tests.support.scripted import tool
from tests.support.upstreams import child

DESCRIPTIONS = {
    "falcon": "Runs the falcon job",
    "send_mail": "Send an email to a customer",
    "list_invoices": "List a customer's invoices",
    "refund": "Give a customer their money back",
    "forecast": "Get the weather",
    "broken": "Always fails",
}
QUERY, SIMILAR = "ship the new version to production", "release a new version to production"
MODEL = {"model": None}


def servers(**entry):
    script = {
        "tools": [tool(name, description=text) for name, text in DESCRIPTIONS.items()],
        "results": {"broken": {"content": [], "isError": True}},
    }
    return {"s": child(script, **entry)}


async def started(gateway, **settings):
    gw = await gateway(servers(), team=True, toolSearch=MODEL, **settings)
    await gw.gateway.search.settled()
    return gw


async def best(client, query=SIMILAR):
    result = await client.result(
        "tools/call",
        {"name": "search_tools", "arguments": {"query": query, "limit": 1}, "_meta": {NO_LEARNING: True}},
    )
    return [hit["name"] for hit in json.loads(result["content"][0]["text"])["tools"]] == ["s__falcon"]


async def teach(gw, user="ann", name="s__falcon"):
    client = await gw.client(user=user)
    await client.search(query=QUERY)
    await client.search(names=[name])
    await client.call(name)


def stored(gw):
    return [(row.user, row.tool) for row in Examples(gw.gateway.store.database).since(0) if row.model]


async def test_one_persons_search_helps_the_others_and_outlasts_a_restart(gateway, database):
    access = {"*": {"allow": ["*"]}, "outsiders": {"deny": ["s__falcon"]}}
    gw = await started(gateway, environ=database, access=access)
    gw.key("eve", ["outsiders"])
    bob, eve = [await gw.client(user=user) for user in ("bob", "eve")]
    assert not await best(bob)
    await teach(gw)
    assert (await best(bob), await best(eve), await best(bob, "will it rain")) == (True, False, False)
    await gw.stop()
    assert not any(
        b"production" in file.read_bytes() for file in gw.folder.glob("data/**/*.*") if file.is_file()
    )

    again = await started(gateway, environ=database)
    again.keys = gw.keys
    bob = await again.client(user="bob")
    assert await best(bob)
    again.reload(servers(), toolSearch={**MODEL, "learn": False})
    assert not await best(bob)
    again.reload(servers(), toolSearch=MODEL)
    await until(lambda: best(bob))

    reset = CliRunner(env=database).invoke(learning, ["--user", "ann", "--data-dir", str(gw.folder / "data")])
    await again.gateway.search.settled()
    assert (reset.stderr, await best(bob)) == ("Searches forgotten: 1.\n", False)


async def test_only_that_persons_first_successful_call_teaches(gateway, monkeypatch):
    monkeypatch.setitem(module._CAPS, ("server", "tool", "is_guess", "user"), 2)
    gw = await started(gateway)
    ann, bob = [await gw.client(user=user) for user in ("ann", "bob")]
    await best(bob)
    await teach(gw, name="s__broken")
    await bob.call("s__refund")
    await ann.call("s__falcon")
    await ann.call("s__forecast")
    for _ in range(3):
        await teach(gw, "bob")
    gw.reload(servers(), toolSearch={**MODEL, "learn": False})
    await teach(gw, "cat")
    await gw.stop()
    assert stored(gw) == [("ann", "falcon"), ("bob", "falcon"), ("bob", "falcon")]


async def test_a_script_teaches_nothing_and_nor_does_the_call_after_it(gateway):
    gw = await started(gateway)
    ann = await gw.client(user="ann")
    await ann.search(query=QUERY)
    await ann.value("run_script", code='await call("s__list_invoices")\nawait call("s__falcon")')
    await ann.call("s__forecast")
    await gw.stop()
    assert stored(gw) == []


async def test_calling_a_tool_again_does_not_take_the_search_for_another(gateway):
    gw = await started(gateway)
    ann = await gw.client(user="ann")
    for query in ("will it rain", "show the invoices"):
        await ann.search(query=query, limit=1)
    for name in ("list_invoices", "list_invoices", "forecast"):
        await ann.call(f"s__{name}")
    await gw.stop()
    assert sorted(stored(gw)) == [("ann", "forecast"), ("ann", "list_invoices")]


async def test_an_unrelated_call_teaches_nothing_until_several_people_agree(gateway, database):
    gw = await started(gateway, environ=database)
    clients = {user: await gw.client(user=user) for user in ("ann", "bob", "cat")}
    for user in ("ann", "ann", "ann", "bob", "cat"):
        assert not await best(clients["ann"], QUERY)
        assert "s__falcon" in (await clients[user].search(query=QUERY))["more"]
        await clients[user].call("s__falcon")
    assert await best(clients["ann"], QUERY)


async def test_a_guess_is_still_only_a_guess_after_a_restart(gateway, database):
    gw = await started(gateway, environ=database)
    ann = await gw.client(user="ann")
    await ann.search(query=QUERY)
    await ann.call("s__falcon")
    await gw.stop()
    again = await started(gateway, environ=database)
    assert stored(again) == [("ann", "falcon")]
    assert not await best(await again.client(user="bob"), QUERY)


@pytest.mark.parametrize("second", [{"query": "run the falcon job"}, {"server": "s"}, {"names": ["falcon"]}])
async def test_looking_further_is_evidence(gateway, second):
    ann = await (await started(gateway)).client(user="ann")
    await ann.search(query=QUERY)
    await ann.search(**second)
    await ann.call("s__falcon")
    assert await best(ann)


async def test_the_operators_phrases_find_a_tool_and_nonsense_finds_none(gateway):
    for search in ({}, MODEL):
        gw = await gateway(servers(searchPhrases={"falcon": ["deploy to production"]}), toolSearch=search)
        await gw.gateway.search.settled()
        client = await gw.client()
        assert await best(client, QUERY)
        nothing = await client.search(query="transpose this sonata into B flat minor")
        assert (nothing["tools"], "to browse" in nothing["note"]) == ([], True)
        await gw.stop()
