"""The consent page and the way back to the client."""

import pytest

from gateway.access.oauth_server import flows, routes
from gateway.store import tickets
from tests.support.signin import REDIRECT, Browser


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


async def test_a_form_works_once_and_only_in_its_own_browser(gw, client, cleanup, oauth_client):
    page, form = await client.authorize(), {"choice": "key", "key": gw.key("ann")}
    other = await oauth_client(gw)
    await other.authorize()
    for browser in (other.browser, await Browser.open(cleanup)):
        assert is_problem_page(await browser.submit(page, **form))
    second_tab = await client.authorize()
    assert (await client.browser.submit(page, **form)).status == 303
    assert is_problem_page(await client.browser.submit(page, **form))
    assert (await client.browser.submit(second_tab, **form)).status == 303


async def test_wrong_keys_are_counted_and_an_access_token_is_no_key(gw, client):
    page = await client.authorize()
    for wrong in ("", "tbk_" + "x" * 43, (await client.sign_in())["access_token"], "\x00é"):
        page = await client.browser.submit(page, choice="key", key=wrong)
        assert (page.status, "That key is not valid" in page.html) == (403, True)
    assert is_problem_page(await client.browser.submit(page, choice="key", key="fifth"), 403)
    assert len(await gw.audit(action="key", outcome="refused")) == 5


async def test_pending_flows_are_capped_and_expire(gw, client, monkeypatch):
    monkeypatch.setattr(flows, "FLOW_SECONDS", -1)
    assert is_problem_page(
        await client.browser.submit(await client.authorize(), choice="key", key=gw.key("ann"))
    )
    monkeypatch.undo()
    monkeypatch.setattr(tickets, "MAX_OF_A_KIND", 2)
    assert [(await client.authorize()).status for _ in range(3)] == [200, 200, 503]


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
