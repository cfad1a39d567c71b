"""What an official client can use directly works through the gateway, and gives the same answers."""

import asyncio
import json
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.interop.odd import bodies, headers, messages, statuses, streams
from tests.interop.odd.messages import Child, Plain
from tests.interop.odd.site import Site, Web
from tests.interop.programs import driven
from tests.support.harness import InProcess

TEXTS = ["café", "again"]


def oddities(module):
    kinds = [each for each in vars(module).values() if isinstance(each, type)]
    return [each for each in kinds if issubclass(each, Plain) and each not in (Plain, Child, Web)]


ROWS = {
    f"{oddity.__name__}-{transport}": (oddity, transport)
    for kinds in (*map(oddities, (messages, headers, bodies, streams, statuses)), statuses.BY_STATUS)
    for oddity in kinds
    for transport in oddity.transports
}


@pytest.fixture(scope="module")
async def new_entry():
    """`new_entry(row)` is the configuration entry of a server that nobody has used yet."""

    def entry(row):
        oddity, transport = ROWS[row]
        if transport == "stdio":
            return {"command": sys.executable, "args": ["-I", "-S", messages.__file__, oddity.__name__]}
        return {"type": "sse" if transport == "sse" else "http", "url": site.url_of_new(oddity, transport)}

    async with Site().serving() as site:
        yield entry


@pytest.fixture(scope="module")
async def gw(new_entry, tmp_path_factory):
    running = InProcess(tmp_path_factory.mktemp("odd"))
    servers = {row: {**new_entry(row), "timeout": 10_000, "startupTimeout": 20_000} for row in ROWS}
    try:
        yield await (await running.start(servers, limits={"maxConnections": len(ROWS)})).listed()
    finally:
        await running.stop()


@pytest.fixture(scope="module")
async def use():
    """`await use[client](entry)` lists a server's tools and calls `echo`, with that official client."""
    async with driven("direct.js") as send:
        yield {"typescript": lambda entry: send("use", entry=entry, texts=TEXTS), "python": use_with_python}


def http_client(**options):
    """The SDK's own would load the system's certificates each time, which costs more than the test."""
    return httpx2.AsyncClient(**{"timeout": 10, **options}, verify=False, trust_env=False)


async def use_with_python(entry):
    http = http_client()
    if "command" in entry:
        server = StdioServerParameters(**entry)
    elif entry["type"] == "sse":
        server = sse_client(entry["url"], httpx_client_factory=http_client)
    else:
        server = streamable_http_client(entry["url"], http_client=http)
    async with asyncio.timeout(10), http, Client(server) as client:
        names, cursor = [], None
        while True:
            page = await client.list_tools(cursor=cursor)
            names += [tool.name for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
        results = [await client.call_tool("echo", {"text": text}) for text in TEXTS]
    return names, [json.loads(each.model_dump_json(by_alias=True, exclude_none=True)) for each in results]


def essence(names, results):
    outcomes = [
        (each["content"], each.get("structuredContent"), each.get("isError", False)) for each in results
    ]
    return set(names), outcomes


@pytest.mark.parametrize("row", ROWS)
async def test_an_official_client_gets_the_same_through_the_gateway(gw, new_entry, use, row):
    clients = [use[name] for name in ROWS[row][0].clients]
    directly = [essence(*await client(new_entry(row))) for client in clients]
    assert "echo" in directly[0][0]

    # The gateway's own traffic must do no harm: it has made the handshake and listed, and now it pings.
    with gw.gateway.pool.get(row, gw.gateway.registry.shared_owner) as supervised:
        connection = await supervised.connection()
    await connection.ping(10)

    route = {"type": "http", "url": f"{gw.url}/mcp/servers/{row}"}
    assert [essence(*await client(route)) for client in clients] == directly
    assert supervised.open_connection is connection
