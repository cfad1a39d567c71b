"""Rules, holds, approvals and hooks hold on every way to a tool, in both eras."""

import json

import pytest

from tests.support.clients import APPS, ERAS, text_of
from tests.support.oversight import READS, calls_at, decide, page_in, relist
from tests.support.scripted import tool


def direct(name, arguments):
    return f"s__{name}", arguments


def bare(name, arguments):
    return name, arguments


def through(outer):
    return lambda name, arguments: (outer, {"name": f"s__{name}", "arguments": arguments})


def from_script(outer):
    return lambda name, arguments: (outer, {"code": f'await call("s__{name}", {json.dumps(arguments)})'})


WAYS = {
    "direct": ("/mcp", direct),
    "names": ("/mcp/names", direct),
    "full": ("/mcp/full", direct),
    "own route": ("/mcp/servers/s", bare),
    "tool set": ("/mcp/sets/all/full", direct),
    "script on a tool set": ("/mcp/sets/all", from_script("run_script")),
    "view": ("/mcp", bare),
    **{outer: ("/mcp", through(outer)) for outer in ("call_tool", "call_read_tool")},
    **{outer: ("/mcp", from_script(outer)) for outer in ("run_script", "run_read_script")},
}
OWNER = {"owner": {"type": "string"}, "repo": {"type": "string"}, "n": {"type": "integer"}}
TOOLS = [
    tool("view", _meta={"ui": {"resourceUri": "ui://s/view"}}, **READS),
    *(tool(name, OWNER, **READS) for name in ("ruled", "approved", "hooked", "demoted", "capped")),
    tool("promoted"),
]
RULES = {
    "*": {"arguments": {"owner": {"const": "acme"}}},
    "ruled": {"arguments": {"repo": {"enum": ["site"]}}},
    "capped": {"arguments": {"n": {"not": {"const": 0}, "maximum": 9}}},
    "approved": {"approval": ["leads"]},
    "demoted": {"readOnly": False},
}
ACCESS = {"*": {"allow": ["*"], "readOnly": True}}


@pytest.mark.parametrize("era", ERAS)
async def test_nothing_gets_round_them(gateway, upstream, receiver, era):
    up = await upstream(era="modern", tools=TOOLS)
    receiver.answer = lambda message: {"decision": "refuse"}
    hooks = [{"url": receiver.url, "tools": ["s__hooked"]}]
    settings = {"hooks": hooks, "access": ACCESS, "toolSets": {"all": {"allow": ["*"]}}}
    gw = await gateway({"s": up.entry(toolRules=RULES, review="hold")}, team=True, **settings)
    gw.key("bob", ["leads"])
    await relist(gw, up, [*TOOLS[:-1], tool("promoted", **READS), tool("held", **READS)])

    for way, (path, worded) in WAYS.items():
        client = await gw.client(era, path, capabilities=APPS, user="ann")

        async def call(name, client=client, worded=worded, **arguments):
            """What the caller is told, and the arguments that reached the server."""
            up.latest.received.clear()
            outer, given = worded(name, arguments)
            reply = await client.reply("tools/call", {"name": outer, "arguments": given})
            return reply["error"]["message"] if "error" in reply else text_of(reply["result"]), calls_at(up)

        assert (await call("ruled", repo="site"))[1] == [{"owner": "acme", "repo": "site"}], way
        for name, arguments, says in (
            ("ruled", {"repo": "other"}, "repo must fit"),
            ("ruled", {}, "repo is required"),
            ("ruled", {"repo": "site", "owner": "other"}, "owner has a fixed value"),
            ("capped", {"n": "10"}, "n must fit"),
            ("capped", {"n": "0"}, "n must fit"),
            ("hooked", {}, "refused it"),
            ("held", {}, "Unknown tool"),
            ("promoted", {}, "Unknown tool" if way == "view" else "toolbooth review s --accept"),
            ("demoted", {}, "Unknown tool"),
        ):
            told, sent = await call(name, **arguments)
            assert (says in told, sent) == (True, []), (way, name, told)

        outer, given = worded("ruled", {"repo": "site"})
        for other in ({"Name": "approved"}, {"argument\u017f": {}}):
            refusal = await client.error("tools/call", {"name": outer, "arguments": given, **other})
            assert "must be written in that case" in refusal["message"], way

        told, sent = await call("approved", repo=way)
        assert (await decide(gw, "bob", page_in(told)), sent) == (303, []), way
        runs = [(await call("approved", repo=way))[1] for _ in range(2)]
        assert runs == [[{"owner": "acme", "repo": way}], []], way
