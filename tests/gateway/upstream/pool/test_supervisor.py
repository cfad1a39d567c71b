"""Restarts, backoff and timeouts of a supervised connection."""

import asyncio
import itertools
import json
import random
import re
import signal

import psutil

from adapters.client import connection
from gateway.upstream.pool.supervisor import backoff
from tests.support.clients import ERAS, text_of
from tests.support.harness import is_gone, until
from tests.support.upstreams import child


def test_the_pause_doubles_up_to_half_a_minute():
    assert [backoff(failures) for failures in (0, 1, 2, 3, 7, 10**6)] == [0, 0.5, 1, 2, 30, 30]


async def test_a_crash_fails_its_call_once_and_the_next_call_finds_a_new_child(gateway, caplog):
    client = await (await gateway({"s": child()})).client()
    failure = await client.failure("s__exit", last_words="Out of cheese")
    assert 'The server "s" gave no answer: it exited with status 3. The call may have run' in failure
    assert len(await client.value("s__seen", method="tools/call")) == 1
    assert "Out of cheese" in caplog.text
    assert "cheese" not in failure


async def test_while_a_server_is_down_its_tools_stay_listed_and_calls_say_why(gateway, upstream):
    server = await upstream()
    gw = await gateway({"s": server.entry()})
    client = await gw.client()
    listed = await client.tools()
    await server.stop()
    await client.failure("s__echo")
    why = rf'The server "s" is down: 127.0.0.1:{server.port} cannot be reached: Connection refused\. '
    assert re.fullmatch(
        why + r"The gateway (retries in \d s|is retrying now)\.", await client.failure("s__echo")
    )
    assert (await client.error("resources/read", {"uri": "toolbooth://s/a://b"}))["message"].startswith(
        'The server "s"'
    )
    assert await client.tools() == listed
    await server.start()
    await until(lambda: gw.gateway.pool.connections()[0].open_connection)
    await client.value("s__echo")


async def test_nobody_waits_out_a_pause_once_somebody_has_reached_the_server(gateway, upstream, monkeypatch):
    monkeypatch.setattr("gateway.upstream.pool.supervisor.backoff", lambda failures: 600)
    server = await upstream()
    gw = await gateway({"s": server.entry()}, team=True)
    ann, bob = await gw.client(user="ann"), await gw.client(user="bob")
    await server.stop()
    await ann.failure("s__echo")
    await server.start()
    assert "is down" in await ann.failure("s__echo")
    await bob.value("s__echo")
    await ann.value("s__echo")


async def test_a_start_that_hangs_times_out_and_later_calls_fail_at_once(gateway):
    hangs = {"ignore": ["server/discover", "initialize"]}
    gw = await gateway({"s": child(hangs, startupTimeout=200)})
    gw.reload({"s": child(hangs, startupTimeout=600_000)})
    client = await gw.client()

    async def retrying():
        return "retrying now" in await client.failure("s__echo")

    await until(retrying)
    assert "did not answer within 0.2 s of starting" in await client.failure("s__echo")


async def test_a_slow_call_times_out_and_is_cancelled_without_a_restart(gateway):
    gw = await gateway({"s": child(timeout=100)})
    client = await gw.client()
    assert "did not answer within 0.1 s" in await client.failure("s__hold")
    gw.reload({"s": child()})
    await client.value("s__seen", method="notifications/cancelled")
    assert len(await client.value("s__seen", method="hold")) == 1


async def test_a_frozen_child_is_replaced(gateway, monkeypatch):
    gw = await gateway({"s": child()})
    client = await gw.client()
    frozen = (await client.value("s__process"))["pid"]
    psutil.Process(frozen).send_signal(signal.SIGSTOP)
    monkeypatch.setattr(connection, "_HOUSEKEEPING_SECONDS", 0.1)
    gw.reload({"s": child(timeout=100)})
    assert "did not answer" in await client.failure("s__echo")
    gw.reload({"s": child()})
    await until(lambda: is_gone(frozen))
    assert (await client.value("s__process"))["pid"] != frozen


async def test_twenty_kills_under_load(process):
    """Every call gets exactly one answer, its own or a failure, and no process is left."""
    servers = {era: child({"era": era}) for era in ERAS}
    gw = await process.start(servers)
    numbers, pids, answered, killing = itertools.count(), set(), [], True

    async def load(era, server):
        client = await gw.client(era)
        while killing and (n := next(numbers)) < 100_000:
            response = await client.start("tools/call", {"name": f"{server}__echo", "arguments": {"n": n}})
            [reply] = await response.rest()
            assert reply["id"] == response.id
            if reply["result"].get("isError"):
                assert f'The server "{server}"' in text_of(reply["result"])
            else:
                assert json.loads(text_of(reply["result"]))["params"]["arguments"] == {"n": n}
                answered.append(n)

    async def kill():
        nonlocal killing
        client = await gw.client()
        for server in random.Random(7).choices(ERAS, k=20):

            async def fresh_child(server=server):
                result = await client.call(f"{server}__process")
                pid = None if result.get("isError") else json.loads(text_of(result))["pid"]
                return pid not in pids and pid

            pids.add(pid := await until(fresh_child))
            await client.value(f"{server}__seen", method="echo", count=20)
            held = await client.start_call(f"{server}__hold")  # by chance, no other call may be under way
            await held.next()
            psutil.Process(pid).kill()
            [reply] = await held.rest()
            assert f'The server "{server}"' in text_of(reply["result"])
        killing = False

    async with asyncio.TaskGroup() as group:
        for era, server, _ in itertools.product(ERAS, ERAS, range(4)):
            group.create_task(load(era, server))
        group.create_task(kill())
    assert len(pids) == 20
    assert len(answered) > 200
    await until(lambda: len(psutil.Process(gw.process.pid).children()) == len(servers))
    pids.update(child.pid for child in psutil.Process(gw.process.pid).children())
    gw.process.terminate()
    assert await gw.exit_status() == 0
    assert all(map(is_gone, pids))
    assert "Traceback" not in gw.output
