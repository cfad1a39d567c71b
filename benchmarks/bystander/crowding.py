"""Cases in which calls, streams, connections, processes or descriptors run short."""

import asyncio
from contextlib import suppress

import psutil

from benchmarks.bystander.stage import Stage, comes_true
from benchmarks.load.deployment import STDIO_ENTRY
from benchmarks.load.programs import STDIO_ECHO
from benchmarks.load.tally import Tally
from benchmarks.load.upstreams import Upstream, entries, start_upstreams, total_books

_HOLD_SECONDS = 2


async def _all_arrived(upstream: Upstream, tally: Tally, requests: int) -> int:
    """Wait until each request waits at the server or was refused. Returns how many wait."""

    async def have_arrived() -> bool:
        return (await upstream.books()).waiting + tally.refused >= requests

    await comes_true(have_arrived, 15)
    return (await upstream.books()).waiting


async def sessions(stage: Stage, people: int = 25, servers: int = 10) -> None:
    """25 people each call 10 HTTP servers in turn"""
    upstreams, tally = await start_upstreams(stage.bench, servers), Tally()
    await stage.serve(entries(upstreams), people)
    async with stage.watched():
        for _ in range(3):
            await tally.all((client.call() for each in upstreams for client in stage.clients(each.name)), 5)
    books = await total_books(upstreams)
    stage.expect_served(tally, "calls")
    stage.expect(not books.moved, f"{books.moved} met a fresh session")


async def hung_server(stage: Stage, people: int = 200) -> None:
    """one server hangs, and 200 people wait on it"""
    (hung, other), waiters, newcomer = await start_upstreams(stage.bench, 2), Tally(), Tally()
    await stage.serve(entries([hung, other]), people)
    await hung.order("hang")
    async with stage.watched(), stage.in_background((each.call() for each in stage.clients()), waiters):
        waiting = await _all_arrived(hung, waiters, people)
        await newcomer.all((client.call() for client in stage.clients(other.name)[:10]), 1)
        await asyncio.sleep(_HOLD_SECONDS)
    stage.expect(waiting > 0 and waiters.names_limits(), f"{waiting} waited at the server, {waiters}")
    stage.expect_served(newcomer, "their calls to another server")


async def abandoned_calls(stage: Stage, calls: int = 1_000) -> None:
    """one legacy client sends 1,000 slow calls and leaves"""
    (upstream,), tally = await start_upstreams(stage.bench), Tally()
    gateway = await stage.serve(entries([upstream]))
    client = await gateway.client().start_session()
    async with stage.watched():
        async with stage.in_background((client.call("wait") for _ in range(calls)), tally):
            waiting = await _all_arrived(upstream, tally, calls)
        await asyncio.sleep(_HOLD_SECONDS)
    stage.expect(waiting > 0 and tally.names_limits(), f"{waiting} reached the server, {tally}")


async def streams(stage: Stage, count: int = 1_000) -> None:
    """one person opens 1,000 streams"""
    await stage.serve({}, 2)
    (greedy, other), theirs, others = stage.clients(), Tally(), Tally()
    async with stage.watched():
        await stage.open_streams([greedy] * count, theirs)
        await stage.open_streams([other], others)
        await asyncio.sleep(_HOLD_SECONDS)
    stage.expect_served_or_limited(theirs, "streams")
    stage.expect_served(others, "another person's stream")


async def descriptors(stage: Stage, children: int = 200, soft_limit: int = 1_024) -> None:
    """200 children and 400 streams, under a soft limit of 1,024 descriptors"""
    under = ["sh", "-c", f'ulimit -Sn {soft_limit} && exec "$@"', "sh"]
    gateway = await stage.serve({"child": STDIO_ENTRY}, children, under=under)
    calls, opened = Tally(), Tally()
    async with stage.watched():
        await calls.all((client.call() for client in stage.clients()), 8)
        with suppress(TimeoutError):  # a gateway that is out of descriptors may leave connections waiting
            async with asyncio.timeout(30):
                await stage.open_streams(stage.clients() * 2, opened)
        in_use = gateway.process.num_fds()
    stage.expect_served(calls, "calls")
    stage.expect(opened.served == 2 * children, f"streams: {opened}")
    stage.expect(in_use >= soft_limit, f"{in_use:,} descriptors")


async def lingering_children(stage: Stage, people: int = 100, cap: int = 20) -> None:
    """a cap of 20, and children that outlive their stdin"""
    entry = {**STDIO_ENTRY, "args": [str(STDIO_ECHO), "30"]}
    gateway = await stage.serve({"child": entry}, people, limits={"maxConnections": cap})
    tally, peak = Tally(), 0
    async with stage.watched():
        calling = asyncio.create_task(tally.all((client.call() for client in stage.clients()), cap // 2))
        while not calling.done():
            peak = max(peak, sum(map(_is_running, gateway.process.children())))
            await asyncio.sleep(0.05)
        await calling
    stage.expect_served_or_limited(tally, "calls")
    stage.expect(0 < peak <= cap, f"at most {peak} processes")


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
