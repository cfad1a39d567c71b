"""Large messages take bounded memory, and whoever fills it is the one who waits or is refused."""

import asyncio
import json

import pytest

from gateway.infra import buffers
from tests.support.clients import text_of
from tests.support.harness import until
from tests.support.upstreams import child

MB = 1_000_000
LIMIT = 20 * MB


@pytest.fixture(params=["http", "json", "stdio"])
async def gw(request, gateway, upstream):
    entry = child() if request.param == "stdio" else (await upstream()).entry(request.param)
    return await gateway({"s": entry}, team=True, limits={"maxBufferedBytes": LIMIT})


def held(gw):
    return gw.gateway._buffers.total


async def test_more_than_fits_at_once_is_served_in_turn(gw):
    client = await gw.client(user="ann")
    results = await asyncio.gather(*(client.call("s__big", size=4 * MB) for _ in range(8)))
    assert [len(text_of(result)) for result in results] == [4 * MB] * 8
    await until(lambda: held(gw) == 0)


async def test_a_message_that_is_larger_than_the_limit_passes_alone(gw):
    assert len(text_of(await (await gw.client(user="ann")).call("s__big", size=LIMIT + MB))) == LIMIT + MB


async def test_somebody_who_reads_nothing_loses_only_their_own_results(gw, monkeypatch):
    monkeypatch.setattr(buffers, "NOT_READING_SECONDS", 0.2)
    ann = await gw.client(user="ann")
    await gw.open_http(read_bufsize=1 << 12)
    eve = await gw.client(user="eve", headers={"accept": "application/json"})
    params = {"name": "s__big", "arguments": {"size": 12 * MB}}
    responses = await asyncio.gather(*(eve.start("tools/call", params) for _ in range(4)))
    assert 12 * MB < held(gw) <= LIMIT
    refusals = [await each.next() for each in responses if (each.http.content_length or MB) < MB]
    assert len(refusals) == 3
    assert all("limits.maxBufferedBytes" in text_of(each["result"]) for each in refusals)
    assert len(text_of(await ann.call("s__big", size=2 * MB))) == 2 * MB
    for response in responses:
        response.close()
    await until(lambda: held(gw) == 0)


async def test_large_requests_past_a_persons_share_are_refused_by_name(gateway, upstream, monkeypatch):
    monkeypatch.setattr(buffers, "REQUEST_WAIT_SECONDS", 0.05)
    gw = await gateway({"s": (await upstream()).entry()}, team=True, limits={"maxBufferedBytes": MB})
    eve, ann = await gw.client(user="eve"), await gw.client(user="ann")
    params = {"name": "s__hold", "_meta": {"progressToken": 1, "padding": "x" * 400_000}}
    first = await eve.start("tools/call", params)
    assert (await first.next())["method"] == "notifications/progress"
    second = await eve.start("tools/call", params)
    assert (second.status, "limits.maxBufferedBytes" in str(await second.next())) == (429, True)
    assert (await ann.start("tools/call", params)).status == 200


async def test_large_arguments_reach_the_server_as_they_were_written(gateway, upstream):
    gw = await gateway({"s": (server := await upstream(results={"echo": '{"content":[]}'})).entry()})
    rows = "[" + ",".join(['{"n":18446744073709551617,"e":[]}'] * 60_000) + "]"
    params = {"name": "call_tool", "arguments": {"name": "s__echo", "arguments": {"rows": "SPLICE"}}}
    await (await gw.client()).result("tools/call", params, splice=rows)
    [call] = await server.latest.seen("echo")
    assert call["params"]["arguments"] == {"rows": json.loads(rows)}
