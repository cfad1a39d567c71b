"""What a release stored opens whole: its data folder, and its backup in either kind of database."""

import json
import shutil
import time
from types import SimpleNamespace

import pytest
from yarl import URL

from tests.release.stage import (
    GATEWAY,
    LONG_TEXT,
    QUERY,
    QUESTION,
    audit_rows,
    client_with,
    model_loaded,
    totals,
)
from tests.support.clients import ANSWERS_ALL, LEGACY, RawClient, text_of
from tests.support.guarded import Grant, follow, open_as, provider_link
from tests.support.harness import until
from tests.support.signin import OAuthClient, bearer, status_with

pytestmark = pytest.mark.usefixtures("stored")

FOLDER_ONLY = pytest.mark.parametrize("stored", ["folder"], indirect=True)
"""For what reads no kind of row that the other tests leave out."""


@pytest.fixture
def old(release):
    """The release's two configurations, and the facts that it handed out or reported."""
    team, local, facts = (json.loads((release / f"{n}.json").read_text()) for n in ("team", "local", "facts"))
    return SimpleNamespace(team=team, local=local, **facts)


@pytest.fixture(params=["folder", "backup-to-sqlite", "backup-to-postgresql"])
def stored(request, release, old, stage, cli, monkeypatch):
    """Put the data in place, and stop the clock just after it was made, so that nothing has expired."""
    monkeypatch.setattr(time, "time", lambda: old.now)
    if request.param == "folder":
        shutil.copytree(release / "data", stage.data)
        return
    if request.param == "backup-to-postgresql":
        monkeypatch.setenv("TOOLBOOTH_DATABASE_URL", request.getfixturevalue("postgres_url"))
    stage.data.parent.mkdir()
    monkeypatch.setenv("TOOLBOOTH_SECRET_KEY", (release / "data" / "secret.key").read_text())
    cli("restore", release / "toolbooth.backup")


def as_in(pinned, rows):
    """Return the rows with only the pinned fields, since a later release may add others."""
    return [{field: row.get(field) for field in pinned[0]} for row in rows]


async def start_upstreams(stage, old):
    """Start them, with a provider that remembers what it issued to the release."""
    await stage.start_upstreams()
    stage.provider.clients |= dict.fromkeys(old.provider["clients"])
    for kind in ("access", "refresh"):
        getattr(stage.provider, kind).update({t: Grant(**grant) for t, grant in old.provider[kind].items()})


async def test_records_and_listings_read_back_while_every_upstream_is_down(stage, old, cli):
    assert [(u["name"], u["groups"], u["admin"], u["disabled"]) for u in cli.json("user", "list")] == [
        ("ada", ["backend"], True, False),
        ("ann", ["backend", "büro"], False, False),
        ("bob", ["sales"], False, False),
        ("dan", [], False, True),
        ("eve@example.com", ["backend"], False, False),
    ]
    for kind, rows in old.lists.items():
        assert as_in(rows, cli.json(kind, "list")) == rows

    gw = await stage.serve(old.team)
    figures = await totals(ada := await client_with(gw, old.keys["ada"]))
    # The release counted Ann's one search among her calls.
    assert (await ada.value("dashboard__usage", format="json", person="ann"))["searches"] == 1
    assert figures.pop("30d person ann")["ann"].startswith("8 calls, 0 errors")
    assert figures == {
        query: {name: row for name, row in rows.items() if name != "search_tools"}
        for query, rows in old.totals.items()
        if query != "30d person ann"
    }
    assert figures["30d person notes"]["bob"].startswith("2 calls, 1 errors")
    trail = [row for row in audit_rows(cli) if row["id"] <= len(old.audit)]
    assert as_in(old.audit, trail) == old.audit

    ann, bob = [await client_with(gw, old.keys[name], path="/mcp/full") for name in ("ann", "bob")]
    anns, bobs = await ann.tools(), await bob.tools()
    assert anns["notes__falcon"]["description"] == "Runs the falcon job"
    assert {"tracker__falcon", "wiki__whoami", "status__whoami"} <= anns.keys()
    assert [name for name in bobs if name.startswith(("wiki", "tracker"))] == ["wiki__connect"]
    notes = await client_with(gw, old.keys["bob"], era="legacy", path="/mcp/servers/notes")
    assert "Keep it short." in notes.greeting["instructions"]
    assert notes.greeting["capabilities"]["resources"]["subscribe"]
    assert (await notes.result("prompts/list"))["prompts"] == [{"name": "greet"}]
    assert (await notes.result("resources/list"))["resources"] == [{"uri": "note://1", "name": "first"}]
    [template] = (await notes.result("resources/templates/list"))["resourceTemplates"]
    assert template["uriTemplate"] == "note://{id}"

    part = await ann.call("read_result", id=old.result_id, offset=len(LONG_TEXT) - 100)
    assert part["content"][0]["text"] == LONG_TEXT[-100:]


async def test_people_and_their_clients_stay_signed_in(stage, old, monkeypatch):
    gw = await stage.serve(old.team)

    async def owner(secret):
        return (await (await gw.http.get(f"{GATEWAY}/api/status", headers=bearer(secret))).json())["user"]

    secrets = (old.keys["bob"], old.tokens, old.provider_tokens)
    assert [await owner(secret) for secret in secrets] == ["bob", "ann", "eve@example.com"]
    secrets = (old.keys["bob"], old.tokens, old.revoked_key, old.keys["dan"])
    assert [await status_with(gw, secret) for secret in secrets] == [200, 200, 401, 401]

    client = OAuthClient(gw, await stage.browser(), old.client["client_id"])
    assert "Test client" in (await client.authorize()).html
    assert (await client.refresh(old.tokens, client_secret="wrong")).status == 401
    assert await owner((await client.refresh(old.tokens, **old.client)).data) == "ann"
    client.client_id, client.verifier = old.code["client_id"], old.code["verifier"]
    assert await owner((await client.redeem(old.code["code"])).data) == "bob"

    headers = {**bearer(old.keys["ann"]), "mcp-session-id": old.session_id, "mcp-protocol-version": LEGACY}
    session = RawClient(gw.http, f"{GATEWAY}/mcp", "legacy", {}, headers, "")
    assert "dashboard__overview" in await session.tools()  # the id says that its client shows Apps

    browser = await stage.browser(old.browser["cookies"])
    assert "Test client" in (await browser.get(f"{GATEWAY}/keys")).html
    left = await browser.http.post(f"{GATEWAY}/sign-out", data={"form_token": old.browser["form_token"]})
    assert "You are signed out" in await left.text()

    monkeypatch.setattr(time, "time", lambda: old.now + 60)  # past the grace of the token that was used
    assert (await client.refresh(old.tokens, **old.client)).data["error"] == "invalid_grant"


async def test_upstreams_get_the_stored_tokens_and_secrets(stage, old):
    await start_upstreams(stage, old)
    gw, provider = await stage.serve(old.team), stage.provider
    ann, bob = [await client_with(gw, old.keys[name]) for name in ("ann", "bob")]
    assert await ann.value("wiki__whoami") == "ann at the wiki"
    assert await bob.value("status__whoami") == "the team"
    assert provider.token_requests == []
    assert text_of(await ann.call("tracker__falcon")) == "flown"
    assert stage.secrets_received() == {"anns-tracker-token"}

    gw.keys = old.keys
    page = await open_as(gw, await stage.browser(), f"{GATEWAY}/connect/wiki", "ada")
    assert provider_link(page).query["client_id"] in old.provider["clients"]
    assert provider.registrations == []

    # Ann's link is still hers, and asks for the scope that a call of hers lacked.
    page = await (await stage.browser(old.browser["cookies"])).get(old.connect_link)
    assert "admin" in provider_link(page).query["scope"].split()

    provider.access.clear()
    assert await ann.value("wiki__whoami") == "ann at the wiki"
    assert provider.refreshes[0]["refresh_token"] in old.provider["refresh"]

    browser = await stage.browser(old.connecting["cookies"])
    begun = URL(old.connecting["link"], encoded=True).update_query(person="bob at the wiki")
    await follow(browser, await browser.get(begun))
    assert await bob.value("wiki__whoami") == "bob at the wiki"

    gw.reload({}, **{key: old.team[key] for key in ("publicUrl", "auth")})
    gone = await gw.http.delete(f"{GATEWAY}/api/connections/wiki", headers=bearer(old.keys["ann"]))
    assert (await gone.json())["revoked"] is True


@pytest.mark.parametrize("stored", ["folder", "backup-to-postgresql"], indirect=True)
async def test_search_keeps_what_it_learned(stage, old):
    gw = await stage.serve(old.team, toolSearch={"model": None})
    bob = await client_with(gw, old.keys["bob"])

    async def is_learned():
        found = await bob.search(query=QUERY, limit=2)
        return "notes__falcon" in [tool["name"] for tool in found["tools"]]

    await model_loaded(gw)
    await until(is_learned, 10)
    gw.reload(old.team.pop("mcpServers"), **old.team, toolSearch={"model": None, "learn": False})
    assert not await is_learned()


@FOLDER_ONLY
async def test_a_question_that_the_release_asked_can_be_answered(stage, old):
    await stage.start_upstreams()
    ann = await client_with(await stage.serve(old.team), old.keys["ann"], capabilities=ANSWERS_ALL)
    retry = {"requestState": old.request_state, "inputResponses": {"q": {"text": "yes"}}}
    result = await ann.result("tools/call", {"name": "notes__ask", "arguments": QUESTION, **retry})
    assert json.loads(text_of(result)) == [{"result": {"text": "yes"}}]


@FOLDER_ONLY
async def test_the_one_user_without_sign_in_keeps_listings_and_secrets(stage, old):
    gw = await stage.serve(old.local)
    assert {"memo__falcon", "diary__falcon"} <= (await (await gw.client(path="/mcp/full")).tools()).keys()
    await gw.stop()
    await stage.start_upstreams()
    client = await (await stage.serve(old.local)).client()
    assert text_of(await client.call("diary__falcon")) == "flown"
    assert stage.secrets_received() == {"my-diary"}
