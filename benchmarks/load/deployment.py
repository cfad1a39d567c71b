"""`toolbooth serve` as a team runs it: keys, access rules, audit, dashboard, metrics and the model."""

import asyncio
import html
import json
import re
import secrets
import sqlite3
import sys
from collections.abc import Sequence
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

ACCESS = {
    "*": {"allow": ["dashboard__*"], "readOnly": True},
    "staff": {"allow": ["*"], "deny": ["*__purge_*", "payroll__*"]},
    "finance": {"allow": ["payroll__*"]},
}
KEYWORDS_ONLY: dict[str, Any] = {"toolSearch": {"model": "keyword"}}
"""Settings for a quick run, which neither loads the model nor embeds any tool."""

_INDEXING_SECONDS, _SETTLING_SECONDS, _RELOAD_SECONDS = 900, 60, 120
_SECRET_KEY = secrets.token_urlsafe(32)  # the same for all, since replicas must share it


def many_servers(echo: Program, servers: int, tools: int) -> dict[str, Any]:
    """Entries that list `tools` between them."""
    counts = {f"server{n}": len(range(n, tools, servers)) for n in range(servers)}
    return {name: {"url": f"{echo.url}/many/{name}/{count}"} for name, count in counts.items()}


def rule_for_each(users: int) -> dict[str, Any]:
    """Access rules that deny each user's own group other made-up tools, so that no two see the same."""
    own = {
        f"user{n}": {"deny": [f"server0__*_{1 + n % 100}", f"server1__*_{1 + n // 100}"]}
        for n in range(users)
    }
    return {**ACCESS, **own}


class Deployment(Program):
    """Each user is in the group `staff`, and in a group of their own that has their name."""

    def __init__(self, bench: Bench, users: int = 1, database_url: str = "") -> None:
        super().__init__(bench)
        self.database_url = database_url
        self.keys = {f"user{n}": tokens.mint(tokens.KEY) for n in range(users)}
        with closing(open_store(self.folder, database_url)) as store:
            for user, key in self.keys.items():
                store.users.add(user, ["staff", user])
                store.keys.add(user, tokens.digest(key))

    async def serve(self, servers: dict[str, Any], under: Sequence[str] = (), **settings: object) -> Self:
        """`under` is a command that runs the gateway's, in the same process."""
        self._config: dict[str, Any] = {
            "mcpServers": servers,
            "auth": {"enabled": True},
            "access": ACCESS,
            **settings,
        }
        file = self._save_config()
        self._first_server = next(iter(servers))
        options = ["--port", self.port, "--config", file, "--data-dir", self.folder]
        command = Path(sys.executable).with_name("toolbooth")
        environ = {"TOOLBOOTH_DATABASE_URL": self.database_url, "TOOLBOOTH_SECRET_KEY": _SECRET_KEY}
        return await self.start(*under, command, "serve", *options, environ=environ)

    def _save_config(self) -> Path:
        file = self.folder / "toolbooth.json"
        file.write_text(json.dumps(self._config))
        return file

    async def reload(self, servers: dict[str, Any]) -> None:
        """Save the configuration with these servers added or replaced, and wait until it is in force."""
        reloads = self.log().count("Reloaded")
        self._config["mcpServers"] = {**self._config["mcpServers"], **servers}
        self._save_config()
        async with asyncio.timeout(_RELOAD_SECONDS):
            while self.log().count("Reloaded") == reloads:
                await asyncio.sleep(0.05)

    def client(self, user: str = "user0", server: str | None = None, route: str = "mcp") -> Client:
        headers = {"authorization": f"Bearer {self.keys[user]}"}
        return Client(self.bench.http, self.url / route, server or self._first_server, headers, name=user)

    async def search_mode(self) -> str:
        async with self.bench.http.get(self.url / "readyz") as response:
            return str((await response.json())["search"])

    async def indexed(self) -> Self:
        await self.client().search("text")  # which waits for the listings
        async with asyncio.timeout(_INDEXING_SECONDS):
            while (mode := await self.search_mode()) == "indexing":
                await asyncio.sleep(0.5)
        if mode != "hybrid" and "toolSearch" not in self._config:
            raise RuntimeError(f"The model did not load:\n{self.log()}")
        return self

    async def connect(self, server: str, user: str = "user0") -> None:
        """Do in a browser's place what a person does: sign in, and go to the provider and back."""
        async with _browser() as browser:
            page = await self._sign_in(browser, user, server)
            link = _found(r'href="([^"]*)" rel="noreferrer">Continue', page)
            await (await browser.get(URL(link, encoded=True))).read()

    async def give_secret(self, user: str, servers: Sequence[str], name: str, address: str) -> None:
        """Enter a personal secret for each server. Sign-ins are limited by their source `address`."""
        async with _browser(address) as browser:
            page = await self._sign_in(browser, user, servers[0])
            token = _found(r'name="form_token" value="(.*?)"', page)
            form = {"form_token": token, f"secret.{name}": secrets.token_hex(16)}
            for server in servers:
                await (await browser.post(self.url / "connect" / server, data=form)).read()

    async def _sign_in(self, browser: aiohttp.ClientSession, user: str, server: str) -> str:
        """Returns the server's connect page."""
        page = await (await browser.get(self.url / "connect" / server)).text()
        form = {"flow": _found(r'name="flow" value="(.*?)"', page), "choice": "key", "key": self.keys[user]}
        return await (await browser.post(_found(r'action="(.*?)"', page), data=form)).text()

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


def _browser(address: str = "127.0.0.1") -> aiohttp.ClientSession:
    connector, cookies = aiohttp.TCPConnector(local_addr=(address, 0)), aiohttp.CookieJar(unsafe=True)
    return aiohttp.ClientSession(connector=connector, cookie_jar=cookies, raise_for_status=True)


def _found(pattern: str, page: str) -> str:
    if (match := re.search(pattern, page)) is None:
        raise RuntimeError(f"The page has no {pattern}:\n{page[-2000:]}")
    return html.unescape(match[1])
