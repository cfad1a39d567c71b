"""A real MCP App, in a real browser, under the official AppBridge."""

import json
import os
from datetime import datetime

import pytest

from tests.interop.programs import npm_server, output
from tests.support import needs
from tests.support.upstreams import child


@pytest.fixture
def clock():
    return npm_server("basic-vanillajs", "--stdio")


@pytest.fixture
def press_the_button(tmp_path):
    """The host leaves view.png in the test's folder."""
    chromium = os.environ.get("TOOLBOOTH_TEST_CHROMIUM") or needs.program(
        "chromium", "put it on PATH, or name the browser in TOOLBOOTH_TEST_CHROMIUM"
    )

    async def press(url, tool, *other_tools):
        status, printed = await output(
            "app-host.js", url, tool, chromium, tmp_path / "view.png", *other_tools
        )
        assert status == 0
        return json.loads(printed)

    return press


async def test_a_view_renders_and_its_button_works(gateway, clock, press_the_button):
    gw = await gateway({"clock": clock, "other": child()})
    seen = await press_the_button(gw.url + "/mcp", "clock__get-time")

    assert seen["uri"] == "ui://clock/get-time/mcp-app.html"
    assert seen["shownFirst"] == seen["result"]["structuredContent"]["time"]
    (call,) = seen["viewCalls"]
    assert call["name"] == "get-time"
    assert seen["shownAfterClick"] == call["result"]["structuredContent"]["time"]
    assert datetime.fromisoformat(seen["shownAfterClick"]) > datetime.fromisoformat(seen["shownFirst"])


@pytest.mark.parametrize("path", ["/mcp", "/mcp/full"])
async def test_a_view_reaches_its_own_server_and_no_other(gateway, clock, press_the_button, path):
    gw = await gateway({"clock": clock, "other": child(alwaysLoad=True)})
    foreign = ["other__echo", "echo", "call_tool", "call_read_tool"]
    own, *others = (await press_the_button(gw.url + path, "clock__get-time", *foreign))["viewCalls"]

    assert "time" in own["result"]["structuredContent"]
    assert others == [{"name": name, "refused": True} for name in foreign]
    assert {row["server"] for row in await gw.audit(kind="call")} == {"clock"}


async def test_a_button_that_could_mean_two_servers_reaches_neither(gateway, clock, press_the_button):
    gw = await gateway({"one": clock, "two": clock})
    seen = await press_the_button(gw.url + "/mcp", "two__get-time")

    assert seen["shownFirst"] == seen["result"]["structuredContent"]["time"]
    assert seen["viewCalls"] == [{"name": "get-time", "refused": True}]
    assert seen["shownAfterClick"] == "[ERROR]"
