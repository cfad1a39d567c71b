"""How often `search_tools` finds a right tool:  python -m benchmarks.search DATA"""

import argparse
import asyncio
import sys
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import mean
from typing import Any

from mcp import Client

from benchmarks import rivals
from benchmarks.catalogs import Case, Found, Searcher, gateway_over, hit_rate, read_cases, read_catalog
from benchmarks.tokens import tokens
from gateway.config import ToolSearchConfig

TUNED_ON = {"livemcp": ["tasks", "agent"], "metatool": ["queries"]}
NOT_TUNED_ON = {folder: ["queries"] for folder in ("apibank", "bfcl-live", "bfcl-turns", "toolbench")}
AT_LEAST = {"hit@5": 85, "among the 20": 92}
TARGET_TOKENS = 750

Figures = dict[str, float]


@asynccontextmanager
async def searching(servers: dict[str, Any], model: str | None) -> AsyncIterator[Searcher]:
    async with (
        gateway_over(servers, tool_search=ToolSearchConfig(model=model)) as served,
        Client(f"{served.url}/mcp") as client,
    ):
        yield Searcher(served, client, model)


async def names_not_first(servers: dict[str, Any], searcher: Searcher) -> tuple[int, list[str]]:
    """Searches for each tool's name. Where servers share one, any of their tools may lead."""
    names = sorted({tool["name"] for server in servers.values() for tool in server["tools"]})
    first = {name: "".join((await searcher.search(name)).hits[:1]) for name in names}
    return len(names), [name for name in names if not first[name].endswith(f"/{name}")]


def own_figures(cases: list[Case], results: list[Found]) -> Figures:
    hits = [found.hits for found in results]
    return {
        "hit@1": hit_rate(cases, hits, 1),
        "hit@5": hit_rate(cases, hits, 5),
        "with its schema": hit_rate(cases, [found.whole for found in results], 5),
        "among the 20": hit_rate(cases, [found.hits + found.more for found in results], 20),
        "tokens a result": mean(tokens(found.text) for found in results),
    }


async def rivals_figures(servers: dict[str, Any], cases: list[Case], fastmcp_python: Path | None) -> Figures:
    queries = [case.query for case in cases]
    hits = {"plain BM25": rivals.plain_bm25(servers, queries)}
    if fastmcp_python:
        version, found = await asyncio.to_thread(rivals.fastmcp, fastmcp_python, servers, queries)
        hits[f"FastMCP {version}"] = found
    async with searching(servers, "keyword") as by_keywords:
        hits["keywords only"] = [(await by_keywords.search(query)).hits for query in queries]
    return {f"hit@5, {method}": hit_rate(cases, found, 5) for method, found in hits.items()}


def mean_of(sets: Collection[Figures]) -> Figures:
    return {name: mean(each[name] for each in sets) for name in next(iter(sets))}


async def measure(data: Path, model: str | None, fastmcp_python: Path | None) -> list[str]:
    """Prints the figures and returns the targets that were missed."""
    rows: dict[str, Figures] = {}
    missed, unseen = [], []
    for folder, query_sets in (TUNED_ON | NOT_TUNED_ON).items():
        servers = read_catalog(data / folder)
        async with searching(servers, model) as searcher:
            count, behind = await names_not_first(servers, searcher)
            print(f"{folder}: {count - len(behind)} of {count} exact names come first", flush=True)
            missed += [f"The exact name {name} is not first." for name in behind]
            for query_set in query_sets:
                cases = read_cases(data / folder / f"{query_set}.jsonl")
                figures = own_figures(cases, [await searcher.search(case.query) for case in cases])
                figures |= await rivals_figures(servers, cases, fastmcp_python)
                rows[f"{folder} {query_set} ({len(cases)})"] = figures
                unseen += [figures] if folder in NOT_TUNED_ON else []

    overall = mean_of(rows.values())
    rows |= {"mean of those not tuned on": mean_of(unseen), "mean of all": overall}
    print(f"\n| Set | {' | '.join(overall)} |\n|{'---|' * (len(overall) + 1)}")
    for name, figures in rows.items():
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures.values())} |")
    missed += [
        f"The mean {name} is under {least}." for name, least in AT_LEAST.items() if overall[name] < least
    ]
    too_long = overall["tokens a result"] > TARGET_TOKENS
    return [*missed, f"A result has over {TARGET_TOKENS} tokens."] if too_long else missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds livemcp/ and the other sets")
    parser.add_argument("--model", help="as toolSearch.model")
    parser.add_argument("--fastmcp", type=Path, metavar="PYTHON", help="an interpreter that has fastmcp")
    options = parser.parse_args()
    sys.exit(" ".join(asyncio.run(measure(options.data, options.model, options.fastmcp))) or None)


if __name__ == "__main__":
    main()
