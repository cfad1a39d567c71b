"""What holds for every form of the console when it is sent twice or late, and for addresses with no page."""

import asyncio
import re

import pytest

from tests.support.dashboards import Console
from tests.support.signin import Browser


@pytest.fixture
async def gw(gateway):
    return await gateway({}, team=True)


async def form_of(console):
    """A function that posts with the token of the page that is open now."""
    token = re.search(r'name="form_token" value="(\w+)"', (await console.get("/")).html)[1]

    async def post(path, **fields):
        data = {"form_token": token, **fields}
        response = await console.browser.http.post(console.gw.url + path, data=data)
        response.html = await response.text()
        return response

    return post


async def test_sign_in_sent_twice_is_one_session_that_either_cookie_opens(gateway, cleanup, database):
    gw, browser = await gateway({}, team=True, environ=database), await Browser.open(cleanup)
    page, key = await browser.get(f"{gw.url}/keys"), gw.key("ann")
    answers = await asyncio.gather(*(browser.submit(page, choice="key", key=key) for _ in range(3)))
    assert {str(answer.location) for answer in answers} == {f"{gw.url}/keys"}
    for answer in filter(lambda answer: answer.cookies, answers):
        assert "<bdi>ann</bdi>" in await (await gw.http.get(gw.url, cookies=answer.cookies)).text()
    assert (len(gw.gateway.store.grants.all()), len(await gw.audit(action="key"))) == (1, 1)


async def test_sign_out_sent_twice_says_the_same_twice(gw, cleanup):
    post = await form_of(await Console.of(gw, cleanup, "ann"))
    for _ in range(2):
        answer = await post("/sign-out")
        assert (answer.status, "You are signed out" in answer.html) == (200, True)
    assert gw.gateway.store.grants.all() == []


async def test_a_form_after_the_sessions_end_does_nothing_and_leads_back_to_its_page(gw, cleanup):
    ann, store = await Console.of(gw, cleanup, "ann"), gw.gateway.store
    post, [session], [key] = await form_of(ann), store.grants.all(), store.keys.all()
    await post("/keys/revoke", id=session.id)
    for credential in (session, key):
        page = await post("/keys/revoke", id=credential.id)
        assert (page.status, "Your session has ended" in page.html) == (200, True)
    assert len(store.keys.all()) == 1
    onward = await ann.browser.submit(page, choice="key", key=gw.key("ann"))
    assert str(onward.location) == f"{gw.url}/keys"

    stale = await post("/keys/revoke", id=key.id)
    assert (stale.status, "nothing was changed" in stale.html) == (403, True)
    assert f'href="{gw.url}/keys">Back to the page' in stale.html
    assert len(store.keys.all()) == 1


async def test_an_address_with_no_route_leads_to_the_page_or_says_so(gateway, cleanup):
    base = "http://127.0.0.1:1/team"
    gw, browser = await gateway({}, team=True, publicUrl=base), await Browser.open(cleanup)
    for path, meant in {"/team": "/", "/team/keys/": "/keys", "/team/tools//?q=a": "/tools?q=a"}.items():
        assert str((await browser.get(gw.url + path)).location) == base + meant
    for path, status in {"/team/admin": 404, "/team/keys/revoke": 405, "/team/oauth/consent": 405}.items():
        page = await browser.get(gw.url + path)
        assert (page.status, f'href="{base}/">Go to the console' in page.html) == (status, True)

    for_programs = [
        await gw.http.get(f"{gw.url}/.well-known/openid-configuration"),
        await gw.http.get(f"{gw.url}/team/sse", headers={"accept": "text/event-stream"}),
        await gw.http.post(f"{gw.url}/register"),
    ]
    assert {(answer.status, answer.content_type) for answer in for_programs} == {(404, "application/json")}
