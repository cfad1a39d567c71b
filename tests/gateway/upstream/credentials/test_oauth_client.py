"""Getting a client, and providers that go their own way."""

import asyncio

import pytest
from yarl import URL

from gateway.upstream.credentials.token_responses import standard_reply
from tests.support.guarded import (
    CLIENT_ID,
    Entra,
    GitHub,
    Sentry,
    Slack,
    approve,
    link_in,
    post_form,
    problem_on,
    provider_link,
)
from tests.support.scripted import tool


def with_preset(name, server, **oauth):
    """The preset as it ships, but for the addresses."""
    return {"preset": name, "url": server.entry()["url"], "oauth": oauth}


@pytest.mark.parametrize(
    ("kind", "preset", "lifetime", "scope"),
    [
        (GitHub, "github", 28_800, "repo read:org"),
        (GitHub, "github", None, "repo read:org"),
        (Slack, "slack", 43_200, "search:read.public channels:history users:read chat:write"),
        (Sentry, "sentry", 3_600, "org:read"),
    ],
)
async def test_a_preset_connects_calls_and_refreshes(
    gateway, guarded, connect, kind, preset, lifetime, scope
):
    server = await guarded(kind)
    provider = server.provider
    provider.lifetime = lifetime
    gw = await gateway(
        {"s": with_preset(preset, server, **({} if kind is Sentry else provider.own_client()))}
    )
    await connect(gw)
    client = await gw.client()
    assert (await client.value("s__whoami"), provider.authorizations[0]["scope"]) == ("me", scope)
    provider.access.clear()
    if lifetime:
        assert await client.value("s__whoami") == "me"
        provider.end_grants()
    assert "needs connecting again" in await client.failure("s__whoami")


@pytest.mark.parametrize(
    ("kind", "code"), [(GitHub, "incorrect_client_credentials"), (Slack, "invalid_code")]
)
async def test_an_error_with_status_200_is_reported_by_its_code(gateway, guarded, connect, kind, code):
    server = await guarded(kind)
    oauth = server.provider.own_client(clientSecret="wrong", skipIssuerCheck=True)
    gw = await gateway({"s": server.entry(oauth=oauth)})
    assert code in problem_on(await connect(gw))
    assert "needs connecting." in await (await gw.client()).failure("s__whoami")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            b'{"authed_user":{"access_token":"t","token_type":"user"}}',
            {"access_token": "t", "token_type": "user"},
        ),
        (b'{"access_token":"t","authed_user":{"scope":"a,b"}}', {"access_token": "t", "scope": "a b"}),
        (b'\xef\xbb\xbf{"access_token":"t"}', {"access_token": "t"}),
    ],
)
def test_the_shapes_of_a_token_reply(body, expected):
    assert standard_reply("application/json", body).items() >= expected.items()


@pytest.mark.parametrize("body", [b"<html>", b"[]", b"[" * 100_000], ids=len)
def test_any_other_reply_is_left_to_the_sdk(body):
    assert standard_reply("application/json", body) is None


@pytest.mark.parametrize("resource", [False, "api://app"])
async def test_each_error_on_the_way_to_entra_names_its_setting(gateway, guarded, connect, visit, resource):
    server = await guarded(Entra)
    gw = await gateway({"s": server.entry()})
    problem = problem_on((await visit(gw))[1])
    assert "An admin has to register one" in problem

    oauth = server.provider.own_client()
    gw.reload({"s": server.entry(oauth=oauth)})
    assert "oauth.assumePkce" in problem_on((await visit(gw))[1])
    gw.reload({"s": server.entry(oauth=(oauth := {**oauth, "assumePkce": True}))})
    page = await connect(gw)
    assert all(part in problem_on(page) for part in ("invalid_target", "oauth.resource", "AADSTS9010010"))
    assert "<b>" not in page.html
    assert server.provider.authorizations[0]["redirect_uri"] in problem

    gw.reload({"s": server.entry(oauth={**oauth, "resource": resource})})
    await connect(gw)
    client = await gw.client()
    server.provider.access.clear()
    assert await client.value("s__whoami") == "me"
    assert {form.get("resource", False) for form in server.provider.token_requests} == {resource}


async def test_google_gets_its_parameters_and_is_forgiven_its_slash(gateway, guarded, connect):
    server = await guarded()
    server.listed_issuer += "/"
    extra = {"authorizationParams": {"access_type": "offline"}, "tokenParams": {"audience": "mail"}}
    gw = await gateway({"s": server.entry(oauth=server.provider.own_client(**extra))})
    await connect(gw)
    assert await (await gw.client()).value("s__whoami") == "me"
    assert server.provider.authorizations[0]["access_type"] == "offline"
    assert server.provider.token_requests[0]["audience"] == "mail"


async def test_a_client_id_alone_is_a_public_client(gateway, guarded, connect):
    server = await guarded()
    server.provider.clients["public-app"] = None
    gw = await gateway({"s": server.entry(oauth={"clientId": "public-app"})})
    await connect(gw)
    server.provider.access.clear()
    assert (await (await gw.client()).value("s__whoami"), server.provider.registrations) == ("me", [])


async def test_the_hosted_document_is_the_client_where_the_provider_takes_it(gateway, guarded):
    server = await guarded()
    described = {**server.provider.metadata(), "client_id_metadata_document_supported": True}
    server.provider.metadata = lambda: described
    gw = await gateway({"s": server.entry()}, team=True, publicUrl="https://gw.example/team")
    document = await (await gw.http.get(f"{gw.url}/team/oauth/upstream/client.json")).json()
    auth = gw.gateway.broker.oauth_client(gw.gateway.broker.requirements("s")).auth("ann")
    asked = URL((await auth.start_authorization(session_id="x")).url).query
    assert asked["client_id"] == document["client_id"] == "https://gw.example/team/oauth/upstream/client.json"
    assert ([asked["redirect_uri"]], server.provider.registrations) == (document["redirect_uris"], [])


async def test_one_registration_serves_everybody_until_the_provider_forgets_it(
    gateway, guarded, visit, connect
):
    server = await guarded()
    provider = server.provider
    gw = await gateway({"s": server.entry()}, team=True)
    visits = await asyncio.gather(*(visit(gw, user) for user in ("ann", "bob", "cat")))
    assert (
        len({provider_link(page).query["client_id"] for _, page in visits}),
        len(provider.registrations),
    ) == (1, 1)

    provider.clients.clear()
    browser, page = visits[0]
    assert (await approve(browser, page, "ann")).html == "Unknown client"
    await approve(browser, await post_form(browser, page, register_anew="1"), "ann")
    client = await gw.client(user="ann")
    assert await client.value("s__whoami") == "ann"

    provider.clients.clear()
    provider.access.clear()
    await connect(gw, "ann", link=link_in(await client.failure("s__whoami")))
    assert (await client.value("s__whoami"), len(provider.registrations)) == ("ann", 3)


async def test_a_server_cannot_choose_who_gets_the_secret_or_what_a_token_is_for(
    gateway, guarded, connect, visit
):
    server, other = await guarded(), await guarded()
    server.listed_issuer = other.provider.issuer
    gw = await gateway({"s": server.entry(oauth=server.provider.own_client())})
    await connect(gw)
    assert (server.provider.authorizations[0]["client_id"], other.provider.token_requests) == (CLIENT_ID, [])
    server.resource = other.entry()["url"]
    gw.reload({"s": server.entry()})
    assert "that of another address" in problem_on((await visit(gw))[1])


async def test_a_provider_at_a_private_address_is_not_fetched(gateway, guarded, visit, website, resolver):
    server = await guarded()
    server.listed_issuer = website.url
    gw = await gateway({"s": server.entry()}, env={"resolve": resolver})
    assert "auth.privateNetworks" in problem_on((await visit(gw))[1])
    assert website.requests == []


async def test_one_provider_refusing_leaves_the_other_connected(gateway, guarded, connect):
    gw = await gateway({name: (await guarded()).entry() for name in ("a", "b")}, team=True)
    await connect(gw, "ann", "a")
    assert "access_denied" in problem_on(await connect(gw, "ann", "b", refuse="access_denied"))
    client = await gw.client(user="ann")
    assert await client.value("a__whoami") == "ann"
    assert "/connect/b?" in await client.failure("b__whoami")


async def test_errors_become_issues_and_a_summary_by_search_and_call_alone(gateway, guarded, connect):
    def texts(*names):
        return {name: {"type": "string"} for name in names}

    errors = ["KeyError in checkout", "Timeout in login"]
    reads = {"annotations": {"readOnlyHint": True}}
    tools = {
        "sentry": tool("search_issues", description="List the unresolved errors of a project", **reads),
        "github": tool("create_issue", texts("title"), description="Open a new issue in a repository"),
        "slack": tool("send_message", texts("text"), description="Post a message to a channel"),
    }
    results = {"search_issues": {"content": [], "structuredContent": {"errors": errors}}}
    servers = {
        name: await guarded(kind, tools=[tools[name], tool("whoami")], results=results)
        for name, kind in (("sentry", Sentry), ("github", GitHub), ("slack", Slack))
    }
    own = {name: {} if name == "sentry" else s.provider.own_client() for name, s in servers.items()}
    gw = await gateway({name: with_preset(name, s, **own[name]) for name, s in servers.items()}, team=True)
    client = await gw.client(user="ann")

    async def do(query, **arguments):
        found = await client.search(query=query)
        if "needs connecting" in found.get("note", ""):
            await connect(gw, "ann", link=link_in(found["note"]))
            found = await client.search(query=query)
        best = found["tools"][0]
        return await client.call(best["callWith"], name=best["name"], arguments=arguments)

    for title in (await do("unresolved errors in Sentry"))["structuredContent"]["errors"]:
        await do("open a GitHub issue", title=title)
    await do("post a message to Slack", text="Opened 2 issues")

    opened = await servers["github"].latest.seen("create_issue", 2)
    assert [message["params"]["arguments"]["title"] for message in opened] == errors
    assert [server.calls[-1] for server in servers.values()] == [("ann", t["name"]) for t in tools.values()]
    assert [len(server.provider.authorizations) for server in servers.values()] == [1, 1, 1]
