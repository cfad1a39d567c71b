"""What an official client can use directly works through the gateway, and gives the same answers."""

import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client

from tests.interop.odd import messages, web
from tests.interop.programs import driven
from tests.support.harness import InProcess

TEXTS = ["café", "again"]


def oddities(module):
    kinds = [
        each for each in vars(module).values() if isinstance(each, type) and issubclass(each, messages.Plain)
    ]
    return [each for each in kinds if each not in (messages.Plain, messages.Child, web.Web)]


ROWS = {
    f"{oddity.__name__}-{transport}": (oddity, transport)
    for oddity in (*oddities(messages), *oddities(web), *web.BY_STATUS)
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

    async with web.Site().serving() as site:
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
async def direct():
    async with driven("direct.js") as send:
        yield {"typescript": lambda entry: send("use", entry=entry, texts=TEXTS), "python": use_with_python}


async def use_with_python(entry):
    if "command" in entry:
        server = StdioServerParameters(**entry)
    else:
        server = sse_client(entry["url"]) if entry["type"] == "sse" else entry["url"]
    async with asyncio.timeout(10), Client(server) as client:
        names, cursor = [], None
        while True:
            page = await client.list_tools(cursor=cursor)
            names += [tool.name for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
        results = [await client.call_tool("echo", {"text": text}) for text in TEXTS]
    return names, [json.loads(each.model_dump_json(by_alias=True, exclude_none=True)) for each in results]


def essence(names, results):
    return names, [
        (each["content"], each.get("structuredContent"), each.get("isError", False)) for each in results
    ]


@pytest.mark.parametrize("row", ROWS)
async def test_the_gateway_answers_as_the_official_clients_do(gw, new_entry, direct, row):
    expected = [essence(*await direct[name](new_entry(row))) for name in ROWS[row][0].clients]
    assert expected[0][0] == ["echo"]

    client = await gw.client(path=f"/mcp/servers/{row}")
    results = [await client.call("echo", text=text) for text in TEXTS]
    assert [essence(list(await client.tools()), results)] * len(expected) == expected
