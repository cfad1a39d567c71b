"""A thousand people at the default limits:  python -m benchmarks.team

Each has a group of their own, an open stream, and a session on each of ten legacy HTTP servers. Linux only.
"""

import argparse
import asyncio
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

import uvloop

from benchmarks.load.client import Client, Stream
from benchmarks.load.deployment import ACCESS, KEYWORDS_ONLY, Deployment, rule_for_each
from benchmarks.load.programs import Bench, open_bench
from benchmarks.load.report import Checks, print_table
from benchmarks.load.runs import CONCURRENCY, Subject, measure_in_turns
from benchmarks.load.tally import FAILURES, Tally
from benchmarks.load.upstreams import Upstream, entries, start_upstreams, total_books

MOST_MEGABYTES = 1_000

_LOAD = "small calls"


@dataclass(frozen=True)
class Shape:
    people: int = 1_000
    servers: int = 10
    tools: int = 2_000
    rules: bool = False
    """Whether an access rule names each person's group, so that no two people see the same tools."""


class Team:
    """A gateway, its upstreams and its people. Half of the people have legacy clients."""

    def __init__(self, gateway: Deployment, upstreams: list[Upstream]) -> None:
        self.gateway, self.upstreams, self.tally = gateway, upstreams, Tally()
        self.streams: list[Stream] = []
        self.clients: list[Client] = []
        """One for each person and server."""

    @classmethod
    async def start(cls, bench: Bench, shape: Shape, **settings: Any) -> "Team":
        upstreams = await start_upstreams(bench, shape.servers, shape.tools // shape.servers)
        gateway = Deployment(bench, shape.people)
        access = rule_for_each(shape.people) if shape.rules else ACCESS
        await gateway.serve(entries(upstreams), access=access, **settings)
        return cls(await gateway.indexed(), upstreams)

    async def arrive(self) -> None:
        """Everybody lists the tools, opens a stream and calls every server."""

        async def join(number: int, user: str) -> Stream:
            client = self.gateway.client(user)
            if number % 2:
                await client.start_session()
            await client.tools()
            self.clients += [replace(client, server=upstream.name) for upstream in self.upstreams]
            stream = await client.listen()
            self.gateway.bench.stack.callback(stream.close)
            return stream

        people = enumerate(self.gateway.keys)
        self.streams = await self.tally.all((join(*person) for person in people), CONCURRENCY)
        await self.call_everything()

    async def call_everything(self) -> None:
        await self.tally.all((client.call() for client in self.clients), CONCURRENCY)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.gateway.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    async def judge(self, checks: Checks) -> None:
        """The upstreams' own books say whether a session was lost."""
        books, people = await total_books(self.upstreams), len(self.gateway.keys)
        pairs, label = people * len(self.upstreams), f"{people:,} people"
        checks.expect(not self.tally.refused, f"{label}: {self.tally}")
        checks.at_least(pairs, books.callers, f"{label}: pairs of person and server that the servers saw")
        # The gateway has one session of its own on each server, to list the tools.
        checks.at_most(pairs + len(self.upstreams), books.sessions, f"{label}: sessions begun")
        checks.at_most(0, books.moved, f"{label}: calls that met a fresh session")
        checks.at_most(0, books.crossed, f"{label}: calls in another person's session")
        checks.at_least(
            people, sum(stream.is_open for stream in self.streams), f"{label}: streams still open"
        )
        checks.at_most(MOST_MEGABYTES, self.peak_megabytes(), f"{label}: peak megabytes")


async def compare_cpu(few: Team, many: Team, rounds: int, seconds: float) -> None:
    subjects = [Subject(team.gateway, team.clients) for team in (few, many)]
    await asyncio.gather(few.gateway.settle(), many.gateway.settle())
    for _ in range(rounds):
        await measure_in_turns(subjects, _LOAD, seconds)
    await asyncio.gather(*(subject.settled() for subject in subjects))
    print_table(
        ["People", "CPU µs a call (range)", "Calls/s", "Peak memory MB", "Descriptors"],
        [
            [
                f"{len(team.gateway.keys):,}",
                f"{subject.cpu_microseconds(_LOAD):,.0f} ({subject.cpu_range(_LOAD)})",
                f"{subject.calls_per_second(_LOAD):,.0f}",
                f"{team.peak_megabytes():,.0f}",
                f"{team.gateway.process.num_fds():,}",
            ]
            for team, subject in zip((few, many), subjects, strict=True)
        ],
    )
    ratios = subjects[1].cpu_over(subjects[0], _LOAD)
    print(f"Ratio of CPU for a call: {median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})\n")


async def main(shape: Shape, against: int, rounds: int, seconds: float, **settings: Any) -> int:
    checks = Checks()
    async with open_bench() as bench:
        shapes = (replace(shape, people=against), shape)
        few, many = await asyncio.gather(*(Team.start(bench, each, **settings) for each in shapes))
        await many.arrive()
        await few.arrive()
        try:
            if rounds and not (few.tally.refused or many.tally.refused):
                await compare_cpu(few, many, rounds, seconds)
        except* FAILURES as failures:
            checks.expect(False, f"a call was refused while CPU was measured: {failures.exceptions[0]!r}")
        for team in (few, many):
            await team.call_everything()
            await team.judge(checks)
    return checks.exit_status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=Shape.people)
    parser.add_argument(
        "--against", type=int, default=50, help="people in the team that CPU is compared with"
    )
    parser.add_argument("--rules", action="store_true", help="give each person's group an access rule")
    parser.add_argument("--rounds", type=int, default=3, help="0 leaves out the comparison of CPU")
    parser.add_argument("--seconds", type=float, default=15, help="of calls, for each team in a round")
    parser.add_argument("--keywords", action="store_true", help="a quicker run, without the embedding model")
    options = parser.parse_args()
    shape, settings = Shape(options.people, rules=options.rules), KEYWORDS_ONLY if options.keywords else {}
    sys.exit(uvloop.run(main(shape, options.against, options.rounds, options.seconds, **settings)))
