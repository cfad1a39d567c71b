"""How the index fares with 10,000 tools:  python -m benchmarks.scale DATA"""

import argparse
import asyncio
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from statistics import median

from benchmarks.catalogs import plain_documents, read_catalog
from gateway.catalog.lists.gateway_tools import NAMED_IN_ALL
from index import Document, Embedder, SearchIndex, load_embedder
from index.documents import passages
from index.embedders import Vector
from index.text import spoken

SMALL, LARGE = 500, 10_000
TARGET_RATIO = 2
ROUNDS = 5


class Recording:
    """The default model, with a note of the documents' texts that it was given."""

    def __init__(self, embedder: Embedder) -> None:
        self.identity, self.dimensions, self.unrelated = (
            embedder.identity,
            embedder.dimensions,
            embedder.unrelated,
        )
        self.texts: set[str] = set()
        self._embedder = embedder

    def embed_documents(self, texts: Sequence[str]) -> Vector:
        self.texts.update(texts)
        return self._embedder.embed_documents(texts)

    def embed_query(self, text: str) -> Vector:
        return self._embedder.embed_query(text)


def many_tools(data: Path) -> list[Document]:
    """Real tools, repeated under further server names until there are enough."""
    real = [
        tool
        for name in ("livemcp", "mcp-zero")
        for tool in sorted(plain_documents(read_catalog(data / name)))
    ]
    copies = (replace(tool, group=f"{tool.group}-{copy}") for copy in count(1) for tool in real)
    return list(islice(copies, LARGE))


@asynccontextmanager
async def indexed(tools: list[Document], embedder: Embedder, cache_dir: Path) -> AsyncIterator[SearchIndex]:
    async with aclosing(SearchIndex(lambda: embedder, cache_dir)) as index:
        index.replace(tools)
        await index.settled()
        yield index


async def tools_embedded(tools: list[Document], embedder: Embedder, cache_dir: Path) -> int:
    """Starts an index, and counts the tools whose whole text the model had to read."""
    recording = Recording(embedder)
    async with indexed(tools, recording, cache_dir):
        return sum(passages(tool)[0][0][0] in recording.texts for tool in tools)


async def median_times(
    searchers: list[tuple[SearchIndex, frozenset[Document]]], queries: list[str]
) -> list[float]:
    """In milliseconds. The searchers take turns, so that a busy machine slows them alike."""
    times: list[list[float]] = [[] for _ in searchers]
    for query in queries * ROUNDS:
        for (index, visible), taken in zip(searchers, times, strict=True):
            start = time.perf_counter()
            ranking = await index.search(query, visible, 5, NAMED_IN_ALL)
            taken.append(1000 * (time.perf_counter() - start))
            if ranking.reason:
                sys.exit(f"The model did not take part: {ranking.reason}")
    return [median(taken) for taken in times]


async def measure(data: Path, cache_dir: Path) -> list[str]:
    """Prints the figures and returns the targets that were missed."""
    tools, embedder, missed = many_tools(data), load_embedder(None), []
    changed = [replace(tools[0], description="Does something else now."), *tools[1:]]
    counts = [await tools_embedded(each, embedder, cache_dir) for each in (tools, tools, changed)]
    print("Tools embedded at the first start: {:,}; at a restart: {}; after one changed: {}".format(*counts))
    if counts[1:] != [0, 1]:
        missed.append("Not exactly the changed tool was embedded.")

    # The shorter a query, the less the model's share of the time hides the rest.
    queries = [spoken(tool.name) for tool in sorted(plain_documents(read_catalog(data / "github")))]
    few = tools[:SMALL]
    print(f"{'median ms':<16}{SMALL:>8,}{LARGE:>8,}{'ratio':>8}")
    async with indexed(few, embedder, cache_dir) as small, indexed(tools, embedder, cache_dir) as large:
        for label, step in (("sees all", 1), ("sees half", 2), ("sees a tenth", 10)):
            searchers = [(small, frozenset(few[::step])), (large, frozenset(tools[::step]))]
            at_small, at_large = await median_times(searchers, queries)
            print(f"{label:<16}{at_small:>8.2f}{at_large:>8.2f}{at_large / at_small:>8.2f}")
            if at_large > TARGET_RATIO * at_small:
                missed.append(f"For one who {label}, the ratio is over {TARGET_RATIO}.")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds github/, livemcp/ and mcp-zero/")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as cache_dir:
        sys.exit(" ".join(asyncio.run(measure(data, Path(cache_dir)))) or None)


if __name__ == "__main__":
    main()
