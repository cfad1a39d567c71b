"""The script tools: when they are listed, and a script's limits."""

import asyncio
import gc
import json
import os
import sys

import pytest
from mcp import Client

from gateway.pipeline.scripts.scripts import MAX_CODE_LENGTH
from tests.support.clients import ERAS
from tests.support.harness import until
from tests.support.scripting import failure, last_text, output, workers
from tests.support.upstreams import child

BOTH = {"run_read_script", "run_script"}
HOLD = 'await call("s__hold")'


async def stopped_by(gateway, limits, code):
    """Return the error of a script past a limit, once nothing is left of it and another has run."""
    gw = await gateway({"s": child()}, scripts=limits)
    client = await gw.client()
    said = await failure(client, code)
    await until(lambda: not workers())
    await until(
        lambda: not [task for task in asyncio.all_tasks() if "/scripts/" in repr(task.get_coro())][1:]
    )
    gw.reload({"s": child()})
    assert await output(client, "1 + 1") == "2"
    return said


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_sdk_client_gets_the_prints_and_then_the_last_expression(gateway, mode):
    gw = await gateway({"s": child()})
    assert workers() == []
    async with Client(f"{gw.url}/mcp", mode=mode) as client:
        listed = {tool.name: tool for tool in (await client.list_tools()).tools}
        code = 'text = await call("s__big", {"size": 3})\nprint("größe", len(text))\n{"a": [text, None]}'
        result = await client.call_tool("run_script", {"code": code})
    assert [block.text for block in result.content] == ['größe 3\n{"a":["xxx",null]}']
    assert [listed[name].annotations.read_only_hint for name in sorted(BOTH)] == [True, False]
    await until(lambda: not workers())


async def test_they_are_on_the_default_route_alone_and_can_be_switched_off(gateway):
    servers = {"s": child()}
    gw = await gateway(servers)
    for path in ("/mcp/names", "/mcp/full", "/mcp/servers/s"):
        client = await gw.client(path=path)
        assert BOTH.isdisjoint(await client.tools())
        assert await client.error("tools/call", {"name": "run_script", "arguments": {"code": "1"}})
    client = await gw.client()
    assert (await client.tools()).keys() >= BOTH
    gw.reload(servers, scripts={"maxCalls": 7})
    assert "at most 7 calls" in (await client.tools())["run_read_script"]["description"]
    gw.reload(servers, scripts={"enabled": False})
    assert BOTH.isdisjoint(await client.tools())
    assert await client.error("tools/call", {"name": "run_script", "arguments": {"code": "1"}})


async def test_without_monty_they_are_not_listed_and_calls_work(gateway, without_monty):
    client = await (await gateway({"s": child()})).client()
    assert BOTH.isdisjoint(await client.tools())
    assert await client.value("s__echo")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "code"),
        ({"script": "1"}, "code"),
        ({"code": ["1"]}, "string"),
        ({"code": "1" * (MAX_CODE_LENGTH + 1)}, "over 50,000 characters"),
    ],
    ids=["none", "misnamed", "list", "long"],
)
async def test_bad_arguments_are_refused_with_the_cause(gateway, arguments, said):
    assert said in await (await (await gateway({})).client()).failure("run_script", **arguments)


@pytest.mark.parametrize(
    ("limits", "code", "said"),
    [
        ({"maxCpuTime": 100}, "while True:\n    pass", "scripts.maxCpuTime"),
        (
            {"maxCpuTime": 100},
            "while True:\n  try:\n    sum(range(999))\n  except BaseException: pass",
            "CpuTime",
        ),
        ({"timeout": 300}, "while True:\n    pass", "(scripts.timeout). Look for a loop that does not end"),
        ({}, 'x = "a" * 10**12', "scripts.maxMemoryBytes"),
        ({"maxMemoryBytes": 8 << 20}, 'x = []\nwhile True: x.append("a" * 9999)', "scripts.maxMemoryBytes"),
        ({"maxMemoryBytes": 2 << 20}, 'await call("s__big", {"size": 3_000_000})', "scripts.maxMemoryBytes"),
        ({"maxCalls": 3}, 'while True:\n  try: await call("s__echo")\n  except Exception: pass', "maxCalls"),
        ({"maxCalls": 3}, 'await asyncio.gather(*[call("s__echo") for _ in range(9)])', "maxCalls"),
        (
            {"maxMemoryBytes": 2 << 20},
            'await asyncio.gather(*[call("s__big", {"size": 300_000}) for _ in range(20)])',
            "scripts.maxMemoryBytes",
        ),
        ({}, 'while True: print("a" * 100_000)', "output is over 4,000,000"),
        ({}, 'x = ["a" * 9999]\nfor _ in range(9): x = [x, x]\nx', "output is over 4,000,000"),
        ({}, '{"rows": [[1] * 100_000] * 3}', "holds over 200,000 values"),
        ({}, "import itertools\nitertools.count()", "holds over 200,000 values"),
        ({}, "return [[1] * 100_000] * 3", "holds over 200,000 values"),
        ({}, "def f(): return f()\nf()", "RecursionError"),
        ({"maxCalls": 1}, "while True: await asyncio.sleep(0)", "waited or read the clock too often"),
    ],
)
async def test_a_script_past_a_limit_is_told_which_and_leaves_nothing_behind(
    gateway, monkeypatch, limits, code, said
):
    # With the real figure, the timeout could come first on a busy machine.
    monkeypatch.setattr("gateway.pipeline.scripts.worker._OTHER_SUSPENSIONS", 200)
    assert said in await stopped_by(gateway, limits, code)


@pytest.mark.parametrize(
    ("limits", "code", "said"),
    [
        ({"timeout": 300}, f"x = 1\n{HOLD}", 'line 2: await call("s__hold")\nIt timed out after 0.3 s'),
        (
            {"timeout": 300},
            "x = 1\nawait asyncio.sleep(600)",
            "line 2: await asyncio.sleep(600)\nIt timed out",
        ),
        (
            {"maxCalls": 3},
            'while True:\n try:\n  await call("s__echo")\n except Exception as e:\n  print(e)',
            'line 3: await call("s__echo")',
        ),
        (
            {"maxCalls": 1},
            'try: await call("s__echo")\nfinally: await call("s__big")',
            'line 2: finally: await call("s__big")',
        ),
    ],
)
async def test_a_script_that_is_stopped_says_where_it_waited(gateway, monkeypatch, limits, code, said):
    # A worker has the lowest priority, so on a busy machine it can answer late.
    monkeypatch.setattr("gateway.pipeline.scripts.scripts._LINE_SECONDS", 60)
    assert said in await stopped_by(gateway, limits, code)


async def test_no_more_calls_are_made_than_allowed_nor_more_at_once(gateway, upstream):
    server = await upstream()
    gw = await gateway({"s": server.entry()}, scripts={"maxParallelCalls": 2, "maxCalls": 5})
    client = await gw.client()
    running = await client.start_call(
        "run_script", code='await asyncio.gather(*[call("s__hold") for _ in "abcde"])'
    )
    await server.latest.seen("hold", 2)
    await client.call("s__echo")
    assert len(await server.latest.seen("hold")) == 2
    server.latest.released.set()
    assert json.loads(await last_text(running)) == ["released"] * 5
    await failure(client, 'for _ in range(9): await call("s__big", {"size": 1})')
    assert len(await server.latest.seen("big")) == 5


async def test_one_persons_scripts_leave_room_for_anothers(gateway):
    gw = await gateway({"s": child()}, team=True, scripts={"maxRunningPerUser": 2})
    ann, bob = [await gw.client(user=user) for user in ("ann", "bob")]
    held = [await ann.start_call("run_script", code=HOLD) for _ in range(2)]
    for each in held:
        await each.next()
    assert "scripts.maxRunningPerUser). Nothing ran" in await failure(ann, "1")
    assert await output(bob, "1") == "1"
    await ann.call("s__release")
    assert [await last_text(each) for each in held] == ['"released"'] * 2
    assert await output(ann, "1") == "1"


async def test_a_crashed_worker_fails_its_own_script_alone(gateway):
    client = await (await gateway({"s": child()})).client()
    doomed = await client.start_call("run_script", code='await call("s__progress")\nwhile True: pass')
    await doomed.next()
    [worker] = workers()
    other = await client.start_call("run_script", code=HOLD)
    await other.next()
    worker.kill()
    assert "worker crashed" in await last_text(doomed)
    await client.call("s__release")
    assert await last_text(other) == '"released"'


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, a priority is the process's")
async def test_every_thread_of_a_worker_has_the_lowest_priority(gateway):
    client = await (await gateway({"s": child()})).client()
    await (await client.start_call("run_script", code=f'await call("s__progress")\n{HOLD}')).next()
    [worker] = workers()
    assert {os.getpriority(os.PRIO_PROCESS, thread.id) for thread in worker.threads()} == {19}
    await client.call("s__release")


async def test_nothing_carries_over_to_the_next_script(gateway):
    client = await (await gateway({})).client()
    assert await output(client, "secret = 1\ncall = json = None\nsecret") == "1"
    assert "NameError" in await failure(client, "secret")
    assert await output(client, "json.dumps(call is None)") == '"false"'


@pytest.mark.parametrize("era", ERAS)
async def test_a_script_that_waits_reports_progress_in_one_rising_series(gateway, era):
    client = await (await gateway({"s": child()})).client(era)
    code = f'for _ in "ab": await call("s__progress", {{"message": "half"}})\n{HOLD}'
    response, reports = await client.start_call("run_script", code=code), []
    while not reports or "The script runs" not in reports[-1]["message"]:
        reports.append((await response.next())["params"])
    await client.call("s__release")
    assert await last_text(response) == '"released"'
    assert [report["progress"] for report in reports] == list(range(1, len(reports) + 1))
    assert {report["progressToken"] for report in reports} == {"mine"}
    assert reports[0]["message"] == "half"


async def test_a_scripts_objects_are_freed_without_the_garbage_collector(gateway):
    """The gateway runs the collector seldom, so a cycle would hold a script's results for long."""
    client = await (await gateway({"s": child()})).client()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        await output(client, 'await call("s__big", {"size": 9})')
        await failure(client, 'await call("s__missing")')
        gc.collect()
        collected = {type(each).__name__ for each in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert collected.isdisjoint({"InnerCalls", "ToolCall", "_Run"})
