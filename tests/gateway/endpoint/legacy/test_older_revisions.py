"""Clients of 2024-11-05 and 2025-03-26: their batches, and content that they do not know."""

import json

import pytest

from tests.support.clients import ANSWERS_ALL, RawClient, text_of
from tests.support.harness import InProcess
from tests.support.scripted import MODERN, P, tool
from tests.support.upstreams import child

LINK = {"type": "resource_link", "uri": "note://1", "name": "One", "size": 0, "annotations": {"priority": 1}}
AUDIO = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
TEXT = {"type": "text", "text": '"audio"', "x": 1}
RESULTS = {
    "mixed": {"content": [TEXT, LINK, AUDIO]},
    "structured": {"content": [], "structuredContent": {"a": 1}},
    "both": {"content": [TEXT], "structuredContent": {"a": 1}},
}
MEDIA = {"tools": [tool(name) for name in RESULTS], "results": RESULTS, "prompts": [{"name": "p"}]}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


@pytest.fixture(scope="module")
async def gw(tmp_path_factory):
    gw = await InProcess(tmp_path_factory.mktemp("gateway")).start({"s": child(), "m": child(MEDIA)})
    yield await gw.listed()
    await gw.stop()


async def connect(gw, revision="2025-03-26", **headers):
    """These revisions have no version header."""
    client = RawClient(gw.http, gw.url + "/mcp", "legacy", {}, headers, "old")
    response = await client.start("initialize", {"protocolVersion": revision, "capabilities": ANSWERS_ALL})
    client.headers["mcp-session-id"] = response.http.headers["mcp-session-id"]
    return client


def request(number, method="ping", **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def call(number, name, **arguments):
    return request(number, "tools/call", name=name, arguments=arguments)


def cancel(number):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}}


async def test_unknown_blocks_become_text(gw):
    exposed = "toolbooth://m/note://1"
    link = {"type": "text", "text": f"Link to a resource\nuri: {exposed}\nname: One\nsize: 0"}
    link["annotations"] = LINK["annotations"]
    newer, older, oldest = [await connect(gw, each) for each in ("2025-06-18", "2025-03-26", "2024-11-05")]
    assert (await newer.call("m__mixed"))["content"] == [TEXT, {**LINK, "uri": exposed}, AUDIO]
    assert (await older.call("call_tool", name="m__mixed"))["content"] == [TEXT, link, AUDIO]
    *others, audio = (await oldest.call("m__mixed"))["content"]
    assert (others, audio.keys()) == ([TEXT, link], {"type", "text"})
    assert "Audio (audio/wav) is left out" in audio["text"]
    [message] = (await older.result("prompts/get", {"name": "m__p"}))["messages"]
    assert (message["content"]["type"], exposed in message["content"]["text"]) == ("text", True)

    older.headers = {"mcp-protocol-version": "2025-03-26"}
    assert link in (await older.call("m__mixed"))["content"]


async def test_structured_content_alone_becomes_text_too(gw):
    client = await connect(gw)
    assert await client.value("m__structured") == {"a": 1}
    assert await client.call("m__both") == RESULTS["both"]
    assert await (await connect(gw, "2025-06-18")).call("m__structured") == RESULTS["structured"]


async def test_each_member_of_a_batch_is_answered_by_itself(gw):
    batch = [
        call("a", "s__echo", n=1),
        INITIALIZED,
        request(2, "no/such"),
        7,
        [request(3)],
        {"id": 4},
        request(5),
    ]
    response = await (await connect(gw)).post(batch)
    echo, *errors, ping = await response.next()
    assert json.loads(text_of(echo["result"]))["params"]["arguments"] == {"n": 1}
    assert [(each["id"], each["error"]["code"]) for each in errors] == [
        (2, -32601),
        (None, -32600),
        (None, -32600),
        (4, -32600),
    ]
    assert (response.status, echo["id"], ping) == (200, "a", {"jsonrpc": "2.0", "id": 5, "result": {}})


async def test_a_batch_runs_side_by_side_and_within_the_limits(gateway):
    gw = await gateway({"s": child()}, limits={"maxCallsInFlight": 2})
    client = await connect(gw)
    response = await client.post([call(1, "s__hold"), call(2, "s__release"), call(3, "s__echo")])
    held, released, refused = await response.next()
    assert [text_of(each["result"]) for each in (held, released)] == ["released", "done"]
    assert (refused["id"], "maxCallsInFlight" in refused["error"]["message"]) == (3, True)
    assert sorted(row["target"] for row in await gw.audit(kind="call")) == ["hold", "release"]
    assert await client.result("ping") == {}


async def test_questions_and_their_answers_travel_in_batches(gw):
    client, ask = await connect(gw), call(1, "s__ask", questions=[{"method": "roots/list"}])
    response = await client.post([ask, request(2)])
    answer = {"jsonrpc": "2.0", "id": (await response.next())["id"], "result": {"roots": []}}
    assert (await client.post([answer, INITIALIZED])).status == 202
    asked, ping = await response.rest()
    assert (json.loads(text_of(asked["result"])), ping["id"]) == ([{"result": {"roots": []}}], 2)


async def test_a_cancelled_member_gets_no_answer(gw):
    client = await connect(gw)
    response = await client.post([call(1, "s__hold"), request(2), cancel(1)])
    assert [answer["id"] for answer in await response.next()] == [2]
    response = await client.post([call(1, "s__hold"), cancel(1)])
    assert (response.http.content_type, await response.rest()) == ("text/event-stream", [])


async def test_a_batch_is_json_for_a_client_that_takes_nothing_else(gw):
    client = await connect(gw, accept="application/json")
    response = await client.post([request(1, "tools/call", name="s__progress", _meta={"progressToken": 1})])
    assert [text_of(answer["result"]) for answer in await response.next()] == ["done"]


async def test_which_batches_are_refused(gw):
    hello, client = request(0, "initialize", protocolVersion="2025-03-26"), await connect(gw)
    nameless = RawClient(gw.http, gw.url + "/mcp", "legacy", {}, {}, "old")
    for sender, batch, headers, text in [
        (client, [], {}, "from 1 to 100"),
        (client, [request(n) for n in range(101)], {}, "from 1 to 100"),
        (nameless, [hello, request(1)], {}, "initialize by itself"),
        (await connect(gw, "2025-06-18"), [request(1)], {}, "batches ended"),
        (nameless, [request(1)], {"mcp-protocol-version": MODERN}, "batches ended"),
        (client, [request(1, _meta={P + "protocolVersion": MODERN})], {}, "batches ended"),
    ]:
        response = await sender.post(batch, headers)
        assert (response.status, text in (await response.next())["error"]["message"]) == (400, True), text
    assert len(await (await nameless.post([request(n) for n in range(100)])).next()) == 100
    assert "mcp-session-id" in (await nameless.post([hello])).http.headers
