"""What each route lists."""

import pytest

from tests.support.clients import ERAS
from tests.support.scripted import tool
from tests.support.upstreams import child

OWN = ["call_read_tool", "call_tool", "run_read_script", "run_script", "search_tools"]
READS = {"annotations": {"readOnlyHint": True}}
GITHUB = {
    "tools": [
        tool("create_issue", {"title": {"type": "string"}}),
        tool("get_issue", **READS),
        tool("list_tags"),
    ],
}


def many(count, description=""):
    return {"tools": [{**tool(f"tool_{n:03}"), "description": description} for n in range(count)]}


@pytest.mark.parametrize("era", ERAS)
async def test_the_default_route_lists_the_gateways_tools_which_carry_the_names(gateway, era):
    gw = await gateway({"github": child(GITHUB, readOnlyTools=["list_*"], description="Our code")})
    client = await gw.client(era)
    listed = await client.tools()
    assert list(listed) == OWN
    assert listed["call_read_tool"]["description"].endswith("\ngithub: get_issue list_tags")
    assert listed["call_tool"]["description"].endswith("\ngithub: create_issue")
    assert listed["search_tools"]["description"].endswith("\ngithub: Our code")
    assert [listed[name]["annotations"]["readOnlyHint"] for name in OWN] == [True, False, True, False, True]
    await client.search(query="issue")
    assert await client.tools() == listed


async def test_the_other_routes(gateway):
    gw = await gateway({"git hub": child(GITHUB), "off": child(disabled=True)})
    stubs = await (await gw.client(path="/mcp/names")).tools()
    assert list(stubs) == [
        "git_hub__create_issue",
        "git_hub__get_issue",
        "git_hub__list_tags",
        "search_tools",
    ]
    empty = {"type": "object", "properties": {}}
    assert stubs["git_hub__get_issue"] == {"name": "git_hub__get_issue", "inputSchema": empty, **READS}
    full = await (await gw.client(path="/mcp/full")).tools()
    assert list(full.values()) == [{**t, "name": f"git_hub__{t['name']}"} for t in GITHUB["tools"]]
    for path in ("/mcp/servers/git_hub", "/mcp/servers/git%20hub/"):
        assert list((await (await gw.client(path=path)).tools()).values()) == GITHUB["tools"]
    assert (await (await gw.client(path="/mcp/servers/off")).start("tools/list")).status == 404


async def test_exempt_servers_and_pinned_tools_are_listed_whole(gateway):
    servers = {
        "a": child(many(11), exemptFromDeferral=True),
        "b": child(many(1), alwaysLoad=True),
        "c": child(GITHUB, alwaysLoad=["create_*"]),
    }
    listed = await (await (await gateway(servers)).client()).tools()
    assert list(listed) == sorted(
        [*(f"a__tool_{n:03}" for n in range(11)), "b__tool_000", "c__create_issue", *OWN]
    )
    assert listed["call_tool"]["description"].endswith(":\nc: list_tags")


async def test_what_we_do_not_defer_is_marked_so_that_claude_code_does_not(gateway):
    def marking(value):
        return {"_meta": {"anthropic/alwaysLoad": value, "other": 1}}

    servers = {
        "exempt": child({"tools": [tool("x", **marking(False))]}, exemptFromDeferral=True),
        "pinned": child({"tools": [tool("x"), *many(10)["tools"]]}, alwaysLoad=["x"]),
        "pushy": child({"tools": [tool("x", **marking(True)), *many(10)["tools"]]}),
        "small": child({"tools": [tool("x")]}),
    }
    gw = await gateway(servers, toolSearch={"inlineBudget": None})

    async def marked(path):
        listed = await (await gw.client(path=path)).tools()
        return {name for name, each in listed.items() if each.get("_meta", {}).get("anthropic/alwaysLoad")}

    assert await marked("/mcp") == {"exempt__x", "pinned__x", "small__x", *OWN}
    assert await marked("/mcp/names") == {"exempt__x", "pinned__x", "small__x", "search_tools"}
    assert await marked("/mcp/full") == {"exempt__x", "pinned__x", "pushy__x"}
    assert await marked("/mcp/servers/exempt") == set()
    assert (await (await gw.client()).tools())["exempt__x"]["_meta"]["other"] == 1
    gw.reload(servers, toolSearch={"enabled": False})
    assert await marked("/mcp") == await marked("/mcp/full")


async def test_small_servers_are_inlined_smallest_first_while_they_fit(gateway):
    tokens = {"large": 700, "medium": 600, "small": 500}
    servers = {name: child(many(1, "four" * cost)) for name, cost in tokens.items()}
    gw = await gateway({**servers, "eleven": child(many(11))}, toolSearch={"inlineBudget": None})
    assert list(await (await gw.client()).tools()) == sorted(["medium__tool_000", "small__tool_000", *OWN])


async def test_switching_search_off_defers_nothing(gateway):
    gw = await gateway({"github": child(GITHUB)}, toolSearch={"enabled": False})
    assert await (await gw.client()).tools() == await (await gw.client(path="/mcp/full")).tools()


async def test_a_name_too_long_to_list_is_advertised_whole_and_works_both_ways(gateway):
    long = "manage_the_notification_subscription_of_a_repository"
    gw = await gateway({"github": child({"tools": [tool(long)]})})
    client = await gw.client()
    assert (await client.tools())["call_tool"]["description"].endswith(long)
    [short] = await (await gw.client(path="/mcp/full")).tools()
    assert len(short) <= 50
    for name in (short, f"github__{long}"):
        assert (await client.value("call_tool", name=name))["params"]["name"] == long
