"""Which account a person gets, and what a change at the provider does to it."""

import pytest

from gateway.access.identity import tokens
from tests.gateway.access.oauth_server.sso.visits import alter, problem_on
from tests.support.signin import status_with

ANN = "ann@example.com"
BY_GROUP = {"groups": ["staff"]}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"claims": {"email": "Ann@Example.com"}},
        {"claims": {"email_verified": None}, "userinfo": {"email": ANN, "email_verified": True}},
    ],
)
async def test_a_prepared_account_is_claimed_once(arrive, oidc, changes):
    alter(oidc, changes)
    visit = await arrive(oidc=oidc.entry(allow=BY_GROUP))
    users = visit.gw.gateway.store.users
    users.add(ANN, ["leads"], admin=True)
    account = await visit.enter()
    assert (account.name, account.admin, account.groups, account.subject) == (ANN, True, ["leads"], "u1")

    oidc.claims, oidc.userinfo = {"sub": "u2"}, {}
    namesake = await visit.enter()
    assert (namesake.name, namesake.admin, users.find(ANN).subject) == (f"{ANN}-2", False, "u1")


@pytest.mark.parametrize("case", ["unverified", "look-alike", "has a key", "service", "GitHub login"])
async def test_nothing_else_claims_an_account(arrive, oidc, github, case):
    name = {"look-alike": "kim@example.com", "GitHub login": "Octo-Ann"}.get(case, ANN)
    unverified = {"email_verified": False, "preferred_username": ANN}
    oidc.claims = {"unverified": unverified, "look-alike": {"email": "\u212aim@example.com"}}.get(case, {})
    visit = await arrive(oidc=oidc.entry(allow=BY_GROUP))
    store = visit.gw.gateway.store
    store.users.add(name, admin=True, service=case == "service")
    if case == "has a key":
        store.keys.add(name, tokens.digest(tokens.mint()))
    account = await visit.enter("github" if case == "GitHub login" else "oidc")
    assert (account.name != name, account.admin, store.users.find(name).subject) == (True, False, None)


@pytest.mark.parametrize("has_key", [False, True])
async def test_a_block_on_an_added_account_holds_for_its_address(arrive, has_key):
    visit = await arrive()
    users = visit.gw.gateway.store.users
    assert visit.gw.key(ANN) if has_key else users.add(ANN)
    users.change(ANN, disabled=True)
    assert "An admin has disabled the account." in problem_on(await visit.through("oidc"))
    assert [(account.name, account.disabled) for account in users.all()] == [(ANN, True)]


async def test_somebody_who_is_not_admitted_claims_nothing(arrive, oidc):
    visit = await arrive(oidc=oidc.entry(allow={"groups": ["others"]}))
    visit.gw.gateway.store.users.add(ANN)
    assert "no group that is admitted" in problem_on(await visit.through("oidc"))
    assert visit.gw.gateway.store.users.find(ANN).subject is None


async def test_sign_ins_stay_ended_when_somebody_leaves_a_group_and_joins_it_again(arrive, oidc):
    visit = await arrive(oidc=oidc.entry(allow=BY_GROUP))
    await visit.enter()
    old, unredeemed = visit.tokens, (await visit.through("oidc")).location.query["code"]
    oidc.claims = {"groups": []}
    assert (await visit.through("oidc")).status == 403
    assert await status_with(visit.gw, old) == 401
    late = (await visit.client.redeem(unredeemed)).data

    oidc.claims = {}
    await visit.enter()
    assert [await status_with(visit.gw, each) for each in (old, late)] == [401, 401]
    assert (await visit.client.refresh(old)).data["error"] == "invalid_grant"
