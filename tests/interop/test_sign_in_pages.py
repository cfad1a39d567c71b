"""Signing in with real Chromium, which alone enforces cookie rules and the pages' security policy.

The tests leave screenshots in their folders.
"""

import pytest
from aiohttp import web
from yarl import URL

from tests.interop.identity_provider import identity_providers
from tests.interop.oauth_sdks import SHORT_LIFETIME, TypeScriptWithOAuth, check_it_refreshes
from tests.interop.programs import chromium, driven
from tests.support.providers import GitHubStandIn, OidcStandIn

PHONE = 320
UNSTYLED = "rgba(0, 0, 0, 0)"


@pytest.fixture(scope="module")
async def browser():
    async with driven("browser.js", chromium()) as send:
        yield send


@pytest.fixture
def look(browser, tmp_path):
    """`await look(name)` checks what holds for each of the gateway's pages, and returns what is seen."""

    async def look_at(name):
        seen = await browser("screenshot", path=str(tmp_path / f"{name}.png"))
        assert seen["violations"] == []
        assert seen["background"] != UNSTYLED
        assert not seen["overflows"]
        return seen

    return look_at


class Listener:
    """The port on which a desktop client waits for its code."""

    def __init__(self):
        self.requests = []

    async def answer(self, request):
        self.requests.append(request)
        return web.Response(text="Back at the client")


@pytest.fixture
async def listener(cleanup):
    listener, app = Listener(), web.Application()
    app.router.add_route("*", "/callback", listener.answer)
    runner = web.AppRunner(app, shutdown_timeout=0.01)
    await runner.setup()
    cleanup.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    listener.url = f"http://127.0.0.1:{runner.addresses[0][1]}/callback"
    return listener


async def loopback(host, port):
    return ["127.0.0.1"]


async def test_a_person_consents_logs_in_and_is_sent_back(
    gateway, upstream, cleanup, browser, look, listener
):
    # Another site than the gateway's, so that the cookie has to survive a cross-site redirect.
    provider = (await cleanup.enter_async_context(identity_providers("localhost")))["UserInfo"]
    servers = {"lab": (await upstream()).entry()}
    gw = await gateway(servers, team=True, env={"resolve": loopback})
    oidc = {**await provider.entry(gw.http, gw.url), "label": "Example ID"}
    gw.reload(servers, auth={"oidc": oidc, "accessTokenLifetime": SHORT_LIFETIME})

    async def browse(url):
        await browser("open", url=url)
        consent = (await look("consent"))["text"]
        assert "TypeScript SDK" in consent
        assert URL(listener.url).authority in consent
        assert "on your own computer" in consent
        assert (await browser("press", button="Example ID"))["url"].startswith(provider.issuer)
        end = await browser("enter", label="Subject", value="ann")
        assert (end["text"], end["violations"]) == ("Back at the client", [])
        (request,) = listener.requests
        assert request.query["iss"] == gw.url
        return str(request.url)

    client = await TypeScriptWithOAuth(cleanup).connect(f"{gw.url}/mcp", browse, listener.url)
    await check_it_refreshes(client, gw, "lab__progress", "/mcp")


async def test_a_wrong_key_can_be_corrected(gateway, oauth_client, browser, look, listener):
    gw = await gateway({}, team=True)
    client = await oauth_client(gw, redirect_uri=listener.url)
    await browser("open", url=str((await client.authorize()).url))
    await look("key-only")
    await browser("enter", label="personal key", value="tbk_wrong")
    assert "That key is not valid." in (await look("wrong-key"))["text"]
    end = await browser("enter", label="personal key", value=gw.key("ann"))

    (request,) = listener.requests
    assert (request.method, request.body_exists, end["violations"]) == ("GET", False, [])
    assert "referer" not in request.headers
    assert (await client.redeem(request.query["code"])).status == 200


async def test_a_hostile_name_is_only_text_and_can_be_denied(gateway, oauth_client, browser, look, listener):
    gw = await gateway({}, team=True)
    client = await oauth_client(gw, redirect_uri=f"{listener.url}?{'long' * 200}")
    await client.register(client_name='"><style>*{display:none}</style>\u202e' + "W" * 200)
    await browser("open", url=str((await client.authorize()).url), width=PHONE)
    text = (await look("hostile-name"))["text"]
    assert '"><style>*{display:none}</style>WWW' in text
    assert "not verified" in text

    await browser("press", button="Deny")
    (request,) = listener.requests
    assert request.query["error"] == "access_denied"
    assert "code" not in request.query


async def test_the_pages_suit_a_phone_and_the_dark(gateway, oauth_client, cleanup, browser, look):
    oidc, github = await OidcStandIn().start(), await GitHubStandIn().start()
    for provider in (oidc, github):
        cleanup.push_async_callback(provider.stop)
    github.memberships = {}
    gw = await gateway({}, auth={"oidc": oidc.entry(), "github": github.entry()})
    client = await oauth_client(gw, redirect_uri="https://client.example/api/mcp/auth_callback")
    url, backgrounds = str((await client.authorize()).url), set()

    for scheme, width in (("light", 1000), ("dark", PHONE)):
        await browser("open", url=url, colorScheme=scheme, width=width)
        consent = await look(f"providers-{scheme}")
        assert "on your own computer" not in consent["text"]
        backgrounds.add(consent["background"])
        await browser("press", button="GitHub")
        assert "may not use this gateway" in (await look(f"problem-{scheme}"))["text"]
    assert len(backgrounds) == 2


async def test_somebody_who_is_refused_takes_another_account_and_then_consents_with_one_click(
    gateway, oauth_client, cleanup, browser, look, listener
):
    provider = (await cleanup.enter_async_context(identity_providers()))["ID token"]
    gw = await gateway({}, team=True)
    gw.reload({}, auth={"oidc": {**await provider.entry(gw.http, gw.url), "label": "Example ID"}})
    url = str((await (await oauth_client(gw, redirect_uri=listener.url)).authorize()).url)
    await browser("open", url=url, width=PHONE)
    await browser("press", button="Example ID")
    await browser("press", button="Cancel")
    assert listener.requests.pop().query["error"] == "access_denied"

    await browser("go", url=f"{gw.url}/keys/")
    await browser("press", button="Example ID")
    await browser("enter", label="Subject", value="stranger")
    assert "The domain elsewhere.example is not admitted" in (await look("refused"))["text"]
    await browser("press", button="using another account")
    assert "This browser" in (await browser("enter", label="Subject", value="ann"))["text"]

    await browser("go", url=url)
    assert "You are signed in as ann@example.com" in (await look("one-click"))["text"]
    await browser("press", button="Allow")
    assert "code" in listener.requests.pop().query
    await browser("go", url=f"{gw.url}/admin")
    assert "No such page" in (await look("not-found"))["text"]


@pytest.mark.parametrize("has_scripts", [True, False])
async def test_a_double_click_on_a_slow_network_is_one_click(
    gateway, oauth_client, cleanup, listener, has_scripts
):
    gw, browser = (
        await gateway({}, team=True),
        await cleanup.enter_async_context(driven("double-clicks.js", chromium())),
    )
    client, grants = await oauth_client(gw, redirect_uri=listener.url), gw.gateway.store.grants
    posts = []

    async def click_twice(button, url, **before):
        await browser("go", url=str(url), **before)
        seen = await browser("twice", button=button)
        posts.append(seen["posts"])
        return seen["text"]

    await browser("open", javaScriptEnabled=has_scripts)
    assert "This browser" in await click_twice("Sign in", f"{gw.url}/keys", key=gw.key("ann"))
    assert len(grants.all()) == 1
    assert "Sign in with" in await click_twice("Yes, revoke", f"{gw.url}/keys", unfold="Revoke Web browser")

    url = (await client.authorize()).url
    for before in ({"key": gw.key("ann")}, {}):
        assert await click_twice("Allow", url, **before) == "Back at the client"
        [code] = {request.query["code"] for request in listener.requests}
        assert (await client.redeem(code)).status == 200
        listener.requests.clear()
    assert "You are signed out" in await click_twice("Sign out", gw.url)
    assert [grant.client_name for grant in grants.all()] == ["Test client"] * 2
    # On a busy machine a second click can come too late to be sent.
    assert max(posts) == (1 if has_scripts else 2)
