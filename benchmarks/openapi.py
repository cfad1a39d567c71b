"""What GitHub's OpenAPI description costs a gateway:  python -m benchmarks.openapi [PEOPLE]

A bystander calls another server throughout, while the API is added, used by many people, and changed.
"""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
import uvloop
from aiohttp import web

from benchmarks.bystander.__main__ import MOST_MILLISECONDS
from benchmarks.bystander.stage import Stage, comes_true
from benchmarks.load.client import Client
from benchmarks.load.deployment import KEYWORDS_ONLY
from benchmarks.load.programs import ROOT, Bench, open_bench
from benchmarks.load.report import Checks, print_table
from benchmarks.load.tally import Tally

GITHUB = ROOT / "tests/interop/node/node_modules/@octokit/openapi/generated/api.github.com.json"
PEOPLE = 200
_AT_ONCE, _PATIENCE_SECONDS = 10, 300


async def start_api(bench: Bench) -> str:
    """Serve something in GitHub's place, which answers with the path that it was asked for."""

    async def answer(request: web.BaseRequest) -> web.Response:
        return web.Response(text=request.path)

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    bench.stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return f"http://127.0.0.1:{runner.addresses[0][1]}"


class Phases:
    def __init__(self, stage: Stage, checks: Checks) -> None:
        self._stage, self._checks = stage, checks
        self.rows: list[list[object]] = []

    @asynccontextmanager
    async def measured(self, name: str, readings: int) -> AsyncIterator[None]:
        """`readings` is how often the document should be read meanwhile."""
        gateway, readers = self._stage.gateway, dict[int, int]()
        async with self._stage.watched():
            watching = asyncio.create_task(_watch_children(gateway.process, readers))
            began, before, megabytes = time.monotonic(), gateway.process.cpu_times(), gateway.megabytes()
            yield
            seconds = time.monotonic() - began
            await _until_idle(gateway.process)
            watching.cancel()
        after, found = gateway.process.cpu_times(), self._stage.findings
        own = after.user + after.system - before.user - before.system
        reader = after.children_user + after.children_system - before.children_user - before.children_system
        wait = 1000 * found.longest_cpu_seconds
        self._checks.expect(len(readers) == readings, f"{name}: {len(readers)} readings of the document")
        self._checks.expect(not found.refusals, f"{name}: the bystander was served")
        self._checks.at_most(MOST_MILLISECONDS, wait, f"{name}: longest wait in milliseconds of CPU")
        grown, peak = gateway.megabytes() - megabytes, max(readers.values(), default=0) / 1e6
        figures = (
            f"{seconds:.1f}",
            f"{own:.1f}",
            f"{grown:+.0f}",
            f"{reader:z.1f}",
            f"{peak:.0f}",
            f"{wait:.0f}",
        )
        self.rows.append([name, *figures])


async def _watch_children(gateway: psutil.Process, peaks: dict[int, int]) -> None:
    """Note the most memory that each child has had. The gateway's only ones are reading processes."""
    while True:
        for child in gateway.children():
            with suppress(psutil.Error):
                if "adapters.openapi.reading" in child.cmdline():
                    peaks[child.pid] = max(peaks.get(child.pid, 0), child.memory_info().rss)
        await asyncio.sleep(0.05)


async def _until_idle(gateway: psutil.Process) -> None:
    """Wait for the work that follows a phase, such as indexing the tools."""
    gateway.cpu_percent()
    await asyncio.sleep(1)
    while gateway.cpu_percent() > 20:  # the bystander's calls take a few
        await asyncio.sleep(1)


async def lists(client: Client, name: str) -> bool:
    return name in await client.tools()


async def call_once(client: Client) -> None:
    if (
        path := await client.call_with("repos_get", owner="acme", repo=client.name)
    ) != f"/repos/acme/{client.name}":
        raise RuntimeError(f"{client.name} got {path}")


async def main(people: int) -> int:
    checks, text = Checks(), GITHUB.read_text("utf-8")
    began = time.process_time()
    json.loads(text)
    print(f"{len(text) / 1e6:.1f} MB, which json.loads parses in {time.process_time() - began:.2f} s of CPU")
    async with open_bench() as bench:
        stage = Stage(bench, **KEYWORDS_ONLY)
        gateway, phases = await stage.serve({}, people), Phases(stage, checks)
        (spec := Path(gateway.folder, "github.json")).write_text(text, "utf-8")
        lister = gateway.client(route="mcp/names")

        async def wait_for(name: str) -> None:
            is_listed = await comes_true(partial(lists, lister, name), _PATIENCE_SECONDS, pause=0.25)
            checks.expect(is_listed, f"{name} is listed")

        async with phases.measured("It is added", readings=1):
            await gateway.reload({"github": {"spec": str(spec), "url": await start_api(bench)}})
            await wait_for("github__repos_get")
        print(f"{sum(name.startswith('github__') for name in await lister.tools()):,} tools")
        async with phases.measured(f"{people:,} people make a first call", readings=0):
            await (tally := Tally()).all(map(call_once, stage.clients("github")), _AT_ONCE)
        checks.expect(tally.served == people, f"their calls: {tally}")
        async with phases.measured("The file changes", readings=1):
            spec.with_suffix(".new").write_text(text.replace('"meta/root"', '"meta/renamed"'), "utf-8")
            spec.with_suffix(".new").replace(spec)
            await wait_for("github__meta_renamed")
    heading = [
        "When",
        "Clock s",
        "Gateway CPU s",
        "Gateway MB",
        "Reader CPU s",
        "Reader MB",
        "Longest wait: CPU ms",
    ]
    print_table(heading, phases.rows)
    return checks.exit_status


if __name__ == "__main__":
    sys.exit(uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else PEOPLE)))
