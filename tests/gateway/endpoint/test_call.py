"""Progress, logs and cancellation."""

import asyncio
import json

import pytest

from tests.support.clients import ERAS, text_of
from tests.support.harness import until
from tests.support.scripted import P
from tests.support.upstreams import child

pairs = pytest.mark.parametrize(("era", "upstream_era"), [(a, b) for a in ERAS for b in ERAS])


@pairs
async def test_clients_that_pick_the_same_progress_token_each_hear_their_own(gateway, era, upstream_era):
    gw = await gateway({"s": child({"era": upstream_era})})

    async def heard(name):
        response = await (await gw.client(era)).start_call("call_tool", name="s__progress", message=name)
        return [message.get("params") for message in await response.rest()]

    for name, reports in zip("abc", await asyncio.gather(*map(heard, "abc")), strict=True):
        assert reports == [*({"progressToken": "mine", "progress": n, "message": name} for n in (1, 2)), None]


@pairs
async def test_logs_reach_the_caller_at_the_level_it_chose(gateway, era, upstream_era):
    client = await (await gateway({"s": child({"era": upstream_era})})).client(era)

    async def levels_heard(level):
        params = {"name": "s__log", "arguments": {"levels": ["debug", "info", "error"]}}
        if level and era == "modern":
            params["_meta"] = {P + "logLevel": level}
        elif level:
            await client.result("logging/setLevel", {"level": level})
        return [
            m["params"]["level"]
            for m in await (await client.start("tools/call", params)).rest()
            if "method" in m
        ]

    assert await levels_heard(None) == ([] if era == "modern" else ["info", "error"])
    assert await levels_heard("warning") == ["error"]
    assert await levels_heard("debug") == ["debug", "info", "error"]
    if upstream_era == "legacy":
        assert (await client.value("s__seen", method="logging/setLevel"))[-1]["params"] == {"level": "debug"}


@pytest.mark.parametrize(("isolation", "hearers"), [("user", ["ann"]), ("shared", [])])
async def test_a_log_outside_any_call_reaches_only_the_connections_owner(
    gateway, upstream, isolation, hearers
):
    server = await upstream()
    gw = await gateway({"s": server.entry("ws", isolation=isolation)}, team=True)
    clients = {user: await gw.client("legacy", user=user) for user in ("bob", "ann")}
    streams = {user: await client.listen() for user, client in clients.items()}
    await clients["ann"].call("s__echo")
    log = {
        "jsonrpc": "2.0",
        "method": "notifications/message",
        "params": {"level": "error", "data": "private"},
    }
    server.latest.send(json.dumps(log))
    await server.latest.question(server.latest.send, {"method": "ping"})  # the log has been handled
    await gw.gateway.drain()
    assert [user for user, stream in streams.items() if log in await stream.rest()] == hearers


@pairs
@pytest.mark.parametrize("transport", ["http", "ws"])
async def test_cancelling_reaches_the_server_in_its_eras_way(gateway, upstream, era, upstream_era, transport):
    server = await upstream(era=upstream_era)
    gw = await gateway({"s": server.entry(transport)})
    client = await gw.client(era)
    response = await client.start_call("s__hold")
    await response.next()
    if era == "modern":
        response.close()
    else:
        await client.notify("notifications/cancelled", {"requestId": response.id})
        assert await response.rest() == []
    [call] = await server.latest.seen("hold")
    if (upstream_era, transport) == ("modern", "http"):
        assert (await server.latest.seen("stream closed"))[0]["id"] == call["id"]
    else:
        assert (await server.latest.seen("notifications/cancelled"))[0]["params"] == {"requestId": call["id"]}
    assert (await until(lambda: gw.audit(kind="call")))[-1]["outcome"] == "cancelled"


async def test_a_legacy_call_is_cancelled_neither_by_another_session_nor_by_a_dropped_stream(gateway):
    gw = await gateway({"s": child()})
    client, other = await gw.client("legacy"), await gw.client("legacy")
    kept, dropped = await client.start_call("s__hold"), await client.start_call("s__hold")
    await kept.next(), await dropped.next()
    dropped.close()
    await other.notify("notifications/cancelled", {"requestId": kept.id})
    await other.call("s__release")
    assert text_of((await kept.next())["result"]) == "released"

    async def all_have_ended():
        return len(await gw.audit()) >= 3

    await until(all_have_ended)
    assert [row["outcome"] for row in await gw.audit()] == ["ok"] * 3
