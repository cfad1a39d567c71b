"""No more children exist than the limit allows, however they come and go."""

import asyncio
import shlex

import pytest

from adapters.transports import stdio
from gateway.upstream.pool import process_slots
from tests.support.clients import text_of
from tests.support.harness import until
from tests.support.upstreams import child


@pytest.fixture
def lingering(tmp_path, monkeypatch):
    """Makes entries for children that outlive their stdin. Each notes how many exist when it starts."""
    monkeypatch.setattr(stdio, "_EXIT_GRACE_SECONDS", 0.2)

    def entry(script=None, **more):
        server = shlex.join([child()["command"], *child(script)["args"]])
        count = "for pid in $(cat pids); do kill -0 $pid && echo; done | wc -l >> counts"
        line = f"echo $$ >> pids; {count}; {server}; exec sleep 100"
        return {"command": "sh", "args": ["-c", line], "cwd": str(tmp_path), **more}

    entry.most_at_once = lambda: max(map(int, (tmp_path / "counts").read_text().split()))
    return entry


async def settled(gw):
    await until(lambda: not any(each.busy for each in gw.gateway.pool.connections()))


async def test_a_call_waits_for_the_child_that_makes_room_to_exit(gateway, lingering):
    gw = await gateway({"s": lingering()}, team=True, limits={"maxProcesses": 2})
    for user in ("ann", "bob", "cat", "dan"):
        await (await gw.client(user=user)).value("s__echo")
        await settled(gw)
    assert lingering.most_at_once() == 2


async def test_a_reload_and_a_restart_wait_for_the_old_child(gateway, lingering):
    gw = await gateway({"s": lingering()}, limits={"maxProcesses": 1})
    client = await gw.client()
    gw.reload({"s": lingering(env={"V": "2"})}, limits={"maxProcesses": 1})
    assert (await client.value("s__process"))["env"]["V"] == "2"
    gw.gateway.pool.restart("s")
    await client.value("s__echo")
    assert lingering.most_at_once() == 1


async def test_every_slot_comes_back_after_crashes_and_failed_starts(gateway):
    servers = {
        "s": child({"exit_on": "server/discover"}),
        "bad": {"command": "false"},
        "no": {"command": "?"},
    }
    gw = await gateway(servers, limits={"maxProcesses": 3})
    client = await gw.client()
    await client.failure("s__exit")
    await client.value("s__echo")
    gw.reload({})
    await until(lambda: gw.gateway.pool.slots.taken == 0)


async def test_the_wait_for_a_retired_childs_call_is_bounded(gateway, monkeypatch):
    monkeypatch.setattr(process_slots, "_WAIT_SECONDS", 0.1)
    gw = await gateway({"s": child()}, limits={"maxProcesses": 1})
    client = await gw.client()
    held = await client.start_call("s__hold")
    await held.next()
    gw.gateway.pool.restart("s")
    assert "all 1 processes of the gateway are still running (limits.maxProcesses)" in await client.failure(
        "s__echo"
    )
    held.close()

    async def answers():
        return not (await client.call("s__echo")).get("isError")

    await until(answers)


async def test_remote_servers_take_no_slot(gateway, upstream):
    remote = await upstream()
    gw = await gateway({"s": child(), "a": remote.entry(), "b": remote.entry()}, limits={"maxProcesses": 1})
    client = await gw.client()
    held = [await client.start_call(f"{server}__hold") for server in "sab"]
    await asyncio.gather(*(response.next() for response in held))
    for server, response in zip("sab", held, strict=True):
        await client.call(f"{server}__release")
        assert text_of((await response.next())["result"]) == "released"
