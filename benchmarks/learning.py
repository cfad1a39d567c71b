"""What the index gains from past searches, and at whose cost:  python -m benchmarks.learning DATA"""

import argparse
import asyncio
import sys
import tempfile
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.catalogs import Case, hit_rate, plain_documents, read_cases, read_catalog
from index import Example, SearchIndex, ToolKey, load_embedder

LEARNED_PER_TOOL = 3
TARGET_GAIN = 5
TARGET_LOSS = 1

RateLimiter = NDArray[np.float64]
"""hit@1 and hit@5."""


class Trial:
    def __init__(self, index: SearchIndex, folder: Path) -> None:
        self._index = index
        self._documents = plain_documents(read_catalog(folder))
        index.replace(self._documents)

    async def examples(self, cases: Sequence[Case]) -> list[Example]:
        """One person searched for each, and then used its tool."""
        examples = []
        for case in cases:
            ranking = await self._index.search(case.query, self._documents, 5)
            if ranking.query is None:
                sys.exit(f"The model did not take part: {ranking.reason}")
            tool = ToolKey(*case.relevant[0].split("/", 1))
            examples.append(Example(ranking.query.model, tool, "someone", ranking.query.vector))
        return examples

    async def hits(self, history: list[Example], cases: Sequence[Case]) -> list[list[str]]:
        self._index.replace_examples(history)
        rankings = [await self._index.search(case.query, self._documents, 5) for case in cases]
        return [["/".join(document.key) for document in ranking.documents] for ranking in rankings]

    async def rates(self, by_tool: list[list[Case]]) -> RateLimiter:
        """With no history, with history for all tools, and for tools that lack what half of them have."""
        halves = by_tool[::2], by_tool[1::2]
        history = [
            await self.examples([c for cases in half for c in cases[:LEARNED_PER_TOOL]]) for half in halves
        ]
        tests = [[case for cases in half for case in cases[LEARNED_PER_TOOL:]] for half in halves]
        cases = tests[0] + tests[1]
        outcomes = (
            await self.hits([], cases),
            await self.hits(history[0] + history[1], cases),
            await self.hits(history[1], tests[0]) + await self.hits(history[0], tests[1]),
        )
        return np.array([[hit_rate(cases, hits, within) for within in (1, 5)] for hits in outcomes])


def show(label: str, rates: RateLimiter) -> None:
    print(f"{label:<16}", *(f"{at_1:>11.1f} / {at_5:4.1f}" for at_1, at_5 in rates))


async def measure(folder: Path, model: str | None) -> list[str]:
    """Prints the figures and returns the targets that were missed."""
    by_tool: dict[str, list[Case]] = {}
    for case in read_cases(folder / "queries.jsonl"):
        by_tool.setdefault(case.relevant[0], []).append(case)
    print(f"{'hit@1 / hit@5':<16}", *(f"{h:>18}" for h in ("no history", "history", "only others have")))
    splits = []
    with tempfile.TemporaryDirectory() as cache_dir:
        async with aclosing(SearchIndex(partial(load_embedder, model), Path(cache_dir))) as index:
            trial = Trial(index, folder)
            await index.settled()
            # Every rotation of each tool's queries, because one split is uncertain by about a point.
            for start in range(min(map(len, by_tool.values()))):
                splits.append(
                    await trial.rates([cases[start:] + cases[:start] for cases in by_tool.values()])
                )
                show(f"split {start + 1}", splits[-1])
    rates = np.mean(splits, axis=0)
    show("mean", rates)
    without, with_history, left_out = rates[:, 1]
    missed = [] if with_history - without >= TARGET_GAIN else [f"hit@5 gains less than {TARGET_GAIN}."]
    return missed if without - left_out <= TARGET_LOSS else [*missed, f"Others lose over {TARGET_LOSS}."]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds metatool/")
    parser.add_argument("--model", help="as toolSearch.model")
    options = parser.parse_args()
    sys.exit(" ".join(asyncio.run(measure(options.data / "metatool", options.model))) or None)


if __name__ == "__main__":
    main()
