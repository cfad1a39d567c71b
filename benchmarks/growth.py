"""A call's cost and the memory at ten times the tools, servers and users:  python -m benchmarks.growth"""

import argparse
import asyncio
import sys
from statistics import median
from typing import NamedTuple

import uvloop

from benchmarks.load.deployment import Deployment, many_servers
from benchmarks.load.programs import Bench, Program, open_bench, start_echo
from benchmarks.load.report import Checks, print_table
from benchmarks.load.runs import Subject, measure_in_turns


class Size(NamedTuple):
    tools: int
    servers: int
    users: int


LEAST, USUAL = Size(1, 1, 1), Size(500, 20, 50)
GROWN = {name: USUAL._replace(**{name: 10 * count}) for name, count in USUAL._asdict().items()}
SERVERS_PER_USER = 4
MOST_MEGABYTES, COST_ALLOWANCE = 300, 1.2

Cost = dict[Size, list[float]]
"""A call's CPU over that at the usual size, for each round."""


async def deploy(bench: Bench, echo: Program, size: Size) -> Subject:
    """Every user and every server takes part, and each pair that does has a connection of its own."""
    servers = many_servers(echo, size.servers, size.tools)
    gateway = await Deployment(bench, size.users).serve(servers)
    await gateway.indexed()
    users, names = list(gateway.keys), list(servers)
    pairs = range(size.users * SERVERS_PER_USER)
    clients = [gateway.client(users[n // SERVERS_PER_USER], names[n % size.servers]) for n in pairs]
    subject = Subject(gateway, clients)
    await subject.warm_up()
    return subject


def print_figures(subjects: dict[Size, Subject], cost: Cost, megabytes: dict[Size, float]) -> None:
    def relative(ratios: list[float] | None) -> str:
        return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})" if ratios else "1"

    print_table(
        ["Tools", "Servers", "Users", "CPU for a call (range)", "Memory MB"],
        [[*size, relative(cost.get(size)), f"{megabytes[size]:.0f}"] for size in subjects],
    )


def judge(cost: Cost, megabytes: dict[Size, float]) -> int:
    checks = Checks()
    checks.at_most(MOST_MEGABYTES, megabytes[USUAL], f"megabytes with the model and {USUAL.tools} tools")
    for name, size in GROWN.items():
        checks.at_most(COST_ALLOWANCE, median(cost[size]), f"growth of a call's CPU with the {name}")
        growth = (megabytes[size] - megabytes[LEAST]) / (megabytes[USUAL] - megabytes[LEAST])
        checks.at_most(10, growth, f"growth of the memory above the least, with the {name}")
    return checks.exit_status


async def main(rounds: int, seconds: float) -> int:
    async with open_bench() as bench:
        echo = await start_echo(bench)
        subjects = {size: await deploy(bench, echo, size) for size in (LEAST, USUAL, *GROWN.values())}
        usual, others = subjects[USUAL], [size for size in subjects if size != USUAL]
        for _ in range(rounds):
            for size in others:
                pair = (usual, subjects[size])
                await asyncio.gather(*(subject.open_sockets() for subject in pair))
                await measure_in_turns(pair, str(size), seconds)
        await asyncio.gather(*(subject.settled() for subject in subjects.values()))
        cost = {size: subjects[size].cpu_over(usual, str(size)) for size in others}
        megabytes = {size: subject.program.megabytes() for size, subject in subjects.items()}
        print_figures(subjects, cost, megabytes)
        return judge(cost, megabytes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--seconds", type=float, default=20, help="of calls, for each of two sizes in a round"
    )
    sys.exit(uvloop.run(main(**vars(parser.parse_args()))))
