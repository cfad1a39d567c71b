"""How a call is resolved, authorized and recorded."""

import json

import pytest

from tests.support.clients import ERAS
from tests.support.guarded import post_form
from tests.support.scripted import tool
from tests.support.upstreams import child

QUERY = tool("query", {"n": {"type": "integer"}}, annotations={"readOnlyHint": True})
QUERY["inputSchema"]["required"] = ["n"]
DB = {"tools": [QUERY, tool("drop_table"), tool("list_tables"), tool("purge_all"), tool("seen")]}


@pytest.fixture
async def gw(gateway):
    return await gateway({"db": child(DB, denyTools=["purge_*"], readOnlyTools=["list_*"])})


async def calls_upstream(client):
    return [call["params"]["name"] for call in await client.value("db__seen", method="tools/call")][:-1]


async def test_what_the_server_may_accept_reaches_it_unchanged(gateway):
    properties = {
        "type": {"enum": ["png", "jpeg"], "default": "png"},
        "page": {"type": "integer", "default": None},
        "text": {"type": "string", "pattern": "^(?:(?!<script).)*$"},
    }
    shoot = tool("shoot", properties)
    shoot["inputSchema"]["required"] = ["type", "text"]
    client = await (await gateway({"s": child({"tools": [shoot]})})).client("modern")
    given = {"page": None, "text": "x" * 120_000}

    assert (await client.value("call_tool", name="s__shoot", arguments=given))["params"]["arguments"] == given
    assert '"text" is a required property' in await client.failure("call_tool", name="s__shoot")


@pytest.mark.parametrize("era", ERAS)
async def test_calls_forgive_what_models_do(gw, era):
    client = await gw.client(era)
    for envelope in (
        {"arguments": '{"n": 1}'},
        {"n": 1},
        {"arguments": {"n": "1"}, "wait_for_previous": True},
    ):
        assert (await client.value("call_read_tool", name="db__query", **envelope))["params"][
            "arguments"
        ] == {"n": 1}
    stub = await gw.client(era, "/mcp/names")
    assert (await stub.value("db__query", n="1"))["params"]["arguments"] == {"n": 1}


@pytest.mark.parametrize("envelope", [{}, {"arguments": {"n": "many"}}, {"arguments": "{n: 1"}])
async def test_bad_arguments_return_the_real_schema_and_run_nothing(gw, envelope):
    client = await gw.client()
    failure = await client.failure("call_tool", name="db__query", **envelope)
    assert json.loads(failure.partition("Its inputSchema: ")[2]) == QUERY["inputSchema"]
    assert await calls_upstream(client) == []


async def test_on_its_own_route_a_server_judges_its_own_arguments(gw):
    client = await gw.client(path="/mcp/servers/db")
    assert (await client.value("query", n="many"))["params"]["arguments"] == {"n": "many"}


@pytest.mark.parametrize(
    "wrong", ["db__drop_tabel", "drop_table", "db.drop_table", "sql__drop_table", "db__table_drop"]
)
async def test_a_wrong_name_returns_the_nearest_names(gw, wrong):
    client = await gw.client()
    assert "Did you mean: db__drop_table" in await client.failure("call_tool", name=wrong)
    error = await client.error("tools/call", {"name": wrong})
    assert (error["code"], "Did you mean: db__drop_table" in error["message"]) == (-32602, True)
    assert await calls_upstream(client) == []


async def test_a_write_through_the_read_tool_is_refused(gw):
    client = await gw.client()
    assert "Use call_tool" in await client.failure("call_read_tool", name="db__drop_table")
    assert "Unknown tool" in await client.failure(
        "call_read_tool", name="call_tool", arguments={"name": "db__drop_table"}
    )
    assert 'needs "name"' in await client.failure("call_read_tool", tool="db__query")
    await client.value("call_read_tool", name="db__list_tables")
    assert await calls_upstream(client) == ["list_tables"]


@pytest.mark.parametrize(
    "hiding", [{"denyTools": ["purge_*"]}, {"allowTools": ["drop_*", "list_*", "query", "seen"]}]
)
async def test_a_filtered_tool_cannot_be_told_from_one_that_does_not_exist(gateway, hiding):
    without = {"tools": [t for t in DB["tools"] if t["name"] != "purge_all"]}

    async def observed(gw):
        seen = []
        for path in ("/mcp", "/mcp/names", "/mcp/full", "/mcp/servers/db"):
            client = await gw.client(path=path)
            seen.append(await client.tools())
            for name, arguments in [
                ("db__purge_all", {}),
                ("purge_all", {}),
                ("db__purge_al", {}),
                ("call_tool", {"name": "db__purge_all"}),
                ("call_read_tool", {"name": "db__purge_all"}),
                ("search_tools", {"query": "purge all", "names": ["db__purge_all"]}),
                ("search_tools", {"server": "db"}),
                ("search_tools", {}),
            ]:
                seen.append(await client.reply("tools/call", {"name": name, "arguments": arguments}))
        return seen

    filtered, absent = (
        await gateway({"db": child(DB, **hiding)}),
        await gateway({"db": child(without)}, folder="b"),
    )
    assert await observed(filtered) == await observed(absent)
    assert await calls_upstream(await filtered.client()) == []


async def test_the_connect_stand_in_does_not_reveal_a_hidden_tool_of_its_name(gateway, visit):
    async def observed(names, folder):
        entry = child({"tools": list(map(tool, names))}, env={"T": "${user:T}"}, denyTools=["connect"])
        gw = await gateway({"s": entry}, folder=folder)
        await post_form(*await visit(gw), **{"secret.T": "mine"})
        return [
            await (await gw.client(path=path)).reply("tools/call", {"name": name})
            for path, name in [("/mcp/full", "s__connect"), ("/mcp/servers/s", "connect")]
        ]

    assert await observed(["query", "connect"], "hidden") == await observed(["query"], "absent")


async def test_two_servers_with_the_same_tool_each_get_their_own_calls(gateway):
    servers = {name: child({"tools": [tool("process")]}, env={"WHO": name}) for name in ("a", "a__b", "a.b")}
    client = await (await gateway(servers)).client(path="/mcp/full")
    assert {(await client.value(name))["env"]["WHO"] for name in await client.tools()} == set(servers)


async def test_every_call_is_recorded_under_its_real_name(gateway):
    script = {**DB, "results": {"drop_table": '{"content":[],"isError":true}'}}
    gw = await gateway({"db": child(script, denyTools=["purge_*"]), "down": {"command": "false"}}, team=True)
    client = await gw.client(user="ann", name="cursor")
    for name in ("db__list_tables", "db__drop_table", "db__query", "db__purge_all", "db__nope", "down__x"):
        await client.call("call_tool", name=name)
    assert [(r["server"], r["target"], r["outcome"]) for r in await gw.audit()] == [
        ("db", "list_tables", "ok"),
        ("db", "drop_table", "error"),
        ("db", "query", "invalid"),
        ("db", "purge_all", "refused"),
        ("db", None, "invalid"),
        ("down", None, "unavailable"),
    ]
    assert {(r["user"], r["client"], r["action"]) for r in await gw.audit()} == {
        ("ann", "cursor", "tools/call")
    }


async def test_a_subscription_is_recorded_without_a_result(gateway):
    gw = await gateway({"s": child()}, audit={"storeResults": True})
    await (await gw.client("legacy")).result("resources/subscribe", {"uri": "toolbooth://s/r://1"})
    [row] = await gw.audit(action="resources/subscribe")
    assert (row["outcome"], row["result_bytes"], row["result"]) == ("ok", None, None)


async def test_param_headers_must_agree_with_the_body(gateway):
    marked = tool("q", {"region": {"type": "string", "x-mcp-header": "Region"}})
    client = await (await gateway({"s": child({"tools": [marked]})})).client(path="/mcp/full")
    params = {"name": "s__q", "arguments": {"region": "eu"}}
    for header, status in (("eu", 200), ("us", 400), (None, 400)):
        assert (await client.start("tools/call", params, {"mcp-param-region": header})).status == status
    client.headers["origin"] = "http://localhost:6274"  # a web page may leave them out
    for header, status in (("eu", 200), ("us", 400), (None, 200)):
        assert (await client.start("tools/call", params, {"mcp-param-region": header})).status == status


async def test_a_tool_that_needs_tasks_says_why_it_cannot_run(gateway):
    gw = await gateway({"s": child({"tools": [tool("slow", execution={"taskSupport": "required"})]})})
    assert "the gateway relays no tasks" in await (await gw.client()).failure("s__slow")
