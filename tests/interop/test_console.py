"""The console's main paths in Chromium."""

import json

import pytest

from tests.interop.programs import chromium, driven
from tests.support.dashboards import CRASHES, HOSTILE, hostile_server, wiki
from tests.support.harness import until
from tests.support.signin import status_with


@pytest.fixture(scope="module")
async def browser():
    async with driven("browser.js", chromium()) as send:
        yield send


async def sign_in(browser, gw, user):
    await browser("open", url=gw.url)
    return await browser("enter", label="personal key", value=gw.key(user))


async def test_a_member_sets_up_a_client_connects_searches_and_revokes(browser, gateway, oauth_client):
    gw = await gateway({"wiki": wiki(env={"T": "${user:TOKEN}"})}, team=True)
    tokens = await (await oauth_client(gw)).sign_in("ann")
    assert "Audit trail" not in (await sign_in(browser, gw, "ann"))["text"]

    await browser("follow", link="Gemini CLI")
    command = await browser("copy", button="Copy the settings")
    assert command.startswith("gemini mcp add")
    assert command.endswith(f"{gw.url}/mcp")
    assert (await browser("copy", button="Copy the approvals")).startswith("[[rule]]")

    await browser("follow", link="My connections")
    await browser("follow", link="Connect wiki")
    await browser("enter", label="Your TOKEN", value="hush-hush")
    text = (await browser("follow", link="My connections"))["text"]
    assert "Connected on" in text
    assert "hush-hush" not in text

    await browser("follow", link="Tools")
    await browser("enter", label="Search tools", value="find")
    assert "The find tool" in (await browser("follow", link="wiki__find"))["text"]
    client = await gw.client(user="ann")
    await browser("follow", link="What the model gets")
    assert json.loads(await browser("copy", button="Copy the result")) == await client.search(
        names=["wiki__find"]
    )

    await client.call("wiki__fail")
    await browser("follow", link="My usage")
    assert "wiki__fail\t1\t100%" in (await browser("follow", link="wiki"))["text"]

    await browser("follow", link="My connections")
    await browser("unfold", label="Disconnect wiki")
    assert "Not connected" in (await browser("press", button="Yes, disconnect"))["text"]

    await browser("follow", link="My keys and clients")
    await browser("unfold", label="Revoke Test client")
    assert "Test client" not in (await browser("press", button="Yes, revoke"))["text"]
    assert await status_with(gw, tokens) == 401
    await browser("unfold", label="Revoke key")
    seen = await browser("press", button="Yes, revoke")
    assert "Sign in with this key" in seen["text"]
    assert await status_with(gw, gw.key("ann")) == 401
    assert seen["violations"] == []


async def test_an_admin_restarts_a_server_and_follows_a_person_through_the_trail(browser, gateway):
    gw = await gateway({"wiki": wiki(), "bad": CRASHES}, team=True)
    gw.key("root", admin=True)
    await (await gw.client(user="ann")).call("wiki__find")
    await (await gw.client(user="bob")).call("wiki__fail")
    await sign_in(browser, gw, "root")

    assert "last words" in (await browser("follow", link="Servers"))["text"]
    pool = gw.gateway.pool
    before = pool.existing("wiki", gw.gateway.registry.shared_owner)
    assert "Restarting" in (await browser("press", button="Restart wiki"))["text"]
    await until(
        lambda: (
            before.open_connection is None
            and pool.existing("wiki", gw.gateway.registry.shared_owner).open_connection
        )
    )
    assert "Ping" in (await browser("press", button="Probe now"))["text"]
    assert [(row["user"], row["server"]) for row in await gw.audit(action="restart")] == [("root", "wiki")]

    await browser("follow", link="Usage and savings")
    text = (await browser("follow", link="Person"))["text"]
    assert "bob by tool\t1\t100%" in text
    assert "Tokens spent on definitions" in text
    text = (await browser("follow", link="See why calls failed"))["text"]
    assert ("1 entry" in text, "wiki__fail\nIt ran and reported an error" in text) == (True, True)

    await browser("follow", link="People")
    text = (await browser("follow", link="Audit trail of ann"))["text"]
    assert ("wiki__find" in text, "wiki__fail" in text) == (True, False)
    text = (await browser("enter", label="Person", value="bob"))["text"]
    assert ("wiki__find" in text, "wiki__fail" in text) == (False, True)
    assert "You are signed out" in (await browser("press", button="Sign out"))["text"]


async def test_hostile_names_and_descriptions_stay_text(browser, gateway):
    gw = await gateway({HOSTILE: hostile_server()})
    client = await gw.client(path="/mcp/full", name=HOSTILE)
    [name] = await client.tools()
    await client.call(name)
    await browser("open", url=gw.url)
    for page in (
        "",
        "tools",
        "tools?q=img",
        f"tools?name={name}",
        "usage?by=tool",
        "admin/servers",
        "admin/audit",
    ):
        seen = await browser("go", url=f"{gw.url}/{page}")
        assert HOSTILE in seen["text"], page
        assert (seen["foreign"], seen["violations"]) == (0, [])
