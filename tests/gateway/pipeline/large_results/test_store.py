"""`maxResultTokens` and `read_result`, through a gateway."""

import json
import re

import pytest
from mcp import Client

from gateway.pipeline.large_results import store
from gateway.store import StoreError, Vault
from tests.support.clients import APPS, ERAS
from tests.support.scripted import tool
from tests.support.upstreams import child

TOKENS = 300
TEXT = "".join(f"line {n}: größe 文字\n" for n in range(400))
ROWS = {"rows": [{"id": n, "title": f"Row {n}"} for n in range(300)], "total": 300}
IMAGE = {"type": "image", "data": "A" * 5000, "mimeType": "image/png"}
ROW = {"type": "object", "properties": {"id": {"type": "integer"}, "title": {"type": "string"}}}
CLOSED = {
    "type": "object",
    "properties": {"rows": {"type": "array", "items": ROW}, "total": {"type": "integer"}},
}
CLOSED |= {"required": ["rows", "total"], "additionalProperties": False}


def as_text(text):
    return {"type": "text", "text": text}


BOTH = {"content": [as_text(json.dumps(ROWS))], "structuredContent": ROWS}
RESULTS = {
    "log": {"content": [as_text(TEXT), IMAGE], "isError": True, "_meta": {"k": "v"}},
    "picture": {"content": [as_text("small"), IMAGE]},
    "untyped": {"content": [as_text("300 rows")], "structuredContent": ROWS},
    **dict.fromkeys(("typed", "rigid", "app"), BOTH),
}
TOOLS = [
    *map(tool, ("log", "picture", "untyped")),
    tool("typed", outputSchema=CLOSED),
    tool("rigid", outputSchema={"type": "object", "properties": {"rows": {"minItems": 300}}}),
    tool("app", _meta={"ui": {"resourceUri": "ui://view"}}),
]
SERVER = child({"tools": TOOLS, "results": RESULTS})


def id_in(result):
    return re.search(r'id "(\w+)"', result["content"][1]["text"])[1]


async def read_on(client, result):
    """Read a truncated result to its end by following the notes, as a model would."""
    text = ""
    while True:
        part, note = (block["text"] for block in result["content"][:2])
        assert len((part + note).encode()) <= TOKENS * 4
        text += part
        if not (onward := re.search(r'id "(\w+)" and offset (\d+)', note)):
            return text
        result = await client.call("read_result", id=onward[1], offset=int(onward[2]))


@pytest.fixture
async def gw(gateway):
    return await gateway({"s": SERVER}, team=True, maxResultTokens=TOKENS)


@pytest.mark.parametrize("era", ERAS)
async def test_the_parts_add_up_to_the_whole_and_the_rest_is_untouched(gw, era):
    client = await gw.client(era, user="ann")
    first = await client.call("call_tool", name="s__log")
    assert (first["content"][2:], first["isError"], first["_meta"]["k"]) == ([IMAGE], True, "v")
    assert await read_on(client, first) == TEXT
    assert (await client.call("s__picture"))["content"] == RESULTS["picture"]["content"]

    found = await client.call(
        "call_read_tool", name="read_result", arguments={"id": id_in(first), "search": "LINE 399"}
    )
    assert found["content"][0]["text"] == f"{TEXT.index('line 399')}: line 399: größe 文字"
    assert "past the end" in await client.failure("read_result", id=id_in(first), offset=len(TEXT))
    assert "inputSchema" in await client.failure("read_result", id=id_in(first), offset=-1)
    endless = {"name": "read_result", "arguments": {"id": id_in(first), "offset": "SPLICE"}}
    assert (await client.result("tools/call", endless, splice="1e400"))["isError"]


async def test_structured_content_is_kept_and_satisfies_its_schema(gateway):
    gw = await gateway({"s": {**SERVER, "maxResultTokens": TOKENS}})
    raw = await gw.client()
    untyped = await raw.call("s__untyped")
    assert "structuredContent" not in untyped
    assert json.loads((await read_on(raw, untyped)).partition("structuredContent:")[2]) == ROWS

    async with Client(f"{gw.url}/mcp/full") as client:  # it checks results against the output schema
        typed, rigid = [await client.call_tool(f"s__{name}") for name in ("typed", "rigid")]
    assert (typed.structured_content["total"], "read_result" in str(typed.structured_content)) == (300, True)
    assert len(json.dumps(typed.structured_content)) < TOKENS * 4
    assert json.loads(await read_on(raw, typed.model_dump())) == ROWS
    assert (rigid.structured_content, "is whole" in rigid.content[2].text) == (ROWS, True)


async def test_a_result_is_its_owners_for_as_long_as_they_may_use_the_tool(gw):
    ann, bob = [await gw.client(user=user) for user in ("ann", "bob")]
    result_id = id_in(await ann.call("s__log"))
    unknown = await ann.failure("read_result", id="0" * 12)
    assert await bob.failure("read_result", id=result_id) == unknown
    assert not any("größe".encode() in file.read_bytes() for file in gw.folder.glob("data/toolbooth.db*"))
    gw.reload({"s": {**SERVER, "denyTools": ["log"]}}, maxResultTokens=TOKENS)
    assert await ann.failure("read_result", id=result_id) == unknown


@pytest.mark.parametrize(
    ("limit", "value", "kept"),
    [("MAX_KEPT_PER_USER", 2, 2), ("MAX_BYTES_PER_USER", 1, 1), ("KEPT_SECONDS", -1, 0)],
)
async def test_what_is_kept_is_bounded(gateway, database, monkeypatch, limit, value, kept):
    monkeypatch.setattr(store, limit, value)
    client = await (await gateway({"s": SERVER}, environ=database, maxResultTokens=TOKENS)).client()
    ids = [id_in(await client.call("s__log")) for _ in range(3)]
    assert [(await client.call("read_result", id=each))["isError"] for each in ids] == [True] * (3 - kept) + [
        False
    ] * kept


async def test_a_result_stays_whole_where_the_rest_could_not_be_read(gw, monkeypatch):
    async def is_whole(name, **client):
        return (await (await gw.client(user="ann", **client)).call(name)).get("structuredContent") == ROWS

    assert not await is_whole("s__app")
    assert await is_whole("s__app", capabilities=APPS)
    assert await is_whole("typed", path="/mcp/servers/s")

    def fail(*_):
        raise StoreError("It is away")

    monkeypatch.setattr(Vault, "put", fail)
    assert await is_whole("s__typed")


async def test_it_is_off_by_default_and_for_a_server_that_says_0(gateway):
    gw = await gateway({"s": SERVER})
    client = await gw.client()
    for entry, settings in ((SERVER, {}), ({**SERVER, "maxResultTokens": 0}, {"maxResultTokens": TOKENS})):
        gw.reload({"s": entry}, **settings)
        assert "read_result" not in await client.tools()
        assert (await client.call("s__log"))["content"][0]["text"] == TEXT
    gw.reload({"s": SERVER}, maxResultTokens=TOKENS)
    for path in ("/mcp", "/mcp/names", "/mcp/full"):
        assert "read_result" in await (await gw.client(path=path)).tools()
