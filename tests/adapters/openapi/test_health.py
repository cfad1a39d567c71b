"""A connection opens without the API, so only calls and knocks tell how the API is."""

from contextlib import AsyncExitStack

from tests.gateway.console.reports.test_health import ON, health_of
from tests.support.guarded import post_form, visit  # noqa: F401
from tests.support.harness import free_port
from tests.support.rest import Rest, document, operation

API = document({"/a": {"get": operation("a")}})


async def test_an_api_that_cannot_be_reached_is_failing_until_it_is_back(gateway, entry):
    port = free_port()
    gw = await gateway({"s": entry(API, url=f"http://127.0.0.1:{port}")}, team=True, **ON)
    await (await gw.client(user="ann")).failure("s__a")
    await (await gw.client(user="bob")).failure("s__a")  # whose connection opens after ann's call
    assert await health_of(gw, "root") == ("failing", "It is failing for 2 people: it cannot be reached.")
    assert (await health_of(gw, "root", probe=True))[0] == "down"
    async with AsyncExitStack() as stack:
        back = await Rest().start(stack, port)
        assert (await health_of(gw, "root", probe=True))[0] == "up"
        assert back.seen == []


async def test_a_proxy_that_answers_for_a_dead_api_shows_and_an_ordinary_error_does_not(gateway, entry, rest):
    gw = await gateway({"s": entry(API)}, team=True, **ON)
    ann = await gw.client(user="ann")
    for status, state in ((404, "up"), (500, "up"), (502, "failing"), (404, "up")):
        rest.reply("/a", b"Sorry, ann", "text/plain", status)
        for _ in range(3):
            assert "Sorry, ann" in await ann.failure("s__a")
        health = await health_of(gw, "root")
        assert health[0] == state
        assert "Sorry" not in str(health)


async def test_it_is_unconnected_for_somebody_without_an_account(gateway, entry, visit):  # noqa: F811
    gw = await gateway({"s": entry(API, headers={"X-Key": "${user:KEY}"})}, team=True, **ON)
    assert (await health_of(gw, "ann"))[0] == "unconnected"
    await post_form(*await visit(gw, "ann"), **{"secret.KEY": "key-of-ann"})
    await (await gw.client(user="ann")).value("s__a")
    assert (await health_of(gw, "ann"))[0] == "up"
