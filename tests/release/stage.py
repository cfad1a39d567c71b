"""The surroundings in which a release stores its data, and in which a later one opens it.

Stored values are bound to addresses and commands, so these have to be the same in every run. The addresses
are names for a proxy to look up, and nothing listens on their ports. The commands are bare names on PATH.
"""

import asyncio
import json
import os
import re
import shlex
from contextlib import suppress

import aiohttp

from tests.support.guarded import Guarded, Provider
from tests.support.harness import until
from tests.support.providers import OidcStandIn
from tests.support.scripted import text, tool
from tests.support.signin import Browser, bearer
from tests.support.upstreams import child

GATEWAY, WIKI, PROVIDER, SIGN_ON = (f"http://127.0.0.1:{port}" for port in (1, 2, 3, 4))

LONG_TEXT = "".join(f"line {number}\n" for number in range(300))
QUERY = "ship the new version to production"
"""Only what search has learned leads from it to the tool `falcon`."""
QUESTION = {"questions": [{"method": "sampling/createMessage"}]}
_SCRIPT = {
    "era": "modern",
    "instructions": "Keep it short.",
    "tools": [
        tool("falcon", description="Runs the falcon job"),
        tool("refund", description="Give a customer their money back"),
        tool("send_mail", description="Send an email to a customer"),
        *map(tool, ("ask", "export", "fail")),
    ],
    "prompts": [{"name": "greet"}],
    "resources": [{"uri": "note://1", "name": "first"}],
    "templates": [{"uriTemplate": "note://{id}", "name": "any"}],
    "results": {"falcon": text("flown"), "export": text(LONG_TEXT), "fail": {**text("no"), "isError": True}},
}


class Stage:
    def __init__(self, start_gateway, cleanup, folder, monkeypatch):
        self._start_gateway, self._cleanup, self._monkeypatch = start_gateway, cleanup, monkeypatch
        self._programs, self._ports = folder / "programs", {}
        self.data = folder / "gateway" / "data"
        monkeypatch.setenv("TOOLBOOTH_DATA_DIR", str(self.data))
        for name in ("TOOLBOOTH_SECRET_KEY", "TOOLBOOTH_PREVIOUS_SECRET_KEY"):
            monkeypatch.delenv(name, raising=False)

    async def start(self):
        proxy = await asyncio.start_server(self._pass_on, "127.0.0.1", 0)
        self._cleanup.callback(proxy.close)
        self._proxy = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        self._monkeypatch.setenv("http_proxy", self._proxy)
        self._monkeypatch.setenv("no_proxy", "<-loopback>")
        self._monkeypatch.setenv("PATH", f"{self._programs}{os.pathsep}{os.environ['PATH']}")
        return self

    async def _pass_on(self, reader, writer):
        async def copy(source, sink):
            with suppress(ConnectionError):
                while (data := await source.read(65536)) and not sink.is_closing():
                    sink.write(data)
            sink.close()

        line = await reader.readline()
        origin = re.search(r"http://[^/ ]+", line.decode())
        if not (port := origin and self._ports.get(origin[0])):
            writer.close()
            return
        back, onward = await asyncio.open_connection("127.0.0.1", port)
        onward.write(line)
        await asyncio.gather(copy(reader, onward), copy(back, writer))

    async def start_upstreams(self):
        """Make the configured servers and providers answer. Until then, all of them are down."""
        self.provider, self.sign_on = await Provider().start(), await OidcStandIn().start()
        for server, address in ((self.provider, PROVIDER), (self.sign_on, SIGN_ON)):
            self._ports[address], server.url = int(server.url.rpartition(":")[2]), address
        self.provider.issuer = PROVIDER
        self.wiki = await Guarded(self.provider).start()
        self._ports[WIKI], self.wiki.port = self.wiki.port, int(WIKI.rpartition(":")[2])
        self.wiki.scope_of["erase"] = "admin"
        for server in (self.provider, self.sign_on, self.wiki):
            self._cleanup.push_async_callback(server.stop)

        entry, program = child(_SCRIPT), self._programs / "sample-mcp"
        self._programs.mkdir()
        program.write_text(
            f'#!/bin/sh\n[ -z "$TOKEN" ] || echo "$TOKEN" >> "$0.tokens"\n'
            f"exec {shlex.join([entry['command'], *entry['args']])}\n"
        )
        program.chmod(0o755)

    def secrets_received(self):
        """Return the personal secrets that launched servers were given."""
        return set((self._programs / "sample-mcp.tokens").read_text().split())

    async def serve(self, settings, **changes):
        """Start a gateway on the data folder or the database, and reach it under its public address."""
        settings = {**settings, **changes}
        environ = {name: value for name, value in os.environ.items() if name.startswith("TOOLBOOTH_")}
        gw = await self._start_gateway(settings.pop("mcpServers"), wait=False, environ=environ, **settings)
        self._ports[GATEWAY], gw.url = int(gw.url.rpartition(":")[2]), GATEWAY
        gw.http = await gw.stack.enter_async_context(aiohttp.ClientSession(proxy=self._proxy))
        return gw

    async def browser(self, cookies=None):
        jar = aiohttp.CookieJar(unsafe=True)
        session = aiohttp.ClientSession(proxy=self._proxy, cookie_jar=jar, cookies=cookies)
        return Browser(await self._cleanup.enter_async_context(session))


async def client_with(gw, secret, **options):
    return await gw.client(headers=bearer(secret), **options)


async def model_loaded(gw):
    async def has_model():
        return (await (await gw.http.get(f"{GATEWAY}/readyz")).json())["search"] == "hybrid"

    await until(has_model, 100)


def audit_rows(cli):
    return [json.loads(line) for line in cli("audit", "--json").stdout.splitlines()]


async def totals(admin):
    """Return the dashboard's figures, for each span of time and each scope that totals are kept in."""
    queries = [{"period": period, "by": "tool"} for period in ("1h", "24h", "30d")]
    queries += [
        {"period": "30d", "by": "person", **only} for only in ({}, {"server": "notes"}, {"person": "ann"})
    ]
    figures = {}
    for query in queries:
        rows = (await admin.value("dashboard__usage", format="json", limit=20, **query))["rows"]
        figures[" ".join(query.values())] = {
            row["name"]: "{calls} calls, {errors} errors, {p50Ms} ms".format(**row) for row in rows
        }
    return figures
