"""`toolbooth serve` as a team runs it: keys, access rules, audit, dashboard, metrics and the model."""

import asyncio
import html
import json
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import aiohttp
from yarl import URL

from benchmarks.load.client import Client
from benchmarks.load.programs import STDIO_ECHO, Bench, Program
from gateway.access.identity import tokens
from gateway.store import open_store

STDIO_ENTRY = {"command": sys.executable, "args": [str(STDIO_ECHO)]}

_ACCESS = {
    "*": {"allow": ["dashboard__*"], "readOnly": True},
    "staff": {"allow": ["*"], "deny": ["*__purge_*", "payroll__*"]},
    "finance": {"allow": ["payroll__*"]},
}
_INDEXING_SECONDS, _SETTLING_SECONDS = 900, 30


def many_servers(echo: Program, servers: int, tools: int) -> dict[str, Any]:
    """Entries that list `tools` between them."""
    counts = {f"server{n}": len(range(n, tools, servers)) for n in range(servers)}
    return {name: {"url": f"{echo.url}/many/{name}/{count}"} for name, count in counts.items()}


class Deployment(Program):
    def __init__(self, bench: Bench, users: int = 1) -> None:
        super().__init__(bench)
        self.keys = {f"user{n}": tokens.mint(tokens.KEY) for n in range(users)}
        with closing(open_store(self.folder, None)) as store:
            for user, key in self.keys.items():
                store.users.add(user, ["staff"])
                store.keys.add(user, tokens.digest(key))

    async def serve(self, servers: dict[str, Any], **settings: object) -> Self:
        file = self.folder / "toolbooth.json"
        config = {"mcpServers": servers, "auth": {"enabled": True}, "access": _ACCESS, **settings}
        file.write_text(json.dumps(config))
        self._first_server = next(iter(servers))
        options = ["--port", self.port, "--config", file, "--data-dir", self.folder]
        command = Path(sys.executable).with_name("toolbooth")
        return await self.start(command, "serve", *options, environ={"TOOLBOOTH_DATABASE_URL": ""})

    def client(self, user: str = "user0", server: str | None = None) -> Client:
        headers = {"authorization": f"Bearer {self.keys[user]}"}
        return Client(self.bench.http, self.url / "mcp", server or self._first_server, headers)

    async def search_mode(self) -> str:
        async with self.bench.http.get(self.url / "readyz") as response:
            return str((await response.json())["search"])

    async def indexed(self) -> Self:
        await self.client().search("text")  # which waits for the listings
        async with asyncio.timeout(_INDEXING_SECONDS):
            while (mode := await self.search_mode()) == "indexing":
                await asyncio.sleep(0.5)
        if mode != "hybrid":
            raise RuntimeError(f"The model did not load:\n{(self.folder / 'log').read_text()}")
        return self

    async def connect(self, server: str, user: str = "user0") -> None:
        """Do in a browser's place what a person does: sign in, and go to the provider and back."""
        async with aiohttp.ClientSession(
            cookie_jar=aiohttp.CookieJar(unsafe=True), raise_for_status=True
        ) as browser:
            page = await (await browser.get(self.url / "connect" / server)).text()
            form = {
                "flow": _found(r'name="flow" value="(.*?)"', page),
                "choice": "key",
                "key": self.keys[user],
            }
            page = await (await browser.post(_found(r'action="(.*?)"', page), data=form)).text()
            link = _found(r'href="([^"]*)" rel="noreferrer">Continue', page)
            await (await browser.get(URL(link, encoded=True))).read()

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with closing(sqlite3.connect(self.folder / "toolbooth.db")) as database:
            return database.execute(sql).fetchall()

    def audited_calls(self) -> int:
        """Those that the echo server answered."""
        sql = "SELECT count(*) FROM audit WHERE action = 'tools/call' AND outcome = 'ok' AND server NOT NULL"
        return int(self.query(sql)[0][0])

    async def settle(self) -> None:
        """Audit rows are written within a second, and added to the dashboard's totals some seconds later."""
        await asyncio.sleep(1)
        async with asyncio.timeout(_SETTLING_SECONDS):
            while self.query("SELECT 1 FROM audit WHERE id > (SELECT last_id FROM tallied) LIMIT 1"):
                await asyncio.sleep(0.5)


def _found(pattern: str, page: str) -> str:
    if (match := re.search(pattern, page)) is None:
        raise RuntimeError(f"The page has no {pattern}:\n{page[-2000:]}")
    return html.unescape(match[1])
