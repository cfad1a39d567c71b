"""Registration, configured clients and client ID metadata documents."""

import base64

import pytest
from aiohttp import web

from gateway.access.oauth_server.clients import is_document_url, seconds_to_keep
from gateway.store import clients
from tests.support.signin import REDIRECT, status_with


def basic(client_id, secret):
    return {"authorization": "Basic " + base64.b64encode(f"{client_id}:{secret}".encode()).decode()}


async def test_a_confidential_client_needs_its_secret_by_either_method(client):
    secret = (await client.register(token_endpoint_auth_method="client_secret_basic")).data["client_secret"]
    for wrong in (
        {},
        {"client_secret": "no"},
        {"headers": basic(client.client_id, "no")},
        {"headers": {"authorization": "Basic !"}},
    ):
        refused = await client.redeem("code", **wrong)
        assert (refused.status, refused.data["error"]) == (401, "invalid_client")
    for right in ({"client_secret": secret}, {"client_id": None, "headers": basic(client.client_id, secret)}):
        assert (await client.redeem(await client.code(), **right)).status == 200


async def test_what_is_not_supported_is_replaced_and_what_is_unsafe_refused(client):
    odd = {
        "token_endpoint_auth_method": ["private_key_jwt"],
        "grant_types": ["implicit"],
        "client_name": 5,
        "x": 1,
    }
    described = (await client.register(**odd)).data
    assert (described["token_endpoint_auth_method"], described["grant_types"]) == (
        "none",
        ["authorization_code", "refresh_token"],
    )
    assert "client_secret" not in described
    for uris in ([], REDIRECT, [REDIRECT, "javascript:alert(1)"], [REDIRECT] * 21):
        assert (await client.register(redirect_uris=uris)).data["error"] == "invalid_redirect_uri"
    for body, status in ((b"{", 400), (b"[]", 400), (b"[" * 30_000, 400), (b" " * 40_000, 413)):
        assert (await client.post("/oauth/register", data=body)).status == status


async def test_unused_registrations_make_room_and_expire_and_used_ones_stay(
    gateway, oauth_client, database, monkeypatch
):
    monkeypatch.setattr(clients, "MAX_UNUSED", 2)
    gw = await gateway({}, team=True, environ=database)
    used = await oauth_client(gw)
    await used.sign_in()
    unused = [await oauth_client(gw) for _ in range(3)]
    assert [(await each.authorize()).status for each in (used, *unused)] == [200, 400, 200, 200]
    monkeypatch.setattr(clients, "UNUSED_SECONDS", -1)
    assert (await (await oauth_client(gw)).authorize()).status == 400


@pytest.fixture
async def published(gateway, oauth_client, website, resolver):
    """A client whose document is on a loopback site, which the gateway is allowed to reach."""
    url = f"{website.url}/client.json"
    website.document = {
        "client_id": url,
        "client_name": "Published",
        "redirect_uris": ["http://127.0.0.1/callback"],
    }
    website.answer = lambda: web.json_response(website.document)
    gw = await gateway({}, auth={"privateNetworks": ["127.0.0.1/32"]}, env={"resolve": resolver})
    return await oauth_client(gw, url)


async def test_a_client_signs_in_by_its_document_which_is_cached(published, website):
    website.document |= {
        "token_endpoint_auth_method": "private_key_jwt",
        "token_endpoint_auth_methods_supported": ["private_key_jwt", "none"],
        "grant_types": ["urn:something:new"],
    }
    assert "Published by site.test" in (await published.authorize()).html
    tokens = await published.sign_in()
    assert await status_with(published.gw, (await published.refresh(tokens)).data) == 200
    assert len(website.requests) == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"client_id": "https://claude.example/client.json"},
        {"client_name": ""},
        {"redirect_uris": "http://127.0.0.1/callback"},
        {"redirect_uris": ["http://127.0.0.1/other"]},
        {"token_endpoint_auth_method": "client_secret_basic"},
    ],
)
async def test_a_document_must_be_the_clients_own_and_list_the_redirect(published, website, changes):
    website.document |= changes
    assert (await published.authorize()).status == 400
    assert len(website.requests) == 1


@pytest.mark.parametrize(
    "answer", [{"status": 403}, {"text": "<html>internal"}, {"status": 302, "headers": {"location": "/b"}}]
)
async def test_a_failed_fetch_shows_nothing_of_the_answer_and_follows_no_redirect(published, website, answer):
    website.answer = lambda: web.Response(**answer)
    page = await published.authorize()
    assert (page.status, "auth.clients" in page.html, "internal" in page.html) == (400, True, False)
    assert len(website.requests) == 1


async def test_a_private_address_is_not_fetched_and_a_pinned_document_need_not_be(published, website):
    published.gw.reload({}, auth={})
    assert "no public address" in (await published.authorize()).html
    published.gw.reload(
        {}, auth={"clients": {published.client_id: {"name": "Pinned", "redirectUris": [REDIRECT]}}}
    )
    assert "Set by your admin" in (await published.authorize()).html
    assert await status_with(published.gw, await published.sign_in()) == 200
    assert website.requests == []


def test_which_ids_are_documents_and_how_long_they_are_kept():
    assert is_document_url("https://chatgpt.com/oauth/codex/client.json")
    for other in (
        "https://a.example",
        "https://a.example/",
        "http://a.example/c",
        "https://u@a.example/c",
        "https://a.example/../c",
        "https://a.example/c#x",
    ):
        assert not is_document_url(other)
    assert [
        seconds_to_keep(h) for h in ("", "public, max-age=60", "max-age=9999999", "no-store, max-age=60")
    ] == [600, 60, 86400, 0]
