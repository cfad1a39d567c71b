"""Cases with large or costly arguments and results."""

import asyncio
import sqlite3
from contextlib import closing
from typing import Any

from msgspec import Raw

from benchmarks.bystander.stage import Stage, comes_true
from benchmarks.load.client import Client
from benchmarks.load.stateful import ROW
from benchmarks.load.tally import Tally
from benchmarks.load.upstreams import entries, start_upstreams

MOST_GROWTH_MEGABYTES = 537
"""The default of `limits.maxBufferedBytes`."""

_MB = 1_000_000
_IN_PARTS = {"maxResultTokens": 8_000}


async def _serve(stage: Stage, people: int = 1, **settings: Any) -> None:
    (upstream,) = await start_upstreams(stage.bench)
    await stage.serve(entries([upstream]), people, **settings)
    await Tally().all((client.call() for client in stage.clients()), 8)


def _large(client: Client, size: int) -> "asyncio.Future[str]":
    return asyncio.ensure_future(client.call_with("large", text=client.name, size=size))


async def results_in_parts(stage: Stage, people: int = 40, size: int = 10 * _MB) -> None:
    """with `maxResultTokens`, 40 results of 10 MB at once"""
    await _serve(stage, people, **_IN_PARTS)
    tally = Tally()
    async with stage.watched():
        texts = await tally.all([_large(client, size) for client in stage.clients()], people)
    stage.expect_served_or_limited(tally, "calls")
    cut = sum(len(text) < size for text in texts)
    stage.expect(0 < cut == len(texts), f"{cut} came in parts, +{stage.grown_megabytes:,.0f} MB")


async def locked_database(stage: Stage, people: int = 8, seconds: float = 8) -> None:
    """with `maxResultTokens`, eight results of 50 KB while SQLite is locked"""
    await _serve(stage, people, **_IN_PARTS)
    tally = Tally()
    async with stage.watched():
        with closing(sqlite3.connect(stage.gateway.folder / "toolbooth.db", timeout=30)) as database:
            database.execute("BEGIN IMMEDIATE")
            calls = [_large(client, 50_000) for client in stage.clients()]
            await asyncio.sleep(seconds)
        await tally.all(calls, people)
    stage.expect_served(tally, "calls")


async def unread_results(stage: Stage, calls: int = 30, size: int = 30 * _MB) -> None:
    """30 results of 30 MB that one person does not read"""
    await _serve(stage)
    client, tally, unread = stage.gateway.client(), Tally(), 0
    params = client.params("large", text=client.name, size=size)

    async def leave_unread() -> None:
        nonlocal unread
        response = await client.post("tools/call", params)
        stage.bench.stack.callback(response.close)
        if (response.content_length or size) >= size:
            unread += 1

    async with stage.watched():
        await tally.all((leave_unread() for _ in range(calls)), calls)
        await asyncio.sleep(3)
    stage.expect(unread > 0 and tally.names_limits(), f"{unread} left unread, and {calls - unread} failed")
    stage.expect_growth_within(MOST_GROWTH_MEGABYTES)


async def _send(stage: Stage, name: str, item: bytes, size: int, calls: int = 1) -> Tally:
    await _serve(stage)
    array, tally = Raw(b"[%b]" % b",".join([item] * (size // (len(item) + 1)))), Tally()
    async with stage.watched():
        client = stage.gateway.client()
        await tally.all(
            (client.call_with("store", text=client.name, **{name: array}) for _ in range(calls)), calls
        )
    stage.expect_growth_within(MOST_GROWTH_MEGABYTES)
    return tally


async def many_rows(stage: Stage, size: int = 14 * _MB) -> None:
    """14 MB of rows as arguments"""
    stage.expect_served(await _send(stage, "rows", ROW, size), "calls")


async def many_arrays(stage: Stage, size: int = 15 * _MB) -> None:
    """15 MB of `[]` as arguments"""
    tally = await _send(stage, "lists", b"[]", size)
    stage.expect(all("limit" in reason for reason in tally.reasons), f"calls: {tally}")


async def many_uploads(stage: Stage, calls: int = 30, size: int = 14 * _MB) -> None:
    """one person sends 30 calls with 14 MB of rows at once"""
    stage.expect_served_or_limited(await _send(stage, "rows", ROW, size, calls), "calls")


async def large_table(stage: Stage, size: int = 60 * _MB, **settings: Any) -> None:
    """a result with 60 MB of structured rows"""
    await _serve(stage, **settings)
    client, tally = stage.gateway.client(), Tally()
    async with stage.watched():
        await tally.attempt(client.call_with("table", text=client.name, size=size))
    stage.expect_served(tally, "calls")
    stage.expect_growth_within(MOST_GROWTH_MEGABYTES)


async def table_in_parts(stage: Stage, size: int = 60 * _MB) -> None:
    """the same with `maxResultTokens`"""
    await large_table(stage, size, **_IN_PARTS)


async def token_lookalike(stage: Stage, size: int = 64_000) -> None:
    """64 KB of `eyJ-` repeated, with `storeArguments`"""
    await _serve(stage, audit={"storeArguments": True})
    tally = Tally()

    async def is_recorded() -> bool:
        return bool(stage.gateway.query("SELECT 1 FROM audit WHERE target = 'store' AND arguments NOT NULL"))

    async with stage.watched():
        await tally.attempt(stage.gateway.client().call_with("store", text="eyJ-" * (size // 4)))
        recorded = await comes_true(is_recorded, 60)
    stage.expect_served(tally, "calls")
    stage.expect(recorded, "recorded" if recorded else "not recorded")
