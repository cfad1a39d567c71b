"""The official clients sign in through a real OpenID Connect provider."""

import time

import pytest

from tests.interop.identity_provider import identity_providers, log_in, person
from tests.interop.oauth_sdks import SHORT_LIFETIME, PythonWithOAuth, TypeScriptWithOAuth, check_it_refreshes
from tests.support.harness import free_port
from tests.support.signin import Browser, bearer, recheck, status_with, untimed_rechecks  # noqa: F401

ACCESS = {"backend": {"allow": ["lab__echo", "lab__progress"]}, "support": {"allow": ["lab__echo"]}}


@pytest.fixture(scope="module")
async def providers():
    async with identity_providers() as running:
        yield running


@pytest.fixture
def team(gateway, upstream, providers):
    async def start(claims_in="ID token", prefix="", **auth):
        servers, port = {"lab": (await upstream()).entry()}, free_port()
        settings = {"publicUrl": f"http://127.0.0.1:{port}{prefix}", "access": ACCESS}
        gw = await gateway(servers, team=True, port=port, **settings)
        gw.public_url = settings["publicUrl"]
        oidc = await providers[claims_in].entry(gw.http, gw.public_url)
        gw.reload(servers, auth={"oidc": oidc, **auth}, **settings)
        return gw

    return start


@pytest.fixture
def signed_in(oauth_client):
    """`await signed_in(gw, subject)` gives a raw client with that person's token."""

    async def sign_in(gw, subject):
        client = await oauth_client(gw)
        answer = await log_in(client.browser, await client.authorize(), subject)
        tokens = (await client.redeem(answer.location.query["code"])).data
        return await gw.client(path="/mcp/full", headers=bearer(tokens))

    return sign_in


@pytest.mark.parametrize(
    ("sdk", "prefix"),
    [("python-modern", ""), ("python-legacy", "/team"), ("typescript", ""), ("typescript", "/team")],
)
async def test_an_sdk_discovers_registers_signs_in_calls_and_refreshes(team, cleanup, sdk, prefix):
    gw = await team(prefix=prefix, accessTokenLifetime=SHORT_LIFETIME)
    browser = await Browser.open(cleanup)

    async def browse(url):
        return str((await log_in(browser, await browser.get(url), "ann")).location)

    is_python = sdk.startswith("python-")
    client = (
        PythonWithOAuth(cleanup, sdk.removeprefix("python-")) if is_python else TypeScriptWithOAuth(cleanup)
    )
    await client.connect(f"{gw.public_url}/mcp/full", browse)
    await check_it_refreshes(client, gw, "lab__progress", "/mcp/full")

    (grant,) = [grant for grant in gw.gateway.store.grants.all() if grant.client_id != "(browser)"]
    assert grant.client_name == ("Python SDK" if is_python else "TypeScript SDK")
    assert grant.resource == f"{gw.public_url}/mcp/full"
    calls = await gw.audit(kind="call")
    assert [(row["user"], row["outcome"]) for row in calls] == [("ann@example.com", "ok")] * 2


@pytest.mark.parametrize("claims_in", ["ID token", "UserInfo"])
async def test_groups_from_a_claim_decide_who_enters_and_what_they_may_use(team, signed_in, claims_in):
    gw = await team(claims_in)
    contractor, bob = await signed_in(gw, "contractor"), await signed_in(gw, "bob")

    assert (await contractor.tools()).keys() == {"lab__echo", "lab__progress"}
    assert (await bob.tools()).keys() == {"lab__echo"}
    for client in (contractor, bob):
        await client.reply("tools/call", {"name": "lab__progress"})
    calls = [(row["user"], row["outcome"]) for row in await gw.audit(kind="call")]
    assert calls == [("cy@elsewhere.example", "ok"), ("bob@example.com", "refused")]


async def test_somebody_who_is_not_on_the_list_gets_no_code_and_no_account(team, oauth_client):
    gw = await team()
    client = await oauth_client(gw)
    page = await log_in(client.browser, await client.authorize(), "stranger")

    assert page.status == 403
    assert "eve@elsewhere.example may not use this gateway" in page.html
    assert gw.gateway.store.users.all() == []
    assert [(row["action"], row["outcome"]) for row in await gw.audit(kind="sign-in")] == [
        ("oidc", "refused")
    ]


async def test_two_subjects_with_one_email_are_two_people(team, signed_in):
    gw = await team()
    first, second, first_again = [await signed_in(gw, subject) for subject in ("ann", "another ann", "ann")]

    accounts = {account.name: account.subject for account in gw.gateway.store.users.all()}
    assert accounts == {"ann@example.com": "ann", "ann@example.com-2": "another ann"}
    may_use = ["lab__progress" in await client.tools() for client in (first, second, first_again)]
    assert may_use == [True, False, True]


@pytest.mark.usefixtures("untimed_rechecks")
@pytest.mark.parametrize("claims_in", ["ID token", "UserInfo"])
async def test_a_recheck_follows_changes_at_the_provider(team, signed_in, providers, cleanup, claims_in):
    gw, provider = await team(claims_in), providers[claims_in]
    cleanup.push_async_callback(provider.change, gw.http)
    ann, bob, cy = [await signed_in(gw, subject) for subject in ("ann", "bob", "contractor")]
    keys = [gw.key(name) for name in ("ann@example.com", "bob@example.com", "cy@elsewhere.example")]
    with_key = await gw.client(path="/mcp/full", user="ann@example.com")
    await recheck(gw)
    assert "lab__progress" in await with_key.tools()
    assert [await status_with(gw, key) for key in keys] == [200, 200, 200]

    moved, ungrouped = person("ann@example.com", "support"), person("cy@elsewhere.example")
    await provider.change(gw.http, ann=moved, bob=None, contractor=ungrouped)
    await recheck(gw)
    assert [(await client.tools()).keys() for client in (ann, with_key)] == [{"lab__echo"}] * 2
    assert [(await client.start("tools/list")).status for client in (bob, cy)] == [401, 401]
    assert [await status_with(gw, key) for key in keys] == [200, 401, 401]
    refused = {row["user"] for row in await gw.audit(action="recheck", outcome="refused")}
    assert refused == {"bob@example.com", "cy@elsewhere.example"}

    await provider.change(gw.http)
    await recheck(gw)
    assert [await status_with(gw, key) for key in keys] == [200, 401, 200]
    await signed_in(gw, "bob")
    assert await status_with(gw, keys[1]) == 200
    assert [(await client.start("tools/list")).status for client in (bob, cy)] == [401, 401]


@pytest.mark.usefixtures("untimed_rechecks")
async def test_replicas_spend_each_refresh_token_once_and_a_wrong_secret_refuses_nobody(
    gateway, providers, signed_in, migrated_postgres_url
):
    environ = {"TOOLBOOTH_DATABASE_URL": migrated_postgres_url, "TOOLBOOTH_SECRET_KEY": "5e" * 32}
    replicas = [await gateway({}, team=True, environ=environ, folder=name) for name in "abc"]
    first = replicas[0]
    oidc = await providers["ID token"].entry(first.http, first.url)

    async def recheck_with(**changes):
        for gw in replicas:
            gw.reload({}, auth={"oidc": oidc | changes})
        await recheck(*replicas)
        return first.gateway.store.users.all()

    await recheck_with()
    for subject in ("ann", "bob", "contractor"):
        await signed_in(first, subject)
    for account in await recheck_with(clientSecret="wrong"):
        assert (account.refusal, "invalid_client" in account.recheck_fault) == (None, True)
    for _ in range(3):
        began = time.time()
        states = [(each.refusal, each.recheck_fault, each.confirmed > began) for each in await recheck_with()]
        assert states == [(None, None, True)] * 3
