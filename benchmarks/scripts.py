"""What a script's call costs beside a direct one:  python -m benchmarks.scripts"""

import argparse
import sys
from dataclasses import dataclass
from statistics import median

import uvloop

from benchmarks.load.client import Client, WrongReply
from benchmarks.load.deployment import STDIO_ENTRY, Deployment
from benchmarks.load.programs import open_bench, start_echo
from benchmarks.load.report import Checks, print_table
from benchmarks.load.runs import Subject

CALLS = 100
"""In each script. The start of its worker is counted, and shared among them."""

_TEXTS = f'texts = [str(number).ljust(100, ".") for number in range({CALLS})]\n'
_CALL = 'call("echo__echo", {"text": text})'
_TURN_SECONDS = 2.0


@dataclass(frozen=True)
class Load:
    name: str
    calls_at_once: int
    code: str


LOADS = [
    Load("one at a time", 1, f"{_TEXTS}[await {_CALL} for text in texts] == texts"),
    Load("ten at a time", 10, f"{_TEXTS}await asyncio.gather(*[{_CALL} for text in texts]) == texts"),
]
NO_CALLS = "a script without calls"


class WithWorkers(Deployment):
    def cpu_seconds(self) -> float:
        """With that of the children that have ended, which are the scripts' workers."""
        times = self.process.cpu_times()
        return times.user + times.system + times.children_user + times.children_system


class ScriptClient(Client):
    async def call(self, tool: str = "True") -> None:
        """Run `tool` as a script, which checks its own replies."""
        if (output := await self.run_script(tool)) != "true":
            raise WrongReply(output)


async def compare(gateway: Deployment, upstream: str, rounds: int, checks: Checks) -> list[list[object]]:
    """Both ways use one gateway, and take turns, since a shared core's speed drifts."""
    client = gateway.client()
    direct = Subject(gateway, [client])
    scripted = Subject(gateway, [ScriptClient(client.http, client.url, headers=client.headers)])
    await direct.warm_up()
    rows: list[list[object]] = []
    for load in LOADS:
        for _ in range(rounds):
            await direct.settled()
            await scripted.measure(load.name, _TURN_SECONDS, 1, load.code)
            await scripted.settled()
            await direct.measure(load.name, _TURN_SECONDS, load.calls_at_once)
        await direct.settled()
        ratios = [ratio / CALLS for ratio in scripted.cpu_over(direct, load.name)]
        checks.at_most(1, median(ratios), f"an inner call's CPU over a direct one's, {upstream}, {load.name}")
        costs = direct.cpu_microseconds(load.name), scripted.cpu_microseconds(load.name) / CALLS
        spread = f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
        rows.append([upstream, load.name, *(f"{cost:,.0f}" for cost in costs), spread])
    await scripted.measure(NO_CALLS, 2, 1, "True")
    await scripted.settled()
    print(f"{NO_CALLS}: {scripted.cpu_microseconds(NO_CALLS) / 1000:.1f} ms of CPU")
    return rows


async def main(rounds: int) -> int:
    checks, rows = Checks(), list[list[object]]()
    async with open_bench() as bench:
        entries = {"HTTP": {"url": f"{(await start_echo(bench)).url}/mcp"}, "stdio": STDIO_ENTRY}
        for upstream, entry in entries.items():
            gateway = await (await WithWorkers(bench).serve({"echo": entry})).indexed()
            rows += await compare(gateway, upstream, rounds, checks)
    print_table(["Upstream", "Calls", "Direct: CPU µs", "Inner: CPU µs", "Ratio (range)"], rows)
    return checks.exit_status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    sys.exit(uvloop.run(main(parser.parse_args().rounds)))
