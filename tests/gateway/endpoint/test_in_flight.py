"""Each person's share of the calls in flight."""

import asyncio

import pytest

from gateway.endpoint import asgi
from tests.support.clients import ERAS
from tests.support.harness import until
from tests.support.holding import hold


@pytest.fixture
async def serve(gateway, upstream):
    async def start(team=True, **limits):
        gw = await gateway({"s": (server := await upstream()).entry()}, team=team, limits=limits)
        gw.server = server
        return gw

    return start


async def is_served(gw, user):
    return "result" in await (await gw.client(user=user)).reply("tools/call", {"name": "s__echo"})


@pytest.mark.parametrize("era", ERAS)
async def test_whoever_has_too_many_calls_is_refused_alone_until_one_ends(serve, era, caplog):
    gw = await serve(maxCallsPerUser=3)
    client = await gw.client(era, user="eve")
    held, _ = await hold(gw, [("eve", "s")] * 3, era)
    eves_session, refused = gw.server.latest, await client.start_call("s__hold")
    assert (refused.status, refused.http.headers["retry-after"]) == (429, "1")
    assert "3 calls in flight (limits.maxCallsPerUser)" in (await refused.next())["error"]["message"]
    assert "Requests of eve are refused" in caplog.text
    assert await is_served(gw, "ann")
    eves_session.released.set()
    await held[0].rest()
    await until(lambda: is_served(gw, "eve"))


async def test_calls_that_a_legacy_client_has_left_count_against_its_user_alone(serve):
    gw = await serve(maxCallsPerUser=3, maxCallsInFlight=10, drainTimeout=1)
    client = await gw.client("legacy", user="eve")
    for _ in range(20):
        await (response := await client.start_call("s__hold")).next()
        response.close()
    assert len(await gw.server.latest.seen("hold")) == 3
    assert [await is_served(gw, user) for user in ("eve", "ann")] == [False, True]


async def test_a_cancellation_gets_through_at_the_limit(serve):
    gw = await serve(maxCallsPerUser=1)
    client = await gw.client("legacy", user="eve")
    await (held := await client.start_call("s__hold")).next()
    await client.notify("notifications/cancelled", {"requestId": held.id})
    await until(lambda: is_served(gw, "eve"))


async def test_greedy_people_leave_room_under_a_low_total(serve):
    gw = await serve(maxCallsInFlight=20)
    counts = []
    for user in ("eve", "fay", "gil"):
        held, refusals = await hold(gw, [(user, "s")] * 12)
        counts.append(held)
        assert refusals[0].startswith("429")
        assert "share of limits.maxCallsInFlight" in refusals[0]
    assert list(map(len, counts)) == [10, 4, 2]
    assert await is_served(gw, "ann")


@pytest.mark.parametrize(("limits", "admitted"), [({"maxCallsInFlight": 4}, 4), ({"maxCallsPerUser": 2}, 2)])
async def test_without_sign_in_the_one_user_gets_the_whole_of_a_limit(serve, limits, admitted):
    held, refusals = await hold(await serve(team=False, **limits), [(None, "s")] * 5)
    assert len(held) == admitted
    assert f"limits.{next(iter(limits))}" in refusals[0]


async def test_bodies_that_never_arrive_count_against_their_sender(serve, monkeypatch):
    monkeypatch.setattr(asgi, "BRIEF_ARRIVAL_SECONDS", 0.05)
    gw = await serve(maxCallsPerUser=2)
    head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {gw.key('eve')}\r\n"
    sockets = [await asyncio.open_connection("127.0.0.1", gw.url.rpartition(":")[2]) for _ in range(3)]
    for _, writer in sockets:
        writer.write(f"{head}Content-Type: application/json\r\nContent-Length: 100\r\n\r\n{{".encode())
    reads = [asyncio.create_task(reader.readuntil(b"}}")) for reader, _ in sockets]
    [refused], waiting = await asyncio.wait(reads, return_when=asyncio.FIRST_COMPLETED)
    assert refused.result().startswith(b"HTTP/1.1 429")
    assert b"still arriving (limits.maxCallsPerUser)" in refused.result()
    assert [await is_served(gw, user) for user in ("eve", "ann")] == [False, True]
    for read, (_, writer) in zip(reads, sockets, strict=True):
        read.cancel()
        writer.close()
    assert len(waiting) == 2
    await until(lambda: is_served(gw, "eve"))


async def test_one_person_cannot_park_every_call(gateway, upstream):
    gw = await gateway({"s": (await upstream()).entry()}, team=True, limits={"maxParkedCalls": 4})
    question = {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": {}}}

    async def ask(user):
        client = await gw.client(user=user, capabilities={"elicitation": {"form": {}}})
        return await client.call("s__ask", questions=[question])

    results = [await ask(user) for user in ("eve", "eve", "eve", "ann")]
    assert [result["resultType"] == "input_required" for result in results] == [True, True, False, True]
    assert "limits.maxParkedCalls" in str(results[2])
