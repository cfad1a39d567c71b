import gc
from itertools import pairwise

import pytest

from gateway.endpoint.legacy import session_states
from tests.support.upstreams import child

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.mark.parametrize(
    ("asked", "agreed"), [("2024-11-05",) * 2, ("2025-06-18",) * 2, ("1999-01-01", "2025-11-25")]
)
async def test_the_handshake_settles_on_a_revision(gateway, asked, agreed):
    client = await (await gateway({})).client("legacy")
    assert (await client.result("initialize", {"protocolVersion": asked}))["protocolVersion"] == agreed


async def test_a_session_outlives_a_restart_and_works_only_for_its_user(gateway):
    first = await gateway({}, team=True)
    session = (await first.client("legacy", user="ann")).headers["mcp-session-id"]
    await first.stop()
    client = await (await gateway({}, team=True)).client("legacy", user="ann")
    assert (await client.post(PING, {"mcp-session-id": session})).status == 200
    assert (
        await client.post(PING, {"mcp-session-id": session, "authorization": f"Bearer {first.key('bob')}"})
    ).status == 404
    assert (await client.post(PING, {"mcp-session-id": "x" + session})).status == 404


async def test_abandoned_sessions_leave_no_objects_and_start_no_children(gateway):
    gw = await gateway({"s": child()})
    pids = {(await (await gw.client("legacy")).value("s__process"))["pid"] for _ in range(200)}
    assert len(pids) == 1
    client = await gw.client("legacy")

    async def objects_after(sessions):
        for _ in range(sessions):
            await client.result("initialize", {"protocolVersion": "2025-11-25"})
        gc.collect()
        return len(gc.get_objects())

    # A chore's first run compiles statements, which stay. That falls in some rounds, but a leak in all.
    counts = [await objects_after(sessions) for sessions in (10, 700, 700, 700)]
    assert min(after - before for before, after in pairwise(counts)) < 200


async def test_session_state_is_capped_and_expires_with_its_subscriptions(gateway, monkeypatch):
    monkeypatch.setattr(session_states, "MAX_KEPT", 2)
    gw = await gateway({"s": child()})
    for n in range(3):
        client = await gw.client("legacy")
        await client.result("resources/subscribe", {"uri": f"toolbooth://s/r://{n}"})
    [dropped] = await client.value("s__seen", method="resources/unsubscribe")
    assert dropped["params"] == {"uri": "r://0"}
    monkeypatch.setattr(session_states, "KEPT_SECONDS", 0)
    gw.gateway.keep_house()
    assert len(await client.value("s__seen", method="resources/unsubscribe", count=3)) == 3
