"""The OAuth flow by hand, as a browser and a client would do it, so that a test can get any step wrong."""

import asyncio
import base64
import hashlib
import html
import re
import secrets

import aiohttp
import pytest
from sqlalchemy import update
from yarl import URL

from gateway.store.tables import users

REDIRECT = "http://127.0.0.1:1/callback"
"""Never fetched: the flow stops at the redirect that leads there."""


def without_none(values):
    return {name: value for name, value in values.items() if value is not None}


class Browser:
    """Keeps cookies, and follows no redirect by itself."""

    def __init__(self, http):
        self.http = http

    @classmethod
    async def open(cls, stack):
        return cls(
            await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)))
        )

    async def get(self, url, **options):
        return await self._loaded(
            self.http.get(URL(str(url), encoded=True), allow_redirects=False, **options)
        )

    async def submit(self, page, **fields):
        """Post the consent page's form."""
        action = html.unescape(re.search(r'action="([^"]*)"', page.html)[1])
        form = {"flow": re.search(r'name="flow" value="([^"]*)"', page.html)[1], **fields}
        return await self._loaded(self.http.post(action, data=form, allow_redirects=False))

    async def _loaded(self, request):
        response = await request
        response.html = await response.text()
        response.location = URL(response.headers.get("location", ""), encoded=True)
        return response


class OAuthClient:
    def __init__(self, gw, browser, client_id=None, redirect_uri=REDIRECT):
        self.gw, self.browser, self.client_id, self.redirect_uri = gw, browser, client_id, redirect_uri
        self.verifier = secrets.token_urlsafe(40)

    async def post(self, path, **options):
        response = await self.gw.http.post(self.gw.url + path, **options)
        response.data = await response.json() if response.content_type == "application/json" else None
        return response

    async def register(self, **metadata):
        described = {"client_name": "Test client", "redirect_uris": [self.redirect_uri], **metadata}
        response = await self.post("/oauth/register", json=described)
        self.client_id = response.data.get("client_id")
        return response

    async def authorize(self, **changes):
        challenge = (
            base64.urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest()).rstrip(b"=").decode()
        )
        query = {"response_type": "code", "client_id": self.client_id, "redirect_uri": self.redirect_uri}
        query |= {"state": "st ate", "code_challenge": challenge, "code_challenge_method": "S256", **changes}
        return await self.browser.get(URL(f"{self.gw.url}/oauth/authorize").with_query(without_none(query)))

    async def code(self, user="ann", **changes):
        answer = await self.browser.submit(
            await self.authorize(**changes), choice="key", key=self.gw.key(user)
        )
        return answer.location.query["code"]

    async def token(self, headers=None, **form):
        return await self.post(
            "/oauth/token", data=without_none({"client_id": self.client_id, **form}), headers=headers
        )

    async def redeem(self, code, **changes):
        form = {"code": code, "code_verifier": self.verifier, "redirect_uri": self.redirect_uri, **changes}
        return await self.token(grant_type="authorization_code", **form)

    async def refresh(self, tokens, **changes):
        return await self.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes)

    async def sign_in(self, user="ann", **changes):
        response = await self.redeem(await self.code(user, **changes))
        assert response.status == 200, response.data
        return response.data


def bearer(secret):
    """For a key, or for the answer of the token endpoint."""
    return {"authorization": f"Bearer {secret['access_token'] if isinstance(secret, dict) else secret}"}


async def status_with(gw, secret, path="/mcp"):
    return (await (await gw.client(path=path, headers=bearer(secret))).start("tools/list")).status


async def recheck(*gateways):
    """Make everybody's recheck due, and let the gateways do them at the same time. See `untimed_rechecks`."""
    has_token = users.c.recheck_due.is_not(None)
    gateways[0].gateway.store.database.execute(update(users).where(has_token).values(recheck_due=1))
    await asyncio.gather(*(gw.gateway.rechecker.recheck_those_due() for gw in gateways))
    for gw in gateways:
        await gw.gateway.authenticator.catch_up()


@pytest.fixture
def untimed_rechecks(monkeypatch):
    """Keeps the gateways' own timers from taking a recheck that a test is about to wait for."""
    monkeypatch.setattr("gateway.access.oauth_server.sso.recheck.POLL_SECONDS", 3_600)


@pytest.fixture
def quick_removals(monkeypatch):
    """A removal in this process does not wait for other gateways to follow."""
    monkeypatch.setattr("gateway.console.offboarding.REVOKED_WITHIN_SECONDS", 0)
