"""How often `search_tools` finds a right tool:  python -m benchmarks.search DATA"""

import argparse
import asyncio
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import mean
from typing import Any

from mcp import Client

from benchmarks import rivals
from benchmarks.catalogs import Case, gateway_over, hit_rate, read_cases, read_catalog, search_text
from gateway.access.identity import LOCAL_USER
from gateway.config import ToolSearchConfig

QUERY_SETS = {"livemcp": ["tasks", "agent"], "metatool": ["queries"]}
TARGET_HIT_AT = {1: 49, 5: 74}

Search = Callable[[str], Awaitable[list[str]]]


@asynccontextmanager
async def searching(servers: dict[str, Any], model: str | None) -> AsyncIterator[Search]:
    """Yields a search through the gateway, which gives its hits as "server/tool"."""
    async with (
        gateway_over(servers, ToolSearchConfig(model=model)) as served,
        Client(f"{served.url}/mcp") as client,
    ):
        tools = served.gateway.catalog.for_user(LOCAL_USER).tools

        async def search(query: str) -> list[str]:
            found = json.loads(await search_text(client, query))
            if model != "keyword" and "Keyword search only" in found.get("note", ""):
                sys.exit(f"The model did not take part: {found['note']}")
            return [f"{tools[hit['name']].server}/{tools[hit['name']].original}" for hit in found["tools"]]

        yield search


async def names_not_first(servers: dict[str, Any], search: Search) -> tuple[int, list[str]]:
    """Searches for each tool's name. Where servers share one, any of their tools may lead."""
    names = sorted({tool["name"] for server in servers.values() for tool in server["tools"]})
    return len(names), [name for name in names if not "".join((await search(name))[:1]).endswith(f"/{name}")]


async def hits_by_method(
    servers: dict[str, Any], cases: list[Case], search: Search, fastmcp_python: Path | None
) -> dict[str, list[list[str]]]:
    queries = [case.query for case in cases]
    hits = {"plain BM25": rivals.plain_bm25(servers, queries)}
    if fastmcp_python:
        version, found = await asyncio.to_thread(rivals.fastmcp, fastmcp_python, servers, queries)
        hits[f"FastMCP {version}"] = found
    async with searching(servers, "keyword") as by_keywords:
        hits["Toolbooth, keywords"] = [await by_keywords(query) for query in queries]
    hits["Toolbooth"] = [await search(query) for query in queries]
    return hits


async def measure(data: Path, model: str | None, fastmcp_python: Path | None) -> list[str]:
    """Prints the figures and returns the targets that were missed."""
    rates: dict[str, list[list[float]]] = {}
    headings, missed = [], []
    for folder, query_sets in QUERY_SETS.items():
        servers = read_catalog(data / folder)
        async with searching(servers, model) as search:
            count, behind = await names_not_first(servers, search)
            print(f"{folder}: {count - len(behind)} of {count} exact names come first")
            missed += [f"The exact name {name} is not first." for name in behind]
            for query_set in query_sets:
                cases = read_cases(data / folder / f"{query_set}.jsonl")
                headings.append(f"{query_set} ({len(cases)})")
                for method, hits in (await hits_by_method(servers, cases, search, fastmcp_python)).items():
                    rates.setdefault(method, []).append([hit_rate(cases, hits, n) for n in TARGET_HIT_AT])

    print(f"\n{'hit@1 / hit@5':<22}", *(f"{heading:>14}" for heading in (*headings, "mean")))
    means = {method: [mean(rate) for rate in zip(*by_set, strict=True)] for method, by_set in rates.items()}
    for method, by_set in rates.items():
        print(f"{method:<22}", *(f"{at_1:>7.1f} / {at_5:4.1f}" for at_1, at_5 in (*by_set, means[method])))
    for (within, target), reached in zip(TARGET_HIT_AT.items(), means["Toolbooth"], strict=True):
        if reached < target:
            missed.append(f"Mean hit@{within} is under the target of {target}.")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds livemcp/ and metatool/")
    parser.add_argument("--model", help="as toolSearch.model")
    parser.add_argument("--fastmcp", type=Path, metavar="PYTHON", help="an interpreter that has fastmcp")
    options = parser.parse_args()
    sys.exit(" ".join(asyncio.run(measure(options.data, options.model, options.fastmcp))) or None)


if __name__ == "__main__":
    main()
