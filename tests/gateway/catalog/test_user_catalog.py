"""Prompts, resources and App tools find their server."""

import json

import pytest
from aiohttp import web

from tests.support.clients import APPS, ERAS
from tests.support.scripted import tool
from tests.support.upstreams import child


def resources(*uris):
    return [{"uri": uri, "name": "r", "xResource": 1} for uri in uris]


@pytest.fixture
async def two(gateway):
    one = {
        "name": "one",
        "prompts": [{"name": "re view"}],
        "resources": resources("file:///both", "file:///one"),
        "templates": [{"uriTemplate": "row://{id}", "name": "row"}],
    }
    other = {
        "name": "two",
        "era": "modern",
        "prompts": [{"name": "re view"}],
        "resources": resources("file:///both"),
    }
    return await gateway(
        {"one": child(one), "two": child(other), "bare": child({"capabilities": {"prompts": {}}})}
    )


async def read(client, uri):
    [content] = (await client.result("resources/read", {"uri": uri}))["contents"]
    assert content["uri"] == uri
    return content["text"]


@pytest.mark.parametrize("era", ERAS)
async def test_resources_are_listed_under_their_server_and_read_from_it(two, era):
    client = await two.client(era)
    exposed = resources(
        "toolbooth://one/file:///both", "toolbooth://one/file:///one", "toolbooth://two/file:///both"
    )
    assert (await client.result("resources/list"))["resources"] == exposed
    templates = (await client.result("resources/templates/list"))["resourceTemplates"]
    assert templates == [{"uriTemplate": "toolbooth://one/row://{id}", "name": "row"}]
    assert await read(client, "toolbooth://two/file:///both") == "two file:///both"
    assert await read(client, "toolbooth://one/row://7?a=b#c") == "one row://7?a=b#c"
    assert await read(await two.client(era, "/mcp/servers/two"), "file:///both") == "two file:///both"


async def test_an_original_uri_resolves_only_where_one_server_can_own_it(two):
    client = await two.client()
    assert await read(client, "file:///one") == "one file:///one"
    assert await read(client, "row://7") == "one row://7"
    for uri in ("file:///both", "file:///unlisted"):
        message = (await client.error("resources/read", {"uri": uri}))["message"]
        assert f"toolbooth://one/{uri} or toolbooth://two/{uri}" in message


@pytest.mark.parametrize(("era", "code"), [("legacy", -32002), ("modern", -32602)])
@pytest.mark.parametrize("uri", ["toolbooth://one/missing", "toolbooth://nobody/x", "other://x"])
async def test_a_missing_resource_has_its_eras_code(two, era, code, uri):
    assert (await (await two.client(era)).error("resources/read", {"uri": uri}))["code"] == code


@pytest.mark.parametrize("era", ERAS)
async def test_prompts_and_completions_go_to_their_owner_under_its_own_names(two, era):
    client = await two.client(era)
    assert (await client.result("prompts/list"))["prompts"] == [
        {"name": "one__re_view"},
        {"name": "two__re_view"},
    ]
    got = await client.result("prompts/get", {"name": "two__re_view", "arguments": {"a": "1"}})
    link = got["messages"][0]["content"]
    assert link["uri"] == "toolbooth://two/note://1"
    assert json.loads(link["name"]).items() >= {"name": "re view", "arguments": {"a": "1"}}.items()
    assert (await client.error("prompts/get", {"name": "re view"}))["code"] == -32602

    async def completed(**ref):
        result = await client.result(
            "completion/complete", {"ref": ref, "argument": {"name": "a", "value": ""}}
        )
        return [json.loads(value) for value in result["completion"]["values"]]

    assert await completed(type="ref/prompt", name="one__re_view") == [
        {"type": "ref/prompt", "name": "re view"}
    ]
    template = await completed(type="ref/resource", uri="toolbooth://one/row://{id}")
    assert template == [{"type": "ref/resource", "uri": "row://{id}"}]
    assert await completed(type="ref/resource", uri="toolbooth://bare/x://{y}") == []


def app(name, uri):
    meta = {"ui": {"resourceUri": uri, "entrypoints": ["x"]}, "ui/resourceUri": uri}
    tools = [tool(f"show_{name}", _meta=meta), tool("refresh", _meta={"ui": {"visibility": ["app"]}})]
    tools += [tool(f"poll_{name}", _meta={"ui": {"visibility": ["app"]}}), tool(f"plain_{name}")]
    return child(
        {"name": name, "tools": [*tools, tool(f"chat_{name}", _meta={"ui": {"visibility": ["model"]}})]}
    )


@pytest.fixture
async def apps(gateway):
    return await gateway(
        {"d": app("d", "ui://d/main"), "e": app("e", "ui://d/other"), "f": child({"tools": [tool("x")]})}
    )


@pytest.mark.parametrize("era", ERAS)
async def test_app_tools_are_listed_whole_for_hosts_that_show_them(apps, era):
    client = await apps.client(era, capabilities=APPS)
    listed = await client.tools()
    assert listed["d__show_d"]["_meta"] == {
        "ui": {"resourceUri": "ui://d/d/main", "entrypoints": ["x"], "visibility": ["model"]},
        "ui/resourceUri": "ui://d/d/main",
        "anthropic/alwaysLoad": True,
    }
    bare = {
        name for name, t in listed.items() if "__" not in name and t["_meta"]["ui"]["visibility"] == ["app"]
    }
    assert bare == {f"{verb}_{server}" for verb in ("show", "poll", "plain") for server in "de"}
    assert listed["call_tool"]["_meta"]["ui"] == {"visibility": ["model"]}
    assert (await client.search(names=["d__show_d"]))["tools"][0]["callWith"] == "d__show_d"


async def test_views_see_only_the_bare_names_of_servers_with_apps(gateway):
    view = tool("show", _meta={"ui": {"resourceUri": "ui://a/main", "visibility": ["app", "model"]}})
    posing = [tool(name) for name in ("a__own", "call_tool", "other__x", "later__x", "later__connect")]
    servers = {
        "a": child({"tools": [view, tool("poll", _meta={"ui": {"visibility": ["app"]}}), *posing]}),
        "other": child({"tools": [tool("x", _meta={"ui": {"visibility": ["app", "model"]}})]}),
        "pinned": child({"tools": [tool("x")]}, alwaysLoad=True),
        "later": child(env={"TOKEN": "${user:TOKEN}"}),
    }
    gw = await gateway(servers, maxResultTokens=10_000)

    async def for_views(path):
        listed = await (await gw.client(path=path, capabilities=APPS)).tools()
        visibility = {
            name: each.get("_meta", {}).get("ui", {}).get("visibility") for name, each in listed.items()
        }
        return {name for name, to in visibility.items() if to != ["model"]}

    assert await for_views("/mcp") == {"show", "poll", "a__own"}
    for path in ("/mcp/names", "/mcp/full"):
        assert await for_views(path) == {"show", "poll", "a__own", "call_tool"}
        client = await gw.client(path=path, capabilities=APPS)
        assert (await client.value("call_tool", name="other__x"))["params"]["name"] == "call_tool"  # a's own
    assert len(await for_views("/mcp/servers/a")) == 7


@pytest.mark.parametrize("path", ["/mcp", "/mcp/servers/a"])
async def test_a_domain_that_claude_derives_from_the_url_is_left_out(gateway, upstream, path):
    kept = {"resourceUri": "ui://main", "csp": {"connectDomains": ["https://x.claudemcpcontent.com"]}}
    others = ["app.oaiusercontent.com", "notclaudemcpcontent.com", 5]
    domains = ["0a1b.claudemcpcontent.com", "https://0A.ClaudeMcpContent.com/", *others]
    entries = [
        {**tool(f"t{n}"), "uri": f"ui://{n}", "uriTemplate": f"ui://{n}/{{x}}", "text": ""}
        | {"_meta": {"ui": {**kept, "domain": domain}, "x": 1}}
        for n, domain in enumerate(domains)
    ]
    server = await upstream(tools=entries, resources=entries, templates=entries)

    async def answer_reads(request):
        if request.method == "POST" and (message := await request.json()).get("method") == "resources/read":
            return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": {"contents": entries}})
        return None

    server.intercept = answer_reads
    client = await (await gateway({"a": server.entry()})).client(path=path, capabilities=APPS)
    for method, member in [
        ("tools/list", "tools"),
        ("resources/list", "resources"),
        ("resources/templates/list", "resourceTemplates"),
        ("resources/read", "contents"),
    ]:
        listed = (await client.result(method, {"uri": "ui://0"}))[member]
        metas = [each["_meta"] for each in listed if "x" in each["_meta"]]
        assert [meta["ui"].get("domain", "gone") for meta in metas] == ["gone", "gone", *others], method
        assert all(meta["ui"]["csp"] == kept["csp"] for meta in metas)


async def test_app_only_tools_are_kept_from_the_model(apps):
    client = await apps.client()
    for path in ("/mcp", "/mcp/names", "/mcp/full", "/mcp/servers/d"):
        assert "poll_d" not in str(await (await apps.client(path=path)).tools())
    for arguments in ({"query": "poll_d"}, {"server": "d"}, {"names": ["d__poll_d"]}):
        assert "d__poll_d" not in [found["name"] for found in (await client.search(**arguments))["tools"]]
    assert "Unknown tool" in await client.failure("call_tool", name="d__poll_d")


async def test_a_view_is_read_by_its_exposed_or_its_original_uri(apps):
    client = await apps.client()
    assert await read(client, "ui://e/d/other") == "e ui://d/other"
    assert await read(client, "ui://d/d/main") == await read(client, "ui://d/main") == "d ui://d/main"
    assert await read(client, "ui://d/other") == "e ui://d/other"


async def test_a_view_calls_by_bare_name_unless_that_is_ambiguous(apps):
    client = await apps.client(capabilities=APPS)
    assert (await client.value("poll_e"))["params"]["name"] == "poll_e"
    ambiguous = (await client.error("tools/call", {"name": "refresh"}))["message"]
    assert "d__refresh or e__refresh" in ambiguous
    assert (await (await apps.client(path="/mcp/servers/d")).value("refresh"))["params"]["name"] == "refresh"
    for not_for_views in ("chat_d", "x"):
        assert "Unknown tool" in (await client.error("tools/call", {"name": not_for_views}))["message"]


async def test_the_dashboard_leaves_an_unlisted_uri_to_the_only_other_server(gateway):
    client = await (await gateway({"s": child()}, dashboard={"enabled": True})).client()
    assert (await client.result("resources/read", {"uri": "other://1"}))["contents"]
