"""Taking access away, from another process too."""

import asyncio
import json

import pytest
from sqlalchemy import text

from gateway.access.identity import tokens
from tests.support.clients import ANSWERS_ALL
from tests.support.harness import is_gone, until
from tests.support.signin import bearer, status_with
from tests.support.upstreams import child

URI = "toolbooth://s/note://1"


@pytest.mark.parametrize("what", ["user", "key", "token"])
async def test_a_command_ends_a_persons_calls_streams_and_connections(gateway, oauth_client, database, what):
    gw = await gateway({"s": child()}, team=True, environ=database)
    secret = await (await oauth_client(gw)).sign_in("ann") if what == "token" else gw.key("ann")
    modern, legacy = [
        await gw.client(era, capabilities=ANSWERS_ALL, headers=bearer(secret)) for era in ("modern", "legacy")
    ]
    bob = await gw.client(user="bob")
    anns_child, bobs_child = [(await client.value("s__process"))["pid"] for client in (modern, bob)]
    parked = await modern.call("s__ask", questions=[{"method": "sampling/createMessage"}])
    assert parked["resultType"] == "input_required"
    streams = [await client.listen(URI) for client in (modern, legacy)]
    calls = [await client.start_call("s__hold") for client in (modern, legacy)]
    bobs_stream = await bob.listen(URI)

    if what == "user":
        command = ("disable", "ann")
    else:
        listed = json.loads((await gw.command(what, "list", "--json"))[1])
        command = (
            "revoke",
            next(row["id"] for row in listed if row["user"] == "ann" and row.get("client") != "Web browser"),
        )
    assert (await gw.command(what, *command))[0] == 0

    for call in calls:
        assert "Your access changed" in (await call.rest())[-1]["error"]["message"]
    for stream in streams:
        await stream.rest()
    assert await status_with(gw, secret) == 401
    await until(lambda: is_gone(anns_child))
    assert {each.owner for each in gw.gateway.pool.connections()} == {"(gateway)", "bob"}
    assert (await bob.value("s__process"))["pid"] == bobs_child
    await bob.call("s__touch", uri="note://1")
    assert (await bobs_stream.next())["params"]["uri"] == URI


async def test_revoking_one_key_lets_the_same_persons_other_calls_finish(gateway, upstream):
    server = await upstream()
    gw = await gateway({"s": server.entry()}, team=True)
    held = await (await gw.client(user="ann")).start_call("s__hold")
    await held.next()
    with gw.store() as store:
        store.keys.revoke(store.keys.add("ann", tokens.digest("another")).id)
    await gw.gateway.authenticator.catch_up()
    server.latest.released.set()
    assert "result" in await held.next()


async def test_a_request_whose_body_is_still_coming_does_not_outlive_its_key(gateway):
    gw, revoked = await gateway({}, team=True), asyncio.Event()
    assert await status_with(gw, gw.key("ann")) == 200

    async def slowly():
        yield b'{"jsonrpc":"2.0","id":1,'
        await gw.http.get(f"{gw.url}/healthz")  # by now the head has been let in
        with gw.store() as store:
            store.users.change("ann", disabled=True)
        await gw.gateway.authenticator.catch_up()
        revoked.set()
        yield b'"method":"ping"}'

    headers = {"content-type": "application/json", **bearer(gw.key("ann"))}
    assert (await gw.http.post(f"{gw.url}/mcp", data=slowly(), headers=headers)).status == 401
    assert revoked.is_set()


async def test_a_stricter_allow_list_shuts_out_those_who_are_signed_in(gateway):
    def admitting(domain):
        return {"oidc": {"issuer": "https://id.invalid", "clientId": "c", "allow": {"domains": [domain]}}}

    gw = await gateway({}, auth=admitting("old.example"))
    with gw.store() as store:
        store.users.signed_in("https://id.invalid", "1", {"domains": ["old.example"]}, "ann")
    stream = await (await gw.client(user="ann")).listen()
    assert stream.status == 200
    gw.reload({}, auth=admitting("new.example"))
    await stream.rest()
    assert await status_with(gw, gw.key("ann")) == 401


async def test_while_revocations_cannot_be_read_nobody_is_let_in_from_memory(gateway):
    gw = await gateway({}, team=True)
    assert await status_with(gw, gw.key("ann")) == 200

    def rename(*pairs):
        with gw.gateway.store.database.write() as connection:
            for old, new in pairs:
                connection.execute(text(f"ALTER TABLE {old} RENAME TO {new}"))

    async def answers(status):
        return await status_with(gw, gw.keys["ann"]) == status

    rename(("revocations", "away1"), ("keys", "away2"))
    await until(lambda: answers(503))
    rename(("away1", "revocations"), ("away2", "keys"))
    assert await answers(200)
