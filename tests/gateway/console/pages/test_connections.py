"""My connections shows each account's true state, and what to do about it."""

import asyncio

import pytest
from aiohttp import web

from tests.support.dashboards import Console
from tests.support.guarded import LISTING, Provider, post_form, problem_on
from tests.support.signin import bearer
from tests.support.stored import fields_on
from tests.support.upstreams import child


class WithoutRevocation(Provider):
    async def _revoke(self, request):
        return web.Response(status=503)


@pytest.mark.parametrize("checks_lists", [True, False])
async def test_a_wrong_personal_secret(gateway, upstream, visit, checks_lists):
    server = await upstream()

    async def check(request):
        is_checked = checks_lists or b"tools/call" in await request.read()
        is_wrong = request.headers["authorization"] != "Bearer right"
        return web.Response(status=401) if is_checked and is_wrong else None

    server.intercept = check
    gw = await gateway({"s": server.entry(headers={"Authorization": "Bearer ${user:T}"})}, team=True)
    browser, form = await visit(gw, "ann")
    ann, client = Console(gw, browser), await gw.client(user="ann")

    async def save(secret):
        return await post_form(browser, form, **{"secret.T": secret})

    page = await save("wrong")
    assert bool(problem_on(page)) == checks_lists
    await client.failure("s__echo")
    assert "Needs connecting again" in await ann.text("/connections")
    assert "connected already" not in page.html + await ann.text("/connect/s")
    answer = await gw.http.get(f"{gw.url}/api/connections/s", headers=bearer(gw.key("ann")))
    assert (await answer.json())["connected"] is False

    await save("right")
    assert "s Connected" in await ann.text("/connections")


async def test_a_secret_with_which_the_program_exits(gateway, visit):
    entry = {"command": child()["command"], "args": ["-c", "exit(3)"], "env": {"T": "${user:T}"}}
    gw = await gateway({"s": entry}, team=True)
    browser, form = await visit(gw, "ann")
    assert "connected already" not in (await post_form(browser, form, **{"secret.T": "wrong"})).html
    text = await Console(gw, browser).text("/connections")
    assert ("s Not working" in text, "exited with status 3" in text) == (True, True)


async def test_oauth_only_on_calls_and_a_grant_that_ends(gateway, guarded, connect, cleanup):
    server = await guarded()
    server.open_to_all = LISTING
    gw = await gateway({"s": server.entry()}, team=True)
    ann, client = await Console.of(gw, cleanup, "ann"), await gw.client(user="ann")
    await client.failure("s__whoami")
    assert "s Not connected" in await ann.text("/connections")
    gw.gateway.pool.restart("s")  # which forgets the refusal, as a new process would
    assert "s Not connected" in await ann.text("/connections")

    await connect(gw, "ann")
    assert "s Connected" in await ann.text("/connections")
    for grant in server.provider.access.values():
        grant.ended = True
    await client.failure("s__whoami")
    assert "no longer accepts that sign-in. Choose Reconnect" in await ann.text("/connections")


@pytest.mark.parametrize("provider", [Provider, WithoutRevocation])
@pytest.mark.parametrize("withdrawal", ["rule", "removal"])
async def test_a_withdrawn_server_can_be_disconnected(
    gateway, guarded, connect, cleanup, provider, withdrawal
):
    server = await guarded(provider)
    gw = await gateway({"s": server.entry()}, team=True)
    await connect(gw, "ann")
    gw.reload({"s": server.entry()} if withdrawal == "rule" else {}, access={"*": {"allow": ["other__*"]}})
    ann = await Console.of(gw, cleanup, "ann")
    assert "s No longer in use" in await ann.text("/connections")
    assert "Nothing to connect" in await (await Console.of(gw, cleanup, "bob")).text("/connections")

    form = fields_on(await ann.get("/connections"), "disconnect")
    for answer in await asyncio.gather(*(ann.post("/connections/disconnect", **form) for _ in range(2))):
        text = await ann.text(answer.headers["location"])
        assert ("Nothing to connect" in text, "not revoked" in text) == (True, provider is not Provider)
    assert len(await gw.audit(action="disconnect")) == 1
