"""Starts `stateful` servers, gives them orders and reads their books."""

import asyncio
import sys
from collections.abc import Iterable
from typing import Any

from msgspec import json, structs

from benchmarks.load.programs import Bench, Program
from benchmarks.load.stateful import Books


class Upstream(Program):
    def __init__(self, bench: Bench, name: str) -> None:
        super().__init__(bench)
        self.name, self.entry = name, {"url": str(self.url / "mcp")}

    async def books(self) -> Books:
        async with self.bench.http.get(self.url / "books", raise_for_status=True) as response:
            return json.decode(await response.read(), type=Books)

    async def order(self, order: str, text: object = "") -> None:
        async with self.bench.http.post(self.url / "orders" / order, data=str(text)) as response:
            response.raise_for_status()


async def start_upstreams(bench: Bench, servers: int = 1, tools_each: int = 10) -> list[Upstream]:
    """Each is a process with a port of its own, so that the gateway does not run short of source ports."""

    async def start(name: str) -> Upstream:
        upstream = Upstream(bench, name)
        module = "benchmarks.load.stateful"
        return await upstream.start(sys.executable, "-m", module, upstream.port, name, tools_each)

    return await asyncio.gather(*(start(f"server{n}") for n in range(servers)))


def entries(upstreams: Iterable[Upstream], **more: object) -> dict[str, Any]:
    return {upstream.name: {**upstream.entry, **more} for upstream in upstreams}


async def total_books(upstreams: Iterable[Upstream]) -> Books:
    books = [structs.astuple(await upstream.books()) for upstream in upstreams]
    return Books(*map(sum, zip(*books, strict=True)))
