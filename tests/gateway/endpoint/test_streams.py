"""Subscriptions, and the limits on calls, streams and slow readers."""

import asyncio

import pytest

from tests.support.clients import ERAS, text_of
from tests.support.harness import until
from tests.support.scripted import P, tool
from tests.support.upstreams import child

URI = "toolbooth://s/note://1"


async def update(stream):
    message = await stream.next()
    assert message["method"] == "notifications/resources/updated"
    assert message["params"].get("_meta", {}).get(P + "subscriptionId") == stream.id
    return message["params"]["uri"]


@pytest.mark.parametrize("upstream_era", ERAS)
async def test_updates_reach_subscribers_of_both_eras_also_after_a_crash_or_a_reload(gateway, upstream_era):
    gw = await gateway({"s": child({"era": upstream_era})})
    client = await gw.client()
    streams = [await (await gw.client(era)).listen(URI) for era in ERAS]
    own_route = await (await gw.client(path="/mcp/servers/s")).listen("note://1")

    async def everybody_hears():
        assert [await update(stream) for stream in (*streams, own_route)] == [URI, URI, "note://1"]

    for disturb in (
        lambda: client.call("s__exit"),
        lambda: asyncio.sleep(0, gw.reload(CHANGED[upstream_era])),
    ):
        await client.call("s__touch", uri="note://other")
        await client.call("s__touch", uri="note://1")
        await everybody_hears()
        await disturb()
        await everybody_hears()  # it may have changed while the server was away
    await client.call("s__touch", uri="note://1")
    await everybody_hears()


CHANGED = {era: {"s": child({"era": era}, env={"CHANGED": "1"})} for era in ERAS}


async def test_the_upstream_subscription_ends_with_its_last_subscriber(gateway):
    gw = await gateway({"s": child()})
    legacy = await gw.client("legacy")
    await legacy.listen(URI)
    modern = await (await gw.client()).listen(URI, "toolbooth://nobody/x")
    assert modern.accepted["resourceSubscriptions"] == [URI]
    await legacy.result("resources/unsubscribe", {"uri": URI})
    await legacy.call("s__touch", uri="note://1")
    assert await update(modern) == URI
    modern.close()
    assert len(await legacy.value("s__seen", method="resources/unsubscribe")) == 1


async def test_nobody_hears_of_a_change_that_is_not_in_their_list(gateway):
    gw = await gateway({"s": child(denyTools=["secret"]), "t": child()}, team=True)
    ann = await gw.client(user="ann")
    bystanders = [await (await gw.client(user="bob")).listen(URI)]
    bystanders.append(await (await gw.client(user="ann", path="/mcp/servers/t")).listen())
    stream = await ann.listen(URI)
    await ann.call("s__add", kind="tools", entry=tool("secret"))
    await ann.tools()
    await ann.call("s__touch", uri="note://1")
    assert await update(stream) == URI
    await ann.call("s__add", kind="prompts", entry={"name": "p"})
    assert (await stream.next())["method"] == "notifications/prompts/list_changed"
    await gw.gateway.drain()
    for bystander in bystanders:
        [goodbye] = await bystander.rest()
        assert goodbye["result"]["_meta"][P + "subscriptionId"] == bystander.id


@pytest.mark.parametrize("era", ERAS)
async def test_open_streams_are_capped(gateway, era):
    gw = await gateway({}, limits={"maxOpenStreams": 1})
    first, client = await (await gw.client(era)).listen(), await gw.client(era)
    refused = await client.listen()
    assert (refused.status, "limits.maxOpenStreams" in (await refused.next())["error"]["message"]) == (
        503,
        True,
    )
    first.close()

    async def gets_in():
        return (await client.listen()).status == 200

    await until(gets_in)


async def test_calls_in_flight_are_capped_but_a_cancellation_gets_through(gateway):
    client = await (await gateway({"s": child()}, limits={"maxCallsInFlight": 1})).client("legacy")
    held = await client.start_call("s__hold")
    await held.next()
    refused = await client.start_call("s__echo")
    assert (refused.status, refused.http.headers["retry-after"]) == (503, "1")
    assert "limits.maxCallsInFlight" in (await refused.next())["error"]["message"]
    await client.notify("notifications/cancelled", {"requestId": held.id})
    await held.rest()
    assert len(await client.value("s__seen", method="tools/call")) == 2


@pytest.fixture
async def slow_reader(gateway):
    """A client that takes bytes off its socket only when the test reads."""
    gw = await gateway({"s": child()}, limits={"maxCallsInFlight": 2})
    other = await gw.client()
    await gw.open_http(read_bufsize=1 << 17)
    return gw, await gw.client(), other


async def test_a_slow_reader_misses_progress_but_gets_its_result_and_holds_up_nobody(slow_reader):
    gw, client, other = slow_reader
    response = await client.start_call("s__progress", steps=1000, message="x" * 50_000)
    await until(gw.audit)
    await other.value("s__echo")
    *progress, reply = await response.rest()
    assert 0 < len(progress) < 500
    assert text_of(reply["result"]) == "done"


async def test_a_reader_that_stops_keeps_its_slot_until_it_is_dropped(slow_reader, monkeypatch):
    _, client, other = slow_reader
    monkeypatch.setattr("gateway.endpoint.response.STALLED_SECONDS", 2)
    unread = await asyncio.gather(
        *(client.start("tools/call", {"name": "s__big", "arguments": {"size": 20 << 20}}) for _ in "ab")
    )
    assert (await other.start("tools/list")).status == 503

    async def gets_in():
        return (await other.start("tools/list")).status == 200

    await until(gets_in)
    for response in unread:
        response.close()
