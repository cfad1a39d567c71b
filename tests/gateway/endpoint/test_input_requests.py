"""Elicitation, sampling and roots between any two eras."""

import asyncio
import json
import re
import sys

import pytest
from mcp import Client, MCPError, types

from tests.support.clients import ANSWERS_ALL, ERAS, text_of
from tests.support.scripted import P
from tests.support.upstreams import child

FORM = {"message": "Name?", "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}
ELICIT = {"method": "elicitation/create", "params": FORM}
VISIT = {
    "method": "elicitation/create",
    "params": {"mode": "url", "message": "Go", "url": "https://example.com/"},
}
SAMPLE = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}}
ROOTS = {"method": "roots/list", "params": {}}
ASK = {"name": "s__ask", "arguments": {"questions": [ELICIT]}}
YES = {"action": "accept", "content": {"name": "Ann"}}


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": params.message})


async def sample(context, params):
    return types.CreateMessageResult(role="assistant", content=types.TextContent(text="Hi"), model="m")


async def list_roots(context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///work")])


def retry(asked, answer=YES, params=ASK):
    responses = dict.fromkeys(asked["inputRequests"], answer)
    return {**params, "inputResponses": responses, "requestState": asked["requestState"]}


@pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("upstream_era", ERAS)
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_sdk_client_answers_every_kind_of_input_request(
    gateway, upstream, transport, upstream_era, mode
):
    script = {"era": upstream_era}
    gw = await gateway({"s": child(script) if transport == "stdio" else (await upstream(**script)).entry()})
    callbacks = {
        "elicitation_callback": elicit,
        "sampling_callback": sample,
        "list_roots_callback": list_roots,
    }
    arguments = {"questions": [ELICIT, SAMPLE, ROOTS, VISIT]}
    async with Client(f"{gw.url}/mcp", mode=mode, **callbacks) as client:
        for name, given in (("s__ask", arguments), ("call_tool", {"name": "s__ask", "arguments": arguments})):
            result = await client.call_tool(name, given)
            form, sampled, roots, visited = (
                answer["result"] for answer in json.loads(result.content[0].text)
            )
            assert (form["content"], sampled["content"]["text"]) == ({"name": "Name?"}, "Hi")
            assert (roots["roots"], visited["action"]) == ([{"uri": "file:///work"}], "accept")


@pytest.mark.parametrize("era", ERAS)
async def test_a_client_is_not_asked_what_it_cannot_answer(gateway, era):
    client = await (await gateway({"s": child()})).client(era, capabilities={"elicitation": {}})
    answers = await client.value("s__ask", questions=[SAMPLE, ROOTS, VISIT])
    assert all("does not support" in answer["error"]["message"] for answer in answers)


async def test_a_legacy_client_is_told_what_a_modern_server_needs_of_it(gateway):
    client = await (await gateway({"s": child({"era": "modern"})})).client("legacy")
    assert (await client.error("tools/call", ASK))["data"] == {
        "requiredCapabilities": {"elicitation": {"form": {}}}
    }


async def test_a_server_that_never_stops_asking_is_cut_off(gateway):
    endless = json.dumps({"resultType": "input_required", "inputRequests": {"q": ELICIT}})
    gw = await gateway({"s": child({"era": "modern", "results": {"ask": endless}})})
    client = await gw.client("legacy", capabilities=ANSWERS_ALL)
    response = await client.start("tools/call", ASK)
    while "method" in (message := await response.next()):
        await client.answer(message, result=YES)
    assert "after 20 rounds" in message["error"]["message"]


@pytest.mark.parametrize("upstream_era", ERAS)
async def test_request_state_works_only_for_its_user_and_its_request(gateway, upstream_era):
    gw = await gateway({"s": child({"era": upstream_era}, isolation="shared")}, team=True)
    ann, bob = [await gw.client(user=user, capabilities=ANSWERS_ALL) for user in ("ann", "bob")]
    again = retry(await ann.result("tools/call", ASK))
    for client, params in [
        (bob, again),
        (ann, {**again, "arguments": {"questions": [SAMPLE]}}),
        (ann, {**again, "name": "s__echo"}),
        (ann, {**again, "requestState": again["requestState"][1:]}),
        (ann, {**again, "requestState": "[]"}),
    ]:
        assert (await client.error("tools/call", params))["code"] == -32602
    assert json.loads(text_of(await ann.result("tools/call", again))) == [{"result": YES}]


async def test_a_parked_call_asks_again_until_answered_and_each_handle_works_once(gateway):
    client = await (await gateway({"s": child()})).client(capabilities=ANSWERS_ALL)
    first = await client.result("tools/call", ASK)
    second = await client.result("tools/call", {**retry(first), "inputResponses": {"other": YES}})
    assert second["inputRequests"] == first["inputRequests"]
    assert (await client.error("tools/call", retry(first)))["code"] == -32602
    assert json.loads(text_of(await client.result("tools/call", retry(second)))) == [{"result": YES}]
    assert len(await client.value("s__seen", method="ask")) == 1


async def test_parked_calls_are_capped_and_expire(gateway):
    gw = await gateway({"s": child()}, limits={"maxParkedCalls": 1})
    client = await gw.client(capabilities=ANSWERS_ALL)
    parked = await client.result("tools/call", ASK)
    [refused] = await client.value("s__ask", questions=[ELICIT])
    assert "limits.maxParkedCalls" in refused["error"]["message"]
    await client.result("tools/call", retry(parked))
    gw.reload({"s": child()}, limits={"questionTimeout": 50})
    parked = await client.result("tools/call", ASK)
    await client.value("s__seen", method="notifications/cancelled")
    assert "expired" in (await client.error("tools/call", retry(parked)))["message"]


async def test_an_unanswered_input_request_is_withdrawn_and_its_wait_is_not_the_servers_time(gateway):
    gw = await gateway({"s": child(timeout=1000)}, limits={"questionTimeout": 1200})
    response = await (await gw.client("legacy", capabilities=ANSWERS_ALL)).start("tools/call", ASK)
    question, withdrawal, reply = await response.rest()
    assert withdrawal["params"] == {"requestId": question["id"]}
    assert "not answered in time" in text_of(reply["result"])


async def test_only_the_session_that_was_asked_can_answer(gateway):
    gw = await gateway({"s": child()}, team=True)
    ann, ann_elsewhere, bob = [
        await gw.client("legacy", user=u, capabilities=ANSWERS_ALL) for u in ("ann", "ann", "bob")
    ]
    response = await ann.start("tools/call", ASK)
    question = await response.next()
    for other in (bob, ann_elsewhere):
        await other.answer(question, result=YES)
    await ann.answer(question, error={"code": -1, "message": "User rejected"})
    assert json.loads(text_of((await response.next())["result"])) == [
        {"error": {"code": -1, "message": "User rejected"}}
    ]


@pytest.mark.parametrize("era", ERAS)
async def test_a_shared_child_that_a_second_user_has_used_can_no_longer_ask_or_log(gateway, era):
    gw = await gateway({"s": child(isolation="shared")}, team=True)
    await (await gw.client(user="bob")).call("s__echo")
    ann = await gw.client(era, user="ann", capabilities=ANSWERS_ALL)
    [answer] = await ann.value("s__ask", questions=[ELICIT])
    assert "cannot tell whose call" in answer["error"]["message"]
    params = {"name": "s__log", "arguments": {"levels": ["error"]}, "_meta": {P + "logLevel": "info"}}
    assert len(await (await ann.start("tools/call", params)).rest()) == 1


async def test_an_input_request_survives_the_end_of_a_parallel_call_that_carried_it(gateway, upstream):
    server = await upstream()
    client = await (await gateway({"s": server.entry("ws")})).client("legacy", capabilities=ANSWERS_ALL)
    asker, carrier = await client.start_call("s__hold"), await client.start_call("s__hold")
    await asker.next(), await carrier.next()
    asking = asyncio.create_task(server.latest.question(server.latest.send, ELICIT))
    question = await carrier.next()
    carriers_id = (await server.latest.seen("hold"))[1]["id"]
    server.latest.send(json.dumps({"jsonrpc": "2.0", "id": carriers_id, "result": {"content": []}}))
    await server.latest.question(server.latest.send, {"method": "ping"})  # that result has been handled
    await client.answer(question, result=YES)
    assert await asking == {"result": YES}
    assert (await carrier.next())["result"] == {"content": []}
    server.latest.released.set()


async def test_a_server_that_asks_for_roots_on_being_started_by_a_call_does_not_get_the_callers(gateway):
    client = await (await gateway({"s": child({"on_start": ROOTS})})).client(capabilities=ANSWERS_ALL)
    for _ in range(5):
        await client.call("s__exit")
        [answer] = await client.value("s__seen", method="answer")
        assert "cannot tell whose call" in answer["error"]["message"]


@pytest.mark.parametrize("era", ERAS)
async def test_a_teams_child_is_offered_no_roots_and_no_server_is_offered_tasks(gateway, era):
    gw = await gateway({"s": child({"era": era})}, team=True)
    client = await gw.client(user="ann", capabilities={**ANSWERS_ALL, "extensions": {P + "tasks": {}}})
    [first] = await client.value("s__seen", method="initialize" if era == "legacy" else "seen")
    declared = first["params"].get("capabilities") or first["params"]["_meta"][P + "clientCapabilities"]
    assert "elicitation" in declared
    assert not re.search("roots|tasks", json.dumps(declared))
    if era == "legacy":
        assert (await client.value("s__ask", questions=[ROOTS]))[0]["error"]["code"] == -32601


SDK_SERVER = """
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel

server = MCPServer("s")

class Form(BaseModel):
    name: str

@server.tool()
async def greet(ctx: Context) -> str:
    return (await ctx.elicit("Ann", Form)).data.name

server.run()
"""


async def test_an_sdk_server_that_asks_in_the_legacy_way_works_once_it_is_kept_to_that_era(gateway):
    entry = {"command": sys.executable, "args": ["-c", SDK_SERVER]}
    gw = await gateway({"auto": entry, "kept": {**entry, "era": "legacy"}})
    async with Client(f"{gw.url}/mcp", elicitation_callback=elicit) as client:
        assert (await client.call_tool("kept__greet", {})).content[0].text == "Ann"
        with pytest.raises(MCPError, match='set "era": "legacy"'):
            await client.call_tool("auto__greet", {})


async def test_over_http_a_shared_server_asks_each_user_on_their_own_stream(gateway, upstream):
    gw = await gateway({"s": (await upstream()).entry(isolation="shared")}, team=True)

    async def converse(user):
        client = await gw.client(user=user, capabilities=ANSWERS_ALL)
        params = {
            "name": "s__ask",
            "arguments": {"questions": [{**ELICIT, "params": {**FORM, "message": user}}]},
        }
        asked = await client.result("tools/call", params)
        assert [request["params"]["message"] for request in asked["inputRequests"].values()] == [user]
        await everybody_asked.wait()
        return json.loads(text_of(await client.result("tools/call", retry(asked, {"action": user}, params))))

    users = [f"user{n}" for n in range(5)]
    everybody_asked = asyncio.Barrier(len(users))
    assert await asyncio.gather(*map(converse, users)) == [[{"result": {"action": user}}] for user in users]


async def test_a_server_that_holds_a_clients_roots_hears_when_they_change(gateway):
    client = await (await gateway({"s": child()})).client("legacy", capabilities=ANSWERS_ALL)
    stream = await client.listen()
    response = await client.start("tools/call", {"name": "s__ask", "arguments": {"questions": [ROOTS]}})
    await client.answer(await response.next(), result={"roots": []})
    await response.rest()
    await client.notify("notifications/roots/list_changed")
    await client.answer(await stream.next(), result={"roots": [{"uri": "file:///new"}]})
    assert (await client.value("s__seen", method="answer", count=2))[1]["result"] == {
        "roots": [{"uri": "file:///new"}]
    }


async def test_progress_and_cancellation_of_an_input_request_cross_too(gateway, upstream):
    server = await upstream()
    client = await (await gateway({"s": server.entry()})).client("legacy", capabilities=ANSWERS_ALL)
    tracked = {**SAMPLE, "params": {**SAMPLE["params"], "_meta": {"progressToken": 7}}}
    response = await client.start("tools/call", {"name": "s__ask", "arguments": {"questions": [tracked]}})
    question = await response.next()
    await client.notify("notifications/progress", {**question["params"]["_meta"], "progress": 1})
    assert (await server.latest.seen("notifications/progress"))[0]["params"] == {
        "progressToken": 7,
        "progress": 1,
    }
    server.latest.send(
        json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "s1"}})
    )
    assert await response.next() == {
        "jsonrpc": "2.0",
        "method": "notifications/cancelled",
        "params": {"requestId": question["id"]},
    }
    await client.notify("notifications/cancelled", {"requestId": response.id})


async def test_the_legacy_url_error_becomes_an_input_request_or_a_link(gateway):
    error = {
        "code": -32042,
        "message": "Sign in.",
        "data": {"elicitations": [{**VISIT["params"], "elicitationId": "e"}]},
    }
    gw = await gateway({"s": child({"errors": {"ask": error}})})
    assert await (await gw.client("legacy")).error("tools/call", ASK) == error
    able = await gw.client(capabilities=ANSWERS_ALL)
    assert list((await able.result("tools/call", ASK))["inputRequests"].values()) == [VISIT]
    link = {"code": -32603, "message": "Sign in. Open https://example.com/ and try again."}
    assert await (await gw.client()).error("tools/call", ASK) == link
    assert await able.error("tools/call", {**ASK, "inputResponses": {"url1": {"action": "decline"}}}) == link
