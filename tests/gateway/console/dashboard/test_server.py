import json

import pytest
from mcp import Client

from gateway.console.dashboard import dashboard_server
from tests.gateway.console.dashboard.test_markdown import markup_in
from tests.support.clients import APPS, ERAS, text_of
from tests.support.dashboards import HOSTILE, ON, hostile_server, report, wiki
from tests.support.upstreams import child

REPORTS = ("health", "usage", "logs", "catalog", "savings")


@pytest.mark.parametrize("era", ERAS)
async def test_it_is_deferred_but_for_its_app_tools(gateway, era):
    gw = await gateway({}, toolSearch={"inlineBudget": 100_000}, **ON)
    plain, showing = await gw.client(era), await gw.client(era, capabilities=APPS)

    listed = await plain.tools()
    assert [name for name in listed if "dashboard" in name] == []
    assert "health" in listed["call_read_tool"]["description"]
    assert "toolbooth_refresh" not in json.dumps(listed)
    listed = await showing.tools()
    for_model = [
        n for n, t in listed.items() if "dashboard" in n and "model" in t["_meta"]["ui"]["visibility"]
    ]
    assert for_model == ["dashboard__overview", "dashboard__visualize"]
    assert listed["toolbooth_refresh"]["_meta"]["ui"]["visibility"] == ["app"]

    uri = listed["dashboard__overview"]["_meta"]["ui"]["resourceUri"]
    [page] = (await showing.result("resources/read", {"uri": uri}))["contents"]
    assert page["mimeType"] == "text/html;profile=mcp-app"
    assert "csp" not in page["_meta"]["ui"]
    assert (await showing.call("dashboard__overview"))["structuredContent"]["view"] == "overview"
    without_app = await plain.call("call_read_tool", name="dashboard__overview")
    assert "structuredContent" not in without_app
    assert "| dashboard | ✓ up" in text_of(without_app)


async def test_a_reload_switches_it_and_a_configured_server_of_its_name_wins(gateway):
    gw = await gateway({})
    client = await gw.client(path="/mcp/full")
    assert await client.tools() == {}
    gw.reload({}, **ON)
    assert "ready" in text_of(await client.call("dashboard__health"))
    gw.reload({"dashboard": wiki()}, **ON)
    await gw.listed()
    assert set(await client.tools()) == {"dashboard__fail", "dashboard__find", "dashboard__purge"}


async def test_access_rules_apply_to_it(gateway):
    access = {"ops": {"allow": ["dashboard__health"], "readOnly": True}}
    gw = await gateway({}, team=True, access=access, **ON)
    gw.key("ann", ["ops"])
    assert set(await (await gw.client(path="/mcp/full", user="ann")).tools()) == {"dashboard__health"}
    assert await (await gw.client(path="/mcp/full", user="bob")).tools() == {}


async def test_it_refuses_without_a_caller_from_the_adapter(gateway):
    gw = await gateway({}, **ON)
    async with Client(dashboard_server(gw.gateway.reports)) as client:
        for tool in (await client.list_tools()).tools:
            arguments = {"rows": []} if tool.name == "visualize" else {}
            result = await client.call_tool(tool.name, arguments, meta={"user": "(local)"})
            assert result.is_error
            assert "only a person whom the gateway has let in" in result.content[0].text


async def test_with_no_data_each_report_says_so(gateway):
    client = await (await gateway({}, **ON)).client()
    said = {name: text_of(await client.call(f"dashboard__{name}")) for name in REPORTS}
    assert "Needs attention" not in said["health"]
    assert "no calls" in said["usage"]
    assert "0 errors · ! 0 warnings · ✓ 0 other" in said["logs"]
    assert "None since the gateway started" in said["catalog"]
    assert "nothing saved yet" in said["savings"]
    for name in REPORTS:
        result = await client.call(f"dashboard__{name}", format="json")
        assert json.loads(text_of(result)) == result["structuredContent"]


async def test_markdown_has_bars_trends_and_says_what_it_cut(gateway):
    gw = await gateway({"wiki": wiki(), "own": child(env={"T": "${user:T}"})}, **ON)
    client = await gw.client()
    for name in ("find", "find", "fail"):
        await client.call(f"wiki__{name}")

    usage = text_of(await client.call("dashboard__usage", by="tool", limit=1))
    assert "## Usage by tool (top 1 of 2)" in usage
    assert "3 calls (↑ new), 33.3% errors" in usage
    assert "| wiki__find | 2 ██████████ |" in usage
    assert "▁█ | ↑ new |" in usage
    logs = text_of(await client.call("dashboard__logs", limit=1))
    assert logs.index("✗ 1 error") < logs.index("wiki__fail") < logs.index("Other events (latest 1 of 2)")
    catalog = text_of(await client.call("dashboard__catalog", server="wiki", limit=2))
    assert "wiki (3 tools)\n├─ fail  The fail tool\n├─ find  The find tool\n└─ … (first 2 of 3)" in catalog
    attention = text_of(await client.call("dashboard__health")).partition("### Needs attention")[2]
    assert (
        f"own: You have not connected it yet.\n  Next: Open its connect page. <{gw.url}/connect/own"
        in attention
    )


async def test_hostile_names_and_descriptions_stay_text(gateway):
    gw = await gateway({}, **ON)
    gw.reload({HOSTILE: hostile_server()}, **ON)
    await gw.listed()
    client = await gw.client(path="/mcp/full", name=HOSTILE)
    await client.call(next(name for name in await client.tools() if "dashboard" not in name))

    asked = [("health", {}), ("usage", {"by": "tool"}), ("logs", {}), ("catalog", {}), ("overview", {})]
    asked.append(("visualize", {"rows": [{HOSTILE: HOSTILE}], "title": HOSTILE}))
    for name, arguments in asked:
        text = text_of(await client.call(f"dashboard__{name}", **arguments))
        assert "<img" in text
        assert markup_in(text) == set(), text
        for block in text.split("\n\n"):
            assert len({line.count("|") for line in block.split("\n")}) == 1, block


async def test_a_blank_filter_is_none_and_a_server_goes_by_either_of_its_names(gateway):
    client = await (await gateway({"my wiki": wiki()}, team=True, **ON)).client(user="ann")
    await client.call("my_wiki__find")
    for name in ("health", "usage", "logs", "catalog"):
        for server in ("", "my wiki", "my_wiki"):
            assert "my wiki" in str(await report(client, name, server=server))
    assert (await report(client, "usage", person=""))["total"]["calls"] == 1
    for name in ("usage", "logs"):
        assert "Calls of ann to my wiki," in text_of(
            await client.call(f"dashboard__{name}", server="my_wiki")
        )
