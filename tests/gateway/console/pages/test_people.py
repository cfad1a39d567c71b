"""The list of people and a person's page. `tests/interop/test_people.py` takes the main paths."""

import asyncio
import html
import re
import time

import pytest

from tests.support.dashboards import Console
from tests.support.signin import quick_removals, status_with  # noqa: F401
from tests.support.stored import fields_on

ACTIONS = ["update", "disable", "enable", "remove", "create", "revoke", "disconnect"]
FORMS = ["/admin/people/add", *(f"/admin/people/ann/{action}" for action in ACTIONS)]


@pytest.fixture
async def gw(gateway):
    gw = await gateway({}, team=True)
    gw.key("root", admin=True), gw.key("ann")
    return gw


@pytest.fixture
async def root(gw, cleanup):
    return await Console.of(gw, cleanup, "root")


async def test_no_action_is_open_to_a_member_or_a_forged_form(gw, root, cleanup):
    ann, before = await Console.of(gw, cleanup, "ann"), gw.gateway.store.users.all()
    assert (await ann.get("/admin/people/ann")).status == 403
    for path in FORMS:
        assert (await ann.post(path, name="x", admin="on")).status == 403
        assert (await root.post(path, name="x", admin="on", form_token="other")).status == 403
    assert (gw.gateway.store.users.all(), await gw.audit(kind="admin")) == (before, [])


async def test_search_and_paging_reach_everybody_once(gw, root):
    for number in range(120):
        gw.gateway.store.users.add(f"p{number:03}", ["Ops"] if number % 2 else [])
    path, seen = ["/admin/people?q=OPS"], []
    while path:
        page = (await root.get(html.unescape(path[0]))).html
        seen += re.findall(r">p(\d+)</a>", page)
        path = re.findall(r'href="([^"]*)">Next', page)
    assert seen == [f"{number:03}" for number in range(1, 120, 2)]
    assert "101 to 122 of 122" in await root.text("/admin/people?page=99")
    assert "Nobody matches" in await root.text("/admin/people?q=zz&page=x")


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ({"name": "a b"}, "A name is up to"),
        ({"name": "ann", "groups": "dev"}, "called ann already"),
        ({"name": "bob", "groups": "dev, ops"}, "its own line"),
        ({"name": "bob", "groups": "a\0"}, "cannot be printed"),
    ],
)
async def test_a_refused_form_says_why_and_keeps_what_was_typed(root, form, said):
    page = await (await root.post("/admin/people/add", **form)).text()
    assert (said in page, f'value="{form["name"]}"' in page) == (True, True)


@pytest.mark.usefixtures("quick_removals")
async def test_a_late_form_undoes_no_change_and_reaches_no_successor(gw, root):
    users, page = gw.gateway.store.users, (await root.get("/admin/people/ann")).html
    old = dict(re.findall(r'name="(since|version)" value="([^"]*)"', page))
    users.change("ann", groups=["leads"])
    assert (await root.post("/admin/people/ann/update", groups="dev", **old)).status == 409
    assert users.find("ann").groups == ["leads"]
    await root.post("/admin/people/ann/remove")
    users.add("ann")
    assert (await root.post("/admin/people/ann/remove", **old)).status == 404
    assert (await root.get("/admin/people/nobody%00")).status == 404


async def test_the_last_admin_who_can_sign_in_is_kept(gw, root):
    store = gw.gateway.store
    store.users.add("keyless", admin=True)
    store.users.add("robot", admin=True, service=True)
    gw.key("robot"), gw.further_key("keyless", valid_until=time.time() + 600)
    [key] = store.keys.all("root")
    for action in ("update", "disable", "remove", "revoke"):
        assert (await root.post(f"/admin/people/root/{action}", id=key.id)).status == 409, action
    assert (await root.post("/keys/revoke", id=key.id)).status == 409
    assert await status_with(gw, gw.key("root")) == 200
    await root.post("/admin/people/ann/update", admin="on")
    assert (await root.post("/admin/people/root/update")).status == 303
    assert not store.users.find("root").admin


async def test_a_service_that_is_the_only_admin_is_kept_too(gateway, cleanup):
    gw = await gateway({}, team=True)
    gw.gateway.store.users.add("robot", admin=True, service=True)
    robot = await Console.of(gw, cleanup, "robot")
    assert (await robot.post("/admin/people/robot/disable")).status == 409


async def test_two_admins_cannot_demote_each_other_at_once(gateway, cleanup, database):
    gw = await gateway({}, team=True, environ=database)
    gw.key("ann", admin=True), gw.key("bob", admin=True)
    ann, bob = [await Console.of(gw, cleanup, user) for user in ("ann", "bob")]
    await asyncio.gather(ann.post("/admin/people/bob/update"), bob.post("/admin/people/ann/update"))
    assert sum(account.admin for account in gw.gateway.store.users.all()) == 1


async def test_a_form_that_reaches_two_replicas_acts_once_and_both_answer_alike(
    gateway,
    migrated_postgres_url,
    cleanup,
    guarded,
    connect,
):
    environ = {"TOOLBOOTH_DATABASE_URL": migrated_postgres_url, "TOOLBOOTH_SECRET_KEY": "s" * 44}
    servers = {"s": (await guarded()).entry()}
    one = await gateway(servers, folder="one", team=True, environ=environ)
    two = await gateway(servers, folder="two", team=True, environ=environ, publicUrl=one.url)
    one.key("root", admin=True)
    root = await Console.of(one, cleanup, "root")

    async def send_to_both(path, action, **changes):
        form = fields_on(await root.get(path), action) | changes
        options = {
            "data": form,
            "headers": {"host": one.url.removeprefix("http://")},
            "allow_redirects": False,
        }
        sent = (root.browser.http.post(f"{gw.url}{path}/{action}", **options) for gw in (one, two))
        return [answer.headers.get("location") for answer in await asyncio.gather(*sent)]

    assert await send_to_both("/admin/people", "add", name="ann") == ["/admin/people/ann?done=added"] * 2
    assert await send_to_both("/admin/people", "add", name="ann") == [None] * 2
    await connect(one, "ann")
    assert (
        await send_to_both("/admin/people/ann", "disconnect") == ["/admin/people/ann?done=revoked-there"] * 2
    )
    await send_to_both("/admin/servers", "restart", server="s")
    await two.audit()
    done = [row["action"] for row in await one.audit(kind="admin", user="root")]
    assert sorted(done) == ["disconnect", "restart", "user add"]


async def test_a_persons_page_and_a_servers_tell_of_each_other_when_calls_fail(
    gateway, cleanup, guarded, upstream, connect
):
    own, broken = await guarded(), await upstream()
    gw = await gateway({"own": own.entry(), "crm": broken.entry()}, team=True)
    gw.key("root", admin=True)
    root, ann = await Console.of(gw, cleanup, "root"), await gw.client(user="ann")
    await connect(gw, "ann", "own")
    await ann.value("own__whoami")
    assert "own Connected Since" in await root.text("/admin/people/ann")
    assert "1 connected account. Its audit trail Connect You have not" in await root.text("/admin/server/own")

    own.provider.end_grants()
    await ann.failure("own__whoami")
    await broken.stop()
    for name in ("ann", "bob", "cyd", "dee", "eve", "fay", "gus"):
        await (await gw.client(user=name)).failure("crm__echo")

    hers = await root.text("/admin/people/ann")
    assert "own Needs connecting again" in hers
    assert re.search(r"crm is failing for them: .* cannot be reached", hers)
    assert "failing" not in await root.text("/admin/people/root")
    page = (await root.get("/admin/server/crm")).html
    assert re.findall(r'href="/admin/people/(\w+)"', page) == ["ann", "bob", "cyd", "dee", "eve"]
    assert "gus" in await root.text(html.unescape(re.search(r'href="([^"]*)">See the calls', page)[1]))
