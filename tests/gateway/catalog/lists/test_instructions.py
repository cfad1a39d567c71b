"""Instructions fit what clients show, share that room fairly, and say where the rest is."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gateway.catalog.listing import UpstreamListing
from gateway.catalog.lists import instructions
from gateway.catalog.lists.context import ListContext
from gateway.catalog.lists.routes import ListVariant, Route
from gateway.catalog.server_catalog import make_server_catalog
from gateway.catalog.tools import ToolSettings, ToolTable
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import Config, ServerConfig
from tests.support.clients import ERAS, text_of
from tests.support.scripted import tool
from tests.support.upstreams import child


def units(text):
    return len(text.encode("utf-16-le")) // 2


def prose(name, length):
    return f"Start of {name}. " + "Mind 😀 this. " * (length // 14) + f"End of {name}."


def server(text, **entry):
    return child({"tools": [tool("x")], "instructions": text}, **entry)


def written(texts, kind="full"):
    """What a route says of exempt servers with these instructions."""
    entry = ServerConfig.model_construct(exempt_from_deferral=True)
    upstreams = [
        make_server_catalog(
            ToolTable(ToolSettings.of(name, name, entry, 50), []), entry, UpstreamListing(instructions=text)
        )
        for name, text in texts.items()
    ]
    visible = UserCatalog(upstreams, lambda upstream: upstream)
    variant = ListVariant(Route(kind), shows_apps=False, modern=True)
    return instructions.for_route(ListContext(visible, variant, Config.model_construct()))


def shares(text):
    return dict(section.split("\n", 1) for section in text.split("\n\n## ")[1:])


@given(
    st.lists(st.integers(1, 60) | st.integers(1, 9_000), max_size=220),
    st.sampled_from(["a", "😀", "a😀", "word "]),
    st.sampled_from(["full", "default", "names"]),
)
@example([1_500] * 2_000, "a", "full")
def test_any_servers_fit_and_none_is_cut_unannounced(lengths, filler, kind):
    texts = {f"server{n}": (filler * length)[:length].strip() for n, length in enumerate(lengths)}
    text, is_cut = written(texts, kind)
    assert units(text) <= 4096
    assert units(text.partition("\n")[0]) <= 512
    assert is_cut == (shares(text) != texts)
    assert is_cut == (("read_instructions" if kind == "full" else "only `server`") in text[:1000])
    for name, share in shares(text).items():
        assert share == texts[name] or (share.endswith(" […]") and texts[name].startswith(share[:-4]))


def test_short_instructions_leave_their_room_to_the_long():
    text = written({"a": prose("a", 9_000), "b": "Be brief.", "c": prose("c", 3_000), "d": "d" * 900}).text
    a, b, c, d = shares(text).values()
    assert (b, d) == ("Be brief.", "d" * 900)
    assert abs(units(a) - units(c)) < 10
    assert units(text) > 4050


def test_200_servers_are_named_where_excerpts_would_say_nothing():
    texts = {f"server{n:03}": prose(n, 1_500) for n in range(200)}
    first, second = written(texts).text.split("\n")
    shown, more = re.fullmatch(r"Tools of these servers: (.+) and (\d+) more\.", first).groups()
    assert shown.split(", ") == list(texts)[: 200 - int(more)]
    assert second.endswith(f"read_instructions with `server`: {', '.join(texts)}.")


async def introduction(client):
    return (await client.result("server/discover") if client.modern else client.greeting)["instructions"]


async def test_every_route_gives_a_share_and_then_the_rest(gateway, upstream):
    texts = {f"s{n}": prose(f"s{n}", 1_500) for n in range(9)} | {"long": prose("long", 6_000)}
    servers = {
        name: (await upstream(instructions=text)).entry(exemptFromDeferral=True)
        for name, text in texts.items()
    }
    gw = await gateway(servers)
    for searching, path, fetch in [
        (True, "/mcp", "search_tools"),
        (True, "/mcp/names", "search_tools"),
        (True, "/mcp/full", "read_instructions"),
        (True, "/mcp/servers/long", "read_instructions"),
        (False, "/mcp", "read_instructions"),
        (False, "/mcp/names", "read_instructions"),
    ]:
        gw.reload(servers, toolSearch={"enabled": searching})
        names = ["long"] if "servers" in path else sorted(texts)
        for era in ERAS:
            client = await gw.client(era, path)
            text = await introduction(client)
            assert units(text) <= 4096
            assert text.startswith(f"Tools of these servers: {', '.join(names)}.\n")
            assert f"get the rest: {fetch} with" in text
            assert all(units(shares(text)[name]) > 330 for name in names)
            assert (await client.tools())[fetch]["annotations"]["readOnlyHint"] is True
            for name in names:
                assert texts[name] in text_of(await client.call(fetch, server=name))


async def test_instructions_that_fit_need_no_tool(gateway):
    gw = await gateway({"a": server("Be brief."), "b": child({"tools": []})})
    full, own = await gw.client(path="/mcp/full"), await gw.client(path="/mcp/servers/a")
    assert await introduction(full) == "Tools of these servers: a, b.\n\n## a\nBe brief."
    assert await introduction(own) == "Be brief."
    assert [*await full.tools(), *await own.tools()] == ["a__x", "x"]


async def test_instructions_are_up_front_only_where_the_definitions_are(gateway):
    large = child({"instructions": "Check for duplicates first."})
    gw = await gateway({"large": large, "small": server("Be brief.")}, toolSearch={"inlineBudget": None})
    client = await gw.client()
    assert (await introduction(client)).endswith("instructions of: large.\n\n## small\nBe brief.")
    note = (await client.search(query="echo"))["note"]
    assert "Instructions from large: Check for duplicates first." in note


async def test_very_long_instructions_come_in_pages(gateway, upstream):
    text = prose("s", 60_000)
    client = await (await gateway({"s": (await upstream(instructions=text)).entry()})).client(
        path="/mcp/full"
    )
    pages, offset = [], None
    while len(content := (await client.call("read_instructions", offset=offset))["content"]) > 1:
        pages.append(content[0]["text"])
        offset = re.search(r"offset (\d+)", content[1]["text"])[1]
    assert [len(page.encode()) <= 32_000 for page in pages] == [True, True]
    assert "".join(pages) + content[0]["text"] == f"## s\n{text}"
    assert text_of(await client.call("read_instructions", offset=10**6)) == "There are no more instructions."
    assert "minimum" in await client.failure("read_instructions", offset=-1)


@pytest.mark.parametrize("path", ["/mcp/full", "/mcp/servers/wiki"])
async def test_only_people_who_may_use_a_server_read_its_instructions(gateway, path):
    servers = {"wiki": server(prose("wiki", 5_000)), "payroll": server(prose("payroll", 5_000))}
    access = {"*": {"allow": ["wiki__*"]}, "hr": {"allow": ["payroll__*"]}}
    gw = await gateway(servers, team=True, access=access)
    gw.key("hanna", ["hr"])
    hanna, bob = await gw.client(path=path, user="hanna"), await gw.client(path=path, user="bob")
    for arguments in ({}, {"server": "payroll"}):
        read = text_of(await hanna.call("read_instructions", **arguments))
        assert ("End of payroll" in read) == (path == "/mcp/full")
        assert "of payroll" not in text_of(await bob.call("read_instructions", **arguments))
    assert "payroll" not in await introduction(bob)
    hidden, missing = [await bob.call("read_instructions", server=name) for name in ("payroll", "payrolx")]
    assert text_of(hidden) == text_of(missing).replace("payrolx", "payroll")


async def test_a_servers_own_tool_of_that_name_stays_its_own(gateway):
    text = prose("s", 5_000)
    gw = await gateway({"s": child({"tools": [tool("read_instructions")], "instructions": text})})
    client = await gw.client(path="/mcp/servers/s")
    assert await introduction(client) == text
    assert (await client.value("read_instructions"))["params"]["name"] == "read_instructions"
