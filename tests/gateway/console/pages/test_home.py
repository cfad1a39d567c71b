"""The first page."""

import html
import re

import pytest

from gateway.console.client_setup import CLIENTS
from tests.gateway.cli.conftest import cli  # noqa: F401
from tests.support.dashboards import Console, wiki


async def check_it_matches_setup(console, client, printed):
    page = await console.get(f"/?client={client}")
    *snippets, _any_other_client = map(
        html.unescape, re.findall(r"<pre[^>]*>(.*?)</pre>", page.html, re.DOTALL)
    )
    assert snippets == [step["snippet"] for step in printed["steps"]]
    text = await console.text(f"/?client={client}")
    told = [
        printed["why"],
        printed["approvals"],
        printed["then"],
        *(step["where"] for step in printed["steps"]),
    ]
    assert [sentence for sentence in told if sentence not in text] == []


@pytest.mark.parametrize("user", [None, "ann"], ids=["local", "team"])
async def test_it_shows_what_setup_prints(cli, gateway, cleanup, user):  # noqa: F811
    gw = await gateway({}, team=bool(user))
    cli.files["project"].write_text(gw.file.read_text())
    console = await Console.of(gw, cleanup, user)
    for client in CLIENTS:
        await check_it_matches_setup(console, client, cli.json("setup", client, "--url", gw.url))


async def test_claude_desktop_gets_the_files_that_this_gateway_uses(cli, process, cleanup, monkeypatch):  # noqa: F811
    await process.start({})
    monkeypatch.chdir(process.folder)
    printed = cli.json("setup", "claude-desktop", "--config", process.file.name, "--data-dir", "data")
    await check_it_matches_setup(await Console.of(process, cleanup), "claude-desktop", printed)


async def test_it_lists_the_tool_sets_that_give_the_person_something(gateway, cleanup):
    sets = {"reading": {"allow": ["wiki__find"]}, "secrets": {"allow": ["vault__*"]}}
    access = {"readers": {"allow": ["wiki__find"]}}
    gw = await gateway({"wiki": wiki(), "vault": wiki()}, team=True, toolSets=sets, access=access)
    gw.key("root", admin=True)
    gw.key("ann", ["readers"])
    await gw.listed()
    root, ann, bob = [
        await (await Console.of(gw, cleanup, user)).text("/") for user in ("root", "ann", "bob")
    ]
    assert re.findall(r"/mcp/sets/(\w+)", root) == ["reading", "secrets"]
    assert f"reading 1 tool from 1 server {gw.url}/mcp/sets/reading" in ann
    assert "Tool sets" not in bob
