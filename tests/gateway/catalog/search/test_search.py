import json

import pytest

from tests.support.clients import ERAS, text_of
from tests.support.scripted import tool
from tests.support.upstreams import child


def described(name, description, **more):
    return {**tool(name, {"q": {"type": "string"}}, **more), "description": description}


SERVERS = {
    "code": child(
        {
            "tools": [
                described("create_issue", "Open a new issue in a repository"),
                described("search", "Search source code", annotations={"readOnlyHint": True}),
            ]
        }
    ),
    "web": child(
        {"tools": [described("search", "Search the web"), described("forecast", "Get the weather")]}
    ),
}


def names(found):
    return [hit["name"] for hit in found["tools"]]


@pytest.fixture
async def client(gateway):
    return await (await gateway(SERVERS)).client()


@pytest.mark.parametrize("era", ERAS)
async def test_a_search_returns_definitions_as_one_block_of_compact_json(gateway, era):
    result = await (await (await gateway(SERVERS)).client(era)).call(
        "search_tools", query="source code", limit=1
    )
    assert "structuredContent" not in result
    [block] = result["content"]
    found = json.loads(block["text"])
    assert block["text"] == json.dumps(found, separators=(",", ":"))
    schema = {"type": "object", "properties": {"q": {"type": "string"}}}
    hit = {"name": "code__search", "description": "Search source code", "inputSchema": schema}
    assert found["tools"] == [{**hit, "callWith": "call_read_tool"}]
    assert found["note"].startswith("Keyword search only")


async def test_the_real_model_finds_by_meaning_what_keywords_cannot(gateway):
    gw = await gateway(SERVERS)
    client = await gw.client()
    assert "No tool matches" in (await client.search(query="will it rain tomorrow"))["note"]
    gw.reload(SERVERS, toolSearch={"model": None})
    await gw.gateway.search.settled()
    if gw.gateway.search.mode == "keyword":
        pytest.skip("the embedding model cannot be downloaded")
    found = await client.search(query="will it rain tomorrow")
    assert (names(found)[0], found.get("note")) == ("web__forecast", None)
    assert (await (await gw.http.get(f"{gw.url}/readyz")).json())["search"] == "hybrid"


async def test_a_model_that_cannot_be_had_leaves_keywords_answering(gateway, tmp_path):
    gw = await gateway(SERVERS, toolSearch={"model": str(tmp_path / "no-model-here")})
    await gw.gateway.search.settled()
    found = await (await gw.client()).search(query="weather")
    assert names(found) == ["web__forecast"]
    assert found["note"].startswith("Keyword search only")


async def test_names_fetch_and_server_narrows_or_browses(client):
    found = await client.search(names=["web__forecast", "code__creat_issue", "search"])
    assert names(found) == ["web__forecast", "code__search", "web__search"]
    assert "Unknown tool 'code__creat_issue'. Did you mean: code__create_issue" in found["note"]
    many = (await client.search(names=[f"code__create_issue{n}" for n in range(6)]))["note"]
    assert (many.count("Did you mean"), "Also unknown: 'code__create_issue5'" in many) == (5, True)
    assert names(await client.search(query="search", server="web")) == ["web__search"]
    assert names(await client.search(server="web")) == ["web__forecast", "web__search"]
    assert names(await client.search(query="web__search"))[0] == "web__search"
    assert "code (2), web (2)" in (await client.search())["note"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"query": "weather", "limit": "1", "server": None, "names": ""},
        {"names": "web__forecast", "wait_for_previous": True},
        {"names": '["web__forecast"]'},
    ],
)
async def test_it_forgives_how_models_write_its_arguments(client, arguments):
    assert names(await client.search(**arguments)) == ["web__forecast"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"q": "weather"}, "'q' was unexpected"),
        ({"server": "wbe"}, "try web"),
        ({"limit": 0}, "minimum of 1"),
    ],
)
async def test_what_it_cannot_read_is_refused_with_its_schema(client, arguments, cause):
    failure = await client.failure("search_tools", **arguments)
    assert cause in failure
    assert '"query":{"type":"string"' in failure


async def test_hits_past_the_budget_come_as_summaries_and_names_fetches_them_whole(gateway):
    tools = [described(f"report_{n}", "Make a report. " + "Details. " * 200) for n in range(6)]
    client = await (await gateway({"s": child({"tools": tools, "instructions": "Read me. " * 500})})).client()
    text = text_of(await client.call("search_tools", query="report"))
    hits = json.loads(text)["tools"]
    assert len(text.encode()) <= 7000
    assert ["inputSchema" in hit for hit in hits] == [True, True, False, False, False]
    assert hits[-1]["description"] == "Make a report."
    whole = await client.search(names=[hit["name"] for hit in hits])
    assert {hit["description"] for hit in whole["tools"]} == {tools[0]["description"]}
    assert (await client.search(server="s"))["note"].count("Read me.") == 500


async def test_a_tail_names_the_next_tools_up_to_twenty_whether_they_fit_or_not(gateway):
    tools = [described(f"report_{n}", "Make a report") for n in range(8)]
    tools += [described(f"other_{n}", "Something else") for n in range(20)]
    servers = {**SERVERS, "s": child({"tools": tools})}
    gw = await gateway(servers, team=True, access={"*": {"allow": ["*"], "deny": ["s__report_7"]}})
    client = await gw.client(user="ann")
    found = await client.search(query="report")
    assert (len(names(found)), found["more"][:2]) == (5, ["s__report_5", "s__report_6"])
    assert len({*names(found), *found["more"]} - {"s__report_7"}) == 20
    nothing = await client.search(query="sonata")
    assert (nothing["tools"], len(nothing["more"]), "No tool matches" in nothing["note"]) == ([], 20, True)
    assert (await client.search(query="search", server="web"))["more"] == ["web__forecast"]
    assert "s__report_5" not in (await client.search(query="report", names=["s__report_5"]))["more"]
    for arguments in ({"query": "report something", "limit": 20}, {"server": "s"}, {"names": ["search"]}):
        assert "more" not in await client.search(**arguments)


async def test_a_query_gives_lean_hits_and_a_large_stray_one_as_a_summary(gateway):
    schema = {"$schema": "x", "type": "object", "properties": {"zone": {"title": "Zone", "type": "string"}}}
    zones = {"type": "object", "properties": {"zone": {"enum": [f"Zone/{n}" for n in range(400)]}}}
    tools = [
        {"name": "get_time", "description": "Get the time.\n        Now.", "inputSchema": schema},
        {"name": "convert", "description": "Convert a time. Between zones.", "inputSchema": zones},
    ]
    client = await (await gateway({"s": child({"tools": tools})})).client()
    found = await client.search(query="get time")
    best, stray = found["tools"]
    assert best["description"] == "Get the time.\nNow."
    assert best["inputSchema"] == {"type": "object", "properties": {"zone": {"type": "string"}}}
    assert stray == {"name": "s__convert", "description": "Convert a time.", "callWith": "call_tool"}
    assert "get them whole with `names`" in found["note"]
    assert (await client.search(query="convert"))["tools"][0]["inputSchema"] == zones
    whole = (await client.search(names=["get_time", "convert"]))["tools"]
    assert [(t["description"], t["inputSchema"]) for t in whole] == [
        (t["description"], t["inputSchema"]) for t in tools
    ]


async def test_browsing_gives_the_most_used_tools_whole(gateway):
    tools = [described(f"report_{n}", "Details. " * 300) for n in range(6)]
    client = await (await gateway({"s": child({"tools": tools})})).client()
    for name in ("s__report_5", "s__report_5", "s__report_3"):
        await client.call(name)
    hits = (await client.search(server="s"))["tools"]
    assert ["inputSchema" in hit for hit in hits] == [False, False, False, True, False, True]
    assert names(await client.search(server="s", limit=1)) == ["s__report_5"]


async def test_browsing_gives_definitions_even_where_the_summaries_fill_the_budget(gateway):
    tools = [described(f"report_{n}", "Details " * 100) for n in range(100, 200)]
    client = await (await gateway({"s": child({"tools": tools})})).client()
    await client.call("s__report_199")
    hits = (await client.search(server="s"))["tools"]
    assert (len(hits), "inputSchema" in hits[-1], "inputSchema" in hits[-2]) == (100, True, False)


async def test_on_the_names_route_a_tool_is_called_by_its_name(gateway):
    client = await (await gateway(SERVERS)).client(path="/mcp/names")
    assert (await client.search(query="weather"))["tools"][0]["callWith"] == "web__forecast"
    assert (await client.error("tools/call", {"name": "call_tool", "arguments": {"name": "web__search"}}))[
        "code"
    ] == -32602


async def test_a_server_that_never_started_is_not_mistaken_for_one_without_the_tool(gateway):
    client = await (await gateway({**SERVERS, "db": {"command": "false"}})).client()
    assert "because they are down or starting: db" in (await client.search(query="sql"))["note"]
    assert "exited with status 1" in (await client.search(server="db"))["note"]
