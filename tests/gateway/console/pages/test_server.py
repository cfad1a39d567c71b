"""Servers that an admin manages in the console."""

import asyncio
import html
import json

import pytest
from aiohttp import web

from gateway.config import load_config
from gateway.infra.web import safe_fetch
from gateway.store import Vault, secret_keys
from gateway.store.secret_key import replace_key_file
from gateway.upstream.stored import with_stored_servers
from tests.support.dashboards import Console
from tests.support.guarded import post_form, problem_on
from tests.support.harness import until
from tests.support.oversight import relist
from tests.support.scripted import tool
from tests.support.stored import LOOPBACK, Admin, fields_on

TOKEN = "k7Qp2vXw9sLm4ZbN8tRc1yHd"
WITH_TOKEN = {"sign_in": "token", "token": TOKEN}


@pytest.fixture
async def gw(gateway):
    return await gateway({}, **LOOPBACK)


@pytest.fixture
async def admin(gw, cleanup):
    return await Admin.at(gw, cleanup)


@pytest.fixture
async def server(upstream):
    server = await upstream()
    server.url = server.entry()["url"]
    return server


async def tools_of(gw, user="ann"):
    await gw.listed()
    return set(await (await gw.client(path="/mcp/full", user=user)).tools())


async def actions(gw):
    rows = sorted(await gw.audit(kind="admin"), key=lambda row: row["id"])
    return [(row["action"], row["outcome"]) for row in rows if row["user"] == "root"]


def tokens_at(server):
    return {request.headers.get("authorization") for request in server.requests}


async def test_each_form_sent_twice_acts_once(gw, admin, server):
    async def twice(action, server_name="crm", **changes):
        send = await admin.form(action, server_name)
        pages = [*await asyncio.gather(send(**changes), send(**changes)), await send(**changes)]
        assert [(page.status, page.problem) for page in pages] == [(200, None)] * 3
        assert TOKEN not in pages[-1].html
        return pages[-1].html

    await twice("add", None, name="crm", url=server.url, disabled="on", **WITH_TOKEN)
    assert (await tools_of(gw), server.requests) == (set(), [])
    assert "It works" in await twice("test")
    await twice("enable")
    assert "crm__echo" in await tools_of(gw)
    await twice("save", allow_tools="echo")
    await twice("restart")
    assert await tools_of(gw) == {"crm__echo"}
    await twice("disable")
    assert await tools_of(gw) == set()
    assert "No servers yet" in await twice("remove")

    done = ["server add", "server test", "server enable", "server edit", "restart", "server disable"]
    assert await actions(gw) == [(action, "ok") for action in (*done, "server remove")]
    assert tokens_at(server) == {f"Bearer {TOKEN}"}
    assert TOKEN not in str(await gw.audit())


async def test_its_page_names_a_pattern_that_misses_and_changes_that_are_held(gw, admin, upstream):
    up = await upstream(era="modern", tools=[tool("wipe")])
    await admin.add("s", up.entry()["url"], deny_tools="s__wipe", review="hold")
    await gw.listed()
    before = html.unescape((await admin.get("/admin/server/s")).html)
    assert "'s__wipe' matches none of its tools. Did you mean 'wipe'?" in before
    await admin.do("save", "s", deny_tools="wipe")
    await relist(gw, up, [tool("wipe"), tool("new")])
    after = (await admin.get("/admin/server/s")).html
    assert ("review them" in before, "review them" in after, "matches none" in after) == (False, True, False)


async def test_it_works_without_sign_in(gateway, server, cleanup):
    gw = await gateway({}, auth={**LOOPBACK["auth"], "enabled": False})
    await (await Admin.of(gw, cleanup)).add("crm", server.url, allow_tools="echo, big", deny_tools="big")
    assert await tools_of(gw, None) == {"crm__echo"}


async def test_a_late_form_changes_nothing_unseen(gw, admin, server):
    await admin.add("crm", server.url)
    late = {action: await admin.form(action, "crm") for action in ("save", "disable", "remove")}
    await admin.do("save", "crm", description="first")
    page = await late["save"](description="second")
    assert (page.status, fields_on(page, "save")["description"]) == (409, "second")
    assert gw.gateway.current.config.servers["crm"].description == "first"

    await admin.do("remove", "crm")
    assert "removed meanwhile" in (await late["save"](description="third")).html
    await admin.add("crm", server.url)
    assert "Nothing was changed" in (await late["disable"]()).html
    assert "Nothing was removed" in (await late["remove"]()).problem
    assert "crm__echo" in await tools_of(gw)


async def test_only_an_admins_own_form_is_taken(gw, admin, server, cleanup):
    await admin.add("crm", server.url)
    row, member = gw.gateway.stored.rows["crm"], await Console.of(gw, cleanup, "ann")
    fields = {"name": "other", "url": server.url, "id": row.id, "version": row.version, "description": "x"}
    paths = [f"/admin/server/crm/{a}" for a in ("save", "test", "restart", "disable", "enable", "remove")]
    for path in (*paths, "/admin/servers/new/add", "/admin/servers/restart", "/admin/servers"):
        assert (await member.post(path, **fields)).status == 403
        assert (await admin.post(path, **fields, form_token="forged")).status == 403
    for path in ("/admin/server/crm", "/admin/servers/new"):
        assert (await member.get(path)).status == 403
    assert (gw.gateway.stored.rows, await actions(gw)) == ({"crm": row}, [("server add", "ok")])


async def test_a_refused_form_keeps_all_but_its_secrets(admin, server):
    page = await admin.add("a/b", server.url, description="Kept", headers="X-Key: hush!", **WITH_TOKEN)
    kept = fields_on(page, "add")
    assert (page.status, kept["name"], kept["url"], kept["description"]) == (400, "a/b", server.url, "Kept")
    assert (TOKEN in page.html, "hush!" in page.html, "once more" in page.html) == (False, False, True)
    for junk in ("http://[", "\N{SNOWMAN}", "https://" + "a" * 20_000):
        assert (await admin.add("crm", junk, sign_in="oauth", issuer=junk[:99])).status == 400


async def test_a_secret_is_never_shown_and_stays_with_its_url(gw, admin, server, upstream):
    other, key = await upstream(), "0b9f6c1e-4a57-4d0e-9d55-7c1f2a3b4c5d"

    async def quote(request):
        return web.Response(status=404, text=f"No {request.path} for {request.headers['authorization']}")

    server.intercept = quote
    await admin.add("crm", f"{server.url}/{key}", **WITH_TOKEN)
    await gw.listed()
    pages = (await admin.do("test", "crm")).html + await admin.text("/admin/servers")
    stored = b"".join(file.read_bytes() for file in (gw.folder / "data").glob("toolbooth.db*"))
    assert "HTTP 404" in pages
    assert [secret for secret in (TOKEN, key) if secret in pages or secret.encode() in stored] == []

    assert "Enter the token again" in (await admin.do("save", "crm", url=other.entry()["url"])).problem
    await admin.do("save", "crm", url=other.entry()["url"], token="another")
    await gw.listed()
    assert tokens_at(other) == {"Bearer another"}


async def test_a_files_entry_wins_and_is_read_only(gw, admin, server, upstream):
    filed = await upstream()
    await admin.add("crm", server.url, allow_tools="echo")
    late = await admin.form("save", "crm")
    gw.reload({"a/b": filed.entry(allowTools=[])}, auth=LOOPBACK["auth"])
    assert await tools_of(gw) == {"crm__echo"}
    assert "read-only" in await admin.text("/admin/server/a/b")
    assert (await admin.post("/admin/server/a/b/remove")).status == 409

    gw.reload({"crm": filed.entry(allowTools=["big"])}, auth=LOOPBACK["auth"])
    assert await tools_of(gw) == {"crm__big"}
    assert "hides the console's server" in gw.gateway.current.config.warnings[0]
    assert "The file's entry wins" in await admin.text("/admin/server/crm")
    assert (await late(description="x")).status == 409
    assert "Another server has that name" in (await admin.add("crm", server.url)).problem
    gw.reload({}, auth=LOOPBACK["auth"])
    assert await tools_of(gw) == {"crm__echo"}


async def test_a_later_entry_in_a_file_does_not_rename_its_tools(gw, admin, server):
    await admin.add("a_b", server.url, allow_tools="echo")
    gw.reload({"a b": server.entry(allowTools=["big"])}, auth=LOOPBACK["auth"])
    assert {name == "a_b__echo" for name in await tools_of(gw) if name.startswith("a_b__")} == {True}
    assert gw.gateway.current.config.warnings == (
        "a b: its tools' names get a suffix, since the console has a server called a_b.",
    )


@pytest.mark.parametrize("transport", ["http", "sse", "ws"])
async def test_the_guard_holds_when_saving_testing_and_connecting(gw, admin, server, transport):
    await admin.add("crm", url := server.entry(transport)["url"])
    assert "crm__echo" in await tools_of(gw)

    gw.reload({})
    await until(lambda: gw.gateway.refresher.failure("crm"))
    server.requests.clear()
    assert "auth.privateNetworks" in (await admin.add("other", url)).problem
    assert "The test failed: its URL is not allowed" in (await admin.do("test", "crm")).html
    assert "not allowed" in await (await gw.client(user="ann")).failure("crm__echo")
    assert server.requests == []
    assert ("server add", "refused") in await actions(gw)


async def test_a_name_is_checked_anew_and_reached_at_the_checked_address(
    gateway, cleanup, website, resolver, monkeypatch
):
    monkeypatch.setattr(safe_fetch, "_RESOLVED_SECONDS", 0)
    admin = await Admin.at(await gateway({}, env={"resolve": resolver}, **LOOPBACK), cleanup)
    await admin.add("crm", f"{website.url}/mcp", disabled="on")
    website.answer = lambda: web.Response(status=503)
    assert "HTTP 503" in (await admin.do("test", "crm")).html  # so its certificate was good for the name
    assert {request.host for request in website.requests} == {website.url.removeprefix("https://")}

    website.requests.clear()
    website.answer = lambda: web.Response(status=307, headers={"location": "/moved"})
    resolver.answers += [["127.0.0.1"]] + [["127.0.0.1", "127.0.0.2"]] * 9
    assert "not allowed" in (await admin.do("test", "crm")).html
    assert [request.path for request in website.requests] == ["/mcp"]


async def test_a_proxy_is_given_the_checked_address(
    gateway, cleanup, website, resolver, upstream, monkeypatch
):
    proxy = await upstream()

    async def refuse(request):
        return web.Response(status=403)

    proxy.intercept = refuse
    admin = await Admin.at(await gateway({}, env={"resolve": resolver}, **LOOPBACK), cleanup)
    await admin.add("crm", f"{website.url}/mcp", disabled="on")
    for name, value in (("https_proxy", f"http://127.0.0.1:{proxy.port}"), ("no_proxy", "")):
        monkeypatch.setenv(name, value)
    assert "the proxy did not connect to site.test" in (await admin.do("test", "crm")).html
    asked = {(request.method, request.raw_path) for request in proxy.requests}
    assert asked == {("CONNECT", website.url.replace("https://site.test", "127.0.0.1"))}


async def test_a_redirect_to_another_origin_is_not_followed(admin, server, upstream):
    other = await upstream()

    async def redirect(request):
        return web.Response(status=307, headers={"location": other.entry()["url"]})

    server.intercept = redirect
    await admin.add("crm", server.url, **WITH_TOKEN)
    assert "pointed to another address" in (await admin.do("test", "crm")).html
    assert other.requests == []


async def test_its_oauth_requests_pass_the_guard_too(gw, admin, guarded, visit):
    server = await guarded()
    await admin.add("s", server.entry()["url"], sign_in="oauth")
    gw.reload({})
    assert "no public address" in problem_on((await visit(gw, "ann"))[1])
    assert server.requests == []


async def test_removing_revokes_accounts_and_a_successor_gets_none(gw, admin, guarded, connect):
    server = await guarded()
    own = server.provider.own_client()
    app = {"issuer": own["issuer"], "client_id": own["clientId"], "client_secret": own["clientSecret"]}

    async def add():
        await (await admin.form("add", query="?preset=github"))(name="s", url=server.entry()["url"], **app)

    await add()
    await connect(gw, "ann")
    ann = await gw.client(user="ann")
    assert await ann.value("s__whoami") == "ann"
    assert server.provider.authorizations[0]["scope"] == "repo read:org"
    await admin.do("disable", "s")
    assert "Removed, together with" in (await admin.do("remove", "s")).html
    assert {grant.ended for grant in server.provider.access.values()} == {True}
    assert gw.gateway.broker.accounts.rows == {}

    await add()
    await connect(gw, "ann")
    await gw.gateway.stored.remove(gw.gateway.stored.rows["s"])  # as if the gateway stopped before revoking
    await add()
    assert "needs connecting" in await ann.failure("s__whoami")

    server.provider.metadata = lambda former=server.provider.metadata: (
        former() | {"revocation_endpoint": None}
    )
    await connect(gw, "bob")
    assert "did not revoke" in (await admin.do("remove", "s")).html
    details = {(row["target"], row["detail"]) for row in await gw.audit(action="disconnect")}
    assert details >= {("ann", "revoked at the provider"), ("bob", "not revoked at the provider")}


async def test_a_personal_token_goes_only_where_it_was_typed_for(gw, admin, server, upstream, visit):
    other = await upstream()
    await admin.add("s", server.url, sign_in="personal")
    browser, page = await visit(gw, "ann")
    form = {"secret.TOKEN": TOKEN, "place": fields_on(page, "s")["place"]}
    await post_form(browser, page, **form)
    ann = await gw.client(user="ann")
    await ann.call("s__echo")
    assert tokens_at(server) == {f"Bearer {TOKEN}"}

    await admin.do("save", "s", url=other.entry()["url"])
    assert "address has changed" in problem_on(await post_form(browser, page, **form))
    assert "needs connecting" in await ann.failure("s__echo")
    assert other.requests == []


async def test_it_outlasts_rotations_and_a_backup_and_commands_see_it(gateway, gw, admin, server, tmp_path):
    await admin.add("crm", server.url, **WITH_TOKEN)
    await gw.stop()
    for _ in range(2):  # the second discards the key that the token was saved with
        assert (await gw.command("secret", "rotate"))[0] == 0
    _, out, _ = await gw.command("check", "--json", "--config", gw.file)
    assert [(each["name"], each["state"]) for each in json.loads(out)["servers"]] == [("crm", "ok")]
    with gw.store() as store:
        vault = Vault(store.database, lambda: secret_keys(gw.folder / "data", gw.environ))
        assert list(with_stored_servers(load_config(gw.file), store, vault).servers) == ["crm"]

    assert (await gw.command("backup", tmp_path / "backup"))[0] == 0
    (gw.folder / "data/toolbooth.db").unlink()
    assert (await gw.command("restore", tmp_path / "backup"))[0] == 0
    await (await (await gateway({}, **LOOPBACK)).client(user="ann")).call("crm__echo")
    assert tokens_at(server) == {f"Bearer {TOKEN}"}


async def test_with_a_lost_key_it_is_down_until_its_secret_is_entered(gateway, gw, admin, server, cleanup):
    await admin.add("crm", server.url, **WITH_TOKEN)
    await gw.stop()
    for _ in range(2):
        replace_key_file(gw.folder / "data")
    keys, gw = gw.keys, await gateway({}, **LOOPBACK)
    gw.keys = keys
    admin = await Admin.at(gw, cleanup)
    assert "Enter them again" in await admin.text("/admin/servers")
    assert "Enter the token again" in (await admin.do("save", "crm")).problem
    await admin.do("save", "crm", token=TOKEN)
    assert "crm__echo" in await tools_of(gw)


async def test_replicas_share_servers_failures_and_restarts(gateway, migrated_postgres_url, server, cleanup):
    environ = {"TOOLBOOTH_DATABASE_URL": migrated_postgres_url, "TOOLBOOTH_SECRET_KEY": "s" * 44}
    one, two = [await gateway({}, folder=name, environ=environ, **LOOPBACK) for name in ("one", "two")]
    two.keys = one.keys
    admin = await Admin.at(one, cleanup)
    await admin.add("crm", server.url, **WITH_TOKEN)
    await until(lambda: tools_of(two))

    async def fail_calls(request):
        return web.Response(status=500) if b"tools/call" in await request.read() else None

    server.intercept = fail_calls
    await (await two.client(user="ann")).failure("crm__echo")
    await until(lambda: one.gateway.pool.troubles.failing("crm"))
    assert "failing for 1 person: it answered HTTP 500" in await admin.text("/admin/servers")
    await admin.do("restart", "crm")
    await until(lambda: not two.gateway.pool.troubles.failing("crm"))
    assert two.gateway.pool.existing("crm", "ann") is None

    await admin.do("remove", "crm")
    await until(lambda: "crm" not in two.gateway.registry.specs)
    assert tokens_at(server) == {f"Bearer {TOKEN}"}


@pytest.mark.parametrize(("bots", "is_unused"), [({"allow": ["crm__echo"]}, False), ({}, True)])
async def test_a_server_that_only_services_may_use_is_not_called_unused(
    gateway, server, cleanup, bots, is_unused
):
    access = {"*": {"allow": ["*"], "deny": ["crm__*"]}, "bots": bots}
    admin = await Admin.at(await gateway({"crm": server.entry()}, team=True, access=access), cleanup)
    assert ("nobody can use it" in await admin.text("/admin/server/crm")) == is_unused
