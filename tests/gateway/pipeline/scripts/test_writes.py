"""A script that does not end well says which writes ran."""

import signal

import pytest

from adapters.deadline import Deadline
from tests.support.clients import ERAS
from tests.support.harness import until
from tests.support.scripted import text, tool
from tests.support.scripting import failure, last_text, output, workers
from tests.support.upstreams import child

SCRIPT = {
    "tools": [
        *map(tool, ("close", "hold", "exit", "sad")),
        tool("look", annotations={"readOnlyHint": True}),
        tool("typed", {"n": {"type": "integer"}}),
    ],
    "results": {"sad": {**text("Half done"), "isError": True}},
}
ONE_THEN_WAIT = 'await call("s__close", {"number": 1})\nawait call("s__hold", {})'
BOTH_LISTED = 'May have run:\n- s__hold {}\nRan:\n- s__close {"number":1}'


class PausedDeadline(Deadline):
    def __enter__(self):
        super().__enter__().pause()


async def test_an_exception_lists_the_writes_and_not_the_reads_or_refusals(gateway):
    client = await (await gateway({"s": child(SCRIPT)})).client()
    code = """\
await call("s__look")
await call("s__close", {"body": "b" * 999, "number": 7})
for name in ("s__sad", "s__typed"):
    try: await call(name, {"n": "x"})
    except Exception: print(name)
1 / 0
"""
    assert (await failure(client, code)).splitlines() == [
        "The script failed at line 6: 1 / 0",
        "ZeroDivisionError: division by zero",
        "Before a retry, mind the writes that may have run: 1 of s__sad; writes that ran: 1 of s__close.",
        "May have run:",
        '- s__sad {"n":"x"}',
        "Ran:",
        f'- s__close {{"body":"{"b" * 79}…,"number":7}}',
        "It printed:",
        "s__sad",
        "s__typed",
    ]


async def test_a_long_cause_does_not_push_the_writes_out_of_the_first_part(gateway):
    client = await (await gateway({"s": child()}, maxResultTokens=200)).client()
    said = await failure(client, 'await call("s__echo")\nraise ValueError("a" * 5_000)')
    assert "writes that ran: 1 of s__echo" in said
    assert "line 2" in said


async def test_writes_that_differ_only_deep_inside_are_told_apart(gateway):
    client = await (await gateway({"s": child(SCRIPT)})).client()
    code = """\
for to in "ab": await call("s__close", {"body": {"data": {"text": "t" * 999, "to": to}}})
await call("s__close", {"wide": {str(n): {str(m): m for m in range(99)} for n in range(99)}})
1 / 0
"""
    *_, first, second, wide = (await failure(client, code)).splitlines()
    assert [first[-12:], second[-12:]] == [',"to":"a"}}}', ',"to":"b"}}}']
    assert (len(wide) < 1_000, wide[-1]) == (True, "…")


async def test_a_write_whose_server_died_may_have_run(gateway):
    client = await (await gateway({"s": child(SCRIPT)})).client()
    assert "May have run:\n- s__exit {}" in await failure(client, 'await call("s__exit")')


async def test_a_timeout_lists_the_write_under_way(gateway, upstream, monkeypatch):
    monkeypatch.setattr("gateway.pipeline.scripts.scripts.WRITE_GRACE_SECONDS", 0)
    deadline, server = PausedDeadline(0.01), await upstream(**SCRIPT)
    monkeypatch.setattr("gateway.pipeline.scripts.scripts.Deadline", lambda seconds: deadline)
    client = await (await gateway({"s": server.entry()})).client()
    response = await client.start_call("run_script", code=ONE_THEN_WAIT)
    await server.latest.seen("hold")
    deadline.resume()
    said = await last_text(response)
    assert "scripts.timeout" in said
    assert BOTH_LISTED in said


async def test_a_write_beside_a_failing_call_is_not_forgotten(gateway, upstream):
    server = await upstream()
    client = await (await gateway({"s": server.entry(readOnlyTools=["seen"])})).client()
    code = """
async def fail():
    await call("s__seen", {"method": "hold"})
    raise ValueError("no")
await asyncio.gather(call("s__hold"), fail())
"""
    response = await client.start_call("run_script", code=code)
    await server.latest.seen("seen")
    await until(lambda: not workers())
    server.latest.released.set()
    assert (await last_text(response)).endswith("Ran:\n- s__hold {}")


async def test_a_script_that_ends_before_its_write_says_so(gateway, monkeypatch):
    monkeypatch.setattr("gateway.pipeline.scripts.scripts.WRITE_GRACE_SECONDS", 0)
    client = await (await gateway({"s": child(readOnlyTools=["seen"])})).client()
    code = 'asyncio.create_task(call("s__hold"))\nawait call("s__seen", {"method": "hold"})\n1'
    assert "May have run:\n- s__hold {}" in await output(client, code)


@pytest.mark.parametrize("era", ERAS)
async def test_a_cancelled_script_stops_and_the_audit_trail_has_its_writes(gateway, upstream, era):
    server = await upstream(**SCRIPT)
    gw = await gateway({"s": server.entry()})
    client = await gw.client(era)
    response = await client.start_call("run_script", code=f'{ONE_THEN_WAIT}\nawait call("s__sad")')
    await response.next()
    if era == "legacy":
        await client.notify("notifications/cancelled", {"requestId": response.id})
    response.close()
    await server.latest.seen("notifications/cancelled")
    [row] = await until(lambda: gw.audit(target="run_script"))
    assert row["outcome"] == "cancelled"
    assert row["detail"] == "writes that may have run: 1 of s__hold; writes that ran: 1 of s__close"
    await until(lambda: not workers())
    assert await server.latest.seen("sad", 0) == []


async def test_a_script_ends_with_its_persons_access(gateway):
    gw = await gateway({"s": child(SCRIPT)}, team=True)
    response = await (await gw.client(user="ann")).start_call("run_script", code=ONE_THEN_WAIT)
    await response.next()
    with gw.store() as store:
        store.users.change("ann", disabled=True)
    await gw.gateway.authenticator.catch_up()
    assert BOTH_LISTED in await last_text(response)


async def test_a_script_that_a_shutdown_ends_says_what_it_wrote(process):
    gw = await process.start({"s": child(SCRIPT)}, limits={"drainTimeout": 100})
    response = await (await gw.client()).start_call("run_script", code=ONE_THEN_WAIT)
    await response.next()
    gw.process.send_signal(signal.SIGINT)
    assert BOTH_LISTED in await last_text(response)
    assert await gw.exit_status() == 0
    assert "Traceback" not in gw.output
