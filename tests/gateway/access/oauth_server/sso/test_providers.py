"""Signing in at providers that cannot run here, or that misbehave. A real one is in tests/interop."""

import pytest

from gateway.access.oauth_server import flows
from gateway.access.oauth_server.sso.claims import id_token_issuers, person_from_claims
from gateway.access.oauth_server.sso.github import github_api
from tests.gateway.access.oauth_server.sso.visits import alter, problem_on
from tests.support.providers import CLIENT_ID, CLIENT_SECRET, new_key
from tests.support.signin import Browser, bearer

GOOGLE = "https://accounts.google.com"
HOSTILE = "<script>call 555-0100</script>"
LEAKY_ERROR = {"error": "invalid_grant", "error_description": f"{HOSTILE} {CLIENT_SECRET}"}


ACCEPTED = {
    "nothing odd": {},
    "no iss, and none promised": {
        "callback": {"iss": None},
        "metadata": {"authorization_response_iss_parameter_supported": None},
    },
    "no UserInfo needed": {"broken": {"/userinfo": (500, {})}},
    "verified as a string": {"claims": {"email_verified": "true"}},
    "verified only in UserInfo, as at Okta": {
        "claims": {"email_verified": None},
        "userinfo": {"email": "ann@example.com", "email_verified": True, "groups": ["other"]},
    },
    "one group as a string": {"claims": {"groups": "staff"}},
    "the secret only in the form": {"auth_method": "client_secret_post"},
    "no word on where the secret goes": {"metadata": {"token_endpoint_auth_methods_supported": None}},
}


@pytest.mark.parametrize("case", ACCEPTED)
async def test_what_providers_may_differ_in(arrive, oidc, case):
    alter(oidc, ACCEPTED[case])
    visit = await arrive()
    account = await visit.admitted(await visit.through("oidc"))
    assert (account.name, account.issuer, account.subject) == ("ann@example.com", oidc.issuer, "u1")
    assert account.profile["groups"] == ["staff"]


async def test_the_gateway_can_be_a_public_client(arrive, oidc):
    oidc.auth_method = "none"
    visit = await arrive(oidc=oidc.entry(clientSecret=None))
    await visit.admitted(await visit.through("oidc"))


async def test_nested_groups_in_userinfo_are_not_hidden_by_their_parent_in_the_id_token(arrive, oidc):
    oidc.claims = {"resource_access": {"account": {"roles": ["view-profile"]}}}
    oidc.userinfo = {"resource_access": {"tools": {"roles": ["ops"]}}}
    visit = await arrive(oidc=oidc.entry(groupsClaim="resource_access.tools.roles"))
    assert (await visit.admitted(await visit.through("oidc"))).profile["groups"] == ["ops"]


@pytest.mark.parametrize("kid", ["two", "one", None])
async def test_a_new_signing_key_needs_no_restart(arrive, oidc, kid):
    visit = await arrive()
    await visit.admitted(await visit.through("oidc"))
    oidc.published_key = oidc.signing_key = new_key(kid)
    await visit.admitted(await visit.through("oidc"))


NOT_ASKED = "did not come from the provider that was asked"
REFUSED = {
    "wrong iss": ({"callback": {"iss": "https://other.example"}}, NOT_ASKED),
    "missing iss": ({"callback": {"iss": None}}, NOT_ASKED),
    "wrong iss, though none was promised": (
        {
            "callback": {"iss": "https://other.example"},
            "metadata": {"authorization_response_iss_parameter_supported": None},
        },
        NOT_ASKED,
    ),
    "an error from another issuer": ({"callback": {"iss": "https://other.example", "error": "x"}}, NOT_ASKED),
    "an error beside a code": (
        {"callback": {"error": "server_error", "error_description": HOSTILE}},
        "answered with server_error",
    ),
    "a hostile error code": ({"callback": {"code": None, "error": HOSTILE}}, "answered with an error"),
    "a phone number for an error code": ({"callback": {"error": "call-555-0100"}}, "answered with an error"),
    "no code": ({"callback": {"code": None}}, "answered with an error"),
    "an error that quotes the secret": ({"broken": {"/token": (400, LEAKY_ERROR)}}, "(invalid_grant)"),
    "token endpoint down": ({"broken": {"/token": (503, LEAKY_ERROR)}}, "HTTP 503"),
    "keys down": ({"broken": {"/keys": (500, {})}}, "HTTP 500"),
    "no ID token": ({"tokens": {"id_token": None}, "userinfo": {"email_verified": True}}, "no ID token"),
    "wrong nonce": ({"claims": {"nonce": "another"}}, "invalid_claim"),
    "no nonce": ({"claims": {"nonce": None, "nonce_supported": False}}, "missing_claim"),
    "wrong audience": ({"claims": {"aud": "another", "azp": CLIENT_ID}}, "invalid_claim"),
    "made for another party": ({"claims": {"aud": [CLIENT_ID, "other"], "azp": "other"}}, "invalid_claim"),
    "wrong issuer": ({"claims": {"iss": "https://other.example"}}, "invalid_claim"),
    "expired": ({"claims": {"iat": 1_000_000_000, "exp": 1_000_000_300}}, "expired_token"),
    "wrong signature": ({"signing_key": new_key()}, "bad_signature"),
    "unknown key": ({"signing_key": new_key("two")}, "invalid_key_id"),
    "alg none": ({"algorithm": "none"}, "unsupported_algorithm"),
    "the public key as a shared secret": ({"algorithm": "HS256"}, "(invalid_key"),
    "empty subject": ({"claims": {"sub": ""}}, "did not say who"),
    "unverified email": ({"claims": {"email_verified": False}}, "has not verified the account's email"),
    "another domain": ({"claims": {"email": "ann@b.example"}}, "The domain b.example is not admitted."),
    "unverified as a string": ({"claims": {"email_verified": "false"}}, "may not use"),
    "nobody says verified": ({"claims": {"email_verified": None}}, "may not use"),
    "UserInfo verifies another email": (
        {"claims": {"email_verified": None}, "userinfo": {"email": "a@b.example", "email_verified": True}},
        "may not use",
    ),
    "a domain in the local part": ({"claims": {"email": "a@example.com@b.example"}}, "may not use"),
    "an email that is not text": (
        {"claims": {"email": None}, "userinfo": {"email": "a@\ud800", "email_verified": True}},
        "may not use",
    ),
    "UserInfo about another subject": (
        {"claims": {"groups": None}, "userinfo": {"sub": "u2", "groups": ["staff"]}},
        "invalid_userinfo",
    ),
    "UserInfo down": ({"claims": {"groups": None}, "broken": {"/userinfo": (500, {})}}, "HTTP 500"),
    "Entra's overage": ({"claims": {"groups": None, "_claim_names": {"groups": "src1"}}}, "too many"),
    "Entra's hasgroups": ({"claims": {"groups": None, "hasgroups": True}}, "too many"),
    "groups as an object": ({"claims": {"groups": {"interns": {}}}}, "not a list of names"),
    "groups as objects": ({"claims": {"groups": [{"name": "interns"}]}}, "not a list of names"),
}


@pytest.mark.parametrize("case", REFUSED)
async def test_a_wrong_answer_lets_nobody_in(arrive, oidc, case):
    changes, reason = REFUSED[case]
    alter(oidc, changes)
    visit = await arrive()
    assert reason in await visit.refused(await visit.through("oidc"))
    (row,) = await visit.gw.audit(kind="sign-in")
    assert row["action"] == "oidc"


@pytest.mark.parametrize("issuer", ["https://other.example", "{}/"])
async def test_a_provider_that_goes_by_another_name_is_not_used(arrive, oidc, issuer):
    oidc.metadata = {"issuer": issuer.format(oidc.issuer)}
    visit = await arrive()
    assert "auth.oidc.issuer" in await visit.refused(await visit.choose("oidc"), 502)


@pytest.mark.parametrize("endpoint", ["javascript:alert(1)", "http://plain.example/authorize", None])
async def test_the_browser_is_sent_only_to_a_secure_address(arrive, oidc, endpoint):
    oidc.metadata = {"authorization_endpoint": endpoint}
    visit = await arrive()
    assert "authorization_endpoint" in await visit.refused(await visit.choose("oidc"), 502)
    oidc.metadata = {}
    await visit.admitted(await visit.through("oidc"))


async def test_the_secret_is_not_sent_in_clear_to_another_origin(arrive, oidc, github):
    oidc.metadata = {"token_endpoint": f"{github.issuer}/access_token"}
    visit = await arrive()
    assert "not an https address" in await visit.refused(await visit.through("oidc"))


async def test_a_provider_that_is_down_can_be_tried_again_from_the_same_page(arrive, oidc):
    visit = await arrive()
    await oidc.stop()
    page = await visit.choose("oidc")
    assert "ConnectError" in await visit.refused(page, 502)

    await oidc.start()
    browser = visit.client.browser
    at_provider = await browser.get((await browser.submit(page, choice="oidc")).location)
    await visit.admitted(await browser.get(at_provider.location))


@pytest.mark.parametrize("name", ["oidc", "github"])
async def test_a_callback_works_once_in_its_own_browser_on_its_own_path(arrive, oauth_client, cleanup, name):
    visit = await arrive()
    callback, own = await visit.callback(name), visit.client.browser
    busy = await oauth_client(visit.gw)
    await busy.authorize()  # so that it has a cookie of its own
    other_path = (callback.parent / ("github" if name == "oidc" else "oidc")).with_query(callback.query)
    for browser, url in (
        (await Browser.open(cleanup), callback),
        (busy.browser, callback),
        (own, other_path),
        (own, callback.update_query(state="guessed")),
        (own, callback.without_query_params("state")),
    ):
        assert "another browser" in await visit.refused(await browser.get(url), 400)

    await visit.admitted(await own.get(callback))
    replayed = await own.get(callback)
    assert (replayed.status, replayed.headers.get("location")) == (400, None)


async def test_a_code_from_another_flow_is_worth_nothing(arrive):
    visit = await arrive()
    stolen, own = await visit.callback("oidc"), await visit.callback("oidc")
    answer = await visit.client.browser.get(own.update_query(code=stolen.query["code"]))
    assert "invalid_grant" in await visit.refused(answer)


@pytest.mark.parametrize(
    ("issuer", "hd", "domains"),
    [
        (GOOGLE, {"hd": "example.com"}, ["example.com"]),
        (GOOGLE, {}, []),
        ("https://id.example", {}, ["example.com"]),
    ],
)
def test_at_google_only_a_workspace_account_belongs_to_its_domain(issuer, hd, domains):
    claims = {"sub": "1", "email": "ann@example.com", "email_verified": True, **hd}
    assert person_from_claims(issuer, claims, "groups").profile.domains == domains


def test_only_google_may_leave_the_scheme_off_its_name():
    assert id_token_issuers(GOOGLE) == [GOOGLE, "accounts.google.com"]
    assert id_token_issuers("https://id.example") == ["https://id.example"]


@pytest.mark.parametrize(("roles", "groups"), [({"roles": ["ops"]}, ["ops"]), ({}, [])])
def test_too_many_groups_do_not_matter_to_who_is_judged_by_roles(roles, groups):
    claims = {"sub": "1", "_claim_names": {"groups": "src1"}, "hasgroups": True, **roles}
    assert person_from_claims("https://id.example", claims, "roles").profile.groups == groups


def test_the_name_of_the_groups_claim_may_hold_dots():
    claims = {"sub": "1", "https://example.com/groups": ["ops"]}
    person = person_from_claims("https://id.example", claims, "https://example.com/groups")
    assert person.profile.groups == ["ops"]


@pytest.mark.parametrize(
    ("site", "api"),
    [
        ("https://github.com", "https://api.github.com"),
        ("https://GitHub.com/", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://git.example.com/", "https://git.example.com/api/v3"),
    ],
)
def test_where_the_api_of_a_github_site_is(site, api):
    assert github_api(site) == api


async def test_github_teams_and_organisations_are_read_to_the_last_page(arrive, github):
    github.memberships = {**{f"org-{n}": "active" for n in range(100)}, "Acme": "active"}
    github.teams = [f"Acme/team-{n:03}" for n in range(201)]
    visit = await arrive()
    account = await visit.admitted(await visit.through("github"))
    assert (account.name, account.subject, github.scope) == ("Octo-Ann", "583231", "read:org")
    assert account.profile["groups"] == [team.lower() for team in github.teams]


@pytest.mark.parametrize("allow", [{"groups": ["acme/backend"]}, {"names": ["octo-ann"]}])
async def test_github_admits_by_team_or_login(arrive, github, allow):
    github.callback = {"iss": None}  # not every site sends it
    visit = await arrive(github=github.entry(allow=allow))
    await visit.admitted(await visit.through("github"))


async def test_a_github_login_that_changes_hands_does_not_take_the_account_along(arrive, github):
    visit = await arrive()
    first = await visit.admitted(await visit.through("github"))
    github.user = {**github.user, "login": "renamed"}
    assert (await visit.admitted(await visit.through("github"))).name == first.name
    github.user = {"id": 7, "login": first.name}
    assert (await visit.admitted(await visit.through("github"))).name == f"{first.name}-2"


REFUSED_AT_GITHUB = {
    "only invited": (
        {"memberships": {"Acme": "pending"}, "teams": []},
        "in no organisation that is admitted",
    ),
    "another organisation": (
        {"memberships": {"acme-fans": "active"}, "teams": ["acme-fans/acme"]},
        "may not use",
    ),
    "some organisations left out": (
        {"headers": {"X-GitHub-SSO": "partial-results; organizations=21955855"}},
        "need their own single sign-on",
    ),
    "a parent team withheld": ({"parents": {"backend": "eng"}, "broken": {"/eng": (404, {})}}, "HTTP 404"),
    "wrong iss": ({"callback": {"iss": "https://other.example"}}, NOT_ASKED),
    "an error as HTTP 200": ({"callback": {"code": "stale"}}, "bad_verification_code"),
    "an error that quotes the secret": ({"broken": {"/access_token": (200, LEAKY_ERROR)}}, "invalid_grant"),
    "teams withheld": ({"broken": {"/teams": (403, {"message": HOSTILE})}}, "HTTP 403"),
    "teams that are no list": ({"broken": {"/teams": (200, {})}}, "did not answer with a list"),
    "teams without end": ({"teams": ["acme/one"] * 5_001}, "too many teams"),
}


@pytest.mark.parametrize("case", REFUSED_AT_GITHUB)
async def test_github_lets_nobody_else_in(arrive, github, case):
    changes, reason = REFUSED_AT_GITHUB[case]
    alter(github, changes)
    visit = await arrive()
    assert reason in await visit.refused(await visit.through("github"))


async def test_a_rule_for_a_github_team_holds_in_any_case_and_for_all_teams_below(arrive, github, upstream):
    github.teams, github.parents = ["Acme/summer"], {"summer": "students", "students": "interns"}
    access = {"*": {"allow": ["lab__echo", "lab__progress"]}, "Acme/Interns": {"deny": ["lab__progress"]}}
    visit = await arrive({"lab": (await upstream()).entry()}, {"access": access})
    account = await visit.enter("github")
    assert account.profile["groups"] == ["acme/interns", "acme/students", "acme/summer"]
    client = await visit.gw.client(path="/mcp/full", headers=bearer(visit.tokens))
    assert (await client.tools()).keys() == {"lab__echo"}


ENTRA = {"tenant_region_scope": "EU", "scopes_supported": ["openid", "offline_access"]}


@pytest.mark.parametrize(
    ("changes", "allow"),
    [
        ({"claims": {"email_verified": None}}, {"groups": ["staff"], "domains": ["example.com"]}),
        ({"claims": {"email_verified": None, "groups": None}, "metadata": ENTRA}, {"names": ["u1"]}),
    ],
)
async def test_userinfo_is_not_called_when_it_could_change_nothing(arrive, oidc, changes, allow):
    alter(oidc, changes)
    await (await arrive(oidc=oidc.entry(allow=allow))).enter()
    assert "/userinfo" not in [request.path for request in oidc.requests]


@pytest.mark.parametrize(
    ("metadata", "auth", "offline", "prompt"),
    [
        ({}, {}, False, None),
        ({"scopes_supported": ["offline_access"]}, {}, True, "consent"),
        ({"scopes_supported": ["offline_access"]}, {"recheckInterval": 0}, False, None),
        (ENTRA, {}, True, None),
    ],
)
async def test_offline_access_is_asked_for_as_the_provider_wants(
    arrive, oidc, metadata, auth, offline, prompt
):
    oidc.metadata = metadata
    asked = (await (await arrive(**auth)).choose("oidc")).location.query
    assert ("offline_access" in asked["scope"].split(), asked.get("prompt")) == (offline, prompt)


async def test_google_is_asked_for_offline_access_in_its_own_way(arrive, oidc, monkeypatch):
    monkeypatch.setattr("gateway.access.oauth_server.sso.oidc.GOOGLE", oidc.issuer)
    asked = (await (await arrive()).choose("oidc")).location.query
    assert (asked["access_type"], asked["prompt"], asked["scope"]) == (
        "offline",
        "consent",
        "openid email profile",
    )


async def test_offline_access_that_is_refused_with_the_code_is_left_out_once(arrive, oidc):
    oidc.metadata = {"scopes_supported": ["offline_access"]}
    oidc.broken = {"/token": (400, {"error": "not_allowed"})}
    visit = await arrive()
    again, browser = (await visit.through("oidc")).location, visit.client.browser
    assert "offline_access" not in again.query["scope"]
    assert "(not_allowed)" in await visit.refused(await browser.get((await browser.get(again)).location))


async def test_a_provider_that_refuses_offline_access_still_signs_people_in(arrive, oidc, caplog):
    oidc.metadata, oidc.refuses_offline = {"scopes_supported": ["offline_access"]}, True
    visit = await arrive()
    browser = visit.client.browser
    at_provider_again = await browser.get((await visit.through("oidc")).location)
    assert (await visit.admitted(await browser.get(at_provider_again.location))).recheck_due is None
    assert "refused offline access (invalid_scope)" in caplog.text


@pytest.mark.parametrize("name", ["oidc", "github"])
async def test_the_client_hears_of_a_cancel_at_the_provider(arrive, oidc, github, name):
    oidc.callback = github.callback = {"code": None, "error": "access_denied", "error_description": HOSTILE}
    visit = await arrive()
    query = (await visit.through(name)).location.query
    assert (query["error"], query["state"]) == ("access_denied", "st ate")
    assert not [value for value in query.values() if "555-0100" in value]

    browser = visit.client.browser
    leaving = await browser.submit(await browser.get(f"{visit.gw.url}/keys"), choice=name)
    page = await browser.get((await browser.get(leaving.location)).location)
    assert ("was cancelled" in problem_on(page), 'name="flow"' in page.html) == (True, True)


@pytest.mark.parametrize(
    ("metadata", "prompt"),
    [({}, "login"), ({"prompt_values_supported": ["select_account"]}, "select_account")],
)
async def test_a_refusal_is_logged_and_leads_to_another_account_or_the_client(
    arrive, oidc, caplog, metadata, prompt
):
    oidc.metadata, oidc.claims = metadata, {"email": "ann@b.example", "groups": ["sales"]}
    visit = await arrive(oidc=oidc.entry(allow={"domains": ["example.com"], "groups": ["secret-project"]}))
    page, browser = await visit.through("oidc"), visit.client.browser
    reason = "The domain b.example is not admitted, and the account is in no group that is admitted."
    [row] = await visit.gw.audit(outcome="refused")
    assert [reason in text for text in (problem_on(page), caplog.text, row["detail"])] == [True] * 3
    assert "secret-project" not in page.html

    leaving = await browser.submit(page, choice="oidc")
    assert leaving.location.query["prompt"] == prompt
    assert (await browser.submit(page, choice="deny")).location.query["error"] == "access_denied"


async def test_a_late_return_from_the_provider_gets_a_fresh_form(arrive, monkeypatch):
    visit = await arrive()
    page, browser = await visit.client.authorize(), visit.client.browser
    with monkeypatch.context() as patch:
        patch.setattr(flows, "FLOW_SECONDS", -1)
        leaving = await browser.submit(page, choice="oidc")
    fresh = await browser.get((await browser.get(leaving.location)).location)
    assert "had expired" in await visit.refused(fresh, 400)
    at_provider = await browser.get((await browser.submit(fresh, choice="oidc")).location)
    await visit.admitted(await browser.get(at_provider.location))


async def test_two_returns_from_one_trip_are_one_sign_in_and_no_code_is_redeemed_twice(arrive, oidc):
    visit = await arrive()
    leaving, browser = await visit.choose("oidc"), visit.client.browser
    callbacks = [(await browser.get(leaving.location)).location for _ in range(2)]
    first, second, reloaded = [await browser.get(url) for url in (*callbacks, callbacks[1])]
    assert first.location == second.location
    assert "answered already" in problem_on(reloaded)
    assert [request.path for request in oidc.requests].count("/token") == 2
    assert len(await visit.gw.audit(action="oidc")) == 1
