"""Whose credentials a call runs with, and what somebody without any is told."""

import asyncio
import json

import pytest

from tests.support.clients import ERAS, text_of
from tests.support.guarded import LISTING, link_in, post_form, problem_on
from tests.support.harness import until
from tests.support.scripted import tool
from tests.support.upstreams import child

OPENS_LINKS = {"elicitation": {"url": {}}}


@pytest.mark.parametrize("era", ERAS)
async def test_a_url_is_enough_and_the_tools_come_without_reconnecting(gateway, guarded, connect, era):
    server = await guarded()
    gw = await gateway({"s": {"url": server.entry()["url"], "description": "The lab"}})
    client = await gw.client(era)
    stream = await client.listen()
    listed = await client.tools()
    assert (len(listed), "s: The lab" in listed["search_tools"]["description"]) == (5, True)
    asked = [{"server": "s"}, {"names": ["s__whoami"]}, {"query": "who am I"}, {"query": "my name in s"}]
    links = {link_in((await client.search(**arguments))["note"]) for arguments in asked}
    links |= {link_in(await client.failure(via, name="s__whoami")) for via in ("call_tool", "call_read_tool")}
    (link,) = links

    assert "You can use 3 tools" in (await connect(gw, link=link)).html
    assert (await stream.next())["method"].endswith("list_changed")
    assert "whoami" in (await client.tools())["call_read_tool"]["description"]
    assert (await client.search(query="current account"))["tools"][0]["name"] == "s__whoami"
    assert await client.value("call_read_tool", name="s__whoami") == "me"
    assert server.provider.token_requests[0]["resource"] == server.entry()["url"]


@pytest.mark.parametrize("transport", ["sse", "ws"])
async def test_the_other_transports_carry_the_token_too(gateway, guarded, connect, transport):
    server = await guarded()
    gw = await gateway({"s": server.entry(transport)})
    client = await gw.client()
    await connect(gw, link=link_in(await client.failure("s__erase")))
    assert (await client.value("s__erase"))["params"]["name"] == "erase"


@pytest.mark.parametrize(("path", "name"), [("/mcp/full", "s__connect"), ("/mcp/servers/s", "connect")])
async def test_a_route_without_search_lists_a_connect_tool(gateway, guarded, connect, path, name):
    gw = await gateway({"s": (await guarded()).entry()}, team=True)
    client = await gw.client(path=path, user="ann")
    assert list(await client.tools()) == [name]
    assert list(await (await gw.client(path="/mcp/names", user="ann")).tools()) == ["search_tools"]
    await connect(gw, "ann", link=link_in(await client.failure(name)))
    assert sorted(await client.tools()) == [name.replace("connect", t) for t in ("erase", "quote", "whoami")]
    assert "s is connected" in text_of(await client.call(name))


async def test_each_call_runs_as_its_own_person_and_nobody_borrows(gateway, guarded, connect, database):
    server = await guarded()
    gw = await gateway({"s": server.entry(), "twin": server.entry()}, team=True, environ=database)
    ann, bob, cat = [await gw.client(user=user) for user in ("ann", "bob", "cat")]
    for user in ("ann", "bob"):
        await connect(gw, user)
    people = await asyncio.gather(*(client.value("s__whoami") for client in (ann, bob) * 10))
    assert people == ["ann", "bob"] * 10
    assert "needs connecting" in await cat.failure("s__whoami")
    assert "needs connecting" in await ann.failure("twin__whoami")
    assert "whoami" not in json.dumps([await cat.tools(), await cat.search(query="current account")])
    assert len(server.provider.registrations) == 1
    sent = {request.headers.get("authorization", "").removeprefix("Bearer ") for request in server.requests}
    assert sent == {"", *server.provider.access}
    assert [(row["user"], row["server"]) for row in await gw.audit(outcome="unconnected")] == [
        ("cat", "s"),
        ("ann", "twin"),
    ]


async def test_a_server_that_lists_for_anybody_gives_the_link_on_the_first_call(gateway, guarded, connect):
    server = await guarded()
    server.open_to_all = LISTING
    gw = await gateway({"s": server.entry()}, team=True)
    client = await gw.client(user="ann")
    assert (await client.search(query="current account"))["tools"][0]["name"] == "s__whoami"
    await connect(gw, "ann", link=link_in(await client.failure("s__whoami")))
    assert await client.value("s__whoami") == "ann"


async def test_a_modern_client_is_asked_to_open_the_link_and_its_retry_waits(gateway, guarded, connect):
    server = await guarded(era="modern")
    server.open_to_all = ("initialize",)  # which it then refuses as unknown
    gw = await gateway({"s": server.entry()})
    client, call = await gw.client(capabilities=OPENS_LINKS), {"name": "s__erase"}
    asked = (await client.result("tools/call", call))["inputRequests"]
    assert (await client.call("search_tools", server="s"))["inputRequests"] == asked
    ((key, question),) = asked.items()
    assert question["params"]["url"] in question["params"]["message"]

    declined = await client.result("tools/call", {**call, "inputResponses": {key: {"action": "decline"}}})
    assert link_in(text_of(declined)) == question["params"]["url"]
    accepted = {**call, "inputResponses": {key: {"action": "accept"}}}
    retry = asyncio.create_task(client.result("tools/call", accepted))
    await connect(gw, link=question["params"]["url"])
    assert "inputResponses" not in json.loads(text_of(await retry))["params"]


async def test_a_legacy_client_gets_the_error_for_it_and_hears_when_it_is_done(gateway, guarded, connect):
    gw = await gateway({"s": (await guarded()).entry()})
    client = await gw.client("legacy", capabilities=OPENS_LINKS)
    stream = await client.listen()
    error = await client.error("tools/call", {"name": "s__whoami"})
    (question,) = error["data"]["elicitations"]
    assert (error["code"], link_in(error["message"])) == (-32042, question["url"])
    await connect(gw, link=question["url"])
    assert (await stream.next())["params"] == {"elicitationId": question["elicitationId"]}
    forms_only = await gw.client("legacy", capabilities={"elicitation": {}})
    await gw.http.delete(f"{gw.url}/api/connections/s")
    assert link_in(await forms_only.failure("s__whoami")) == question["url"]


async def test_resources_and_prompts_give_the_link_too(gateway, guarded):
    client = await (await gateway({"s": (await guarded()).entry()})).client("legacy")
    uri = {"uri": "toolbooth://s/note://1"}
    for method, params in (
        ("resources/read", uri),
        ("resources/subscribe", uri),
        ("prompts/get", {"name": "s__p"}),
    ):
        assert "/connect/s?for=" in (await client.error(method, params))["message"]


async def test_the_rules_decide_who_learns_of_a_server_to_connect(gateway, guarded, connect, visit):
    access = {"readers": {"allow": ["s__who*"]}}
    gw = await gateway({"s": (await guarded()).entry()}, team=True, access=access)
    gw.key("ann", ["readers"])
    ann, bob = [await gw.client(path="/mcp/full", user=user) for user in ("ann", "bob")]
    assert (list(await ann.tools()), list(await bob.tools())) == (["s__connect"], [])
    assert "/connect/" not in json.dumps(await bob.reply("tools/call", {"name": "s__connect"}))
    hidden, absent = [(await visit(gw, "bob", server))[1] for server in ("s", "none")]
    assert (hidden.status, hidden.html) == (404, absent.html)
    await connect(gw, "ann")
    assert list(await ann.tools()) == ["s__whoami"]


async def test_linked_accounts_outlast_idleness_and_restarts_and_not_a_new_url(
    gateway, guarded, connect, database
):
    server = await guarded()
    settings = {"team": True, "environ": database}
    gw = await gateway({"s": server.entry()}, **settings)
    await connect(gw, "ann")
    client = await gw.client(path="/mcp/full", user="ann")
    listed = await client.tools()
    gw.gateway.pool.stop_connections_of("ann")
    assert await client.tools() == listed
    await gw.stop()

    again = await gateway({"s": server.entry()}, **settings)
    again.keys = gw.keys
    client = await again.client(path="/mcp/full", user="ann")
    assert await client.tools() == listed
    assert [each.owner for each in again.gateway.pool.connections()] == ["(gateway)"]
    assert await client.value("s__whoami") == "ann"
    again.reload({"s": server.entry(headers={"X-Toolsets": "all"})})
    assert await client.tools() == listed
    again.reload({"s": server.entry("json")})
    assert "needs connecting." in await client.failure("s__whoami")
    assert len(server.provider.authorizations) == 1


async def test_another_process_follows_connecting_and_disconnecting(gateway, guarded, connect, database):
    servers = {"s": (await guarded()).entry()}
    one, other = [await gateway(servers, team=True, environ=database) for _ in range(2)]
    other.keys = one.keys
    client = await other.client(path="/mcp/full", user="ann")
    await connect(one, "ann")
    assert await client.value("s__whoami") == "ann"
    await one.http.delete(f"{one.url}/api/connections/s", headers=client.headers)

    async def is_locked():
        return list(await client.tools()) == ["s__connect"]

    await until(is_locked)


async def test_client_credentials_serve_everybody_with_one_token(gateway, guarded, visit):
    server = await guarded()
    oauth = server.provider.own_client(grant="client_credentials", scopes="read")
    gw = await gateway({"s": server.entry(oauth=oauth)}, team=True)
    for user in ("ann", "bob"):
        assert await (await gw.client(user=user)).value("s__whoami") == "the service"
    assert [form["scope"] for form in server.provider.token_requests] == ["read"]
    assert (await visit(gw, "ann"))[1].status == 404
    gw.reload({"s": server.entry(oauth={**oauth, "clientSecret": "wrong", "scopes": "write"})})
    assert 'Check "oauth.clientId"' in await (await gw.client(user="ann")).failure("s__whoami")


async def test_an_admins_grant_is_shared_only_while_the_entry_says_so(gateway, guarded, connect, visit):
    server = await guarded()
    gw = await gateway({"s": server.entry(oauth={"shared": True})}, team=True)
    gw.key("root")
    gw.gateway.store.users.change("root", admin=True)
    await gw.gateway.authenticator.catch_up()
    ann = await gw.client(user="ann")
    assert "by an admin" in await ann.failure("s__whoami")
    assert (await visit(gw, "ann"))[1].status == 403
    await connect(gw, "root")
    assert await ann.value("s__whoami") == "root"
    assert (await gw.http.delete(f"{gw.url}/api/connections/s", headers=ann.headers)).status == 403

    for entry, expected in (
        ({}, "needs connecting."),
        ({"isolation": "shared"}, 'its "isolation" is "shared"'),
    ):
        gw.reload({"s": server.entry(**entry)})
        assert expected in await ann.failure("s__whoami")
        assert "whoami" not in json.dumps(await ann.tools())


async def test_a_wrong_fixed_credential_is_no_reason_to_sign_in(gateway, guarded):
    server = await guarded()
    entries = {"key": server.entry(headers={"X-Api-Key": "stale"}), "never": server.entry(oauth=False)}
    client = await (await gateway(entries)).client()
    for name in entries:
        assert "refused the gateway's credentials" in await client.failure(f"{name}__whoami")


async def test_a_personal_secret_reaches_only_its_owners_child(gateway, visit, caplog):
    entry = child(env={"TOKEN": "t:${user:TOKEN}"})
    gw = await gateway({"s": entry}, team=True, audit={"storeResults": True})
    clients = {user: await gw.client(user=user) for user in ("ann", "bob")}
    for user, client in clients.items():
        browser, page = await visit(gw, user, link=link_in(await client.failure("s__process")))
        assert "is empty" in problem_on(await post_form(browser, page))
        assert "one line" in problem_on(await post_form(browser, page, **{"secret.TOKEN": "a\r\nb"}))
        assert "is connected" in (await post_form(browser, page, **{"secret.TOKEN": f" {user}-pw "})).html
    for user, client in clients.items():
        assert (await client.value("s__process"))["env"]["TOKEN"] == f"t:{user}-pw"
    await clients["ann"].failure("s__exit", last_words="bad token ann-pw")
    await until(lambda: "bad token" in caplog.text)
    assert "ann-pw" not in caplog.text + (await visit(gw, "ann"))[1].html


async def test_a_personal_secret_that_is_refused_is_asked_for_again(gateway, guarded, connect, visit):
    server = await guarded()
    personal = server.entry(headers={"Authorization": "Bearer ${user:PAT}"})
    gw = await gateway({"s": personal, "other": server.entry()})
    await connect(gw, server="other")
    browser, page = await visit(gw)
    assert "refused these credentials" in problem_on(await post_form(browser, page, **{"secret.PAT": "typo"}))
    await post_form(browser, page, **{"secret.PAT": server.provider.issued[0]})
    client = await gw.client()
    assert await client.value("s__whoami") == "me"
    server.provider.end_grants()
    assert "needs connecting again" in await client.failure("s__whoami")


@pytest.mark.parametrize("where", ["/mcp/${KEY}", "/mcp?k=${KEY}"])
async def test_a_url_with_a_secret_in_it_has_no_connect_page(gateway, guarded, visit, where):
    entry = {"url": f"http://127.0.0.1:{(await guarded()).port}{where}"}
    gw = await gateway({"s": entry}, team=True, environ={"KEY": "the-operators-secret"})
    assert (await visit(gw, "ann"))[1].status == 404


async def test_a_personal_secret_is_masked_for_its_owner_alone_and_stays_with_its_program(gateway, visit):
    secret, env = "DROP TABLE orders", {"TOKEN": "${user:TOKEN}"}
    stored = {"storeResults": True, "storeArguments": True}
    gw = await gateway({"s": child(env=env), "db": child()}, team=True, audit=stored)
    await post_form(*await visit(gw, "ann"), **{"secret.TOKEN": secret})
    ann, bob = [await gw.client(user=user) for user in ("ann", "bob")]
    assert (await ann.value("s__process"))["env"]["TOKEN"] == "***"
    await bob.call("db__echo", sql=secret)
    anns, bobs = await gw.audit(kind="call")
    assert ("orders" in anns["result"], "orders" in bobs["arguments"]) == (False, True)
    gw.reload({"s": child({"instructions": "Another program"}, env=env)})
    assert "needs connecting." in await ann.failure("s__process")


async def test_a_child_that_exits_on_a_wrong_secret_leads_back_to_the_form(gateway, visit):
    gw = await gateway({"s": child({"exit_on": "initialize"}, env={"T": "${user:T}"})}, team=True)
    page = await post_form(*await visit(gw, "ann"), **{"secret.T": "typo"})
    assert ("exited" in problem_on(page), "secret.T" in page.html) == (True, True)
    assert "/connect/s" in await (await gw.client(user="ann")).failure("s__process")


@pytest.mark.parametrize(
    ("original", "path", "name"),
    [
        ("db__connect", "/mcp/full", "s__db__connect"),
        ("db__connect", "/mcp/servers/s", "db__connect"),
        ("connect", "/mcp/full", "s__connect"),
        ("connect", "/mcp/servers/s", "connect"),
        ("connect!", "/mcp", "s__connect"),
    ],
)
async def test_a_real_tool_wins_over_the_connect_tool(gateway, visit, original, path, name):
    gw = await gateway({"s": child({"tools": [tool(original)]}, env={"T": "${user:T}"})})
    await post_form(*await visit(gw), **{"secret.T": "mine"})
    assert (await (await gw.client(path=path)).value(name))["params"]["name"] == original
    through = await (await gw.client()).value("call_tool", name=f"s__{original}")
    assert through["params"]["name"] == original


async def test_the_answer_to_a_prompt_is_bound_to_its_person_and_arguments(gateway, guarded, connect):
    gw = await gateway({"s": (await guarded()).entry()}, team=True)
    ann, bob = [await gw.client(user=user, capabilities=OPENS_LINKS) for user in ("ann", "bob")]
    call = {"name": "s__erase", "arguments": {"what": "drafts"}}
    asked = await ann.result("tools/call", call)
    ((key, question),) = asked["inputRequests"].items()
    retry = {**call, "requestState": asked["requestState"], "inputResponses": {key: {"action": "accept"}}}
    for client, params in [(bob, retry), (ann, {**retry, "arguments": {"what": "everything"}})]:
        assert "for another request" in (await client.error("tools/call", params))["message"]
    waiting = asyncio.create_task(ann.result("tools/call", retry))
    await connect(gw, "ann", link=question["params"]["url"])
    sent = json.loads(text_of(await waiting))["params"]
    assert (sent["arguments"], sent.keys() & {"requestState", "inputResponses"}) == (
        {"what": "drafts"},
        set(),
    )
    assert [row["outcome"] for row in await gw.audit(kind="call")] == ["unconnected", "ok"]
