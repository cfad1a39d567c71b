"""npm's oidc-provider as the team's identity provider."""

import json
from contextlib import asynccontextmanager

from tests.interop.programs import running
from tests.support.signin import REDIRECT


def person(email, *groups):
    return {"email": email, "email_verified": True, "groups": groups}


PEOPLE = {
    "ann": person("ann@example.com", "backend"),
    "bob": person("bob@example.com", "support"),
    "another ann": person("ann@example.com", "support"),
    "contractor": person("cy@elsewhere.example", "backend"),
    "stranger": person("eve@elsewhere.example", "support"),
}


@asynccontextmanager
async def identity_providers(host="127.0.0.1"):
    """By where they put a person's email and groups: "ID token" or "UserInfo"."""
    async with running("identity-provider.js", json.dumps(PEOPLE), host, version=22) as process:
        ports = json.loads(await process.stdout.readline())
        yield {place: IdentityProvider(host, port) for place, port in ports.items()}


class IdentityProvider:
    def __init__(self, host, port):
        self.issuer, self._port = f"http://{host}:{port}", port

    async def entry(self, http, public_url):
        """Register a gateway, as its admin would. Returns its `auth.oidc`."""
        grant_types = ["authorization_code", "refresh_token"]
        described = {"redirect_uris": [f"{public_url}/oauth/callback/oidc"], "grant_types": grant_types}
        response = await http.post(f"http://127.0.0.1:{self._port}/reg", json=described)
        client = await response.json()
        return {
            "issuer": self.issuer,
            "clientId": client["client_id"],
            "clientSecret": client["client_secret"],
            "scopes": ["openid", "email", "profile", "groups"],
            "allow": {"domains": ["example.com"], "groups": ["backend"]},
        }

    async def change(self, http, **people):
        """Make these people differ from `PEOPLE`. None removes one."""
        await http.put(f"http://127.0.0.1:{self._port}/people", json=PEOPLE | people)


async def log_in(browser, consent_page, subject):
    """Go on to the provider and back. Returns the gateway's last answer: a page, or the way to the client."""
    login_page = await _follow(browser, await browser.submit(consent_page, choice="oidc"))
    assert login_page.status == 200, login_page.html
    logged_in = await browser.http.post(login_page.url, data={"subject": subject}, allow_redirects=False)
    return await _follow(browser, await browser.get(logged_in.headers["location"]))


async def _follow(browser, response):
    while response.status in (302, 303) and not str(response.location).startswith(REDIRECT):
        response = await browser.get(response.url.join(response.location))
    return response
