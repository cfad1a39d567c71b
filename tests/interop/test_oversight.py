"""Approval and review in Chromium, and approval across two `toolbooth serve` processes on PostgreSQL."""

import asyncio

import pytest
from sqlalchemy import update

from gateway.store.tables import approvals
from tests.interop.programs import chromium, driven
from tests.support.clients import text_of
from tests.support.harness import Process
from tests.support.launching import UNFORKED
from tests.support.oversight import calls_at, decide, page_in, relist
from tests.support.scripted import tool

MARKUP = "<img src=x onerror=alert(1)></pre>\u202eevil " + "long" * 60
RULES = {"*": {"approval": ["leads"]}}


@pytest.fixture(scope="module")
async def browser():
    async with driven("browser.js", chromium()) as send:
        yield send


async def open_as(browser, gw, user, path):
    await browser("open", url=gw.url + path, width=360)
    seen = await browser("enter", label="personal key", value=gw.key(user))
    assert (seen["violations"], seen["foreign"], seen["overflows"]) == ([], 0, False)
    return seen["text"]


async def test_a_second_person_approves_and_denies_and_a_request_expires(
    browser, gateway, upstream, tmp_path
):
    up = await upstream(era="modern")
    gw = await gateway({"s": up.entry(toolRules=RULES)}, team=True)
    for user in ("ann", "bob"):
        gw.key(user, ["leads"])
    ann = await gw.client(user="ann")

    page = page_in(await ann.failure("s__echo", text=MARKUP))
    own = await open_as(browser, gw, "ann", page)
    assert ("You cannot approve your own request" in own, "Deny" in own) == (True, False)
    assert "For you to decide" in await open_as(browser, gw, "bob", "/approvals")
    await browser("screenshot", path=str(tmp_path / "list.png"))
    await browser("follow", link="s: echo")
    seen = await browser("screenshot", path=str(tmp_path / "request.png"))
    assert "<img src=x onerror=alert(1)></pre>\\u202eevil" in seen["text"]
    assert "Approved by bob" in (await browser("press", button="Approve"))["text"]
    await ann.value("s__echo", text=MARKUP)

    seen = await browser("go", url=gw.url + page_in(await ann.failure("s__echo", text=MARKUP)))
    assert "Approving this one runs it again" in seen["text"]
    await browser("fill", label="A reason", value="Once is enough")
    assert "Denied by bob. Once is enough" in (await browser("press", button="Deny"))["text"]
    assert "Once is enough" in await ann.failure("s__echo", text=MARKUP)

    await decide(gw, "bob", approved := page_in(await ann.failure("s__echo", text="unused")))
    await browser("go", url=gw.url + page_in(await ann.failure("s__echo", text="undecided")))
    gw.gateway.store.database.execute(update(approvals).values(expires=approvals.c.expires - 3_600))
    assert "has expired" in (await browser("press", button="Approve"))["text"]
    assert page_in(await ann.failure("s__echo", text="unused")) != approved
    assert calls_at(up) == [{"text": MARKUP}]


async def test_an_admin_reads_a_diff_and_accepts_it(browser, gateway, upstream, tmp_path):
    up = await upstream(era="modern", tools=[tool("get")])
    gw = await gateway({"s": up.entry(review="hold")}, team=True)
    gw.key("root", admin=True)
    await relist(gw, up, [{**tool("get", {"key": {}}), "description": MARKUP}, tool(MARKUP)])
    text = await open_as(browser, gw, "root", "/admin/review")
    assert "-| The get tool\n+| <img src=x" in text
    await browser("go", url=f"{gw.url}/admin/review", width=1100)
    await browser("screenshot", path=str(tmp_path / "review.png"))
    assert "Nothing has changed" in (await browser("press", button="Accept the changes to s"))["text"]
    assert len(await (await gw.client(path="/mcp/full", user="root")).tools()) == 2


async def test_twenty_parallel_retries_on_two_replicas_run_the_call_once(
    cleanup, tmp_path, postgres_url, upstream
):
    up = await upstream(era="modern")
    environ = {"TOOLBOOTH_DATABASE_URL": postgres_url, "TOOLBOOTH_SECRET_KEY": "k" * 32}
    first, second = replicas = [Process(tmp_path / name) for name in "ab"]
    for replica, own in zip(replicas, ({}, UNFORKED), strict=True):
        cleanup.push_async_callback(replica.stop)
        await replica.start({"s": up.entry(toolRules=RULES)}, team=True, environ=environ | own)
    first.key("bob", ["leads"])
    second.keys = first.keys
    clients = [await replica.client(user="ann") for replica in replicas]

    assert await decide(second, "bob", page_in(await clients[0].failure("s__echo", n=1))) == 303
    results = await asyncio.gather(*(client.call("s__echo", n=1) for client in clients * 10))
    refusals = [text_of(result) for result in results if result.get("isError")]
    assert (calls_at(up), len(refusals), len(set(map(page_in, refusals)))) == ([{"n": 1}], 19, 1)
