"""Tokens on the call path: refreshing, outages, dead grants and step-up."""

import asyncio
import json
import logging
import time

import pytest
from aiohttp import web

from gateway.store import Vault
from tests.support.guarded import approve, link_in, status
from tests.support.harness import until


@pytest.fixture
async def connected(gateway, guarded, connect):
    server = await guarded()
    gw = await gateway({"s": server.entry()}, team=True)
    await connect(gw, "ann")
    return gw, server, await gw.client(user="ann")


@pytest.fixture
def an_hour_on(monkeypatch):
    """Makes the tokens that have been issued so far look expired, to the gateway."""
    return lambda now=time.time: monkeypatch.setattr(time, "time", lambda: now() + 3600)


async def test_a_call_reads_no_token_from_the_database(connected, monkeypatch):
    _, _, client = connected
    monkeypatch.setattr(Vault, "get", None)
    assert await client.value("s__whoami") == "ann"


async def test_many_calls_refresh_once_and_a_refused_one_runs_once(connected, an_hour_on):
    _, server, client = connected
    for count, end_the_token in enumerate((server.provider.access.clear, an_hour_on), start=1):
        end_the_token()
        assert await asyncio.gather(*(client.value("s__whoami") for _ in range(20))) == ["ann"] * 20
        assert (len(server.provider.refreshes), len(server.calls)) == (count, count * 20)


async def test_an_outage_keeps_the_tokens(connected, an_hour_on):
    _, server, client = connected

    async def down(form):
        return web.Response(status=503)

    server.provider.intercept = down
    server.provider.access.clear()
    failure = await client.failure("s__whoami")
    assert ("HTTP 503" in failure, "no need to connect again" in failure, "/connect/" in failure) == (
        True,
        True,
        False,
    )
    server.provider.intercept = None
    an_hour_on()
    assert await client.value("s__whoami") == "ann"


async def test_a_dead_grant_gives_the_link_again(connected, connect):
    gw, server, client = connected
    server.provider.end_grants()
    links = {link_in(await client.failure("s__whoami")) for _ in range(3)}
    gw.gateway.pool.stop_connections_of("ann")
    links.add(link_in(await client.failure("s__whoami")))
    assert (len(links), len(server.provider.refreshes)) == (1, 1)
    await connect(gw, "ann", link=links.pop())
    assert await client.value("s__whoami") == "ann"


async def test_step_up_asks_for_the_old_scopes_and_the_new(gateway, guarded, connect):
    server = await guarded()
    server.provider.scopes_supported, server.scope_of = ["read"], {"erase": "delete"}
    gw = await gateway({"s": server.entry()})
    await connect(gw)
    client = await gw.client()
    link = link_in(await client.failure("s__erase"))
    assert await client.value("s__whoami") == "me"
    await connect(gw, link=link)
    await client.value("s__erase")
    assert [asked["scope"] for asked in server.provider.authorizations] == ["read", "read delete"]
    assert server.provider.registrations[-1]["scope"] == "read delete"


async def test_configured_scopes_are_a_ceiling(gateway, guarded, connect):
    server = await guarded()
    server.scope_of = {"erase": "delete"}
    gw = await gateway({"s": server.entry(oauth={"scopes": ["read"]})})
    assert server.requests == []
    await connect(gw)
    assert '"oauth.scopes" do not allow: delete' in await (await gw.client()).failure("s__erase")
    await connect(gw)
    assert {asked["scope"] for asked in server.provider.authorizations} == {"read"}


async def test_disconnecting_revokes_and_leaves_others_alone(connected, connect):
    gw, server, client = connected
    await connect(gw, "bob")
    answer = await gw.http.delete(f"{gw.url}/api/connections/s", headers=client.headers)
    assert await answer.json() == {"server": "s", "wasConnected": True, "revoked": True}
    assert {grant.person: grant.ended for grant in server.provider.access.values()} == {
        "ann": True,
        "bob": False,
    }
    assert "needs connecting." in await client.failure("s__whoami")
    assert "whoami" not in json.dumps(await client.tools())
    assert await (await gw.client(user="bob")).value("s__whoami") == "bob"
    assert [row["user"] for row in await gw.audit(action="disconnect")] == ["ann"]


async def test_no_token_is_in_the_database_a_log_an_audit_row_or_a_reply(gateway, guarded, visit, caplog):
    caplog.set_level(logging.DEBUG)
    server = await guarded()
    provider = server.provider
    entry = server.entry(oauth=provider.own_client())
    gw = await gateway({"s": entry}, team=True, audit={"storeResults": True, "storeArguments": True})
    browser, page = await visit(gw, "ann")
    seen = [page.html, (await approve(browser, page, "ann")).html]
    client = await gw.client(user="ann")
    assert await client.value("s__quote") == "You sent ***"

    async def quoting(form):
        return web.json_response(
            {"error": json.dumps(form), "error_description": json.dumps(form)}, status=400
        )

    provider.intercept = quoting
    provider.access.clear()
    seen.append(await client.failure("s__whoami"))
    seen.append((await approve(*await visit(gw, "ann"), "ann")).html)
    seen.append(await (await gw.http.get(f"{gw.url}/api/connections/s", headers=client.headers)).text())
    await until(lambda: gw.audit(action="connect", outcome="error"))
    seen += (json.dumps(await gw.audit()), caplog.text)
    seen += (file.read_bytes().decode("latin-1") for file in (gw.folder / "data").glob("toolbooth.db*"))
    secrets = [*provider.issued, entry["oauth"]["clientSecret"], provider.token_requests[0]["code_verifier"]]
    assert [secret for secret in secrets if any(secret in text for text in seen)] == []


@pytest.mark.parametrize("method", ["tools/call", "tools/list"])
async def test_a_token_in_an_http_error_is_blanked_too(gateway, guarded, connect, caplog, method):
    async def quoting(token, message):
        error = {"code": -32603, "message": f"The backend refused {token}"}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "error": error}, status=500)

    server = await guarded()
    server.faults[method] = quoting
    gw = await gateway({"s": server.entry()}, team=True)
    page = await connect(gw, "ann")
    reply = json.dumps(await (await gw.client(user="ann")).reply("tools/call", {"name": "s__whoami"}))
    assert "refused ***" in reply
    assert server.provider.issued[0] not in caplog.text + page.html


async def test_a_403_is_put_down_to_the_account(connected):
    _, server, client = connected
    server.faults["tools/call"] = status(403)
    assert "the account that is connected" in await client.failure("s__whoami")


async def test_a_403_passes_on_its_reason_and_wait_without_the_token(connected):
    _, server, client = connected

    async def refuse(token, message):
        return web.Response(status=403, text=f"{token} is over its quota", headers={"retry-after": "47"})

    server.faults["tools/call"] = refuse
    assert '"*** is over its quota". It asks to wait 47 s' in await client.failure("s__whoami")


async def test_a_401_for_a_forgotten_session_does_not_cost_the_token(connected):
    _, server, client = connected
    await client.value("s__whoami")
    guard, before = server.intercept, len(server.provider.token_requests)

    async def forgetful(request):
        is_greeting = request.method == "POST" and (await request.json())["method"] == "initialize"
        if not is_greeting and request.headers.get("mcp-session-id") not in server.sessions:
            return web.Response(status=401, text="Unauthorized: Session not found")
        return await guard(request)

    server.intercept = forgetful
    server.sessions.clear()
    await client.value("s__whoami")
    assert len(server.provider.token_requests) == before


async def test_a_lower_ceiling_counts_for_those_who_are_connected(connected):
    gw, server, client = connected
    gw.reload({"s": server.entry(oauth={"scopes": ["read"]})})
    assert "needs connecting again" in await client.failure("s__erase")


@pytest.mark.parametrize("change", ["url", "removed", "denied"])
async def test_disconnecting_reaches_tokens_whose_entry_has_changed(connected, change):
    gw, server, client = connected
    servers = {"url": {"s": server.entry("json")}, "removed": {}, "denied": {"s": server.entry()}}[change]
    gw.reload(servers, access={} if change == "denied" else None)
    answer = await gw.http.delete(f"{gw.url}/api/connections/s", headers=client.headers)
    assert (await answer.json())["revoked"]
    gw.reload({"s": server.entry()})
    assert "needs connecting." in await client.failure("s__whoami")
