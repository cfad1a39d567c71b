"""The benchmarks' data, and a gateway in front of it. `docs/performance.md` describes the files."""

import json
import sys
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
from gateway.catalog.lists.gateway_tools import NO_LEARNING
from gateway.config import Config, ServerConfig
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


async def search_text(client: Client, query: str, *, learn: bool = False) -> str:
    meta: Any = None if learn else {NO_LEARNING: True}
    [block] = (await client.call_tool("search_tools", {"query": query}, meta=meta)).content
    assert isinstance(block, TextContent)
    return block.text


class Found(NamedTuple):
    """A search's result. Tools are named as "server/tool"."""

    text: str
    hits: list[str]
    whole: list[str]
    """The hits that came with their schema."""
    more: list[str]


class Searcher:
    def __init__(self, served: Served, client: Client, model: str | None) -> None:
        tools = served.gateway.catalog.for_user(LOCAL_USER).tools
        self._client, self._model = client, model
        self._labels = {name: f"{tool.server}/{tool.original}" for name, tool in tools.items()}
        self.exposed = {label: name for name, label in self._labels.items()}

    async def search(self, query: str, *, learn: bool = False) -> Found:
        found = json.loads(text := await search_text(self._client, query, learn=learn))
        if self._model != "keyword" and "Keyword search only" in found.get("note", ""):
            sys.exit(f"The model did not take part: {found['note']}")
        hits = [self._labels[hit["name"]] for hit in found["tools"]]
        whole = [self._labels[hit["name"]] for hit in found["tools"] if "inputSchema" in hit]
        return Found(text, hits, whole, [self._labels[name] for name in found.get("more", ())])


def _reply(server: dict[str, Any], message: dict[str, Any]) -> dict[str, Any]:
    match message["method"]:
        case "server/discover":
            return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}}
        case "tools/list":
            return {"result": {"tools": server["tools"]}}
        case "tools/call":
            return {
                "result": server["call"](message["params"]["name"], message["params"].get("arguments", {}))
            }
    return {"error": {"code": -32601, "message": "Method not found"}}


@asynccontextmanager
async def gateway_over(servers: dict[str, Any], **settings: Any) -> AsyncIterator[Served]:
    """Each server is a real HTTP upstream on loopback. Yields once all is indexed.

    A server can only list, unless it has a function under "call" that gives the result of a call.
    """
    listings = list(servers.values())

    async def answer(request: web.Request) -> web.Response:
        message, server = await request.json(), listings[int(request.match_info["position"])]
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **_reply(server, message)})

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
        config = Config(servers=entries, **settings)
        with tempfile.TemporaryDirectory() as data_dir:
            async with serving(config, Environment(Path(data_dir), {}), "127.0.0.1", 0) as served:
                for name in servers:
                    await served.gateway.refresher.before_call(LOCAL_USER.id, "tools", name)
                await served.gateway.search.settled()
                yield served
    finally:
        await runner.cleanup()
