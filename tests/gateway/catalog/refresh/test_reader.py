"""Reading a server's lists does it no harm."""

import time

import pytest
from aiohttp import web

from tests.support.harness import until
from tests.support.upstreams import child


@pytest.mark.parametrize("method", ["prompts/list", "resources/templates/list"])
async def test_a_list_that_crashes_the_server_is_no_longer_asked_for(gateway, caplog, method):
    gw = await gateway({"s": child({"exit_on": method, "resources": [{"uri": "a://b", "name": "b"}]})})
    await until(lambda: f"{method} is no longer sent" in caplog.text)
    await until(lambda: gw.gateway.catalog.listing("s").resources and gw.gateway.catalog.listing("s").tools)
    client = await gw.client()
    assert await client.value("s__seen", method=method, count=0) == []
    assert caplog.text.count("is no longer sent") == 1


async def test_a_list_is_not_asked_for_again_before_retry_after(gateway, upstream):
    server, times = await upstream(), []

    async def limit(request):
        if request.method != "POST" or (await request.json())["method"] != "prompts/list":
            return None
        times.append(time.monotonic())
        return web.Response(status=429, headers={"retry-after": "1"})

    server.intercept = limit
    await gateway({"s": server.entry()})
    await until(lambda: len(times) > 1)
    assert times[1] - times[0] > 0.95
