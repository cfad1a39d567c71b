from gateway.infra import rate_limit
from gateway.infra.rate_limit import RateLimiter
from tests.support.upstreams import child


def test_a_minutes_worth_at_once_then_evenly_and_refusals_cost_nothing():
    rates = RateLimiter()
    assert [rates.try_acquire("a", 2, now) for now in (0, 0, 0, 15, 30, 30)] == [0, 0, 30, 15, 0, 30]
    assert [rates.try_acquire("a", 2, 6000) for _ in range(3)] == [0, 0, 30]


def test_the_key_that_was_used_longest_ago_is_forgotten_first(monkeypatch):
    monkeypatch.setattr(rate_limit, "_MAX_TRACKED", 2)
    rates = RateLimiter()
    assert [rates.try_acquire(key, 1, 0) for key in "abacab"] == [0, 0, 60, 0, 60, 0]


async def test_a_persons_limit_spans_their_clients_and_touches_nobody_else(gateway):
    access = {"*": {"allow": ["*"]}, "bots": {"callsPerMinute": 4}}
    gw = await gateway({"s": child()}, team=True, access=access, limits={"callsPerMinute": 2})
    gw.key("bot", ["bots"])
    ann, ann_elsewhere, bot = (
        await gw.client(user="ann"),
        await gw.client("legacy", "/mcp/full", user="ann"),
        await gw.client(user="bot"),
    )
    await ann.search(query="echo"), await ann_elsewhere.value("s__echo")
    assert "2 calls a minute. Try again in" in await ann.failure("s__echo")
    assert (
        "2 calls a minute" in (await ann.error("resources/read", {"uri": "toolbooth://s/a://b"}))["message"]
    )
    assert [(await bot.call("s__echo")).get("isError") for _ in range(5)] == [None] * 4 + [True]
    assert len(await gw.audit(user="ann", outcome="limited")) == 2
