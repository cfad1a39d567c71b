"""Rechecks at providers that cannot run here, or that misbehave. A real one is in tests/interop."""

import asyncio
import time

import pytest

from gateway.access.identity.admission import recheck_state, why_shut_out
from gateway.access.oauth_server.sso import token_name
from gateway.access.oauth_server.sso.provider import IdentityProvider
from tests.gateway.access.oauth_server.sso.visits import alter, problem_on
from tests.support.harness import until
from tests.support.signin import recheck, status_with

pytestmark = pytest.mark.usefixtures("untimed_rechecks")


class Member:
    """Somebody who has signed in, and has a key too."""

    def __init__(self, visit, name):
        self.visit, self.gw, self.name, self.tokens = visit, visit.gw, name, visit.tokens

    @property
    def account(self):
        return self.gw.gateway.store.users.find(self.name)

    def described_by(self, function):
        return function(self.gw.gateway.current.config.auth, self.account)

    async def statuses(self):
        return [await status_with(self.gw, secret) for secret in (self.tokens, self.gw.key(self.name))]


@pytest.fixture
def member(arrive, oidc):
    oidc.metadata = {"scopes_supported": ["offline_access"]}

    async def start(provider="oidc", **entries):
        visit = await arrive(**entries)
        return Member(visit, (await visit.enter(provider)).name)

    return start


OUTAGES = {
    "token endpoint down": ({"broken": {"/token": (503, {"error": "invalid_grant"})}}, "HTTP 503"),
    "our secret is wrong": ({"broken": {"/token": (401, {"error": "invalid_client"})}}, "invalid_client"),
    "the same at Auth0": ({"broken": {"/token": (401, {"error": "access_denied"})}}, "access_denied"),
    "keys down, after the token has rotated": ({"broken": {"/keys": (500, {})}}, "HTTP 500"),
    "UserInfo down": ({"claims": {"groups": None}, "broken": {"/userinfo": (429, {})}}, "HTTP 429"),
}


@pytest.mark.parametrize("case", OUTAGES)
async def test_an_outage_is_no_refusal_and_is_tried_again_soon(member, oidc, caplog, case):
    changes, cause = OUTAGES[case]
    ann = await member()
    alter(oidc, changes)
    await recheck(ann.gw)
    assert await ann.statuses() == [200, 200]
    assert (cause in ann.described_by(recheck_state), cause in caplog.text) == (True, True)
    assert ann.account.recheck_due - time.time() == pytest.approx(300, abs=30)

    oidc.broken, oidc.claims = {}, {"groups": ["new"]}
    await recheck(ann.gw)
    assert (ann.account.profile["groups"], ann.account.recheck_fault) == (["new"], None)
    assert ann.account.recheck_due - time.time() == pytest.approx(1_800, abs=30)
    [row] = await ann.gw.audit(action="recheck")
    assert row["detail"] == "left: ['staff'], joined: ['new']"
    assert [secret for secret in oidc.secrets if secret in caplog.text] == []


async def test_a_refusal_lasts_until_a_sign_in_which_undoes_no_admins_block(member, oidc):
    ann = await member()
    users = ann.gw.gateway.store.users
    oidc.refresh_tokens.clear()
    await recheck(ann.gw)
    assert await ann.statuses() == [401, 401]
    assert "no longer accepts their sign-in (invalid_grant)" in ann.described_by(why_shut_out)
    browser = ann.visit.client.browser
    page = await browser.submit(await ann.visit.client.authorize(), choice="key", key=ann.gw.key(ann.name))
    assert "A new sign-in with the provider restores access" in problem_on(page)

    users.change(ann.name, disabled=True)
    users.change(ann.name, disabled=False)
    assert await ann.statuses() == [401, 401]
    users.change(ann.name, disabled=True)
    assert "An admin has disabled" in problem_on(await ann.visit.through("oidc"))
    assert await ann.statuses() == [401, 401]
    users.change(ann.name, disabled=False)
    assert await ann.statuses() == [401, 200]


@pytest.mark.parametrize("changes", [{"sub": "u2"}, {"groups": None, "hasgroups": True}])
async def test_an_answer_that_hides_the_person_or_their_groups_is_a_refusal(member, oidc, changes):
    ann = await member()
    oidc.claims = changes
    await recheck(ann.gw)
    assert await ann.statuses() == [401, 401]


@pytest.mark.parametrize(("userinfo", "groups"), [({"groups": ["new"]}, ["new"]), ({}, ["staff"])])
async def test_a_refresh_need_not_bring_an_id_token(member, oidc, userinfo, groups):
    ann = await member()
    oidc.tokens, oidc.userinfo = {"id_token": None}, {"email": ann.name, "email_verified": True, **userinfo}
    await recheck(ann.gw)
    assert (await ann.statuses(), ann.account.profile["groups"]) == ([200, 200], groups)
    assert ann.account.recheck_fault is None


@pytest.mark.parametrize("tokens", [{"refresh_token": None}, {"refresh_expires_in": 1_800}])
async def test_without_a_lasting_token_there_is_no_recheck_and_the_admin_is_told(member, oidc, tokens):
    oidc.tokens = tokens
    ann = await member()
    oidc.refresh_tokens.clear()
    await recheck(ann.gw)
    assert await ann.statuses() == [200, 200]
    assert "Not rechecked, since no sign-in has brought a refresh token." in ann.described_by(recheck_state)


async def test_a_sign_in_that_brings_no_token_does_not_end_the_rechecks(member, oidc):
    ann = await member()
    oidc.tokens = {"refresh_token": None}
    await ann.visit.enter()
    oidc.refresh_tokens.clear()
    await recheck(ann.gw)
    assert await ann.statuses() == [401, 401]


async def test_the_token_is_kept_only_encrypted(member, oidc):
    ann = await member()
    [token] = oidc.refresh_tokens
    stored = b"".join(file.read_bytes() for file in (ann.gw.folder / "data").glob("toolbooth.db*"))
    assert (token_name(ann.name).encode() in stored, token.encode() in stored) == (True, False)


@pytest.fixture
def held_refresh(oidc, monkeypatch):
    """An event that is set when a refresh has been answered, and one that lets the gateway see the answer."""
    answered, go_on, refreshed = asyncio.Event(), asyncio.Event(), IdentityProvider._refreshed

    async def held(*arguments):
        try:
            return await refreshed(*arguments)
        finally:
            answered.set()
            await go_on.wait()

    monkeypatch.setattr(IdentityProvider, "_refreshed", held)
    return answered, go_on


@pytest.mark.parametrize("is_refused", [False, True])
async def test_a_sign_in_wins_over_the_recheck_that_it_overtakes(member, oidc, held_refresh, is_refused):
    ann, (answered, go_on) = await member(), held_refresh
    if is_refused:
        oidc.refresh_tokens.clear()
    rechecking = asyncio.create_task(recheck(ann.gw))
    await answered.wait()
    oidc.refresh_tokens.clear()
    oidc.claims = {"groups": ["newer"]}
    await ann.visit.enter()
    go_on.set()
    await rechecking
    assert ann.account.profile["groups"] == ["newer"]
    await recheck(ann.gw)
    assert await ann.statuses() == [200, 200]


async def test_the_timer_rechecks_and_stopping_loses_no_rotated_token(
    member, oidc, gateway, held_refresh, monkeypatch
):
    monkeypatch.setattr("gateway.access.oauth_server.sso.recheck.POLL_SECONDS", 0.02)
    ann, (answered, go_on) = await member(), held_refresh
    ann.gw.gateway.store.users.change(ann.name, recheck_due=1)
    await answered.wait()
    stopping = asyncio.create_task(ann.gw.stop())
    await until(ann.gw.gateway.rechecker._closing.is_set)
    go_on.set()
    await stopping

    ann.gw, oidc.claims = await gateway({}, auth={"oidc": oidc.entry()}), {"groups": ["new"]}
    ann.gw.gateway.store.users.change(ann.name, recheck_due=1)
    await until(lambda: ann.account.profile["groups"] == ["new"] or ann.account.refusal)
    assert ann.account.refusal is None


AT_GITHUB = {
    "nothing changed": ({}, 200),
    "rate limit": ({"broken": {"/user": (403, {"message": "API rate limit exceeded"})}}, 200),
    "left the organisation": ({"memberships": {}, "teams": []}, 401),
    "token revoked": ({"access_token": "another"}, 401),
    "suspended": ({"broken": {"/user": (403, {"message": "Sorry. Your account was suspended."})}}, 401),
    "partial list": ({"headers": {"X-GitHub-SSO": "partial-results; organizations=1"}}, 401),
}


@pytest.mark.parametrize("case", AT_GITHUB)
async def test_github_is_asked_with_the_persons_token(member, github, case):
    changes, status = AT_GITHUB[case]
    ann = await member("github")
    alter(github, changes)
    await recheck(ann.gw)
    assert await ann.statuses() == [status, status]
    assert bool(ann.account.recheck_fault) == (case == "rate limit")


async def test_a_github_token_that_expires_is_refreshed(member, github):
    github.has_expiring_tokens = True
    ann = await member("github")
    for team in ("one", "two"):
        github.access_token, github.teams = "expired", [f"Acme/{team}"]
        await recheck(ann.gw)
        assert ann.account.profile["groups"] == [f"acme/{team}"]
    github.refresh_token = None
    await recheck(ann.gw)
    assert await ann.statuses() == [401, 401]
