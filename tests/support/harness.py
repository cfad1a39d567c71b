"""Real gateways for tests: one inside the test's own loop, or `toolbooth serve` as a process."""

import asyncio
import json
import re
import secrets
import socket
import tempfile
from contextlib import AsyncExitStack, closing, nullcontext, suppress
from functools import cache
from pathlib import Path

import aiohttp
import psutil

from gateway.access.identity import tokens
from gateway.app import Environment
from gateway.config import load_config
from gateway.server import serving
from gateway.store import AuditFilter, KeyTerms, open_store
from tests.support.clients import RawClient
from tests.support.launching import launch


async def until(condition, seconds=20):
    """For the few changes that announce themselves to nobody, such as another process's end."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.02)


def free_port():
    """It lies below the ports that the system hands out, or another test's socket could take it meanwhile."""
    while True:
        port = 15_000 + secrets.randbelow(17_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@cache
def _migrated_database():
    with tempfile.TemporaryDirectory() as folder:
        open_store(Path(folder), None).close()
        return Path(folder, "toolbooth.db").read_bytes()


def add_database(data_dir):
    """Put an empty, migrated SQLite database in a folder that has none. Copying is quicker than migrating."""
    if not (file := data_dir / "toolbooth.db").exists():
        data_dir.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        file.write_bytes(_migrated_database())


class Running:
    """What both kinds have in common."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "toolbooth.json"
        self.stack, self.keys, self.environ, self.team = AsyncExitStack(), {}, {}, False
        folder.mkdir(exist_ok=True)

    def write(self, servers, toolSearch=None, **settings):
        """No model, no dashboard and nothing inlined, unless a test asks for it."""
        search = {"model": "keyword", "inlineBudget": 0, **(toolSearch or {})}
        search = {key: value for key, value in search.items() if value is not None}
        settings = {"auth": {"enabled": True}, **settings} if self.team else settings
        settings = {"dashboard": {"enabled": False}, **settings}
        self.file.write_text(json.dumps({"mcpServers": servers, "toolSearch": search, **settings}))

    def store(self):
        """A connection of its own to the gateway's database, as a command has."""
        return closing(open_store(self.folder / "data", self.environ.get("TOOLBOOTH_DATABASE_URL")))

    def key(self, user, groups=(), *, admin=False):
        """A personal key of this person, who is added on first mention."""
        if user not in self.keys:
            self.keys[user] = tokens.mint(tokens.KEY)
            with self._store_for_keys() as store:
                store.users.add(user, groups, admin=admin)
                store.keys.add(user, tokens.digest(self.keys[user]))
        return self.keys[user]

    def further_key(self, user, **terms):
        """Another key of somebody who has one. `terms` are those of `KeyTerms`."""
        secret = tokens.mint(tokens.KEY)
        with self._store_for_keys() as store:
            store.keys.add(user, tokens.digest(secret), KeyTerms(**terms))
        return secret

    def _store_for_keys(self):
        return self.store()

    async def command(self, *arguments):
        """Run `toolbooth` on the same data. Returns its exit status, stdout and stderr."""
        process = await launch(*arguments, "--data-dir", self.folder / "data", environ=self.environ)
        process.stdin.close()
        out, err = await process.communicate()
        return process.returncode, out.decode(), err.decode()

    async def open_http(self, read_bufsize=1 << 26):
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), read_bufsize=read_bufsize)
        self.http = await self.stack.enter_async_context(session)

    async def client(self, era="modern", path="/mcp", capabilities=None, user=None, name="raw", headers=None):
        headers = {**({"authorization": f"Bearer {self.key(user)}"} if user else {}), **(headers or {})}
        return await RawClient(self.http, self.url + path, era, capabilities or {}, headers, name).open()

    async def stop(self):
        await self.stack.aclose()


class InProcess(Running):
    _serving = False

    async def start(self, servers, *, team=False, environ=None, port=0, env=None, **settings):
        """`team` switches sign-in on. `env` holds further fields of `Environment`."""
        self.team, self.environ = team, environ or {}
        self.write(servers, **settings)
        if "TOOLBOOTH_DATABASE_URL" not in self.environ:
            add_database(self.folder / "data")
        environment = Environment(self.folder / "data", self.environ, **(env or {}))
        served = await self.stack.enter_async_context(
            serving(load_config(self.file), environment, "127.0.0.1", port)
        )
        self.gateway, self.url = served.gateway, served.url
        self._serving = True
        self.stack.callback(setattr, self, "_serving", False)
        await self.open_http()
        return self

    def _store_for_keys(self):
        """The gateway's own while it is open, since opening another costs more than adding the key."""
        return nullcontext(self.gateway.store) if self._serving else self.store()

    def reload(self, servers, **settings):
        self.write(servers, **settings)
        self.gateway.reload(load_config(self.file))

    async def audit(self, **columns):
        await self.gateway.audit.flush()
        return list(self.gateway.store.audit.every(AuditFilter(columns)))

    async def listed(self):
        """Wait until every server has been listed or has failed, however long a busy machine takes."""
        for server in list(self.gateway.registry.specs):
            for kind in ("tools", "prompts", "resources"):
                await self.gateway.refresher.before_call(self.gateway.registry.shared_owner, kind, server)
        return self


class Process(Running):
    async def start(self, servers, *, team=False, environ=None, port=0, **settings):
        self.team, self.environ = team, environ or {}
        self.write(servers, **settings)
        options = ["--port", str(port), "--config", self.file, "--data-dir", self.folder / "data"]
        await self.launch("serve", *options, environ=environ)
        self.url = (await self.says(r"serving at (\S+)/mcp"))[1]
        await self.open_http()
        return self

    async def launch(self, *arguments, environ=None):
        self.output = ""
        self.process = await launch(
            *arguments, environ=environ, cwd=self.folder, stderr=asyncio.subprocess.STDOUT
        )
        self.stack.push_async_callback(self._end)

    async def says(self, pattern):
        """Read its output up to the next line that matches."""
        while line := (await self.process.stdout.readline()).decode():
            self.output += line
            if match := re.search(pattern, line):
                return match
        raise AssertionError(f"It exited without saying {pattern!r}:\n{self.output}")

    async def exit_status(self):
        self.output += (await self.process.stdout.read()).decode()
        return await self.process.wait()

    async def _end(self):
        if self.process.returncode is None:
            self.process.terminate()
        await self.exit_status()
