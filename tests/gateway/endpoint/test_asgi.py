"""Bad requests get the specified refusal."""

import json
from functools import cache

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gateway.endpoint.hosts import is_our_host, is_our_origin
from tests.support.clients import ERAS, text_of
from tests.support.scripted import P
from tests.support.upstreams import child

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture
async def client(gateway):
    return await (await gateway({}, limits={"maxRequestBytes": 300_000})).client("legacy")


async def test_malformed_messages(client):
    for body, code in [
        (b"", -32700),
        (b'{"jsonrpc":', -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"n":NaN}}', -32700),
        (b'{"jsonrpc":"2.0","id":' + b"9" * 5000 + b',"method":"ping"}', -32700),
        (b"[" * 100_000 + b"]" * 100_000, -32600),
        (json.dumps(PING)[:-1] + ',"params":' + '{"a":' * 100 + "1" + "}" * 101, -32600),
        ([PING], -32600),
        ("7", -32600),
        ({**PING, "jsonrpc": "1.0"}, -32600),
        ({**PING, "method": 5}, -32600),
        ({"jsonrpc": "2.0", "id": 1}, -32600),
        *(({**PING, "id": bad}, -32600) for bad in (None, True, 1.5, {}, "x" * 300)),
        ({**PING, "params": []}, -32602),
        ({**PING, "params": {"_meta": 5}}, -32602),
    ]:
        response = await client.post(body)
        assert (response.status, (await response.next())["error"]["code"]) == (400, code), str(body)[:80]
    assert (await client.post(b"\xef\xbb\xbf" + json.dumps(PING).encode())).status == 200


KEYS = "name uri arguments ref type cursor level requestState inputResponses notifications requestId _meta"
KEYS += (
    " protocolVersion capabilities clientInfo progressToken resourceSubscriptions query names server limit"
)
WORDS = [
    "s__echo",
    "call_tool",
    "search_tools",
    "ref/prompt",
    "ref/resource",
    "toolbooth://s/x",
    "s",
    "",
    "{}",
]
odd_values = st.recursive(
    st.sampled_from([None, True, -1, 10**30, 1.5, *WORDS]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)
METHODS = "initialize tools/list tools/call prompts/get resources/read completion/complete logging/setLevel"
METHODS += " resources/subscribe resources/unsubscribe notifications/cancelled notifications/progress"


@cache
def odd_requests():
    collected = []

    @settings(max_examples=400, suppress_health_check=list(HealthCheck))
    @given(
        st.sampled_from(METHODS.split()),
        st.dictionaries(st.sampled_from(KEYS.split()), odd_values, max_size=5),
    )
    def collect(method, params):
        collected.append((method, params))
        collected.extend(("tools/call", {"name": name, "arguments": params}) for name in WORDS[:3])

    collect()
    return collected


@pytest.mark.parametrize("era", ERAS)
async def test_no_shape_of_params_is_an_internal_error(gateway, era):
    client = await (await gateway({"s": child()})).client(era)
    for method, params in odd_requests():
        if not isinstance(params.get("_meta", {}), dict):
            del params["_meta"]
        if method.startswith("notifications/"):
            await client.notify(method, params)
        else:
            assert (await client.reply(method, params)).get("error", {}).get("code") != -32603, (
                method,
                params,
            )


async def test_a_request_past_the_size_limit_is_refused_however_it_is_sent(client):
    async def chunks():
        for _ in range(40):
            yield b" " * 10_000

    for body in (b" " * 300_001, chunks()):
        response = await client.http.post(client.url, data=body, headers={"content-type": "application/json"})
        assert (response.status, "limits.maxRequestBytes" in await response.text()) == (413, True)


async def test_other_verbs_and_content_types(client):
    assert (await client.post(PING, {"content-type": "text/plain"})).status == 415
    assert (await client.http.delete(client.url, headers=client.headers)).status == 405
    assert (await client.http.get(client.url)).status == 405
    assert (await client.http.post(client.url + "/other", json=PING)).status == 404
    assert (await client.error("tools/list", {"cursor": "x"}))["code"] == -32602
    assert (await client.error("no/such"))["code"] == -32601


@pytest.mark.parametrize("era", ERAS)
async def test_empty_and_null_params_are_read_as_absent(gateway, era):
    gw = await gateway({"s": child()})
    client = await gw.client(era, "/mcp/servers/s", {"sampling": None})
    for method in ("tools/list", "prompts/list", "resources/list", "resources/templates/list"):
        for cursor in ("", None):
            assert await client.result(method, {"cursor": cursor}) == await client.result(method)
    empty = {"arguments": None, "inputResponses": None, "requestState": "", "other": None}
    echoed = json.loads(text_of(await client.result("tools/call", {"name": "echo", **empty})))
    assert echoed["params"] == {"name": "echo", "other": None}
    [answer] = await client.value("ask", questions=[{"method": "sampling/createMessage", "params": {}}])
    assert "error" in answer


async def test_empty_headers_and_null_members_are_read_as_absent(gateway):
    client = await (await gateway({"s": child()})).client("legacy", capabilities={"roots": {}})
    for name in ("mcp-session-id", "mcp-protocol-version", "accept"):
        assert await client.result("ping", headers={name: ""}) == {}
    assert (await client.http.get(client.url, headers={"mcp-session-id": ""})).status == 405
    nulls = dict.fromkeys(("id", "method", "params", "result", "error")) | {"jsonrpc": "2.0"}
    assert (await client.post(nulls | {"method": "notifications/initialized"})).status == 202
    for outcome in ({"result": {"roots": []}}, {"error": {"code": 1, "message": "No"}}):
        response = await client.start_call("s__ask", questions=[{"method": "roots/list"}])
        assert (await client.post(nulls | {"id": (await response.next())["id"]} | outcome)).status == 202
        assert json.loads(text_of((await response.next())["result"])) == [outcome]


async def test_the_modern_envelope_is_checked(gateway):
    client = await (await gateway({})).client()
    future = {"_meta": {P + "protocolVersion": "2099-01-01"}}
    for method, params, headers, status, code in [
        ("tools/list", {}, {"mcp-method": "tools/call"}, 400, -32020),
        ("tools/list", {}, {"mcp-protocol-version": None}, 400, -32020),
        ("tools/call", {"name": "call_tool"}, {"mcp-name": "call_read_tool"}, 400, -32020),
        ("tools/list", future, {"mcp-protocol-version": "2099-01-01"}, 400, -32022),
        ("tools/list", {"_meta": {P + "clientCapabilities": 5}}, {}, 400, -32602),
        ("tools/list", {"_meta": {P + "logLevel": []}}, {}, 400, -32602),
        ("ping", {}, {}, 404, -32601),
    ]:
        response = await client.start(method, params, headers)
        reply = await response.next()
        assert (response.status, reply["error"]["code"], reply["id"]) == (status, code, response.id)
    twice = [("mcp-name", "call_read_tool"), ("mcp-name", "call_tool")]
    assert (await client.http.post(client.url, json=PING, headers=twice)).status == 400
    listed = await client.result("tools/list")
    assert (listed["ttlMs"], listed["cacheScope"]) == (0, "private")


@pytest.mark.parametrize("path", ["/mcp", "/mcp/servers/x", "/api/status"])
async def test_foreign_hosts_and_origins_are_refused_on_every_route(gateway, path):
    gw = await gateway({})
    assert (await gw.http.get(gw.url + path, headers={"host": "evil.example"})).status == 421
    assert (await gw.http.get(gw.url + path, headers={"origin": "http://evil.example"})).status == 403


def test_which_hosts_and_origins_are_ours():
    public = "https://mcp.example.com/team"
    for host in ("localhost", "LOCALHOST:1", "127.0.0.1:8765", "[::1]:80", "mcp.example.com"):
        assert is_our_host(host, public)
    for host in (
        "",
        "localhost.evil.example",
        "127.0.0.1@evil.example",
        "evil.example/@localhost",
        "0.0.0.0",
    ):
        assert not is_our_host(host, public)
    for origin in ("http://localhost:6274", "https://mcp.example.com", "https://mcp.example.com:443"):
        assert is_our_origin(origin, public)
    for origin in ("null", "file://", "http://mcp.example.com", "https://mcp.example.com:8443", "http://"):
        assert not is_our_origin(origin, public)
