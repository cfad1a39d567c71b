"""The benchmarks' data, and a gateway in front of it. `docs/performance.md` describes the files."""

import json
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from aiohttp import web
from mcp import Client
from mcp.types import TextContent

from gateway.access.identity import LOCAL_USER
from gateway.app import Environment
from gateway.config import Config, ServerConfig, ToolSearchConfig
from gateway.server import Served, serving
from index import Document


class Case(NamedTuple):
    query: str
    relevant: list[str]
    """As "server/tool"."""


def read_cases(file: Path) -> list[Case]:
    lines = map(json.loads, file.read_text(encoding="utf-8").splitlines())
    return [Case(line["query"], line["relevant"]) for line in lines]


def hit_rate(cases: Sequence[Case], hits: Sequence[list[str]], within: int) -> float:
    """The percentage of cases with a relevant tool among their first hits."""
    return 100 * mean(
        not set(case.relevant).isdisjoint(found[:within]) for case, found in zip(cases, hits, strict=True)
    )


def read_catalog(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "catalog.json").read_text(encoding="utf-8"))["servers"])


def plain_documents(servers: dict[str, Any]) -> frozenset[Document]:
    """For measuring the index without a gateway."""
    return frozenset(
        Document(
            name=tool["name"],
            group=name,
            description=tool.get("description", ""),
            parameters=_parameters(tool["inputSchema"]),
            group_description=server.get("description", ""),
            aliases=(f"{name}__{tool['name']}",),
        )
        for name, server in servers.items()
        for tool in server["tools"]
    )


def _parameters(schema: dict[str, Any]) -> str:
    return " ".join(
        f"{name} {each.get('description', '')}" for name, each in schema.get("properties", {}).items()
    )


async def search_text(client: Client, query: str) -> str:
    [block] = (await client.call_tool("search_tools", {"query": query})).content
    assert isinstance(block, TextContent)
    return block.text


@asynccontextmanager
async def gateway_over(servers: dict[str, Any], settings: ToolSearchConfig) -> AsyncIterator[Served]:
    """Each server is a real HTTP upstream on loopback that can only list. Yields once all is indexed."""
    listings = list(servers.values())

    async def answer(request: web.Request) -> web.Response:
        message = await request.json()
        greeting = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        tools = {"tools": listings[int(request.match_info["position"])]["tools"]}
        result = tools if message["method"] == "tools/list" else greeting
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result})

    app = web.Application()
    app.router.add_post("/{position}", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        base = f"http://127.0.0.1:{runner.addresses[0][1]}"
        entries = {
            name: ServerConfig(url=f"{base}/{position}", description=server.get("description", ""))
            for position, (name, server) in enumerate(servers.items())
        }
        config = Config(servers=entries, tool_search=settings)
        with tempfile.TemporaryDirectory() as data_dir:
            async with serving(config, Environment(Path(data_dir), {}), "127.0.0.1", 0) as served:
                for name in servers:
                    await served.gateway.refresher.before_call(LOCAL_USER.id, "tools", name)
                await served.gateway.search.settled()
                yield served
    finally:
        await runner.cleanup()
