"""What search gains from the team's past searches, and at whose cost:  python -m benchmarks.learning DATA"""

import argparse
import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from mcp import Client

from benchmarks.catalogs import Case, Searcher, gateway_over, hit_rate, read_cases, read_catalog
from gateway.config import ToolSearchConfig
from gateway.server import Served
from gateway.store.examples import Examples

LEARNED_PER_TOOL = 3
TARGET_LOSS = 1


class Habits(NamedTuple):
    """How the person behaves whose searches are the history."""

    unrelated: float
    """The share of searches after which they call a random tool, and not the right one."""
    looks_up: bool
    """Whether they fetch the right tool by name if the search did not give its definition."""
    target_gain: float | None
    looks_up_unrelated: bool = False


HABITS = {
    "every call right": Habits(0, looks_up=True, target_gain=5),
    "a fifth unrelated": Habits(0.2, looks_up=True, target_gain=4),
    "those looked up": Habits(0.2, looks_up=True, target_gain=None, looks_up_unrelated=True),
    "no look-ups": Habits(0.2, looks_up=False, target_gain=None),
}
NONE, OTHERS = "no history", "only others have"


class Trial:
    def __init__(self, served: Served, client: Client, tools: list[str], model: str | None) -> None:
        self._gateway, self._client, self._searcher = served.gateway, client, Searcher(served, client, model)
        self._tools, self._random = tools, Random(1)

    async def teach(self, cases: Sequence[Case], habits: Habits) -> None:
        """Forget all that was learned. Then one person searches for each case, and calls a tool."""
        learning = self._gateway.search.learning
        await learning.close()
        await asyncio.to_thread(Examples(self._gateway.store.database).reset)
        learning.restart(enabled=True)
        await self._gateway.search.settled()
        for case in cases:
            found, tool = await self._searcher.search(case.query, learn=True), case.relevant[0]
            looks_up = habits.looks_up
            if self._random.random() < habits.unrelated:
                tool = self._random.choice([other for other in self._tools if other != tool])
                looks_up = habits.looks_up_unrelated
            if looks_up and tool not in found.whole:
                await self._client.call_tool("search_tools", {"names": [self._searcher.exposed[tool]]})
            if (await self._client.call_tool("call_tool", {"name": self._searcher.exposed[tool]})).is_error:
                sys.exit(f"The call of {tool} failed.")

    async def hits(self, history: list[Case], habits: Habits, tests: list[Case]) -> list[list[str]]:
        await self.teach(history, habits)
        return [(await self._searcher.search(case.query)).hits for case in tests]

    async def rates(self, by_tool: list[list[Case]]) -> list[list[float]]:
        """hit@1 and hit@5 with no history, with each of `HABITS`, and with history for other tools only."""
        halves, right = (by_tool[::2], by_tool[1::2]), HABITS["every call right"]
        history = [[case for cases in half for case in cases[:LEARNED_PER_TOOL]] for half in halves]
        tests = [[case for cases in half for case in cases[LEARNED_PER_TOOL:]] for half in halves]
        for half in history:
            self._random.shuffle(half)
        cases = tests[0] + tests[1]
        outcomes = [
            await self.hits([], right, cases),
            *[await self.hits(history[0] + history[1], habits, cases) for habits in HABITS.values()],
            await self.hits(history[1], right, tests[0]) + await self.hits(history[0], right, tests[1]),
        ]
        return [[hit_rate(cases, hits, within) for within in (1, 5)] for hits in outcomes]


def show(label: str, rates: Sequence[Sequence[float]]) -> None:
    print(f"{label:<14}", *(f"{at_1:>11.1f} / {at_5:4.1f}" for at_1, at_5 in rates), flush=True)


async def measure(folder: Path, model: str | None) -> list[str]:
    """Prints the figures and returns the targets that were missed."""
    by_tool: dict[str, list[Case]] = {}
    for case in read_cases(folder / "queries.jsonl"):
        by_tool.setdefault(case.relevant[0], []).append(case)
    servers = {
        name: {**each, "call": lambda *_: {"content": []}} for name, each in read_catalog(folder).items()
    }
    print(f"{'hit@1 / hit@5':<14}", *(f"{heading:>18}" for heading in (NONE, *HABITS, OTHERS)))
    splits = []
    async with (
        gateway_over(servers, tool_search=ToolSearchConfig(model=model)) as served,
        Client(f"{served.url}/mcp") as client,
    ):
        trial = Trial(served, client, list(by_tool), model)
        # Every rotation of each tool's queries, because one split is uncertain by about a point.
        for start in range(min(map(len, by_tool.values()))):
            splits.append(await trial.rates([cases[start:] + cases[:start] for cases in by_tool.values()]))
            show(f"split {start + 1}", splits[-1])
    show("mean", rates := np.mean(splits, axis=0))
    without, *with_history, left_out = rates[:, 1]
    missed = [
        f"With {name}, hit@5 gains less than {habits.target_gain}."
        for (name, habits), reached in zip(HABITS.items(), with_history, strict=True)
        if habits.target_gain and reached - without < habits.target_gain
    ]
    return missed if without - left_out <= TARGET_LOSS else [*missed, f"Others lose over {TARGET_LOSS}."]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds metatool/")
    parser.add_argument("--model", help="as toolSearch.model")
    options = parser.parse_args()
    sys.exit(" ".join(asyncio.run(measure(options.data / "metatool", options.model))) or None)


if __name__ == "__main__":
    main()
