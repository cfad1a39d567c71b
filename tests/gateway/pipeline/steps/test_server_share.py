"""A server that hangs costs only its own calls."""

import pytest

from tests.support.holding import hold


@pytest.fixture
async def serve(gateway, upstream):
    async def start(names=("hung", "fine"), **limits):
        return await gateway(dict.fromkeys(names, (await upstream()).entry()), team=True, limits=limits)

    return start


async def test_however_many_wait_for_a_hung_server_the_others_are_served(serve):
    gw = await serve(maxCallsInFlight=16)
    held, refusals = await hold(gw, [(f"p{n}", "hung") for n in range(20)])
    assert (len(held), len(refusals)) == (9, 11)
    assert all('"hung" has yet to answer 9 calls' in r and "limits.maxCallsInFlight" in r for r in refusals)
    for user in ("p0", "p19", "ann"):
        await (await gw.client(user=user)).value("fine__echo")
    assert len(await gw.audit(server="hung", outcome="limited")) == 11


async def test_the_share_is_the_same_on_every_route(serve):
    gw = await serve(maxCallsInFlight=16)
    held, _ = await hold(gw, [(f"p{n}", "hung") for n in range(9)])
    wrapped, direct = await gw.client(user="ann"), await gw.client(user="ann", path="/mcp/servers/hung")
    assert "its share" in await wrapped.failure("call_tool", name="hung__echo")
    assert "its share" in await direct.failure("echo")
    assert len(held) == 9


async def test_a_person_who_waits_for_a_hung_server_can_still_use_the_others(serve):
    gw = await serve(maxCallsPerUser=10)
    held, refusals = await hold(gw, [("ann", "hung")] * 12)
    assert len(held) == 9
    assert all("its share of limits.maxCallsPerUser" in text for text in refusals)
    await (await gw.client(user="ann")).value("fine__echo")


async def test_a_lone_server_may_have_every_call(serve):
    held, refusals = await hold(await serve(["s"], maxCallsInFlight=8), [(f"p{n}", "s") for n in range(9)])
    assert (len(held), refusals[0][:3]) == (8, "503")
