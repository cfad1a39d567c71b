"""Cases in which many tools or many people make work on the catalogue."""

import asyncio
import time
from typing import Any

from benchmarks.bystander.stage import Stage, comes_true
from benchmarks.load.client import Client, Stream
from benchmarks.load.tally import Tally
from benchmarks.load.upstreams import Upstream, entries, start_upstreams

MOST_LISTED = 20_000
"""The stated limit for one list of one server."""

_SERVERS = 10


async def serve_tools(stage: Stage, tools: int, people: int = 1, **settings: Any) -> list[Upstream]:
    upstreams = await start_upstreams(stage.bench, _SERVERS, tools // _SERVERS)
    await stage.serve(entries(upstreams), people, **settings)
    return upstreams


async def all_told(stage: Stage, streams: list[Stream], people: int) -> None:
    async def have_heard() -> bool:
        return all(stream.changes for stream in streams)

    await comes_true(have_heard, 120)
    told = sum(stream.changes > 0 for stream in streams)
    stage.expect(told == people, f"{told:,} of {people:,} streams were told")


def _lister(stage: Stage, upstream: Upstream) -> Client:
    return stage.gateway.client(route=f"mcp/servers/{upstream.name}")


async def one_change(stage: Stage, people: int = 200, tools: int = 2_000) -> None:
    """200 people with streams and groups of their own, 2,000 tools, and one description changes"""
    upstreams, tally = await serve_tools(stage, tools, people), Tally()
    streams = await stage.open_streams(stage.clients(route="mcp/full"), tally)
    async with stage.watched():
        await upstreams[0].order("describe", "Returns the text, unchanged.")
        await all_told(stage, streams, people)


async def one_change_large(stage: Stage) -> None:
    """the same with 300 people and 10,000 tools"""
    await one_change(stage, 300, 10_000)


async def new_header(stage: Stage, people: int = 60, servers: int = 10, tools_each: int = 50) -> None:
    """a header is added to 10 personal servers, and 60 people list at once"""
    upstreams, headers = await start_upstreams(stage.bench, servers, tools_each), {"X-Key": "${user:KEY}"}
    gateway, tally = await stage.serve(entries(upstreams, headers=headers), people), Tally()
    names = [upstream.name for upstream in upstreams]
    for number, person in enumerate(stage.people):
        await gateway.give_secret(person, names, "KEY", f"127.0.1.{1 + number % 250}")

    async def count_with_all_tools() -> int:
        lists = await tally.all((client.tools() for client in stage.clients(route="mcp/full")), people)
        return sum(sum(name.startswith("server") for name in each) == servers * tools_each for each in lists)

    before = await count_with_all_tools()
    async with stage.watched():
        await gateway.reload(entries(upstreams, headers={**headers, "X-Team": "blue"}))
        after = await count_with_all_tools()
        await asyncio.sleep(3)
    stage.expect_served(tally, "lists")
    stage.expect(before == after == people, f"{before} people had all the tools before, and {after} after")


async def wrong_names(stage: Stage, calls: int = 50, tools: int = 10_000) -> None:
    """10,000 tools, and 50 wrong names at once"""
    await serve_tools(stage, tools)
    client, tally = stage.gateway.client(), Tally()

    async def misspell(number: int) -> None:
        async with await client.post(
            "tools/call", client.params(f"craete_invoce_{number}", text="")
        ) as reply:
            suggested.append(b"create_invoice" in await reply.read())

    suggested: list[bool] = []
    async with stage.watched():
        await tally.all(map(misspell, range(calls)), calls)
    stage.expect_served(tally, "answers")
    stage.expect(all(suggested), f"{sum(suggested)} suggested the right spelling")


async def change_storm(stage: Stage, seconds: int = 5, tools: int = 10_000) -> None:
    """10,000 tools, and ten list changes a second"""
    upstream = (await serve_tools(stage, tools))[0]
    await stage.open_streams(stage.clients(), Tally())
    lists_before, changes = (await upstream.books()).lists, 10 * seconds

    async def is_current() -> bool:
        return (await _lister(stage, upstream).tools())["echo"] == f"Version {changes}."

    async with stage.watched():
        started = time.monotonic()
        for number in range(1, changes + 1):
            await upstream.order("describe", f"Version {number}.")
            await asyncio.sleep(started + number / 10 - time.monotonic())
        caught_up = await comes_true(is_current, 30, pause=0.5)
    lists = (await upstream.books()).lists - lists_before
    stage.expect(
        caught_up,
        f"{changes} changes, {lists} lists read, and the last is {'served' if caught_up else 'not'}",
    )


async def long_list(stage: Stage, tools: int = 20_100) -> None:
    """one page of 20,100 tools"""
    (upstream,), served = await start_upstreams(stage.bench, 1, tools), 0
    gateway = await stage.serve({})

    async def is_listed() -> bool:
        nonlocal served
        return (served := len(await _lister(stage, upstream).tools())) > 0

    async with stage.watched():
        await gateway.reload(entries([upstream]))
        await comes_true(is_listed, 60, pause=0.5)
    stage.expect(served == min(tools, MOST_LISTED), f"{served:,} tools served")
