"""What whole tasks cost, by direct calls and by script:  python -m benchmarks.tasks DATA"""

import argparse
import asyncio
import sys
from pathlib import Path

from mcp import Client

from benchmarks.catalogs import gateway_over, read_catalog
from benchmarks.load.report import Checks, print_table
from benchmarks.tasks.conversation import PARTS, Conversation
from benchmarks.tasks.tasks import TASKS, Task
from benchmarks.tasks.team import Record, Team

MOST_SHARE = 0.25


async def do(
    task: Task, github: Record, seed: int, checks: Checks, *, by_script: bool, **settings: object
) -> Conversation:
    """Each way has a new team and gateway. The direct one has no script tools, and does not pay for them."""
    team = Team(seed)
    right = task.right_answer(team)
    async with (
        gateway_over(team.servers(github), scripts={"enabled": by_script}, **settings) as served,
        Client(f"{served.url}/mcp") as client,
    ):
        chat = await Conversation(client).begin(task.tools)
        if by_script and task.look:
            await chat.run(task.look)
        answer = await (
            chat.run(task.script, writes=bool(task.was_done)) if by_script else task.directly(chat)
        )
        chat.answer(answer)
    is_right = bool(right) and answer == right and (task.was_done is None or task.was_done(team))
    checks.expect(is_right, f"{task.name}, {'by script' if by_script else 'directly'}: the right answer")
    return chat


async def main(data: Path, seed: int) -> int:
    github, checks = read_catalog(data / "github")["github"], Checks()
    rows: list[list[object]] = []
    heavy = [0, 0]
    for task in TASKS:
        chats = [await do(task, github, seed, checks, by_script=way) for way in (False, True)]
        direct, scripted = (chat.tokens.total() for chat in chats)
        if task.is_heavy:
            heavy = [heavy[0] + direct, heavy[1] + scripted]
        for way, chat in zip(("direct", "script"), chats, strict=True):
            figures = (chat.calls, *(chat.tokens[part] for part in PARTS), chat.tokens.total())
            share = f"{scripted / direct:.0%}" if way == "script" else ""
            rows.append([task.name, way, *(f"{figure:,}" for figure in figures), share])
    print_table(["Task", "Way", "Tool uses", *PARTS, "Total", "Share"], rows)
    subject = f"the data-heavy tasks, {heavy[1]:,} tokens by script over {heavy[0]:,} directly"
    checks.at_most(MOST_SHARE, heavy[1] / heavy[0], subject)
    return checks.exit_status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds github/")
    parser.add_argument("--seed", type=int, default=1, help="of the team's data")
    options = parser.parse_args()
    sys.exit(asyncio.run(main(options.data, options.seed)))
