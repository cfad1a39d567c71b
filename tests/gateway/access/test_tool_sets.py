"""Tool sets on routes and keys. `test_policy.py` has the matrix of every request."""

import json
import re

import pytest
from mcp import Client

from tests.support.clients import ANSWERS_ALL, text_of
from tests.support.dashboards import ON
from tests.support.oversight import READS
from tests.support.scripted import text, tool
from tests.support.signin import bearer, status_with
from tests.support.upstreams import child

LONG = json.dumps(text("line\n" * 2_000))
SERVERS = {
    "wiki": child(
        {"tools": [tool("look", **READS), tool("edit"), tool("log", **READS)], "results": {"log": LONG}}
    ),
    "payroll": child({"tools": [tool("salaries", **READS)], "results": {"salaries": LONG}}),
}
SETS = {
    "docs": {"allow": ["wiki__*", "dashboard__*"]},
    "reads": {"allow": ["*"], "readOnly": True},
    "none": {},
}


async def tools_of(gw, key, path="/mcp/full"):
    return {name for name in await (await gw.client(path=path, headers=bearer(key))).tools() if "__" in name}


async def test_groups_a_keys_set_and_a_routes_set_intersect(gateway):
    access = {"*": {"allow": ["*"], "deny": ["wiki__log"]}}
    gw = await gateway(SERVERS, team=True, toolSets=SETS, access=access)
    wide, narrow = gw.key("ann"), gw.further_key("ann", tool_set="docs")
    assert await tools_of(gw, narrow) == {"wiki__look", "wiki__edit"}
    assert await tools_of(gw, wide, "/mcp/sets/reads/full") == {"wiki__look", "payroll__salaries"}
    assert await tools_of(gw, narrow, "/mcp/sets/reads/full") == {"wiki__look"}
    assert await tools_of(gw, wide, "/mcp/sets/none/full") == set()


async def test_the_official_client_uses_a_set_without_sign_in(gateway):
    gw = await gateway(SERVERS, toolSets=SETS)
    async with Client(f"{gw.url}/mcp/sets/docs") as client:
        assert not (await client.call_tool("run_script", {"code": 'await call("wiki__look")'})).is_error
        assert (await client.call_tool("call_tool", {"name": "payroll__salaries"})).is_error
    [refusal] = await gw.audit(outcome="refused")
    assert refusal["detail"] == "nothing in toolSets.docs allows it"


async def test_an_unknown_set_is_not_found_and_a_stranger_cannot_tell(gateway):
    gw = await gateway(SERVERS, team=True, toolSets=SETS)
    for path in ("/mcp/sets/dosc", "/mcp/sets/dosc/full"):
        assert (await status_with(gw, gw.key("ann"), path), await status_with(gw, "x", path)) == (404, 401)


async def test_a_changed_or_deleted_set_applies_at_once(gateway):
    gw = await gateway(SERVERS, team=True, toolSets=SETS)
    gw.key("ann")
    key = gw.further_key("ann", tool_set="docs")
    client = await gw.client("legacy", headers=bearer(key))
    stream = await client.listen()
    gw.reload(SERVERS, toolSets={"docs": {"allow": ["wiki__look"]}})
    assert (await stream.next())["method"] == "notifications/tools/list_changed"
    assert await tools_of(gw, key) == {"wiki__look"}
    gw.reload(SERVERS)
    assert await tools_of(gw, key) == set()
    assert "Unknown tool" in await client.failure("call_tool", name="wiki__look")


async def test_a_sign_in_for_a_set_works_on_that_sets_routes_alone(gateway, oauth_client):
    gw = await gateway(SERVERS, team=True, toolSets=SETS)
    challenge = (await gw.http.post(f"{gw.url}/mcp/sets/docs", json={})).headers["www-authenticate"]
    metadata = await gw.http.get(re.search('resource_metadata="([^"]*)"', challenge)[1])
    tokens = await (await oauth_client(gw)).sign_in("ann", resource=(await metadata.json())["resource"])
    paths = [
        "/mcp/sets/docs",
        "/mcp/sets/docs/names",
        "/mcp",
        "/mcp/full",
        "/mcp/sets/reads",
        "/mcp/servers/wiki",
    ]
    assert [await status_with(gw, tokens, path) for path in paths] == [200, 200, 401, 401, 401, 401]


async def test_a_narrowed_key_cannot_read_what_a_wider_one_stored(gateway):
    gw = await gateway(SERVERS, team=True, toolSets=SETS, maxResultTokens=300)
    wide = await gw.client(user="ann")
    narrow = await gw.client(headers=bearer(gw.further_key("ann", tool_set="docs")))

    async def stored(client, name, **arguments):
        return re.search(r"id\W+([0-9a-f]{12})", json.dumps(await client.call(name, **arguments)))[1]

    salaries = await stored(wide, "payroll__salaries")
    copied = await stored(wide, "run_script", code=f'await call("read_result", {{"id": "{salaries}"}})')
    for result in (salaries, copied):
        assert "no result with this id" in await narrow.failure("read_result", id=result)
        code = f'await call("read_result", {{"id": "{result}"}})'
        assert "no result with this id" in await narrow.failure("run_script", code=code)
    own = await stored(narrow, "wiki__log")
    for client in (narrow, wide):
        assert "line" in text_of(await client.call("read_result", id=own))


async def test_a_session_or_a_question_of_one_key_is_no_use_to_a_narrower_one(gateway):
    gw = await gateway({"s": child()}, team=True, toolSets=SETS)
    wide = await gw.client("legacy", user="ann")
    narrow = bearer(gw.further_key("ann", tool_set="none"))
    wide.headers |= narrow
    assert (await wide.listen()).status == 404

    wide = await gw.client("modern", capabilities=ANSWERS_ALL, user="ann")
    ask = {"name": "s__ask", "arguments": {"questions": [{"method": "sampling/createMessage"}]}}
    asked = await wide.result("tools/call", ask)
    wide.headers |= narrow
    answers = {key: {"a": 1} for key in asked["inputRequests"]}
    retry = {**ask, "requestState": asked["requestState"], "inputResponses": answers}
    assert "requestState" in (await wide.error("tools/call", retry))["message"]


@pytest.mark.parametrize("admin", [False, True])
async def test_the_dashboard_shows_a_narrowed_key_nothing_beyond_its_set(gateway, admin):
    gw = await gateway(SERVERS, team=True, toolSets=SETS, **ON)
    gw.key("ann", admin=admin)
    wide = await gw.client(user="ann")
    await wide.call("payroll__salaries")
    await (await gw.client(user="bob")).call("wiki__look")
    await gw.audit()

    async def everything(client):
        asked = [
            ("health", {}),
            ("usage", {"by": "tool"}),
            ("usage", {"by": "person"}),
            ("logs", {}),
            ("catalog", {}),
        ]
        return json.dumps([await client.call(f"dashboard__{name}", **given) for name, given in asked])

    assert "salaries" in await everything(wide)
    narrowed = await gw.client(headers=bearer(gw.further_key("ann", tool_set="docs")))
    for client in (narrowed, await gw.client(path="/mcp/sets/docs", user="ann")):
        seen = await everything(client)
        assert [word for word in ("wiki", "payroll", "salaries", "bob") if word in seen] == ["wiki"]


async def test_a_service_gets_its_groups_rules_and_not_everybodys(gateway):
    access = {"*": {"allow": ["payroll__*"]}, "ci": {"allow": ["wiki__look"]}}
    gw = await gateway(SERVERS, team=True, access=access)
    gw.gateway.store.users.add("build", ["ci", "*"], service=True)
    assert await tools_of(gw, gw.key("build")) == {"wiki__look"}
    assert await tools_of(gw, gw.key("ann", ["ci"])) == {"wiki__look", "payroll__salaries"}
