"""Client ID metadata documents, and the built-in copies of well-known ones."""

import asyncio
from functools import partial

import pytest
from aiohttp import web

from gateway.access.oauth_server import documents, redirects
from gateway.access.oauth_server.documents import built_in_copy, is_document_url, seconds_to_keep
from gateway.infra.web import safe_fetch
from tests.support.signin import REDIRECT, status_with

CLAUDE_CODE = "https://claude.ai/oauth/claude-code-client-metadata"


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


async def no_such_host(host, port):
    raise OSError


async def test_well_known_clients_sign_in_where_the_gateway_has_no_internet(gateway, oauth_client):
    gw = await gateway({}, team=True, env={"resolve": no_such_host})
    for client_id, redirect_uri in (
        (CLAUDE_CODE, "http://localhost:3118/callback"),
        ("https://chatgpt.com/oauth/codex/client.json", "http://127.0.0.1:40001/callback"),
        ("https://chatgpt.com/oauth/codex/a-B_9/client.json", "http://127.0.0.1:40001/callback/a-B_9"),
        ("https://vscode.dev/oauth/client-metadata.json", "https://vscode.dev/redirect"),
    ):
        client = await oauth_client(gw, client_id, redirect_uri=redirect_uri)
        assert await status_with(gw, (await client.refresh(await client.sign_in())).data) == 200
        for foreign in ("https://other.example/callback", "http://127.0.0.1:40001/callback/other"):
            assert (await client.authorize(redirect_uri=foreign)).status == 400
    gw.reload({}, auth={"clients": {CLAUDE_CODE: {"name": "Pinned", "redirectUris": ["https://a.example/"]}}})
    assert (await (await oauth_client(gw, CLAUDE_CODE)).authorize()).status == 400


def test_a_copy_is_only_for_its_own_id_and_has_acceptable_redirects():
    for known in documents._WELL_KNOWN:
        assert is_document_url(url := known.replace("{id}", "x"))
        assert all(map(redirects.is_acceptable, built_in_copy(url).redirect_uris))
    for other in (
        f"{CLAUDE_CODE}/x",
        CLAUDE_CODE.replace(".", "-"),
        "https://chatgpt.com/oauth/codex/a/b/client.json",
        "https://chatgpt.com/oauth/codex/%2e%2e/client.json",
    ):
        assert built_in_copy(other) is None


async def test_where_packets_are_dropped_only_the_first_sign_in_waits(gateway, oauth_client, monkeypatch):
    asked = []

    async def never_answers(host, port):
        asked.append(host)
        await asyncio.Event().wait()

    monkeypatch.setattr(safe_fetch, "TIMEOUT_SECONDS", 3600)
    monkeypatch.setattr(documents, "_FETCH_SECONDS_WITH_COPY", 0.01)
    client = await oauth_client(await gateway({}, team=True, env={"resolve": never_answers}), CLAUDE_CODE)
    assert [(await client.authorize()).status for _ in range(2)] == [200, 200]
    assert asked == ["claude.ai"]


@pytest.fixture
def with_copy(published, monkeypatch):
    """The published client, made a well-known one. Its copy has another name, and is not cached."""
    copy = {"client_name": "The copy", "redirect_uris": [REDIRECT]}
    monkeypatch.setitem(documents._WELL_KNOWN, published.client_id, copy)
    monkeypatch.setattr(documents, "_COPY_SECONDS", 0)
    monkeypatch.setattr(documents, "_FETCH_SECONDS_WITH_COPY", 60)
    return published


async def test_the_copy_stands_in_during_an_outage_or_behind_a_filter_and_no_longer(with_copy, website):
    document = website.answer
    for answer in ({"status": 403}, {"status": 429}, {"status": 503}, {"status": 302}, {"text": "<html>"}):
        website.answer = partial(web.Response, **answer)
        assert "The copy" in (await with_copy.authorize()).html
    website.answer = document
    assert "<bdi>Published</bdi>" in (await with_copy.authorize()).html


async def test_the_copy_does_not_overrule_the_publisher(with_copy, website):
    moved = website.document | {"redirect_uris": ["http://127.0.0.1/other"]}
    for document, status in (({}, 404), ({}, 410), ({"client_id": "another"}, 200), (moved, 200)):
        website.answer = partial(web.json_response, document, status=status)
        assert (await with_copy.authorize()).status == 400
