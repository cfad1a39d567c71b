"""Requests that a browser would not send. `tests/interop/test_console.py` takes the main paths."""

import html
import re
import time

import pytest

from gateway.access.audit.records import AuditRecord, as_row
from tests.support.dashboards import CRASHES, ON, WITHHOLDING, Console, wiki
from tests.support.harness import until
from tests.support.signin import bearer, status_with
from tests.support.upstreams import child

OWN = ["/", "/connections", "/keys", "/tools", "/tools?q=purge", "/tools?q=x&server=bad", "/usage?by=tool"]
ADMIN = [f"/admin/{name}" for name in ("servers", "usage", "people", "audit")]
FORMS = ["/connections/disconnect", "/keys/revoke", "/admin/servers", "/admin/servers/restart", "/sign-out"]


@pytest.fixture
async def gw(gateway):
    gw = await gateway({"wiki": wiki(), "vault": wiki(), "bad": CRASHES}, team=True, access=WITHHOLDING, **ON)
    gw.key("root", admin=True)
    return gw


async def test_every_page_needs_a_session_and_a_key_is_none(gw):
    for path in OWN + ADMIN:
        page = await gw.http.get(gw.url + path, headers=bearer(gw.key("root")))
        assert "<h1>Sign in</h1>" in await page.text()


async def test_a_member_sees_nothing_of_others_and_nothing_withheld(gw, cleanup):
    await (await gw.client(user="bob")).call("wiki__find")
    await (await gw.client(user="ann")).failure("call_tool", name="vault__find")
    ann = await Console.of(gw, cleanup, "ann")

    everything = " ".join([await ann.text(path) for path in OWN])
    assert "is down" in everything
    assert [word for word in ("bob", "vault", "purge", "last words") if word in everything] == []
    assert "wiki__find" not in await ann.text("/usage?by=tool&person=bob")
    assert [(await ann.get(path)).status for path in ADMIN] == [403] * 4
    assert (await ann.post("/admin/servers/restart", server="wiki")).status == 403
    assert (await ann.post("/admin/servers")).status == 403


async def test_only_ones_own_keys_and_clients_can_be_revoked(gw, cleanup, oauth_client):
    tokens = await (await oauth_client(gw)).sign_in("bob")
    ann, store = await Console.of(gw, cleanup, "ann"), gw.gateway.store
    for credential in (*store.keys.all("bob"), *store.grants.all("bob")):
        assert (await ann.post("/keys/revoke", id=credential.id)).status == 404
    assert [await status_with(gw, secret) for secret in (tokens, gw.key("bob"))] == [200, 200]


async def test_forms_need_their_token_and_pages_have_a_strict_policy_and_no_secret(gw, cleanup):
    root = await Console.of(gw, cleanup, "root")
    assert [(await root.post(path, form_token="other", server="wiki")).status for path in FORMS] == [403] * 5
    secrets = [gw.key("root"), *(cookie.value for cookie in root.browser.http.cookie_jar)]
    for path in OWN + ADMIN:
        page = await root.get(path)
        policy = page.headers["content-security-policy"]
        assert set(re.findall(r"'(?!sha256)([\w-]+)'", policy)) == {"none", "self"}
        assert "default-src 'none'" in policy
        assert [secret for secret in secrets if secret in page.html] == []


async def test_bad_input_gets_its_cause(gw, cleanup):
    root = await Console.of(gw, cleanup, "root")
    for path, said in {
        "/usage?period=ever": "must be one of: 1h, 24h",
        "/tools?server=nosuch": "no server of that name",
        "/admin/audit?from=soon": "year-month-day",
        "/admin/audit?after=nan_1": "damaged",
        "/admin/audit?user=%00": "NUL",
    }.items():
        page = await root.get(path)
        assert (page.status, said in page.html) == (400, True), path
    assert (await root.post("/admin/servers/restart", server="new", command="true")).status == 404
    assert "new" not in gw.gateway.registry.specs


async def test_the_audit_trail_pages_through_rows_of_one_instant(gateway, cleanup, database):
    gw = await gateway({}, environ=database)
    now = time.time()
    gw.gateway.store.audit.add(
        [as_row(AuditRecord("call", "tools/call", "error", target=f"t{n}x", time=now)) for n in range(120)]
    )
    console, path, seen = await Console.of(gw, cleanup), ["/admin/audit?outcome=error"], []
    while path:
        page = (await console.get(html.unescape(path[0]))).html
        seen += re.findall(r">t(\d+)x<", page)
        path = re.findall(r'href="([^"]*)">Older', page)
    assert seen == [str(n) for n in reversed(range(120))]
    assert "Nothing matches" in await console.text("/admin/audit?to=2001-01-01")


async def test_links_keep_to_the_sub_path(gateway):
    gw = await gateway({}, publicUrl="http://127.0.0.1:1/tools")
    page = await (await gw.http.get(gw.url + "/tools/admin/servers")).text()
    assert {link.split("/")[1] for link in re.findall(r'(?:href|action)="(/[^"]*)"', page)} == {"tools"}


async def test_a_servers_last_error_outlasts_its_recovery(gateway, cleanup):
    gw = await gateway({"shaky": child()})
    await (await gw.client()).failure("shaky__exit")
    await until(lambda: gw.gateway.pool.connections()[0].open_connection)
    text = await (await Console.of(gw, cleanup)).text("/admin/servers")
    assert "shaky Up" in text
    assert re.search(r"Last error, .* UTC: .*exit", text)
