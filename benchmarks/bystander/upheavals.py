"""Cases in which one event touches every member of a large team."""

import asyncio

from benchmarks.bystander.catalogue import all_told, serve_tools
from benchmarks.bystander.stage import Stage
from benchmarks.load.client import Stream
from benchmarks.load.deployment import rule_for_each
from benchmarks.load.runs import CONCURRENCY
from benchmarks.load.tally import Tally
from benchmarks.load.upstreams import Upstream

_TOOLS = 2_000
_AFTERMATH_SECONDS = 3


async def _gather(stage: Stage, people: int, **settings: object) -> tuple[Upstream, list[Stream]]:
    """Everybody has a stream, and a session on the first server."""
    upstream, tally = (await serve_tools(stage, _TOOLS, people, **settings))[0], Tally()
    streams = await stage.open_streams(stage.clients(route="mcp/full"), tally)
    await tally.all((client.call() for client in stage.clients()), CONCURRENCY)
    if tally.refused:
        stage.expect_served(tally, "beforehand")
    return upstream, streams


async def idle_reload(stage: Stage, people: int = 1_000) -> None:
    """a reload that changes nothing, under 1,000 streams and sessions"""
    upstream, streams = await _gather(stage, people)
    before = await upstream.books()
    async with stage.watched():
        await stage.gateway.reload({})
        await asyncio.sleep(_AFTERMATH_SECONDS)
    await Tally().all((client.call() for client in stage.clients()), CONCURRENCY)
    told, begun = sum(each.changes for each in streams), (await upstream.books()).sessions - before.sessions
    stage.expect(not told and not begun, f"{told} streams were told, and {begun} sessions begun")


async def change_for_all(stage: Stage, people: int = 1_000) -> None:
    """a server tells 1,000 sessions of a change, and each person has an access rule of their own"""
    upstream, streams = await _gather(stage, people, access=rule_for_each(people))
    async with stage.watched():
        await upstream.order("describe", "Returns the text, unchanged.")
        await all_told(stage, streams, people)
        await asyncio.sleep(_AFTERMATH_SECONDS)


async def server_restart(stage: Stage, people: int = 1_000) -> None:
    """a server restarts under 1,000 sessions, and everybody calls it again"""
    (upstream, _), tally = await _gather(stage, people), Tally()
    async with stage.watched():
        upstream.kill()
        await upstream.start_again()
        await asyncio.sleep(_AFTERMATH_SECONDS)
        await tally.all((client.call() for client in stage.clients()), CONCURRENCY)
    stage.expect_served(tally, "calls")


async def morning(stage: Stage, people: int = 1_000) -> None:
    """1,000 people list the tools and call a server, all at the same moment"""
    await serve_tools(stage, _TOOLS, people)
    tally = Tally()
    async with stage.watched():
        await tally.all((client.tools() for client in stage.clients()), people)
        await tally.all((client.call() for client in stage.clients()), people)
    stage.expect_served(tally, "requests")
