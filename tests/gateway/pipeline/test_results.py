"""Arguments and results pass unchanged, over every transport and between any two eras."""

import json

import pytest

from tests.support.clients import ERAS, text_of
from tests.support.scripted import P, tool
from tests.support.upstreams import child

NUMBERS = (
    '{"i53":9007199254740993,"i100":1267650600228229401496703205377,"one":1.0,'
    '"long":0.12345678901234567890123,"exp":1E5,"negzero":-0.0,"huge":1e999,"nil":null}'
)
CONTENT = (
    '[{"type":"text","text":"caf\\u00e9 \u2028","xBlock":1.50},'
    '{"type":"image","data":"AAEC","mimeType":"image/png"},'
    '{"type":"hologram","depth":3}]'
)
WHOLE = (
    f'{{"content":{CONTENT},"structuredContent":{NUMBERS},"xResult":[1.10],"_meta":{{"example.com/k":2.50}}}}'
)
WAYS = [
    ("/mcp", "call_tool", {"name": "s__whole"}),
    ("/mcp", "s__whole", {}),
    ("/mcp/names/", "s__whole", {}),
    ("/mcp/full", "s__whole", {}),
    ("/mcp/servers/s/", "whole", {}),
]


@pytest.mark.parametrize("transport", ["stdio", "http", "json", "sse", "ws"])
@pytest.mark.parametrize("upstream_era", ERAS)
async def test_a_result_arrives_byte_for_byte_on_every_route(gateway, upstream, transport, upstream_era):
    script = {"era": upstream_era, "tools": [tool("whole")], "results": {"whole": WHOLE}}
    gw = await gateway(
        {"s": child(script) if transport == "stdio" else (await upstream(**script)).entry(transport)}
    )
    assert (gw.gateway.pool.connections()[0].status().revision == "2026-07-28") == (upstream_era == "modern")
    for era in ERAS:
        for path, name, arguments in WAYS:
            response = await (await gw.client(era, path)).start(
                "tools/call", {"name": name, "arguments": arguments}
            )
            result = (await response.next())["result"]
            for part in (
                f'"content":{CONTENT}',
                f'"structuredContent":{NUMBERS}',
                '"xResult":[1.10]',
                '/k":2.50',
            ):
                assert part in response.raw
            assert result.get("resultType") == ("complete" if era == "modern" else None)
            assert (P + "serverInfo" in result["_meta"]) == (era == "modern")


@pytest.mark.parametrize("era", ERAS)
async def test_arguments_keep_their_numbers_and_meta_loses_only_the_envelope(gateway, era):
    client = await (await gateway({"s": child()})).client(era)
    meta = {"traceparent": "00-ab-cd-01", "example.com/k": 1, "progressToken": "mine"}
    params = {"name": "call_tool", "arguments": {"name": "s__echo", "arguments": "SPLICE"}, "_meta": meta}
    forwarded = text_of(await client.result("tools/call", params, splice=NUMBERS))
    assert f'"arguments":{NUMBERS}' in forwarded
    message = json.loads(forwarded)
    assert message["params"]["name"] == "echo"
    assert message["params"]["_meta"] == {**meta, "progressToken": message["id"]}


async def test_a_key_given_twice_is_forwarded_as_it_was_judged(gateway):
    tools = [tool("look", annotations={"readOnlyHint": True}), tool("drop")]
    client = await (await gateway({"s": child({"tools": tools})})).client("legacy")
    twice = '{"name":"s__drop","name":"s__look","arguments":{"n":1,"n":2}}'
    params = {"name": "call_read_tool", "arguments": "SPLICE"}
    forwarded = text_of(await client.result("tools/call", params, splice=twice))
    assert '"name":"look","arguments":{"n":2}' in forwarded
    assert "drop" not in forwarded


async def test_line_breaks_in_a_result_do_not_split_its_event(gateway, upstream):
    server = await upstream(results={"echo": '{"content": [\n],\n"structuredContent": {\n "a": 1}\n}'})
    client = await (await gateway({"s": server.entry("http")})).client()
    assert (await client.call("s__echo"))["structuredContent"] == {"a": 1}


async def test_half_an_emoji_does_not_cost_the_result(gateway):
    cut = r'{"content":[{"type":"text","text":"\ud83d\ude00 \\ud83d \ud83d"}]}'
    client = await (await gateway({"s": child({"results": {"echo": cut}})})).client()
    assert text_of(await client.call("s__echo")) == "😀 \\ud83d \ufffd"


@pytest.mark.parametrize("broken", ['{"content":[],"n":nope}', "[]", "null"])
async def test_an_answer_that_cannot_be_read_fails_only_its_call(gateway, broken):
    client = await (await gateway({"s": child({"results": {"echo": broken}})})).client()
    before = await client.value("s__process")
    assert "gave no answer" in await client.failure("s__echo")
    assert await client.value("s__process") == before


async def test_output_that_is_no_object_is_wrapped_only_for_clients_that_would_refuse_it(gateway):
    rows = tool("rows", outputSchema={"type": "array"})
    script = {
        "era": "modern",
        "tools": [rows],
        "results": {"rows": '{"content":[],"structuredContent":[1,2]}'},
    }
    gw = await gateway({"s": child(script)})
    modern, legacy = await gw.client("modern", "/mcp/full"), await gw.client("legacy", "/mcp/full")
    assert (await modern.call("s__rows"))["structuredContent"] == [1, 2]
    assert (await modern.tools())["s__rows"]["outputSchema"] == {"type": "array"}
    assert (await legacy.call("s__rows"))["structuredContent"] == {"result": [1, 2]}
    assert "outputSchema" not in (await legacy.tools())["s__rows"]


@pytest.mark.parametrize("era", ERAS)
async def test_an_error_arrives_with_its_code_and_data(gateway, era):
    error = {"code": 4711, "message": "No.", "data": {"why": ["because"]}}
    client = await (await gateway({"s": child({"errors": {"echo": error}})})).client(era)
    assert await client.error("tools/call", {"name": "call_tool", "arguments": {"name": "s__echo"}}) == error


async def test_links_and_embedded_resources_stay_readable(gateway):
    content = [
        {"type": "resource_link", "uri": "file:///a.txt", "name": "a"},
        {"type": "resource", "resource": {"uri": "file:///b.txt", "text": "see file:///b.txt"}},
        {"type": "text", "text": "file:///a.txt"},
    ]
    result = json.dumps({"content": content, "structuredContent": {"uri": "file:///a.txt"}})
    script = {"results": {"echo": result}}
    gw = await gateway({"one": child({"name": "one"}), "two": child({"name": "two", **script})})
    client = await gw.client()
    answer = await client.call("call_tool", name="two__echo")
    link, embedded, text = answer["content"]
    assert embedded["resource"] == {"uri": "toolbooth://two/file:///b.txt", "text": "see file:///b.txt"}
    assert (text, answer["structuredContent"]) == (content[2], {"uri": "file:///a.txt"})
    read = await client.result("resources/read", {"uri": link["uri"]})
    assert read["contents"] == [{"uri": link["uri"], "text": "two file:///a.txt"}]
    assert (await (await gw.client(path="/mcp/servers/two")).call("echo"))["content"] == content


async def test_links_of_a_server_without_resources_are_left_for_the_client_to_fetch(gateway):
    content = [{"type": "resource_link", "uri": "https://example.com/a", "name": "a"}]
    script = {"capabilities": {"tools": {}}, "results": {"echo": json.dumps({"content": content})}}
    client = await (await gateway({"s": child(script)})).client()
    assert (await client.call("s__echo"))["content"] == content
