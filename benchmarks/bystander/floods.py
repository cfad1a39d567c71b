"""Cases in which a client or a server sends as much as it can."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from benchmarks.bystander.catalogue import serve_tools
from benchmarks.bystander.sizes import MOST_GROWTH_MEGABYTES
from benchmarks.bystander.stage import Stage
from benchmarks.load.echo import NOUNS, VERBS
from benchmarks.load.runs import CONCURRENCY
from benchmarks.load.tally import Tally
from benchmarks.load.upstreams import entries, start_upstreams
from gateway.access.identity import tokens

_AT_ONCE, _SECONDS = 150, 4

Request = Callable[[], Awaitable[object]]


async def _flood(stage: Stage, request: Request, anothers: Request) -> Tally:
    """Repeat `request` as fast as it is answered. Halfway through, another person makes theirs."""
    tally, others = Tally(), Tally()

    async def repeat(until: float) -> None:
        while time.monotonic() < until:
            await tally.attempt(request())

    async def interject() -> None:
        await asyncio.sleep(_SECONDS / 2)
        await others.attempt(anothers())

    async with stage.watched():
        await asyncio.gather(interject(), *(repeat(time.monotonic() + _SECONDS) for _ in range(_AT_ONCE)))
    stage.expect_served(others, "another person")
    return tally


async def bad_keys(stage: Stage) -> None:
    """keys that nobody has, 150 at a time, from the bystander's address"""
    newcomer = (await stage.serve({})).client()

    async def call_with_bad_key() -> None:
        await replace(newcomer, headers={"authorization": f"Bearer {tokens.mint(tokens.KEY)}"}).call()

    tally = await _flood(stage, call_with_bad_key, newcomer.call)
    stage.expect(not tally.served, f"bad keys: {tally}")


async def calls(stage: Stage) -> None:
    """one person makes small calls, 150 at a time"""
    await stage.serve(entries(await start_upstreams(stage.bench)), 2)
    greedy, other = stage.clients()
    stage.expect_served_or_limited(await _flood(stage, greedy.call, other.call), "calls")


async def searches(stage: Stage, tools: int = 2_000) -> None:
    """one person searches 2,000 tools, 150 searches at a time"""
    await serve_tools(stage, tools, 2)
    (greedy, other), words = stage.clients(), enumerate(itertools.cycle(itertools.product(VERBS, NOUNS)))

    async def search() -> None:
        number, (verb, noun) = next(words)
        await greedy.search(f"{verb} the {noun} number {number}")

    stage.expect_served_or_limited(await _flood(stage, search, lambda: other.search("text")), "searches")


async def lists(stage: Stage, tools: int = 2_000) -> None:
    """one person lists 2,000 tools in full, 150 lists at a time"""
    await serve_tools(stage, tools, 2)
    greedy, other = stage.clients(route="mcp/full")
    stage.expect_served_or_limited(await _flood(stage, greedy.tools, other.tools), "lists")
    stage.expect_growth_within(MOST_GROWTH_MEGABYTES)


async def noisy_server(stage: Stage, people: int = 50, messages: int = 4_000) -> None:
    """a server sends 4,000 log messages to each of 50 people's sessions at once"""
    (upstream,), tally = await start_upstreams(stage.bench), Tally()
    await stage.serve(entries([upstream]), people)
    clients = [await client.start_session() for client in stage.clients()]
    await stage.open_streams(clients, Tally())
    await tally.all((client.call() for client in clients), CONCURRENCY)
    async with stage.watched():
        listening = (await upstream.books()).streams
        await upstream.order("chatter", messages)
        await asyncio.sleep(_SECONDS)
        await tally.all((client.call() for client in clients), CONCURRENCY)
    stage.expect(listening >= people, f"{listening * messages:,} messages")
    stage.expect_served(tally, "calls")


async def slow_sockets(stage: Stage, count: int = 5_000) -> None:
    """5,000 sockets that stop halfway through a request, half of them with one person's key"""
    gateway, tally = await stage.serve({}, 2), Tally()
    start = f"POST /mcp HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {gateway.keys['user0']}\r\n"
    requests = [start[:30], f"{start}content-type: application/json\r\ncontent-length: 16000000\r\n\r\n{{"]

    async def stop_halfway(number: int) -> None:
        _, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
        stage.bench.stack.callback(writer.close)
        writer.write(requests[number % 2].encode())

    async with stage.watched():
        await Tally().all(map(stop_halfway, range(count)), CONCURRENCY)
        await asyncio.sleep(_SECONDS)
        await tally.attempt(gateway.client("user1").call())
    stage.expect_served(tally, "another person")
    stage.expect_growth_within(MOST_GROWTH_MEGABYTES)
