import asyncio
import re
import time

import pytest

from gateway.access.identity import new_keys
from tests.support.clients import text_of
from tests.support.clock import stopped_clock
from tests.support.dashboards import Console, wiki
from tests.support.guarded import post_form
from tests.support.harness import until
from tests.support.oversight import page_in
from tests.support.signin import bearer, status_with

SETS = {"finding": {"allow": ["wiki__find"]}}


@pytest.fixture
async def gw(gateway):
    return await gateway({"wiki": wiki(toolRules={"find": {"approval": "self"}})}, team=True, toolSets=SETS)


async def key_on(console, path="/keys?done=created"):
    return next(iter(re.findall(r"tbk_[\w-]{43}", await console.text(path))), None)


async def test_a_form_sent_twice_makes_one_key_which_is_shown_once(gateway, cleanup, database):
    gw = await gateway({"wiki": wiki()}, team=True, toolSets=SETS, environ=database)
    ann, other_browser = [await Console.of(gw, cleanup, "ann") for _ in range(2)]
    form = {"once": "n", "label": "<b>ci</b>", "expires": "7d", "set": "finding"}
    await asyncio.gather(ann.post("/keys/create", **form), ann.post("/keys/create", **form))
    assert await key_on(other_browser) is None
    secret = await key_on(ann)
    assert await key_on(ann) is None
    assert list(await (await gw.client(path="/mcp/full", headers=bearer(secret))).tools()) == ["wiki__find"]
    _, key = gw.gateway.store.keys.all()
    assert key.valid_until == pytest.approx(time.time() + 7 * 86_400, abs=60)
    assert len(await gw.audit(action="key create")) == 1
    assert "<b>ci</b>" in await ann.text("/keys")
    await until(lambda: gw.gateway.store.keys.find(key.id).last_used)

    assert [(await ann.post("/keys/revoke", id=key.id)).status for _ in range(2)] == [303, 303]
    assert "has made its key already" in await (await ann.post("/keys/create", **form)).text()
    assert await status_with(gw, secret) == 401


async def test_an_operator_can_forbid_members_keys_and_there_is_a_limit(gw, cleanup, monkeypatch):
    gw.key("root", admin=True)
    gw.gateway.store.users.add("build", service=True)
    ann, root, build = [await Console.of(gw, cleanup, user) for user in ("ann", "root", "build")]
    assert (await build.post("/keys/create")).status == 403
    assert (await ann.post("/keys/create", set="gone")).status == 400
    gw.reload({}, auth={"memberKeys": False})
    assert "Make a key" not in await ann.text("/keys")
    assert [(await each.post("/keys/create")).status for each in (ann, root)] == [403, 303]
    monkeypatch.setattr(new_keys, "MOST_KEYS", 2)
    assert "Revoke one first" in await (await root.post("/keys/create")).text()


@pytest.mark.parametrize("limit", ["tool_set", "valid_until"])
async def test_signing_in_with_a_limited_key_gains_nothing(gw, cleanup, oauth_client, limit):
    gw.key("root", admin=True)
    [full], end = gw.gateway.store.keys.all(), time.time() + 600
    key = gw.further_key("root", **{limit: {"tool_set": "finding", "valid_until": end}[limit]})
    console = await Console.of(gw, cleanup, key=key)
    approval = page_in(await (await gw.client(headers=bearer(key))).failure("wiki__find"))

    assert (await console.get("/admin/people")).status == 403
    assert (await console.post("/keys/create")).status == 403
    assert (await console.post(approval, decision="approve")).status == 403
    assert full.id not in await console.text("/keys")
    assert (await console.post("/keys/revoke", id=full.id)).status == 404

    gw.keys["limited"] = key
    client = await oauth_client(gw)
    tokens = (await client.refresh(await client.sign_in("limited"))).data
    if limit == "tool_set":
        assert list(await (await gw.client(path="/mcp/full", headers=bearer(tokens))).tools()) == [
            "wiki__find"
        ]
    else:
        assert tokens["expires_in"] <= 600
        assert {grant.expires for grant in gw.gateway.store.grants.all()} == {end}


async def test_an_expired_key_is_refused_and_says_so(gw, cleanup):
    gw.key("ann")
    key = gw.further_key("ann", valid_until=time.time() - 1)
    assert await status_with(gw, key) == 401
    assert "Sign in" in (await (await Console.of(gw, cleanup, key=key)).get("/keys")).html
    assert "Expired" in await (await Console.of(gw, cleanup, "ann")).text("/keys")


async def test_a_keys_expiry_ends_its_calls_and_scripts_and_a_tokens_does_not(
    gateway, upstream, oauth_client
):
    up = await upstream(era="modern")
    gw = await gateway({"s": up.entry()}, team=True, auth={"accessTokenLifetime": 10})
    client = await oauth_client(gw)
    with stopped_clock():
        by_token = await (await gw.client(headers=bearer(await client.sign_in("ann")))).start_call("s__hold")
        key = bearer(gw.further_key("ann", valid_until=time.time() + 0.02))
        legacy, modern = [await gw.client(era, headers=key) for era in ("legacy", "modern")]
        by_key = asyncio.gather(
            legacy.error("tools/call", {"name": "s__hold"}),
            modern.failure("run_script", code='await call("s__hold")'),
        )
        await up.latest.seen("tools/call", 3)
    error, said = await by_key
    assert error["message"] == "Your key expired during the call. It may have run."
    assert "It was cancelled" in said
    up.latest.released.set()
    assert text_of((await by_token.rest())[-1]["result"]) == "released"


async def test_a_narrowed_key_neither_sees_nor_ends_an_account_outside_its_set(gateway, cleanup, visit):
    gw = await gateway({"wiki": wiki(), "payroll": wiki(env={"T": "${user:T}"})}, team=True, toolSets=SETS)
    await post_form(*await visit(gw, "ann", "payroll"), **{"secret.T": "hers"})
    key = gw.further_key("ann", tool_set="finding")
    console = await Console.of(gw, cleanup, key=key)
    for path in ("/", "/connections", "/tools", "/usage?by=tool"):
        assert "payroll" not in await console.text(path)
    assert (await console.post("/connections/disconnect", server="payroll")).status == 404
    assert (await gw.http.delete(f"{gw.url}/api/connections/payroll", headers=bearer(key))).status == 404
    assert gw.gateway.broker.has_credentials("payroll", "ann")


async def test_browsers_that_signed_in_within_a_minute_can_be_told_apart(gw, cleanup):
    ann = await Console.of(gw, cleanup, "ann")
    [grant] = gw.gateway.store.grants.all()
    assert time.strftime("%H:%M:%S UTC with key", time.gmtime(grant.created)) in await ann.text("/keys")
