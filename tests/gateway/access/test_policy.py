"""The access rules, and that nothing gets around them."""

import json
from types import SimpleNamespace

import pytest

from gateway.access import policy
from gateway.access.identity import User
from gateway.config import Config, Rule, ServerConfig
from gateway.upstream.pool import supervisor
from tests.support.clients import ANSWERS_ALL, APPS, ERAS, text_of
from tests.support.scripted import tool
from tests.support.upstreams import child

SERVERS = {name: ServerConfig(command="x") for name in ("git", "git__hub", "my.db", "sentry")}
DESIGN = {
    "*": {"allow": ["sentry__*"], "read_only": True},
    "dev": {"allow": ["*"], "deny": ["git__delete_*"]},
}


@pytest.mark.parametrize(
    ("access", "groups", "server", "name", "read_only", "permitted"),
    [
        (None, [], "git", "delete_repo", False, True),
        ({}, [], "git", "get", True, False),
        (DESIGN, [], "sentry", "get", True, True),
        (DESIGN, [], "sentry", "resolve", False, False),
        (DESIGN, [], "sentry", None, True, True),
        (DESIGN, [], "git", "get", True, False),
        (DESIGN, ["dev"], "sentry", "resolve", False, True),
        (DESIGN, ["dev"], "git", "delete_repo", False, False),
        (DESIGN, ["dev"], "git", None, True, True),
        (DESIGN, ["Dev", "d*"], "git", "get", True, False),
        (
            {"*": {"deny": ["git__*"]}, "dev": {"allow": ["git__get", "*"]}},
            ["dev"],
            "git",
            "get",
            True,
            False,
        ),
        ({"*": {"allow": ["*"], "deny": ["git__*"]}}, [], "git", None, True, False),
        ({"*": {"allow": ["git__get*"]}}, [], "git", None, True, False),
        ({"*": {"allow": ["git__*"]}}, [], "git__hub", "get", True, False),
        ({"*": {"allow": ["*"], "deny": ["git__hub__*"]}}, [], "git__hub", "get", True, False),
        ({"*": {"allow": ["*"], "deny": ["*__a:b"]}}, [], "my.db", "a:b", True, False),
        ({"*": {"allow": ["my.db__*"]}}, [], "my.db", "a:b", True, True),
        ({"*": {"allow": ["*"]}}, [], "unknown", "get", True, False),
    ],
)
def test_rules(access, groups, server, name, read_only, permitted):
    rules = None if access is None else {group: Rule(**rule) for group, rule in access.items()}
    config = Config(servers=SERVERS, access=rules)
    permissions = policy.permissions_of(config, User("ann", frozenset(groups)))
    assert policy.permits(config, permissions, server, name, read_only) is permitted


async def test_people_share_a_catalogue_until_a_rule_names_the_group_that_parts_them(gateway):
    servers, everybody = {"s": child({"tools": [tool("get"), tool("drop")]})}, {"*": {"allow": ["*"]}}
    gw = await gateway(servers, team=True, access=everybody)
    ann, bob = User("ann", frozenset({"chess"})), User("bob", frozenset({"choir"}))
    catalog = gw.gateway.catalog
    assert catalog.for_user(ann) is catalog.for_user(bob)
    gw.reload(servers, access={**everybody, "choir": {"deny": ["s__drop"]}})
    assert [list(catalog.for_user(user).tools) for user in (ann, bob)] == [["s__drop", "s__get"], ["s__get"]]


READS = {"annotations": {"readOnlyHint": True}}
LOOK, ECHO = tool("look", **READS), tool("echo", **READS)
EXTRAS = {
    "prompts": [{"name": "plan"}],
    "resources": [{"uri": "note://1", "name": "n"}],
    "templates": [{"uriTemplate": "note://{n}", "name": "n"}],
}
VIEW = tool("show", _meta={"ui": {"resourceUri": "ui://pay/main"}}, **READS)
EVERYTHING = {
    "wiki": child({"tools": [LOOK, tool("edit"), tool("leak", **READS)], **EXTRAS}),
    "git": child({"tools": [ECHO, tool("push")], **EXTRAS}),
    "pay": child(
        {"tools": [VIEW, LOOK, tool("seen")], "instructions": "Salaries.", **EXTRAS}, description="Payroll"
    ),
    "down": {"command": "false"},
}
ONLY_BOBS = {
    "wiki": child({"tools": [LOOK], **EXTRAS}),
    "git": child({"tools": [ECHO], "capabilities": {"tools": {}}}),
}
ACCESS = {
    "*": {"allow": ["wiki__*", "git__echo"], "readOnly": True},
    "interns": {"deny": ["wiki__leak"]},
    "staff": {"allow": ["*"]},
}
PATHS = ["/mcp", "/mcp/names", "/mcp/full", *(f"/mcp/servers/{name}" for name in EVERYTHING)]
TRIED = ["wiki__edit", "wiki__leak", "wiki__lea", "git__push", "pay__look", "pay__show", "down__x"]
TRIED += ["edit", "show", "push"]


def every_request():
    for method in (
        "tools/list",
        "prompts/list",
        "resources/list",
        "resources/templates/list",
        "server/discover",
    ):
        yield method, {}
    yield "initialize", {"protocolVersion": "2025-11-25"}
    for script in ("run_script", "run_read_script"):
        code = f"await asyncio.gather(*[call(name) for name in {TRIED}], return_exceptions=True)"
        yield "tools/call", {"name": script, "arguments": {"code": code}}
    for name in TRIED:
        yield "tools/call", {"name": name}
        for via in ("call_tool", "call_read_tool"):
            yield "tools/call", {"name": via, "arguments": {"name": name}}
        yield "tools/call", {"name": "search_tools", "arguments": {"query": name, "names": [name]}}
    for arguments in (
        {},
        {"query": "tool", "limit": 50},
        *({"server": name} for name in (*EVERYTHING, "pey")),
    ):
        yield "tools/call", {"name": "search_tools", "arguments": arguments}
    argument = {"argument": {"name": "a", "value": ""}}
    for name in ("pay__plan", "git__plan"):
        yield "prompts/get", {"name": name}
        yield "completion/complete", {"ref": {"type": "ref/prompt", "name": name}, **argument}
    for uri in (
        "toolbooth://pay/note://1",
        "toolbooth://git/note://1",
        "ui://pay/pay/main",
        "ui://pay/main",
        "note://1",
    ):
        for method in ("resources/read", "resources/subscribe"):
            yield method, {"uri": uri}
        yield "completion/complete", {"ref": {"type": "ref/resource", "uri": uri}, **argument}


async def all_answers(gw, user, era, path):
    """What the person gets for every request, with the ids that differ between any two gateways left out."""
    client = await gw.client("modern", path, APPS, user)
    if (response := await client.start("tools/list")).status != 200:
        return {"route": (response.status, await response.next())}
    client = await gw.client(era, path, APPS, user)
    answers = {json.dumps(request): await client.reply(*request) for request in every_request()}
    if era == "modern":
        stream = await client.listen("toolbooth://pay/note://1", "toolbooth://wiki/note://1")
        answers["listen"] = stream.accepted
        stream.close()
    return answers


@pytest.mark.parametrize("era", ERAS)
async def test_to_a_restricted_person_the_gateway_is_one_that_has_only_what_they_may_use(gateway, era):
    restricted = await gateway(EVERYTHING, team=True, access=ACCESS)
    small = await gateway(
        ONLY_BOBS, team=True, access={"*": {"allow": ["wiki__*", "git__echo"]}}, folder="small"
    )
    restricted.key("ann", ["staff"]), restricted.key("bob", ["interns"])
    for path in PATHS:
        anns = await all_answers(restricted, "ann", era, path)  # first, so that every cache holds her lists
        bobs = await all_answers(restricted, "bob", era, path)
        assert bobs == await all_answers(small, "bob", era, path), path
        assert bobs != anns, path
    reached = {each.server for each in restricted.gateway.pool.connections() if each.owner == "bob"}
    assert reached == {"wiki"}
    refused = {
        (row["server"], row["target"]) for row in await restricted.audit(user="bob", outcome="refused")
    }
    assert refused >= {("wiki", "edit"), ("wiki", "leak"), ("git", "push"), ("pay", "look"), ("pay", None)}


SETS = {"bobs": {"allow": ["wiki__*", "git__echo"], "deny": ["wiki__leak"], "readOnly": True}}


@pytest.mark.parametrize("era", ERAS)
async def test_to_a_narrowed_key_or_route_the_gateway_is_one_that_has_only_that_set(gateway, era):
    whole = await gateway(EVERYTHING, team=True, toolSets=SETS)
    small = await gateway(
        ONLY_BOBS, team=True, access={"*": {"allow": ["wiki__*", "git__echo"]}}, folder="small"
    )
    whole.key("ann", admin=True)
    whole.keys["her other key"] = whole.further_key("ann", tool_set="bobs")
    for path in PATHS:
        wide = await all_answers(whole, "ann", era, path)  # first, so that every cache holds the wide lists
        expected = await all_answers(small, "ann", era, path)
        assert await all_answers(whole, "her other key", era, path) == expected != wide, path
        if "servers" not in path:
            assert await all_answers(whole, "ann", era, path.replace("/mcp", "/mcp/sets/bobs")) == expected, (
                path
            )


@pytest.mark.parametrize(
    ("script", "via"), [("run_script", "call_tool"), ("run_read_script", "call_read_tool")]
)
async def test_from_a_script_each_person_may_do_what_they_may_directly(gateway, monkeypatch, script, via):
    # Hold the down server between two retries and stop its countdown, which its refusal quotes.
    monkeypatch.setattr(supervisor, "backoff", lambda failures: 600)
    monkeypatch.setattr(supervisor, "math", SimpleNamespace(ceil=lambda seconds: 600))
    gw = await gateway(EVERYTHING, team=True, access=ACCESS)
    gw.key("ann", ["staff"]), gw.key("bob", ["interns"])
    names, allowed = ["wiki__look", "git__echo", *TRIED], {}
    code = f"""
answers = await asyncio.gather(*[call(name) for name in {names}], return_exceptions=True)
[str(each) if isinstance(each, Exception) else None for each in answers]
"""
    for user in ("ann", "bob"):
        client = await gw.client(user=user)
        direct = [await client.call(via, name=name) for name in names]
        refusals = [
            f"{name}: {text_of(result)}".replace("Use call_tool", "Use run_script")
            if result.get("isError")
            else None
            for name, result in zip(names, direct, strict=True)
        ]
        assert await client.value(script, code=code) == refusals
        allowed[user] = {name for name, refusal in zip(names, refusals, strict=True) if not refusal}
    assert allowed["bob"] == {"wiki__look", "git__echo"}
    assert allowed["ann"] >= {"wiki__leak", "pay__look"}
    assert ("git__push" in allowed["ann"]) == (script == "run_script")


@pytest.mark.parametrize("path", ["/mcp", "/mcp/names", "/mcp/full", "/mcp/servers/s"])
async def test_one_persons_session_state_and_calls_are_no_use_to_another(gateway, path):
    gw = await gateway({"s": child()}, team=True)
    name = "{}" if "servers" in path else "s__{}"
    ann, bob = [await gw.client("legacy", path, ANSWERS_ALL, user) for user in ("ann", "bob")]
    held = await ann.start_call(name.format("hold"))
    await held.next()
    await bob.notify("notifications/cancelled", {"requestId": held.id})
    await bob.call(name.format("release"))
    bob.headers["mcp-session-id"] = ann.headers["mcp-session-id"]
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": held.id}}
    attempts = [await bob.start("tools/list"), await bob.listen(), await bob.post(cancel)]
    assert [attempt.status for attempt in attempts] == [404] * 3
    assert await ann.value(name.format("seen"), method="release", count=0) == []
    await ann.call(name.format("release"))
    assert text_of((await held.next())["result"]) == "released"

    ann, bob = [await gw.client("modern", path, ANSWERS_ALL, user) for user in ("ann", "bob")]
    ask = {"name": name.format("ask"), "arguments": {"questions": [{"method": "sampling/createMessage"}]}}
    asked = await ann.result("tools/call", ask)
    retry = {
        **ask,
        "requestState": asked["requestState"],
        "inputResponses": {key: {"a": 1} for key in asked["inputRequests"]},
    }
    assert (await bob.error("tools/call", retry))["code"] == -32602
    assert json.loads(text_of(await ann.result("tools/call", retry))) == [{"result": {"a": 1}}]


async def test_new_rules_apply_at_once_also_to_open_streams(gateway, upstream):
    server = await upstream()
    servers = {"s": server.entry("ws")}
    gw = await gateway(servers, team=True)
    client = await gw.client("legacy", user="ann")
    stream = await client.listen("toolbooth://s/note://1")
    gw.reload(servers, access={})
    assert (await stream.next())["method"] == "notifications/tools/list_changed"
    assert "Unknown tool" in await client.failure("call_tool", name="s__echo")
    await server.latest.tool_touch(None, "note://1")
    server.latest.send(
        json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "error"}})
    )
    await server.latest.question(server.latest.send, {"method": "ping"})  # both have been handled
    await gw.gateway.drain()
    assert await stream.rest() == []


async def test_a_check_that_fails_refuses(gateway, upstream, monkeypatch, caplog):
    server = await upstream()
    client = await (await gateway({"s": server.entry()}, team=True, access={"*": {"allow": ["*"]}})).client(
        user="ann"
    )
    await client.value("s__echo")
    monkeypatch.setattr(policy, "tool_patterns", lambda *_: 1 / 0)
    assert (await client.error("tools/call", {"name": "s__echo"}))["code"] == -32603
    assert len(await server.latest.seen("echo")) == 1
    caplog.clear()
