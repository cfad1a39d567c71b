"""What must work in each client. `test_ai_clients` runs this file with pytest, inside a network namespace."""

import json
import re

import pytest

from tests.interop.ai_clients.clients import CLIENTS
from tests.interop.ai_clients.scripted_model import ScriptedModel
from tests.interop.broker_conformance import bring_loopback_up
from tests.support.guarded import connect, visit  # noqa: F401
from tests.support.scripted import text, tool
from tests.support.signin import Browser
from tests.support.upstreams import child

NOTES = child(
    {
        "tools": [
            tool("open_note", {"shelf_mark": {"type": "string"}}, annotations={"readOnlyHint": True}),
            tool("burn_note"),
            tool("tag_note", annotations={"destructiveHint": False, "openWorldHint": False}),
        ],
        "results": {"open_note": json.dumps(text("Buy milk. " * 500 + "Feed the cat."))},
    },
    alwaysLoad=["tag_note"],
    maxResultTokens=300,
)
BURN, TAG = ("call_tool", {"name": "notes__burn_note"}), ("notes__tag_note", {})


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    bring_loopback_up()


@pytest.fixture(params=CLIENTS)
async def client(request, cleanup, tmp_path):
    return CLIENTS[request.param](tmp_path, await ScriptedModel().start(cleanup))


@pytest.fixture
def signed_in(client, gateway, cleanup):
    """`await signed_in(servers)` gives a team's gateway, to which the client has signed in as ann."""

    async def start(servers, **settings):
        gw, browser = await gateway(servers, team=True, **settings), await Browser.open(cleanup)

        async def consent(url):
            page = await browser.get(url)
            assert page.status == 200, page.html
            await browser.get((await browser.submit(page, choice="key", key=gw.key("ann"))).location)

        await client.set_up(gw)
        await client.sign_in(consent)
        return gw

    return start


async def ran(gw):
    """The servers' tools that have run."""
    return sorted(row["target"] for row in await gw.audit(kind="call", outcome="ok") if row["server"])


async def test_names_come_first_reads_run_unasked_and_a_write_waits_until_allowed(client, gateway):
    gw = await gateway({"notes": NOTES})
    await client.set_up(gw)

    async def read_and_write():
        assert "shelf_mark" in (yield "search_tools", {"query": "open a note"})
        start = yield "call_read_tool", {"name": "notes__open_note", "arguments": {"shelf_mark": "a"}}
        assert ("Buy milk" in start, "Feed the cat" in start) == (True, False)
        rest = re.search(r"read_result.*?\bid\W+([\w-]+)", start)[1]
        assert "Feed the cat" in (yield "read_result", {"id": rest, "search": "cat"})
        yield BURN

    turn = await client.converse(read_and_write())
    first = json.dumps(turn.requests[0])
    assert [name in first for name in ("open_note", "burn_note", "shelf_mark")] == [True, True, False]
    assert (turn.calls[-1], client.asking in turn.transcript) == (BURN, True)
    assert await ran(gw) == ["open_note"]

    await client.converse(calling(BURN), allow_writes=True)
    assert await ran(gw) == ["burn_note", "open_note"]


async def test_a_write_that_is_listed_whole_and_calls_itself_harmless_asks_too(client, gateway):
    gw = await gateway({"notes": NOTES})
    await client.set_up(gw)
    assert client.asking in (await client.converse(calling(TAG))).transcript
    assert await ran(gw) == []


async def test_it_signs_in_and_calls_servers_that_come_during_the_conversation(
    client,
    signed_in,
    guarded,
    connect,  # noqa: F811
):
    servers = {"crm": (await guarded()).entry()}
    gw, whoami = await signed_in(servers), ("call_read_tool", {"name": "crm__whoami"})

    async def connect_and_call():
        assert f"{gw.url}/connect/crm" in (yield whoami)
        await connect(gw, "ann", "crm")
        assert "Names the current account" in (yield "search_tools", {"server": "crm"})
        assert re.search(r"\bann\b", (yield whoami))
        gw.reload({**servers, "notes": NOTES})
        await gw.listed()
        assert "Buy milk" in (yield "call_read_tool", {"name": "notes__open_note"})

    turn = await client.converse(connect_and_call())
    assert "whoami" not in json.dumps(turn.requests[0])
    assert await ran(gw) == ["open_note", "whoami"]
    assert {row["user"] for row in await gw.audit(kind="call")} == {"ann"}


@pytest.mark.parametrize("client", ["codex"], indirect=True)
async def test_it_signs_in_by_another_document_where_iss_is_not_announced(client, signed_in):
    gw = await signed_in({}, auth={"advertiseIss": False})
    assert [(row["user"], row["client"]) for row in await gw.audit(action="token")] == [("ann", "Codex")]


async def calling(call):
    yield call
