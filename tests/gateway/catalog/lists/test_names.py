"""The names in the descriptions of the gateway's tools."""

import time
from dataclasses import replace

import pytest

from gateway.access.audit import AuditRecord
from gateway.store.rollup_sql import DAY
from tests.support.harness import until
from tests.support.scripted import tool
from tests.support.upstreams import child

NARROW = {"maxDescriptionLength": 1000}


def many(count, verb="tool"):
    return [tool(f"{verb}_{n:03}") for n in range(count)]


async def shown(client):
    """The names by whether their heading calls them read-only."""
    names = {True: [], False: []}
    for owner, definition in (await client.tools()).items():
        assert len(definition["description"]) <= 1000
        read_only = None
        for line in definition["description"].split("\n"):
            if line.endswith("Tools by server:"):
                read_only = owner == "call_read_tool"
            elif line.startswith("More "):
                read_only = "NOT read-only" not in line
            elif read_only is not None:
                names[read_only] += line.partition(": ")[2].partition("(")[0].split()
    return names


@pytest.mark.parametrize(
    ("reading", "others", "scripts"), [(30, 380, True), (380, 30, True), (20, 240, False)]
)
async def test_names_use_every_description_and_say_which_are_read_only(gateway, reading, others, scripts):
    tools = many(reading, "read") + many(others, "edit")
    servers = {"s": child({"tools": tools}, readOnlyTools=["read_*"])}
    names = await shown(
        await (await gateway(servers, toolSearch=NARROW, scripts={"enabled": scripts})).client()
    )
    assert sorted(names[True]) + sorted(names[False]) == [each["name"] for each in tools]


async def test_without_room_for_all_the_short_names_are_shown(gateway):
    tools = [*many(600, "abort_session"), tool("write")]
    gw = await gateway({"a": child({"tools": tools}), "b": child({"tools": many(2)})}, toolSearch=NARROW)
    names = (await shown(await gw.client()))[False]
    assert {"write", "tool_000", "tool_001"} < set(names)
    assert 200 < len(names) < 300


async def test_calls_just_before_a_restart_count_after_it(gateway, database):
    servers = {"s": child({"tools": many(900)})}
    gw = await gateway(servers, toolSearch=NARROW, environ=database)
    await (await gw.client()).call("s__tool_899")
    await gw.stop()
    again = await gateway(servers, toolSearch=NARROW, environ=database)
    assert "tool_899" in (await shown(await again.client()))[False]


async def test_the_teams_use_chooses_the_names_by_whole_days(gateway, database):
    servers = {"s": child({"tools": many(900)})}
    gw = await gateway(servers, toolSearch=NARROW, environ=database)
    client, use = await gw.client(), gw.gateway.team_use

    async def last_two_after_counting(name):
        async def is_counted():
            await gw.gateway.audit.settle()
            await use.catch_up()
            return use.calls["s", name]

        await until(is_counted)
        return {"tool_898", "tool_899"}.intersection((await shown(client))[False])

    before = await client.tools()
    await client.call("s__tool_899")
    assert await client.tools() == before
    assert await last_two_after_counting("tool_899") == {"tool_899"}  # there is no whole day to go by yet

    called = AuditRecord("call", "tools/call", "ok", "ann", server="s", target="tool_898")
    gw.gateway.audit.record(replace(called, time=time.time() - DAY))
    assert await last_two_after_counting("tool_898") == {"tool_898"}
    listed = await client.tools()
    await gw.stop()
    again = await gateway(servers, toolSearch=NARROW, environ=database)
    assert await (await again.client()).tools() == listed
