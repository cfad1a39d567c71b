"""What a case works with: its gateway, the bystander, and the record of its own outcome."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from subprocess import PIPE
from typing import Any

from msgspec import json

from benchmarks.bystander.caller import Findings
from benchmarks.load.client import Client, Stream
from benchmarks.load.deployment import Deployment
from benchmarks.load.programs import ROOT, Bench, start_echo
from benchmarks.load.runs import CONCURRENCY
from benchmarks.load.tally import Tally

_HEALTHY = "healthy"
_MARGIN_SECONDS = 0.2, 1.0  # of calls before the load, and after it for the work that it leaves behind


class Stage:
    gateway: Deployment
    people: list[str]
    """Everybody but the bystander."""
    findings: Findings
    grown_megabytes: float
    """How far the gateway's memory rose while it was watched."""

    def __init__(self, bench: Bench, **settings: Any) -> None:
        self.bench, self._settings = bench, settings
        self.outcomes: list[tuple[bool, str]] = []

    async def serve(
        self,
        servers: dict[str, Any],
        people: int = 1,
        *,
        database_url: str = "",
        under: Sequence[str] = (),
        **settings: Any,
    ) -> Deployment:
        """Start the gateway, and wait until it has listed its servers. It may go on embedding their tools."""
        healthy = {"url": str((await start_echo(self.bench)).url / "mcp")}
        # On a thread, since the database may be behind a relay on this loop.
        self.gateway = await asyncio.to_thread(Deployment, self.bench, people + 1, database_url)
        *self.people, self._bystander = self.gateway.keys
        await self.gateway.serve({**servers, _HEALTHY: healthy}, under, **self._settings, **settings)
        lister = self.gateway.client(self._bystander, route="mcp/names")
        public = [name for name, entry in servers.items() if "${user:" not in str(entry)]

        async def all_listed() -> bool:
            return {f"{name}__echo" for name in (*public, _HEALTHY)} <= (await lister.tools()).keys()

        if not await comes_true(all_listed, 120, pause=0.5):
            raise RuntimeError(f"The servers were not listed:\n{self.gateway.log()}")
        await lister.search("text")
        await self._model_loaded()
        return self.gateway

    async def _model_loaded(self) -> None:
        """Loading takes memory, which would be put down to the load. A few tools are embedded by then too."""

        async def is_indexed() -> bool:
            return await self.gateway.search_mode() != "indexing"

        await comes_true(is_indexed, 8)

    def clients(self, server: str | None = None, route: str = "mcp") -> list[Client]:
        return [self.gateway.client(person, server, route) for person in self.people]

    async def open_streams(self, clients: Iterable[Client], tally: Tally) -> list[Stream]:
        streams = await tally.all((client.listen() for client in clients), CONCURRENCY)
        for stream in streams:
            self.bench.stack.callback(stream.close)
        return streams

    @asynccontextmanager
    async def in_background(self, requests: Iterable[Awaitable[object]], tally: Tally) -> AsyncIterator[None]:
        """Make all the requests at once, and hang up on those that are unanswered at the end."""
        tasks = [asyncio.create_task(tally.attempt(request)) for request in requests]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for task in tasks:
            if not task.cancelled():
                task.result()

    @asynccontextmanager
    async def watched(self) -> AsyncIterator[None]:
        """The bystander calls throughout."""
        arguments = [str(self.gateway.url / "mcp"), _HEALTHY, str(self.gateway.process.pid)]
        caller = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "benchmarks.bystander.caller", *arguments, stdin=PIPE, stdout=PIPE, cwd=ROOT
        )
        assert caller.stdin
        assert caller.stdout
        try:
            caller.stdin.write(f"{self.gateway.keys[self._bystander]}\n".encode())
            if not await caller.stdout.readline():
                raise RuntimeError("The bystander's first call failed, before any load")
            await asyncio.sleep(_MARGIN_SECONDS[0])
            megabytes = self.gateway.megabytes()
            yield
            await asyncio.sleep(_MARGIN_SECONDS[1])
        finally:
            caller.stdin.close()
            output = await caller.stdout.read()
            await caller.wait()
        self.findings = json.decode(output, type=Findings)
        self.grown_megabytes = max(0, self.findings.peak_bytes / 1e6 - megabytes)

    def expect(self, holds: bool, outcome: str) -> None:
        self.outcomes.append((holds, outcome))

    def expect_served(self, tally: Tally, what: str) -> None:
        self.expect(tally.served > 0 and not tally.refused, f"{what}: {tally}")

    def expect_served_or_limited(self, tally: Tally, what: str) -> None:
        """Whoever overloads the gateway may be refused, with a message that names the limit."""
        self.expect(tally.served + tally.refused > 0 and tally.names_limits(), f"{what}: {tally}")

    def expect_growth_within(self, megabytes: float) -> None:
        self.expect(self.grown_megabytes <= megabytes, f"+{self.grown_megabytes:,.0f} MB")


async def comes_true(condition: Callable[[], Awaitable[bool]], seconds: float, pause: float = 0.1) -> bool:
    deadline = time.monotonic() + seconds
    while not await condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(pause)
    return True
