"""Each person's share of the resource subscriptions."""

import pytest

from gateway.upstream.pool import subscriptions


@pytest.fixture
async def gw(gateway, upstream, monkeypatch):
    monkeypatch.setattr(subscriptions, "MAX_SUBSCRIPTIONS", 6)
    return await gateway({"s": (await upstream()).entry()}, team=True)


def subscribe(client, name, method="resources/subscribe"):
    return client.reply(method, {"uri": f"toolbooth://s/note://{name}"})


async def test_whoever_holds_their_share_is_refused_alone(gw):
    eve, ann = [await gw.client("legacy", user=user) for user in ("eve", "ann")]
    replies = [await subscribe(eve, n) for n in range(4)]
    assert ["result" in reply for reply in replies] == [True, True, True, False]
    assert "your share of the gateway's 6 subscriptions" in replies[3]["error"]["message"]
    await subscribe(eve, 0, "resources/unsubscribe")
    assert "result" in await subscribe(eve, 3)
    assert "result" in await subscribe(ann, 0)


async def test_a_long_uri_counts_as_several(gw):
    eve = await gw.client("legacy", user="eve")
    assert "result" in await subscribe(eve, "x" * 9_000)
    assert "error" in await subscribe(eve, 1)
