"""The network transports, seen through a gateway."""

import asyncio
import json

import pytest
from aiohttp import web

from tests.support.clients import text_of
from tests.support.harness import until
from tests.support.scripted import tool
from tests.support.upstreams import child


def answering(status, **more):
    async def intercept(request):
        return web.Response(status=status, **more)

    return intercept


@pytest.mark.parametrize(("path", "found"), [("http", "http"), ("sse", "sse")])
async def test_a_url_without_a_type_tries_http_and_then_sse(gateway, upstream, path, found):
    gw = await gateway({"s": {"url": (await upstream()).entry(path)["url"]}})
    assert gw.gateway.pool.connections()[0].status().transport == found
    assert (await (await gw.client()).value("s__echo"))["params"]["name"] == "echo"


@pytest.mark.parametrize("transport", ["http", "sse", "ws"])
async def test_headers_come_from_the_configuration_and_never_from_the_client(gateway, upstream, transport):
    server = await upstream()
    entry = server.entry(transport, headers={"Authorization": "Bearer ${TOKEN}", "X-Team": "${TEAM:-core}"})
    gw = await gateway({"s": entry}, environ={"TOKEN": "upstream-token"})
    await (await gw.client(headers={"authorization": "Bearer mine", "cookie": "a=b"})).value("s__echo")
    sent = {
        (r.headers["authorization"], r.headers["x-team"], r.headers.get("cookie")) for r in server.requests
    }
    assert sent == {("Bearer upstream-token", "core", None)}


@pytest.mark.parametrize(
    ("transport", "intercept", "cause"),
    [
        ("http", answering(401), "refused the gateway's credentials (HTTP 401)"),
        ("ws", answering(403), "refused the gateway's credentials (HTTP 403)"),
        ("sse", answering(404), 'does not speak MCP as type "sse"'),
        ("http", answering(200, text="<html>"), 'does not speak MCP as type "http"'),
        ("http", answering(502), "it answered HTTP 502"),
    ],
)
async def test_a_refusal_is_explained_without_the_url(gateway, upstream, caplog, transport, intercept, cause):
    server = await upstream()
    server.intercept = intercept
    entry = server.entry(transport)
    gw = await gateway({"s": {**entry, "url": entry["url"] + "?key=very-secret-key"}})
    failure = await (await gw.client()).failure("s__echo")
    assert cause in failure
    assert "very-secret-key" not in failure + caplog.text


@pytest.mark.parametrize("transport", ["http", "sse", "ws"])
async def test_credentials_do_not_follow_a_redirect_to_another_origin(gateway, upstream, transport):
    server, other = await upstream(), await upstream()
    server.intercept = answering(307, headers={"location": other.entry("http")["url"]})
    gw = await gateway({"s": server.entry(transport, headers={"X-Api-Key": "very-secret-key"})})
    assert "pointed to another address" in await (await gw.client()).failure("s__echo")
    assert other.requests == []


async def test_an_idle_socket_closes_soon_unless_the_entry_keeps_it_alive(gateway, upstream):
    kept, usual = await upstream(), await upstream()
    gw = await gateway({"kept": kept.entry("http", keepAliveTimeout=600_000), "usual": usual.entry("http")})
    client = await gw.client()

    async def socket_of_a_call(name, server):
        await client.value(f"{name}__echo")
        return next(r for r in reversed(server.requests) if r.method == "POST").protocol

    first, closing = await socket_of_a_call("kept", kept), await socket_of_a_call("usual", usual)
    sockets = {request.protocol for request in kept.requests}
    await until(lambda: closing.transport is None)
    assert first.transport is not None
    assert await socket_of_a_call("kept", kept) in sockets
    assert await socket_of_a_call("usual", usual) is not closing


async def test_a_redirect_within_the_origin_is_followed(gateway, upstream):
    server = await upstream()

    async def add_slash(request):
        return web.Response(status=307, headers={"location": "/mcp"}) if request.path == "/old" else None

    server.intercept = add_slash
    gw = await gateway({"s": {"url": f"http://127.0.0.1:{server.port}/old"}})
    assert (await (await gw.client()).value("s__echo"))["method"] == "tools/call"


@pytest.mark.parametrize("transport", ["http", "json"])
async def test_a_lost_session_is_replaced_and_each_call_runs_once(gateway, upstream, transport):
    server = await upstream()
    client = await (await gateway({"s": server.entry(transport)})).client()
    for _ in range(3):
        server.sessions.clear()
        answers = await asyncio.gather(*(client.value("s__echo", n=n) for n in range(5)))
        assert [answer["params"]["arguments"] for answer in answers] == [{"n": n} for n in range(5)]
        assert len(await server.latest.seen("echo")) == 5


@pytest.mark.parametrize("transport", ["http", "sse", "ws"])
@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_a_call_cut_off_by_a_restart_is_not_replayed(gateway, upstream, transport, era):
    server = await upstream(era=era)
    gw = await gateway({"s": server.entry(transport)})
    client = await gw.client()
    held = await client.start_call("s__hold")
    await held.next()
    await server.stop()
    await server.start()
    assert "may have run" in text_of((await held.next())["result"])
    await until(lambda: gw.gateway.pool.connections()[0].open_connection)
    assert len(await client.value("s__seen", method="tools/call")) == 1


async def test_sessions_are_reused_and_closed(gateway, upstream):
    server = await upstream()
    gw = await gateway({"s": server.entry()})
    for _ in range(100):
        client = await gw.client("legacy")
        await client.tools()
        await client.call("s__echo")
    assert len(server.sessions) == 1
    await gw.stop()
    assert server.sessions == {}


async def test_a_stream_that_the_server_closes_early_is_resumed(gateway, upstream):
    server = await upstream()
    client = await (await gateway({"s": server.entry()})).client()
    calls = []

    async def in_two_parts(request):
        if request.headers.get("last-event-id") == "e1":
            reply = {"jsonrpc": "2.0", "id": calls[0]["id"], "result": {"content": [], "late": True}}
            return web.Response(
                text=f"id: e2\ndata: {json.dumps(reply)}\n\n", content_type="text/event-stream"
            )
        if request.method == "POST" and (message := await request.json())["method"] == "tools/call":
            calls.append(message)
            return web.Response(text="id: e1\nretry: 1\ndata:\n\n", content_type="text/event-stream")
        return None

    server.intercept = in_two_parts
    assert (await client.call("s__echo"))["late"] is True
    assert len(calls) == 1


async def test_modern_headers_are_computed_from_the_real_tool(gateway, upstream):
    marked = tool("où", {"region": {"type": "string", "x-mcp-header": "Region"}})
    server = await upstream(era="modern", tools=[marked])
    client = await (await gateway({"s": server.entry()})).client("legacy")
    await client.call("call_tool", name="s__ou", arguments={"region": "eu\r\nX: y"})
    [sent] = [r.headers for r in server.requests if r.headers.get("mcp-method") == "tools/call"]
    assert (sent["mcp-name"], sent["mcp-param-region"]) == ("=?base64?b8O5?=", "=?base64?ZXUNClg6IHk=?=")


async def test_a_header_mismatch_lists_again_and_retries(gateway, upstream):
    server = await upstream(era="modern", tools=[tool("q", {"region": {"type": "string"}})])
    client = await (await gateway({"s": server.entry()})).client()
    server.latest.lists["tools"] = [tool("q", {"region": {"type": "string", "x-mcp-header": "Region"}})]

    async def demand_header(request):
        if request.headers["mcp-method"] != "tools/call" or "mcp-param-region" in request.headers:
            return None
        error = {"code": -32020, "message": "Missing header"}
        return web.json_response(
            {"jsonrpc": "2.0", "id": (await request.json())["id"], "error": error}, status=400
        )

    server.intercept = demand_header
    assert (await client.value("s__q", region="eu"))["params"]["arguments"] == {"region": "eu"}


@pytest.mark.parametrize("transport", ["stdio", "http", "json", "sse", "ws"])
async def test_a_message_past_the_limit_fails_its_call_and_says_which_limit(gateway, upstream, transport):
    entry = child() if transport == "stdio" else (await upstream()).entry(transport)
    client = await (await gateway({"s": entry}, limits={"maxUpstreamMessageBytes": 100_000})).client()
    assert len(text_of(await client.call("s__big", size=99_000))) == 99_000
    assert "limits.maxUpstreamMessageBytes" in await client.failure("s__big", size=100_000)
    assert text_of(await client.call("s__big", size=1)) == "x"


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_result_of_33_megabytes_passes_by_default(gateway, upstream, transport):
    entry = child() if transport == "stdio" else (await upstream()).entry(transport)
    client = await (await gateway({"s": entry})).client()
    assert len(text_of(await client.call("s__big", size=33 << 20))) == 33 << 20


@pytest.mark.parametrize(("status", "code"), [(200, -32020), (400, -32020), (400, -32602)])
async def test_a_legacy_servers_error_is_an_answer_however_it_sounds(gateway, upstream, status, code):
    server = await upstream()
    client = await (await gateway({"s": server.entry()})).client("legacy")
    calls, error = [], {"code": code, "message": "The session of your shop has no basket"}

    async def refuse(request):
        if request.method != "POST" or (message := await request.json())["method"] != "tools/call":
            return None
        calls.append(message)
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "error": error}, status=status)

    server.intercept = refuse
    assert await client.error("tools/call", {"name": "s__echo"}) == error
    assert len(calls) == 1


async def test_a_server_that_comes_back_in_the_other_era_gets_a_new_handshake(gateway, upstream):
    server = await upstream(era="modern", capabilities={"tools": {}})
    gw = await gateway({"s": server.entry()})
    client = await gw.client()
    await server.stop()
    server.script["era"] = "legacy"
    await server.start()
    await client.call("s__echo")
    await client.value("s__echo")
    assert gw.gateway.pool.connections()[0].status().revision == "2025-11-25"


async def test_a_long_secret_in_a_refused_handshake_is_blanked_out_before_the_text_is_cut(
    gateway, upstream, caplog
):
    server = await upstream()

    async def quote_the_token(request):
        error = {"code": -32603, "message": f"Bad {request.headers['authorization']}"}
        return web.json_response({"jsonrpc": "2.0", "id": (await request.json())["id"], "error": error})

    server.intercept = quote_the_token
    gw = await gateway({"s": server.entry(headers={"Authorization": "Bearer " + "t0ken" * 300})})
    failure = await (await gw.client()).failure("s__echo")
    assert "refused the handshake: Bad" in failure
    assert "t0ken" not in failure + caplog.text
