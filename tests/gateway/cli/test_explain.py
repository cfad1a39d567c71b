import asyncio
import json

from tests.support.dashboards import ON
from tests.support.oversight import READS, relist
from tests.support.scripted import tool
from tests.support.upstreams import child

ACCESS = {"*": {"allow": ["*"], "readOnly": True}, "dev": {"allow": ["*"], "deny": ["*__drop"]}}
TOOLS = [tool("look", **READS), tool("edit"), tool("drop")]


async def test_it_says_what_a_call_would_find_and_starts_no_server(gateway, upstream, cli):
    up = await upstream(era="modern", tools=TOOLS)
    servers = {"my wiki": up.entry(review="hold", toolRules={"edit": {"approval": ["leads"]}})}
    gw = await gateway(servers, team=True, access=ACCESS, toolSets={"none": {}})
    gw.key("ana"), gw.key("bob", ["dev"]), gw.further_key("bob", label="ci", tool_set="none")
    prefix = gw.gateway.registry.prefixes["my wiki"]
    await (await gw.client(user="bob")).failure("call_tool", name=f"{prefix}__drop")
    [refusal] = await gw.audit(outcome="refused")
    assert refusal["detail"] == 'access.dev.deny has "*__drop"'
    gw.gateway.store.users.add("cyd")
    gw.gateway.store.users.change("cyd", disabled=True)
    await gw.stop()
    up.latest.received.clear()

    async def explain(*arguments, status):
        options = ("--config", gw.file, "--data-dir", gw.folder / "data")
        return (await asyncio.to_thread(cli, "explain", *arguments, *options, status=status)).output

    assert (
        await explain("ana", f"{prefix}__look", status=0)
        == f'ana may use {prefix}__look: access.*.allow has "*".\n'
    )
    assert "access.* has readOnly" in await explain("ana", "my wiki__edit", status=1)
    assert refusal["detail"] in await explain("bob", f"{prefix}__drop", status=1)
    assert "toolSets.none" in await explain("ana", f"{prefix}__look", "--set", "none", status=1)
    assert "the account is disabled" in await explain("cyd", f"{prefix}__look", status=1)
    assert json.loads(await explain("bob", f"{prefix}__edit", "--json", status=0))["notes"] == [
        "Each call needs approval from a member of leads.",
        'Their key "ci" may not: nothing in toolSets.none allows it.',
    ]
    for wrong in ("look", f"{prefix}__lok"):
        assert f"{prefix}__look" in await explain("ana", wrong, status=1)
    assert "no user 'nobody'" in await explain("nobody", "look", status=1)
    assert up.latest.received == []


async def test_it_knows_every_kind_of_tool_from_another_shell_and_names_what_else_stops_a_call(gateway, cli):
    servers = {"s": child({"tools": TOOLS})}
    gw = await gateway(servers, team=True, access=ACCESS, environ={"PATH": "/as/a/service"}, **ON)
    gw.key("ana"), gw.further_key("ana", label="old", valid_until=1)
    gw.gateway.store.users.add("ci", service=True)
    await gw.stop()

    async def explain(*arguments, status):
        options = ("--config", gw.file, "--data-dir", gw.folder / "data")
        return (await asyncio.to_thread(cli, "explain", *arguments, *options, status=status)).output

    for name in ("s__look", "dashboard__usage"):
        assert (await explain("ana", name, status=0)).splitlines()[1:] == ['Their key "old" has expired.']
    for name in ("s__missing", "dashboard__missing"):
        assert "no tool of that name" in await explain("ana", name, status=1)
    assert "the gateway's own" in await explain("ana", "run_script", status=0)
    assert "does not apply to a service account" in await explain("ci", "s__look", status=1)


async def test_a_tool_that_waits_for_review_is_said_to(gateway, upstream, cli):
    up = await upstream(era="modern", tools=TOOLS)
    gw = await gateway({"s": up.entry(review="hold")}, team=True)
    gw.key("ana")
    await relist(gw, up, [*TOOLS, tool("new")])
    await gw.stop()
    options = ("--config", gw.file, "--data-dir", gw.folder / "data")
    said = await asyncio.to_thread(cli, "explain", "ana", "s__new", *options, status=1)
    assert "no admin has accepted it" in said.output


async def test_what_the_operator_says_of_a_tool_holds_before_its_server_has_listed(gateway, cli):
    rules = {"get_secret": {"readOnly": False}, "look": {"readOnly": True, "approval": "self"}}
    entry = child(env={"KEY": "${user:KEY}"}, readOnlyTools=["get_*"], toolRules=rules)
    gw = await gateway({"s": entry}, team=True, access=ACCESS)
    gw.key("ana")
    await gw.stop()
    options = ("--config", gw.file, "--data-dir", gw.folder / "data")
    for name, status in {"edit": 1, "get_secret": 1, "get_page": 0, "look": 0}.items():
        said = await asyncio.to_thread(cli, "explain", "ana", f"s__{name}", *options, status=status)
    assert "Each call needs approval from them." in said.output


async def test_it_names_rules_that_no_call_can_meet_and_a_mark_that_waits_for_review(gateway, upstream, cli):
    tools = [tool("get", {"state": {"enum": ["open"]}}), tool("drop")]
    up = await upstream(era="modern", tools=[*tools, tool("edit")])
    rules = {"get": {"arguments": {"state": {"enum": ["OPEN"]}}}, "drop": {"approval": "self"}}
    access = {"*": ACCESS["*"], "dev": {"allow": ["*"]}}
    gw = await gateway({"s": up.entry(toolRules=rules)}, team=True, access=access)
    gw.key("ana"), gw.gateway.store.users.add("ci", ["dev"], service=True)
    await relist(await gw.listed(), up, [*tools, tool("edit", **READS)])
    await (await gw.client(user="ana")).failure("call_tool", name="s__edit")
    assert "waits for review" in (await gw.audit(outcome="refused"))[0]["detail"]
    await gw.stop()

    for who, name, said in (
        ("ci", "s__get", "allow none of the values"),
        ("ci", "s__drop", "a service account cannot give"),
        ("ana", "s__edit", "toolbooth review s --accept"),
    ):
        options = ("--config", gw.file, "--data-dir", gw.folder / "data")
        assert said in (await asyncio.to_thread(cli, "explain", who, name, *options, status=1)).output
