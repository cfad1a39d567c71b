"""A response has a form that the request's `Accept` allows."""

import asyncio
import json

import pytest

from gateway.endpoint.accept import accepted
from tests.support.clients import ANSWERS_ALL, ERAS, text_of
from tests.support.scripted import P
from tests.support.upstreams import child

JSON = {"accept": "application/json"}
ROOTS = {"name": "s__ask", "arguments": {"questions": [{"method": "roots/list"}]}}


@pytest.mark.parametrize(
    ("header", "takes_json", "takes_events"),
    [
        ("", True, True),
        ("*/*", True, True),
        ("Text/Event-Stream;q=0.5 , application/json", True, True),
        ("application/*, text/*", True, True),
        ("application/json; charset=utf-8", True, False),
        ("*/*, text/event-stream; q=0.0", True, False),
        ("application/json, */*;q=0", True, False),
        ("text/html", True, False),
        ("text/event-stream", False, True),
    ],
)
def test_what_a_header_accepts(header, takes_json, takes_events):
    assert accepted(header) == (takes_json, takes_events)


@pytest.mark.parametrize("era", ERAS)
async def test_json_alone_gets_json_whatever_the_server_does(gateway, era, monkeypatch):
    monkeypatch.setattr("gateway.endpoint.response._KEEP_ALIVE_SECONDS", 0.01)
    client = await (await gateway({"s": child()})).client(era, headers=JSON)
    meta = {"progressToken": 1} | ({P + "logLevel": "debug"} if client.modern else {})

    async def answer(name, **arguments):
        response = await client.start("tools/call", {"name": name, "arguments": arguments, "_meta": meta})
        assert response.http.content_type == "application/json"
        return text_of((await response.next())["result"])

    assert [await answer("s__log", levels=["error"]), await answer("s__progress")] == ["done", "done"]
    slow = asyncio.create_task(answer("s__hold"))
    assert not (await asyncio.wait([slow], timeout=0.3))[0]  # long enough for a stream's keep-alives
    await answer("s__release")
    assert await slow == "released"
    client.headers.pop("accept")
    listen = {"notifications": {"toolsListChanged": True}}
    refused = (
        await client.start("subscriptions/listen", listen, JSON)
        if client.modern
        else await client.http.get(client.url, headers=client.headers | JSON)
    )
    assert refused.status == 406


async def test_a_question_is_refused_where_it_would_need_a_stream(gateway):
    gw = await gateway({"s": child()})
    legacy, modern = [await gw.client(era, capabilities=ANSWERS_ALL, headers=JSON) for era in ERAS]
    assert "does not accept text/event-stream" in text_of(await legacy.result("tools/call", ROOTS))
    assert (await modern.result("tools/call", ROOTS))["resultType"] == "input_required"


async def test_a_cancelled_call_ends_in_json_too(gateway):
    client = await (await gateway({"s": child()})).client("legacy", headers=JSON)
    held = {"jsonrpc": "2.0", "id": "held", "method": "tools/call", "params": {"name": "s__hold"}}
    posting = asyncio.create_task(client.post(held))
    await client.call("s__seen", method="hold")
    await client.notify("notifications/cancelled", {"requestId": "held"})
    response = await posting
    assert response.http.content_type == "application/json"
    assert "cancelled" in (await response.next())["error"]["message"]


async def test_streams_alone_and_several_header_lines(gateway):
    gw = await gateway({"s": child()})
    for params, accepts, kind in [
        ({}, ["text/event-stream"], "text/event-stream"),
        ({}, ["application/json", "text/event-stream"], "application/json"),
        ({"_meta": {"progressToken": 1}}, ["text/event-stream", "application/json"], "text/event-stream"),
    ]:
        body = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "s__progress", **params},
        }
        headers = [("content-type", "application/json"), *(("accept", each) for each in accepts)]
        response = await gw.http.post(gw.url + "/mcp", data=json.dumps(body), headers=headers)
        assert (response.content_type, '"done"' in await response.text()) == (kind, True)
