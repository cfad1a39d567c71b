"""How long the dashboard's tools and the console's pages take over a large audit trail, while calls go on.

The rows are generated. The gateway, its servers and the clients share one process and one event loop, so
whatever stalls the gateway shows in the latency of the calls.
"""

import argparse
import asyncio
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
from mcp.server import MCPServer

from adapters.client.handshake import envelope, routing_headers
from gateway.access.audit.records import AuditRecord, as_row
from gateway.access.identity import tokens
from gateway.app import Environment
from gateway.config import Config
from gateway.server import serving
from gateway.store import Store, open_store

TARGET_SECONDS = 1.0
PEOPLE = [f"person{n}" for n in range(200)]
SERVERS = [f"server{n}" for n in range(25)]
TOOLS = [f"tool{n}" for n in range(40)]
ADMIN, MEMBER = PEOPLE[1], PEOPLE[0]  # the member is the busiest of all

_MONTH = {"period": "30d"}
_REPORTS: list[tuple[str, dict[str, Any]]] = [
    ("health", {}),
    *(("usage", {"by": by, **_MONTH}) for by in ("server", "tool", "person")),
    ("logs", _MONTH),
    ("logs", {"server": SERVERS[-1], **_MONTH}),
    ("catalog", {}),
    ("savings", _MONTH),
    ("overview", _MONTH),
    ("toolbooth_refresh", {"by": "tool", **_MONTH}),
    ("toolbooth_details", {"server": SERVERS[0], **_MONTH}),
]
_PAGES = ["/", "/connections", "/keys", "/tools", "/tools?q=tool7", "/usage?period=30d&by=tool"]
_ADMIN_PAGES = [
    "/admin/servers",
    "/admin/usage?period=30d&by=tool",
    "/admin/people",
    "/admin/audit",
    f"/admin/audit?user={MEMBER}&outcome=cancelled",
    "/admin/audit?target=never-called",
]


def fill(store: Store, count: int, days: float) -> None:
    """People and tools are picked with weights of 1/rank."""
    chance, now = random.Random(0), time.time()
    tools = [(server, tool) for server in SERVERS for tool in TOOLS]
    template = as_row(AuditRecord("call", "tools/call", client="benchmark", result_bytes=2_000))
    for first in range(0, count, 10_000):
        size = min(10_000, count - first)
        people = chance.choices(PEOPLE, [1 / n for n in range(1, len(PEOPLE) + 1)], k=size)
        called = chance.choices(tools, [1 / n for n in range(1, len(tools) + 1)], k=size)
        outcomes = chance.choices(["ok", "error", "invalid"], [96, 3, 1], k=size)
        store.audit.add(
            [
                template
                | {"user": people[n], "server": called[n][0], "target": called[n][1], "outcome": outcomes[n]}
                | {"time": now - days * 86_400 * (1 - (first + n) / count)}
                | {"milliseconds": 150 * chance.lognormvariate(0, 1)}
                for n in range(size)
            ]
        )
    started = time.perf_counter()
    while store.rollups.catch_up():
        pass
    print(f"Totalling {count:,} rows from {days:g} days took {time.perf_counter() - started:.0f} s.\n")


def upstream() -> MCPServer[Any]:
    async def echo(text: str = "") -> str:
        return text

    server: MCPServer[Any] = MCPServer("upstream", log_level=None)
    for tool in TOOLS:
        server.add_tool(echo, tool, description="Fetch one of the things that this server keeps. " * 8)
    return server


class Person:
    def __init__(self, http: aiohttp.ClientSession, url: str, key: str) -> None:
        self._http, self._url, self._key = http, url, key

    async def sign_in(self) -> None:
        [(action, flow)] = re.findall(r'action="([^"]*)".*name="flow" value="([^"]*)"', await self._get("/"))
        await self._http.post(action, data={"flow": flow, "choice": "key", "key": self._key})

    async def _get(self, path: str) -> str:
        return await (await self._http.get(self._url + path)).text()

    async def visit(self, path: str) -> None:
        assert 'aria-current="page"' in await self._get(path), path

    async def call(self, name: str, arguments: dict[str, Any]) -> None:
        params = {
            "name": name,
            "arguments": arguments,
            "_meta": envelope({"name": "benchmark", "version": "1"}, {}),
        }
        headers = {"authorization": f"Bearer {self._key}", "accept": "application/json, text/event-stream"}
        response = await self._http.post(
            f"{self._url}/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
            headers=headers | routing_headers("tools/call", params),
        )
        text = await response.text()
        assert '"result"' in text, text
        assert '"isError":true' not in text, text


async def seconds_for(action: Callable[[], Awaitable[None]]) -> float:
    started = time.perf_counter()
    await action()
    return time.perf_counter() - started


@asynccontextmanager
async def calling(person: Person, label: str) -> AsyncIterator[None]:
    """Makes one ordinary call after another for the length of the block, and prints how long they took."""
    took: list[float] = []

    async def keep_calling() -> None:
        while True:
            took.append(1000 * await seconds_for(partial(person.call, f"{SERVERS[0]}__{TOOLS[0]}", {})))
            await asyncio.sleep(0.01)

    task = asyncio.create_task(keep_calling())
    yield
    if not task.cancel():
        task.result()
    p99 = statistics.quantiles(took, n=100, method="inclusive")[98]
    print(f"Calls {label}: p50 {statistics.median(took):.1f}, p99 {p99:.0f}, longest {max(took):.0f} ms\n")


async def measure(admin: Person, member: Person) -> float:
    slowest = 0.0

    async def row(label: str, *actions: Callable[[], Awaitable[None]]) -> None:
        nonlocal slowest
        worst = [max([await seconds_for(action) for _ in range(3)]) for action in actions]
        slowest = max(slowest, *worst)
        print(f"{label:<64}", *(f"{1000 * seconds:7.0f}" for seconds in worst))

    async with calling(member, "alone"):
        await asyncio.sleep(5)
    print(f"{'Slowest of three, in ms':<64}   admin  member")
    async with calling(member, "meanwhile"):
        for name, arguments in _REPORTS:
            calls = (partial(who.call, f"dashboard__{name}", arguments) for who in (admin, member))
            await row(" ".join([name, *arguments.values()]), *calls)
        for path in _PAGES:
            await row(path, partial(admin.visit, path), partial(member.visit, path))
        for path in _ADMIN_PAGES:
            await row(path, partial(admin.visit, path))
    return slowest


async def run(data_dir: Path, database_url: str, rows: int, days: float) -> float:
    keys = {name: tokens.mint(tokens.KEY) for name in (ADMIN, MEMBER)}
    with closing(open_store(data_dir, database_url)) as store:
        if not (known := {account.name for account in store.users.all()}):
            fill(store, rows, days)
            for name in PEOPLE:
                store.users.add(name, admin=name == ADMIN)
        elif known != set(PEOPLE):
            sys.exit("That database is in use. Give the benchmark an empty one, or one that it has filled.")
        for name, key in keys.items():
            store.keys.add(name, tokens.digest(key))
    servers = {name: {"command": "(in process)"} for name in SERVERS}
    config = Config.model_validate(
        {"mcpServers": servers, "auth": {"enabled": True}, "toolSearch": {"model": "keyword"}}
    )
    env = Environment(data_dir, {"TOOLBOOTH_DATABASE_URL": database_url}, dict.fromkeys(SERVERS, upstream()))
    async with (
        serving(config, env, "127.0.0.1", 0) as served,
        aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as one,
        aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as other,
    ):
        admin, member = Person(one, served.url, keys[ADMIN]), Person(other, served.url, keys[MEMBER])
        await admin.sign_in()
        await member.sign_in()
        await member.call("search_tools", {"query": "fetch"})  # waits for the servers' lists
        return await measure(admin, member)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--days", type=float, default=30, help="how far back the rows go")
    parser.add_argument(
        "--database-url", default="", help="an empty PostgreSQL database, in the place of SQLite"
    )
    parser.add_argument("--data-dir", type=Path, help="keeps the rows for another run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        slowest = asyncio.run(
            run(options.data_dir or Path(folder), options.database_url, options.rows, options.days)
        )
    print(f"The slowest answer took {slowest:.2f} s. The target is {TARGET_SECONDS:g} s.")
    sys.exit(slowest > TARGET_SECONDS)


if __name__ == "__main__":
    main()
