"""The connect page: who may finish what, and the browser's session."""

import re

import pytest

from gateway.console.pages import connect as connect_pages
from tests.support.guarded import approve, follow, link_in, open_as, post_form, problem_on, provider_link
from tests.support.signin import bearer, status_with
from tests.support.upstreams import child


@pytest.fixture
async def server(guarded):
    return await guarded()


@pytest.fixture
async def gw(gateway, server):
    return await gateway({"s": server.entry(), "kid": child(env={"T": "${user:T}"})}, team=True)


async def test_a_link_works_only_for_the_person_it_was_made_for(gw, server, visit):
    link = link_in(await (await gw.client(user="ann")).failure("s__whoami"))
    assert "ann" not in re.findall(r"[\w-]+", link)  # as a word: a random token can hold these letters
    assert "Sign in" in (await visit(gw, link=link))[1].html
    browser, page = await visit(gw, "bob", link=link)
    assert (page.status, "somebody else" in page.html, server.provider.registrations) == (403, True, [])
    await post_form(browser, page)  # signs out
    assert "is connected" in (await approve(browser, await open_as(gw, browser, link, "ann"), "ann")).html


@pytest.mark.parametrize("finisher", ["bob", "ann", None])
async def test_a_flow_ends_only_in_the_browser_that_began_it(gw, server, visit, finisher):
    own_browser, page = await visit(gw, "ann")
    browser, _ = await visit(gw, finisher)
    answer = await approve(browser, page, "victim")
    assert (answer.status in (400, 403), server.provider.token_requests) == (True, [])
    assert gw.gateway.broker.accounts.rows == {}
    assert "is connected" in (await approve(own_browser, page, "ann")).html


@pytest.mark.parametrize("change", [{"iss": "https://other.example"}, {"state": "made up"}])
async def test_an_answer_that_is_not_the_providers_is_not_redeemed(gw, server, visit, change):
    browser, page = await visit(gw, "ann")
    back = (await browser.get(provider_link(page).update_query(person="ann"))).location
    assert (await browser.get(back.update_query(change))).status == 400
    assert server.provider.token_requests == []


async def test_an_old_answer_cannot_undo_a_disconnect(gw, visit):
    browser, page = await visit(gw, "ann")
    back = (await browser.get(provider_link(page).update_query(person="ann"))).location
    await browser.get(back)
    await gw.http.delete(f"{gw.url}/api/connections/s", headers=bearer(gw.key("ann")))
    assert "is connected" not in (await follow(browser, await browser.get(back))).html
    assert gw.gateway.broker.accounts.rows == {}


async def test_a_form_needs_the_token_of_its_own_session(gw, visit):
    (anns, _), (_, bobs_page) = await visit(gw, "ann", "kid"), await visit(gw, "bob", "kid")
    assert (await post_form(anns, bobs_page, **{"secret.T": "planted"})).status == 403
    assert (await anns.http.post(f"{gw.url}/connect/kid", data={"secret.T": "planted"})).status == 403
    assert gw.gateway.broker.accounts.rows == {}


async def test_signing_in_to_a_client_signs_the_browser_in_until_the_key_goes(gw, oauth_client):
    client = await oauth_client(gw)
    tokens = await client.sign_in("ann")
    link = f"{gw.url}/connect/s"
    provider_link(await client.browser.get(link))

    (cookie,) = [cookie for cookie in client.browser.http.cookie_jar if "session" in cookie.key]
    assert (cookie["httponly"], await status_with(gw, cookie.value)) == (True, 401)
    for borrowed in (tokens["access_token"], gw.key("ann")):
        assert 'name="flow"' in await (await gw.http.get(link, cookies={cookie.key: borrowed})).text()
    gw.gateway.store.keys.revoke(gw.gateway.store.keys.all()[0].id)
    await gw.gateway.authenticator.catch_up()
    assert 'name="flow"' in (await client.browser.get(link)).html


async def test_beginning_flows_is_limited(gw, visit, monkeypatch):
    monkeypatch.setattr(connect_pages, "FLOWS_PER_MINUTE", 1)
    assert [(await visit(gw, user))[1].status for user in ("ann", "ann", "bob")] == [200, 429, 200]


async def test_a_name_of_any_kind_has_a_link_and_stays_text(gateway, server, connect):
    gw = await gateway({'a/<b> "ü"?': server.entry()})
    client = await gw.client(path="/mcp/full")
    (name,) = await client.tools()
    page = await connect(gw, link=link_in(await client.failure(name)))
    assert ("is connected" in page.html, "<b>" in page.html, problem_on(page)) == (True, False, None)


async def test_the_page_moves_to_the_host_that_its_cookies_are_for(gateway, server):
    gw = await gateway({"s": server.entry()})
    host = gw.url.removeprefix("http://").replace("127.0.0.1", "localhost")
    answer = await gw.http.get(f"{gw.url}/connect/s", headers={"host": host}, allow_redirects=False)
    assert answer.headers["location"] == f"{gw.url}/connect/s"


async def test_signing_out_of_a_browser_leaves_the_clients_connections(gw, visit, connect):
    await connect(gw, "ann")
    link = gw.gateway.pool.existing("s", "ann")
    browser, page = await visit(gw, "ann", link=f"{gw.url}/connect/s?for=another")
    await post_form(browser, page)
    assert 'name="flow"' in (await browser.get(f"{gw.url}/connect/s")).html
    assert gw.gateway.pool.existing("s", "ann") is link is not None
