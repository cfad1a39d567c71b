"""The consent page and the way back to the client."""

import asyncio
import re
import time

import pytest

from gateway.access.oauth_server import authorize, flows, routes
from gateway.store import tickets
from tests.support.signin import REDIRECT, Browser, status_with


def is_problem_page(response, status=400):
    return (response.status, "location" in response.headers, "not signed in" in response.html) == (
        status,
        False,
        True,
    )


async def test_the_page_names_client_and_destination_and_answers_with_code_state_and_issuer(gw, client):
    page = await client.authorize(scope="mcp offline_access whatever", prompt="consent")
    for shown in (
        "Test client",
        "not verified",
        "<strong>127.0.0.1:1</strong>",
        "your own computer",
        f"{gw.url}/mcp",
    ):
        assert shown in page.html
    policy = page.headers["content-security-policy"]
    assert ("frame-ancestors 'none'" in policy, "form-action" in policy) == (True, False)
    assert (page.cookies["toolbooth"]["httponly"], page.cookies["toolbooth"]["samesite"]) == (True, "lax")
    answer = await client.browser.submit(page, choice="key", key=f" {gw.key('ann')}\n")
    assert (answer.status, str(answer.location.with_query(None))) == (303, REDIRECT)
    assert dict(answer.location.query) == {
        "code": answer.location.query["code"],
        "state": "st ate",
        "iss": gw.url,
    }
    assert "personal key" in (await client.authorize()).html  # having consented once skips nothing


async def test_a_clients_name_stays_text(client):
    await client.register(client_name='<script>alert(1)</script>{{7*7}}\u202e\x00"')
    assert "<bdi>&lt;script&gt;alert(1)&lt;/script&gt;{{7*7}}&#34;</bdi>" in (await client.authorize()).html


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
    ],
)
async def test_a_bad_request_is_reported_to_the_client_with_state_and_issuer(gw, client, changes, error):
    query = (await client.authorize(**changes)).location.query
    assert (query["error"], query["state"], query["iss"], "code" in query) == (error, "st ate", gw.url, False)


@pytest.mark.parametrize(
    "changes",
    [
        {"redirect_uri": "https://evil.example/"},
        {"client_id": "0" * 32},
        {"client_id": "\x00"},
        {"state": "x" * 2001},
    ],
)
async def test_nothing_goes_to_an_unchecked_address_not_even_an_error(client, changes):
    assert is_problem_page(await client.authorize(**changes))
    assert is_problem_page(await client.authorize(**changes, code_challenge=None))


async def test_a_repeated_parameter_is_refused(client):
    assert is_problem_page(
        await client.browser.get(f"{(await client.authorize()).url}&redirect_uri={REDIRECT}")
    )


async def test_denying_tells_the_client(client):
    answer = await client.browser.submit(await client.authorize(), choice="deny")
    assert answer.location.query["error"] == "access_denied"


def is_fresh_form(response, cause, status=400):
    return (response.status, cause in response.html, 'name="flow"' in response.html) == (status, True, True)


async def test_a_form_works_only_in_its_own_browser_and_as_it_was_signed(gw, client, cleanup, oauth_client):
    page, form = await client.authorize(), {"choice": "key", "key": gw.key("ann")}
    other = await oauth_client(gw)
    await other.authorize()
    for browser in (other.browser, await Browser.open(cleanup)):
        assert is_fresh_form(await browser.submit(page, **form), "another browser")
    signed = re.search(r'name="flow" value="([^"]*)"', page.html)[1]
    for damaged in ("", "é.é", f"A{signed}", signed[:-1]):
        refusal = await client.browser.submit(page, **form, flow=damaged)
        assert (is_problem_page(refusal), "Go to the console" in refusal.html) == (True, True)
    assert gw.gateway.store.grants.all() == []

    second_tab = await client.authorize()
    assert [(await client.browser.submit(tab, **form)).status for tab in (page, second_tab)] == [303, 303]


@pytest.mark.parametrize("choice", ["key", "session"])
async def test_allow_sent_twice_is_one_sign_in(gateway, oauth_client, database, choice):
    gw = await gateway({}, team=True, environ=database)
    client, form = await oauth_client(gw), {"choice": choice, "key": gw.key("ann")}
    if choice == "session":
        await client.code()
    page, rows_before = await client.authorize(), len(await gw.audit(outcome="ok"))
    answers = await asyncio.gather(*(client.browser.submit(page, **form) for _ in range(3)))
    [location] = {answer.location for answer in answers}
    assert len(await gw.audit(outcome="ok")) == rows_before + 1
    issued = (await client.redeem(location.query["code"])).data

    for again in (form, {"choice": "key", "key": gw.key("bob")}, {"choice": "deny"}):
        assert is_fresh_form(await client.browser.submit(page, **again), "answered already")
    assert await status_with(gw, issued) == 200
    assert sorted(grant.client_name for grant in gw.gateway.store.grants.all()) == [
        "Test client",
        "Web browser",
    ]


async def test_deny_sent_twice_is_one_denial_and_is_final(gw, client):
    page = await client.authorize()
    answers = [await client.browser.submit(page, choice="deny") for _ in range(2)]
    assert [answer.location.query["error"] for answer in answers] == ["access_denied"] * 2
    assert len(await gw.audit(action="consent")) == 1
    assert is_fresh_form(
        await client.browser.submit(page, choice="key", key=gw.key("ann")), "answered already"
    )


async def test_wrong_keys_get_their_cause_and_can_be_reloaded_and_corrected(gw, client):
    first = page = await client.authorize()
    for wrong in ("", "tbk_" + "x" * 43, (await client.sign_in())["access_token"], "\x00é", "fifth"):
        assert "ask your admin for a new key" not in page.html
        assert is_fresh_form(
            page := await client.browser.submit(page, choice="key", key=wrong), "not valid", 403
        )
    assert "ask your admin for a new key" in page.html
    assert is_fresh_form(await client.browser.submit(first, choice="key", key=""), "not valid", 403)
    assert len(await gw.audit(action="key", outcome="refused")) == 6

    expired = limited_key(gw, valid_until=1)
    assert is_fresh_form(await client.browser.submit(page, choice="key", key=expired), "has expired", 403)
    key = gw.key("bob")
    gw.gateway.store.users.change("bob", disabled=True)
    assert is_fresh_form(await client.browser.submit(page, choice="key", key=key), "has disabled", 403)
    assert "code" in (await client.browser.submit(page, choice="key", key=gw.key("ann"))).location.query


async def test_a_late_form_gets_a_fresh_one_and_can_still_be_denied(gw, client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(flows, "FLOW_SECONDS", -1)
        late = await client.authorize()
    fresh = await client.browser.submit(late, choice="key", key=gw.key("ann"))
    assert is_fresh_form(fresh, "had expired")
    assert (await client.browser.submit(late, choice="deny")).location.query["error"] == "access_denied"
    query = (await client.browser.submit(fresh, choice="key", key=gw.key("ann"))).location.query
    assert (query["state"], (await client.redeem(query["code"])).status) == ("st ate", 200)


async def test_a_late_form_sends_nothing_to_a_client_that_was_removed(gw, oauth_client, monkeypatch):
    gw.reload({}, auth={"clients": {"chat": {"name": "Chat", "redirectUris": [REDIRECT]}}})
    client = await oauth_client(gw, "chat")
    monkeypatch.setattr(flows, "FLOW_SECONDS", -1)
    late = await client.authorize()
    gw.reload({})
    for choice in ("key", "deny"):
        assert is_problem_page(await client.browser.submit(late, choice=choice, key=gw.key("ann")))


def limited_key(gw, **limits):
    gw.key("ann")
    return gw.further_key("ann", **limits)


async def test_one_click_consent_has_the_limits_of_the_sessions_key(gw, client):
    gw.reload({}, toolSets={"incident": {"allow": ["*"]}})
    browser, store, ends = client.browser, gw.gateway.store, time.time() + 500
    key = limited_key(gw, tool_set="incident", valid_until=ends)
    await browser.submit(await browser.get(gw.url), choice="key", key=key)
    page = await client.authorize()
    assert "signed in as <strong><bdi>ann</bdi>" in page.html
    assert "in the tool set <strong>incident</strong>" in page.html
    answer = await browser.submit(page, choice="session")
    issued = (await client.redeem(answer.location.query["code"])).data

    user = await gw.gateway.authenticator.user_of(issued["access_token"])
    assert (user.tool_sets, user.credential.is_limited) == ({"incident"}, True)
    assert {(grant.key_id, grant.expires) for grant in store.grants.all()} == {(store.keys.all()[1].id, ends)}


async def test_consent_never_replaces_the_session_or_acts_for_somebody_it_did_not_name(gw, client):
    browser = client.browser
    signed_out, console_tab = await client.authorize(), await browser.get(gw.url)
    assert is_fresh_form(await browser.submit(signed_out, choice="session"), "Choose again")
    await client.code("ann")
    await client.sign_in("bob")
    assert "<bdi>ann</bdi>" in (await browser.get(gw.url)).html

    as_ann = await client.authorize()
    await browser.submit(console_tab, choice="key", key=gw.key("bob"))
    assert is_fresh_form(await browser.submit(as_ann, choice="session"), "<bdi>bob</bdi>")


async def test_stored_steps_are_capped(gw, client, monkeypatch):
    monkeypatch.setattr(tickets, "MAX_OF_A_KIND", 2)
    denials = [await client.browser.submit(await client.authorize(), choice="deny") for _ in range(3)]
    assert [denial.status for denial in denials] == [303, 303, 503]
    assert await client.code()


async def test_wrong_keys_are_limited_for_an_address_and_a_good_one_is_not(gw, client, monkeypatch):
    monkeypatch.setattr(authorize, "TRIES_PER_MINUTE", 2)
    page, keys = await client.authorize(), ("a", "b", "c", gw.key("ann"))
    statuses = [(await client.browser.submit(page, choice="key", key=key)).status for key in keys]
    assert statuses == [403, 403, 429, 303]


async def test_an_address_has_only_so_many_tries_and_cannot_pass_for_another(gw, client, monkeypatch):
    monkeypatch.setitem(routes.PER_MINUTE, "browser", 2)

    async def status(forwarded_for):
        return (
            await gw.http.get(f"{gw.url}/oauth/authorize", headers={"x-forwarded-for": forwarded_for})
        ).status

    assert [await status(f"198.51.100.{n}, 203.0.113.1") for n in range(3)] == [400, 400, 429]
    assert await status("203.0.113.2") == 400
    gw.reload({}, auth={"trustedProxies": []})
    assert [await status(f"203.0.113.{n}") for n in range(3, 6)] == [400, 400, 429]
