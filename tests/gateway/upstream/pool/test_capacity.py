"""No person and no server can take every connection, or end everybody else's sessions."""

import asyncio

import pytest

from gateway.upstream.pool import Unavailable
from tests.support.harness import until
from tests.support.holding import hold
from tests.support.upstreams import child

LIMITS = {"maxConnections": 10}


async def visit(gw, user, server):
    """Make a call, and return how many the session has had."""
    calls = await (await gw.client(user=user)).value(f"{server}__seen", method="tools/call")
    await until(lambda: not gw.gateway.pool.existing(server, user).busy)
    return len(calls)


@pytest.fixture
async def team(gateway, upstream):
    async def start(names, limits=LIMITS):
        entry = (await upstream()).entry()
        return await gateway(dict.fromkeys(names, entry), team=True, limits=limits)

    return start


@pytest.mark.parametrize("had_sessions", [False, True])
async def test_a_hung_server_leaves_room_for_the_others(team, had_sessions):
    gw, people = await team(["hung", "fine"]), [f"p{n}" for n in range(10)]
    for user in people if had_sessions else ():
        await visit(gw, user, "hung")
    held, refusals = await hold(gw, [(user, "hung") for user in people])
    assert len(held) == 7
    assert all("one server's share of the gateway's 10 (limits.maxConnections)" in r for r in refusals)
    assert [await visit(gw, "ann", "fine") for _ in range(2)] == [1, 2]


async def test_a_server_that_hangs_while_starting_leaves_processes_for_the_others(gateway):
    servers = {"hung": {"command": "sleep", "args": ["100"]}, "fine": child()}
    gw = await gateway({**servers, "hung": child()}, team=True, limits={"maxProcesses": 5})
    gw.reload(servers, limits={"maxProcesses": 5})
    assert await visit(gw, "ann", "fine") == 1
    pool, refusals = gw.gateway.pool, []

    async def wait_for_start(user):
        try:
            await pool.for_user("hung", user).use(None)
        except Unavailable as refusal:
            refusals.append(str(refusal))

    waiting = [asyncio.create_task(wait_for_start(f"p{n}")) for n in range(10)]
    await until(lambda: len(refusals) == 7)
    assert all("(limits.maxProcesses)" in text for text in refusals)
    assert await visit(gw, "ann", "fine") == 2
    for task in waiting:
        task.cancel()


async def test_a_hung_server_ends_no_sessions_once_it_has_an_equal_share(team):
    gw, people = await team(["hung", "fine"]), [f"p{n}" for n in range(10)]
    for user in people[:5]:
        await visit(gw, user, "fine")
    held, refusals = await hold(gw, [(user, "hung") for user in people])
    assert (len(held), len(refusals)) == (5, 5)
    assert [await visit(gw, user, "fine") for user in people[:5]] == [2] * 5


async def test_one_person_with_many_servers_replaces_only_their_own_sessions(team):
    servers, others = [f"s{n}" for n in range(9)], ["ann", "bob", "cat", "dan"]
    gw = await team(servers)
    for user in others:
        await visit(gw, user, "s0")
    for server in servers:
        await visit(gw, "eve", server)
    held, refusals = await hold(gw, [("eve", server) for server in servers])
    assert len(held) == 6
    assert all("one person's share of the gateway's 10 (limits.maxConnections)" in r for r in refusals)
    assert [await visit(gw, user, "s0") for user in others] == [2] * 4


async def test_a_newcomer_replaces_a_session_of_whoever_has_most(team):
    servers = [f"s{n}" for n in range(9)]
    gw = await team(servers)
    await visit(gw, "ann", "s0")
    for server in servers:
        await visit(gw, "eve", server)
    await visit(gw, "bob", "s1")
    assert await visit(gw, "ann", "s0") == 2
    assert len(gw.gateway.pool.connections_of("eve")) == 8


async def test_one_person_cannot_keep_every_connection_busy(team):
    servers = [f"s{n}" for n in range(10)]
    gw = await team(servers)
    held, refusals = await hold(gw, [("eve", server) for server in servers])
    assert len(held) == 7
    assert all("you have 7 busy connections" in text for text in refusals)
    assert await visit(gw, "ann", "s0") == 1


async def test_a_lone_server_may_keep_every_connection_busy(team):
    gw = await team(["s"])
    held, refusals = await hold(gw, [(f"p{n}", "s") for n in range(11)])
    assert len(held) == 10
    assert "all 10 connections of the gateway are busy (limits.maxConnections)" in refusals[0]


async def test_without_sign_in_the_one_user_may_keep_every_connection_busy(gateway, upstream):
    servers = dict.fromkeys((f"s{n}" for n in range(10)), (await upstream()).entry())
    gw = await gateway(servers, limits=LIMITS)
    held, refusals = await hold(gw, [(None, server) for server in servers])
    assert (len(held), refusals) == (10, [])
