"""The dashboard's App in Chromium, under the official AppBridge, through /mcp."""

import json

import pytest

from tests.interop.programs import chromium, driven
from tests.support.dashboards import CRASHES, HOSTILE, ON, hostile_server, wiki
from tests.support.harness import until
from tests.support.signin import bearer


@pytest.fixture(scope="module")
async def host():
    async with driven("app-browser.js", chromium()) as send:
        yield send


def column(seen, table, position=0):
    return [row[position] for row in seen["tables"][table]]


async def told_to_model(host):
    async def told():
        return [each["content"][0]["text"] for each in (await host("look"))["updateModelContext"]]

    return await until(told)


async def model_hears(host, part):
    """Wait until the view's latest word to the model holds `part`, and return its data."""

    async def latest():
        told = (await host("look"))["updateModelContext"]
        return told and part in (text := told[-1]["content"][0]["text"]) and text

    return json.loads((await until(latest)).partition("): ")[2])


async def visualize(host, gw, kind, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    given = {"rows": rows, "kind": kind}
    seen = await host("show", url=gw.url + "/mcp", tool="dashboard__visualize", input=given, until=" rows")
    return seen["chart"]


async def test_the_overview_sorts_filters_refreshes_and_drills_down(host, gateway):
    gw = await gateway({"wiki": wiki(), "docs": wiki(), "own": wiki(env={"T": "${user:T}"})}, team=True, **ON)
    ann = await gw.client(user="ann")
    for name in ("wiki__find", "wiki__find", "docs__fail"):
        await ann.call(name)
    await (await gw.client(user="bob")).call("docs__find")

    shown = {"url": gw.url + "/mcp", "tool": "dashboard__overview", "headers": bearer(gw.key("ann"))}
    first = await host("show", until="Updated", hostContext={"theme": "light"}, **shown)
    assert "3 of 4 servers ready, 1 to connect" in first["text"]
    assert "By person" not in first["text"]
    assert first["chart"]["label"] == "3 calls in the last 24 hours"
    assert column(first, "usage") == ["wiki", "docs"]

    assert column(await host("click", table="usage", button="Errors"), "usage", 2) == ["100%", "0%"]
    seen = await host("type", label="Filter servers", value="NEEDS")
    assert column(seen, "servers") == ["own"]
    assert len(seen["calls"]) == len(first["calls"])
    shown = (await host("look"))["tables"]["usage"][0]
    for text in (shown[2], shown[4].upper()):
        assert shown in (await host("type", label="Filter usage", value=text))["tables"]["usage"]
    assert "No row matches" in (await host("type", label="Filter usage", value="999 ms"))["text"]
    await host("type", label="Filter usage", value="")

    await ann.call("docs__find")
    await host("click", button="Refresh", until="50%")
    await ann.call("wiki__find")
    seen = await host("skip", seconds=16, until="20%")
    assert (column(seen, "usage"), column(seen, "servers")) == (["docs", "wiki"], ["own"])
    assert seen["chart"]["picture"] != first["chart"]["picture"]
    assert seen["updateModelContext"] == []

    await host("click", button="Connect own")
    seen = await host("click", table="usage", button="docs", until="← Overview")
    assert column(seen, "usage") == ["docs__fail", "docs__find"]
    assert seen["openLink"][0]["url"].startswith(f"{gw.url}/connect/own?for=")
    [told] = await told_to_model(host)
    assert '"server":"docs","state":"up","period":"24h","calls":2,"errorRate":0.5' in told
    await host("click", button="7d", until="last 7 days")
    assert (await model_hears(host, '"7d"'))["server"] == "docs"
    await host("click", button="← Overview", until="servers ready")
    seen = await host("click", button="By tool", until="wiki__find")
    assert (await model_hears(host, '"by":"tool"'))["troubled"] == [{"server": "own", "state": "unconnected"}]
    assert {call["name"] for call in seen["calls"]} == {"toolbooth_refresh", "toolbooth_details"}

    dark = await host("restyle", context={"theme": "dark"}, until="Updated")
    assert dark["background"] != first["background"]
    variables = {"--color-background-primary": "rgb(1, 2, 3)"}
    seen = await host(
        "restyle", context={"theme": "dark", "styles": {"variables": variables}}, until="Updated"
    )
    assert (seen["background"], seen["faults"]) == ("rgb(1, 2, 3)", [])

    gw.reload({}, access={"*": {"allow": []}}, **ON)
    assert "wiki__find" in (await host("click", button="Refresh", until="could not be refreshed"))["text"]
    assert (await model_hears(host, "outOfDate"))["view"] == "overview"


async def test_a_servers_details_and_the_model_follow_its_health(host, gateway):
    gw = await gateway({"wiki": wiki()}, **ON)
    await host("show", url=gw.url + "/mcp", tool="dashboard__overview", until="Updated")
    await host("click", table="servers", button="wiki", until="← Overview")
    await model_hears(host, '"state":"up"')

    gw.reload({"wiki": CRASHES}, **ON)
    await gw.listed()
    seen = await host("skip", seconds=16, until="last words")
    assert "Down · stdio" in seen["text"]
    assert "last words" in (await model_hears(host, '"state":"down"'))["problem"]

    await host("skip", seconds=700, until="Paused")
    await model_hears(host, "outOfDate")
    gw.reload({"wiki": wiki()}, **ON)
    await gw.listed()
    seen = await host("point", at="h1", until="Up · stdio")
    assert [word for word in ("Paused", "last words") if word in seen["text"]] == []
    assert "outOfDate" not in await model_hears(host, '"state":"up"')


async def test_charts_show_what_the_rows_say(host, gateway):
    gw = await gateway({}, **ON)
    sparse = await visualize(host, gw, "line", name=[f"n{n}" for n in range(60)], sum=[5, None] * 30)
    assert len(sparse["points"]) == 30

    days = ["2026-01-11", "2026-01-02", "2026-01-01"]
    line = await visualize(host, gw, "line", id=[1, 2, 3], day=days, rate=["0.00042", 0.0001, "0E-8"])
    (x0, y0), (x1, y1), (x2, y2) = line["points"]
    assert (y0 > y1 > y2, (x1 - x0) / (x2 - x0)) == (True, pytest.approx(0.1, abs=0.01))
    named = [text for text in line["texts"] if text in ("id", "rate", days[0], days[2])]
    assert named == ["rate", days[2], days[0]]
    bars = (await host("click", button="Bar"))["chart"]
    assert [text for text in bars["texts"] if text in days] == days[::-1]

    names = [f"production-eu-west-payments-{end}" for end in ("api", "worker", "queue")]
    bars = await visualize(host, gw, "bar", name=names, sum=[-0.0005, 0.00042, 0])
    assert {"produ…t-payments-api", "produ…ayments-worker", "-0.0005"} <= set(bars["texts"])
    await host("point", at="canvas")

    async def tooltip():
        return {names[1], "sum: 0.00042"} <= set((await host("look"))["chart"]["texts"])

    await until(tooltip)


async def test_a_large_selection_reaches_the_model_as_json(host, gateway):
    gw = await gateway({}, **ON)
    wide = {f"column {n}": ['"😀' * 500] * 2 for n in range(49)}
    await visualize(host, gw, "table", name=["first", "second"], **wide)
    await host("click", button="first")
    assert (await model_hears(host, "shortened"))["row"]["name"] == "first"
    await host("click", button="Close")
    assert await model_hears(host, "no row selected") == {"title": "Rows"}


async def test_rows_are_sorted_filtered_drawn_and_selected(host, gateway):
    gw = await gateway({}, **ON)
    rows = [
        {"city": city, "sum": n} for city, n in [("Oslo", "9.5"), ("Lima", 100), ("Bern", None), ("Riga", 20)]
    ]
    seen = await host(
        "show", url=gw.url + "/mcp", tool="dashboard__visualize", input={"rows": rows}, until="4 rows"
    )
    assert seen["chart"] is None

    assert column(await host("click", button="sum"), "rows") == ["Lima", "Riga", "Oslo", "Bern"]
    assert column(await host("click", button="sum"), "rows") == ["Oslo", "Riga", "Lima", "Bern"]
    bars, line = [(await host("click", button=kind))["chart"] for kind in ("Bar", "Line")]
    assert bars["picture"] != line["picture"]
    seen = await host("type", label="Filter rows", value="a")
    assert (column(seen, "rows"), seen["chart"]["label"]) == (
        ["Riga", "Lima"],
        "Rows: a line chart of 2 rows",
    )

    await host("click", button="Lima", until="Selected row")
    [told] = await told_to_model(host)
    assert '"row":{"city":"Lima","sum":100}' in told
    await host("click", button="Lima")
    seen = await host("skip", seconds=2)
    assert (len(seen["updateModelContext"]), seen["calls"], seen["faults"]) == (1, [], [])


async def test_hostile_names_stay_text_and_an_error_is_shown(host, gateway):
    gw = await gateway({HOSTILE: hostile_server()}, **ON)
    client, url = await gw.client(path="/mcp/full"), gw.url + "/mcp"
    await client.call(next(name for name in await client.tools() if "dashboard" not in name))

    await host("show", url=url, tool="dashboard__overview", until="Updated")
    details = await host("click", table="usage", button=HOSTILE, until="← Overview")
    given = {"rows": [{HOSTILE: HOSTILE, "n": 1}], "kind": "bar", "title": HOSTILE}
    rows = await host("show", url=url, tool="dashboard__visualize", input=given, until="1 row")
    assert (column(details, "usage"), column(rows, "rows")) == ([f"{HOSTILE}__{HOSTILE}"], [HOSTILE])
    assert [(seen["foreign"], seen["faults"]) for seen in (details, rows)] == [(0, [])] * 2
    await host(
        "show", url=url, tool="dashboard__visualize", input={**given, "x": "nope"}, until="no column nope"
    )
