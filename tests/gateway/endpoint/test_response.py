"""What a response holds on to, and for how long."""

import asyncio
import gc

import pytest

from gateway.endpoint.response import ResponseWriter
from tests.support.clients import ERAS
from tests.support.harness import until
from tests.support.upstreams import child


async def test_a_response_that_cannot_even_begin_is_abandoned(monkeypatch):
    async def never(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr("gateway.endpoint.response.STALLED_SECONDS", 0.01)
    response = ResponseWriter(never, never)
    response.finish(b"{}")
    assert await asyncio.wait_for(response.deliver(), 20) is False


@pytest.mark.parametrize("era", ERAS)
async def test_answers_are_freed_without_the_garbage_collector(gateway, era):
    def held():
        return sum(type(each) is ResponseWriter for each in gc.get_objects())

    client = await (await gateway({"s": child({})})).client(era)
    gc.collect()
    gc.disable()
    try:
        before = held()
        for _ in range(10):
            await client.value("s__echo")
        await until(lambda: held() <= before + 1)  # the server's socket remembers its latest request
    finally:
        gc.enable()
