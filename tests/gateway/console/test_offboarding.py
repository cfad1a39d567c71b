import asyncio
import json
import signal

import pytest
from sqlalchemy import select

from gateway.store import tables
from gateway.store.erasure import erase
from gateway.upstream.folders import PrivateFolders, folder_of
from tests.support.dashboards import Console
from tests.support.guarded import GitHub, Provider, approve, post_form
from tests.support.launching import launch
from tests.support.scripted import text, tool
from tests.support.signin import quick_removals, status_with  # noqa: F401
from tests.support.upstreams import child

LONG = {"tools": [tool("log"), tool("ask")], "results": {"log": json.dumps(text("line\n" * 2_000))}}


def vault_of(gw):
    names = (row.name for row in gw.gateway.store.database.rows(select(tables.vault.c.name)))
    expiring = ("flow/", "pending_authorization/", "removed/")  # these hold no credential
    return {name for name in names if not name.startswith(expiring)}


@pytest.mark.usefixtures("quick_removals")
@pytest.mark.parametrize("by", ["console", "command"])
async def test_removing_ends_access_revokes_grants_deletes_data_and_keeps_the_trail(
    gateway, guarded, visit, cleanup, by, database
):
    revoking, silent = await guarded(), await guarded(GitHub)
    servers = {
        "s": revoking.entry(),
        "hub": silent.entry(preset="github", oauth=silent.provider.own_client()),
        "kid": child(env={"T": "${user:T}"}),
        "notes": child(LONG, env={"D": "${person:dir}"}, toolRules={"ask": {"approval": "self"}}),
    }
    gw = await gateway(servers, team=True, maxResultTokens=300, environ=database)
    gw.key("root", admin=True)
    for name in ("s", "hub"):
        await approve(*await visit(gw, "bob", name), "bob")
    without_ann = vault_of(gw)
    for name in ("s", "hub"):
        await approve(*await visit(gw, "ann", name), "ann")
    await post_form(*await visit(gw, "ann", "kid"), **{"secret.T": "hers"})
    client = await gw.client(user="ann")
    await client.call("notes__log")
    await client.failure("notes__ask")
    (PrivateFolders(gw.folder / "data", "notes").of("ann") / "diary").write_text("x")

    if by == "console":
        root = await Console.of(gw, cleanup, "root")
        answers = await asyncio.gather(*(root.post("/admin/people/ann/remove") for _ in range(2)))
        assert [answer.status for answer in answers] == [303, 303]
        said = await root.text("/admin/people/ann")
    else:
        _, _, said = await gw.command("user", "remove", "ann", "--config", gw.file)
        await gw.gateway.authenticator.catch_up()

    assert [name for name in servers if f"access to {name} could not be revoked" in said] == ["hub", "kid"]
    assert {grant.person: grant.ended for grant in revoking.provider.access.values()} == {
        "ann": True,
        "bob": False,
    }
    assert await status_with(gw, gw.key("ann")) == 401
    assert not folder_of(gw.folder / "data", "ann").exists()
    assert vault_of(gw) == without_ann
    store = gw.gateway.store
    assert [account.name for account in store.users.all()] == ["bob", "root"]
    assert (store.approvals.waiting(), {key.holder for key in store.linked_accounts.all()}) == ([], {"bob"})
    assert [row["detail"] for row in await gw.audit(action="user remove")] == [
        "revoked: s; not revoked: hub, kid"
    ]
    assert await gw.audit(user="ann", target="log")
    assert "bob" in await (await gw.client(user="bob")).value("s__whoami")


async def test_calls_that_race_with_a_removal_leave_nothing_behind(gateway):
    gw = await gateway({"notes": child(LONG)}, team=True, maxResultTokens=300)
    client = await gw.client(user="ann")

    async def call_until_refused():
        while (response := await client.start("tools/call", {"name": "notes__log"})).status == 200:
            await response.rest()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(call_until_refused())
        status, _, said = await gw.command("user", "remove", "ann", "--config", gw.file)
        assert status == 0, said
    assert await gw.audit(target="log", outcome="ok")
    assert vault_of(gw) == set()


@pytest.mark.usefixtures("quick_removals")
async def test_an_interrupted_removal_is_audited_and_the_retry_names_the_grant(
    gateway, guarded, connect, cleanup
):
    asked = asyncio.Event()

    class Hanging(Provider):
        async def _revoke(self, request):
            asked.set()
            await asyncio.Event().wait()

    gw = await gateway({"s": (await guarded(Hanging)).entry()}, team=True)
    await connect(gw, "ann")
    command = await launch("user", "remove", "ann", "--config", gw.file, "--data-dir", gw.folder / "data")
    await asked.wait()
    command.send_signal(signal.SIGTERM)
    _, said = await command.communicate()
    assert (command.returncode, b"Run the command again" in said) == (1, True)
    assert [row["target"] for row in await gw.audit(action="user disable")] == ["ann"]

    root = await Console.of(gw, cleanup, key=gw.key("root", admin=True))
    await root.post("/admin/people/ann/remove")
    assert "access to s could not be revoked" in await root.text("/admin/people/ann")


async def test_a_removed_persons_code_does_not_sign_in_the_next_of_that_name(gateway, oauth_client):
    gw = await gateway({}, team=True)
    client, store = await oauth_client(gw), gw.gateway.store
    code = await client.code("ann")
    [ticket] = store.database.rows(select(tables.tickets).where(tables.tickets.c.kind == "code"))
    as_by_single_sign_on = {**ticket.data, "key_id": None}
    store.database.execute(
        tables.tickets.update().where(tables.tickets.c.kind == "code").values(data=as_by_single_sign_on)
    )
    erase(store.database, "ann")
    store.users.add("ann")
    assert (await client.redeem(code)).data["error"] == "invalid_grant"
