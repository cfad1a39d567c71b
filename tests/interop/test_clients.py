"""The official clients find and call real servers' tools through `toolbooth serve`."""

import json
from uuid import uuid4

import pytest

from tests.interop.programs import npm_server
from tests.support.clients import text_of
from tests.support.harness import Process, until

TRANSPORTS = ("stdio", "http", "sse", "ws")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
async def url(tmp_path_factory, files, everything_web):
    """One process for all these tests, since it takes seconds to start six servers."""
    serve = Process(tmp_path_factory.mktemp("serve"))
    servers = {
        "files": npm_server("filesystem", files),
        "memory": npm_server("memory", env={"MEMORY_FILE_PATH": str(serve.folder / "memory.jsonl")}),
        "stdio": npm_server("everything", "stdio"),
        **everything_web,
    }

    async def all_listed():
        return {name.partition("__")[0] for name in await watcher.tools()} >= servers.keys()

    try:
        await serve.start(servers)
        watcher = await serve.client(path="/mcp/full")
        await until(all_listed, seconds=60)
        yield serve.url + "/mcp"
    finally:
        await serve.stop()


async def search(client, **arguments):
    return json.loads(text_of(await client.call("search_tools", **arguments)))["tools"]


async def call(client, hit, **arguments):
    """As a model would: by the name and with the tool that the search gave."""
    assert arguments.keys() <= hit["inputSchema"]["properties"].keys()
    result = await client.call(hit["callWith"], name=hit["name"], arguments=arguments)
    assert not result.get("isError"), result
    return result


async def test_the_list_is_the_gateways_tools_which_carry_the_names(url, connect):
    tools = {tool["name"]: tool["description"] for tool in await (await connect(url)).list("tools")}
    assert list(tools) == ["call_read_tool", "call_tool", "run_read_script", "run_script", "search_tools"]
    assert set(tools["search_tools"].splitlines()) >= {"files", "memory", *TRANSPORTS}
    for name in ("read_text_file", "read_graph", "get-sum"):
        assert name in tools["call_read_tool"]
        assert name not in tools["call_tool"]
    for name in ("write_file", "create_entities", "toggle-simulated-logging"):
        assert name in tools["call_tool"]
        assert name not in tools["call_read_tool"]


async def test_a_file_is_written_and_read_back(url, files, connect):
    client, file = await connect(url), files / uuid4().hex
    write = (await search(client, query="write a new file"))[0]
    (read,) = await search(client, names=["files__read_text_file"])
    assert (write["name"], write["callWith"]) == ("files__write_file", "call_tool")
    assert read["callWith"] == "call_read_tool"

    arguments = {"path": str(file), "content": "Grüße 😀"}
    refusal = await client.call("call_read_tool", name=write["name"], arguments=arguments)
    assert refusal["isError"]
    assert "call_tool" in text_of(refusal)
    assert not file.exists()

    await call(client, write, **arguments)
    assert file.read_text(encoding="utf-8") == "Grüße 😀"
    assert (await call(client, read, path=str(file)))["structuredContent"] == {"content": "Grüße 😀"}


async def test_a_memory_is_stored_and_found(url, connect):
    client = await connect(url)
    create = (await search(client, query="create entities in the knowledge graph"))[0]
    find = (await search(client, query="search for nodes"))[0]
    assert (create["name"], create["callWith"]) == ("memory__create_entities", "call_tool")
    assert (find["name"], find["callWith"]) == ("memory__search_nodes", "call_read_tool")

    entity = {"name": uuid4().hex, "entityType": "person", "observations": ["likes tea"]}
    await call(client, create, entities=[entity])
    assert (await call(client, find, query=entity["name"]))["structuredContent"]["entities"] == [entity]


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_tools_are_found_and_called_over_each_transport(url, connect, transport):
    client = await connect(url)
    add = (await search(client, query="sum of two numbers", server=transport))[0]
    assert (add["name"], add["callWith"]) == (f"{transport}__get-sum", "call_read_tool")
    assert text_of(await call(client, add, a=2, b=40)) == "The sum of 2 and 40 is 42."
    echoed = await client.call("call_tool", name=f"{transport}__echo", arguments={"message": "a\nb 😀"})
    assert text_of(echoed) == "Echo: a\nb 😀"
