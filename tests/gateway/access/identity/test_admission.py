import pytest

from gateway.access.identity.admission import Profile, admits, user_for
from gateway.access.identity.user import Credential
from gateway.config import AuthConfig
from gateway.store import Account

OIDC, GITHUB = "https://id.example", "https://github.com/login/oauth"
AUTH = AuthConfig.model_validate(
    {
        "oidc": {
            "issuer": OIDC,
            "clientId": "c",
            "allow": {"domains": ["@Work.example"], "groups": ["eng"], "names": ["kim@x.example", "sub-7"]},
        },
        "github": {
            "clientId": "c",
            "clientSecret": "s",
            "allow": {"organizations": ["Acme"], "groups": ["Other/Ops"], "names": ["Octo"]},
        },
    }
)


@pytest.mark.parametrize(
    ("issuer", "subject", "profile", "admitted"),
    [
        (OIDC, "1", {}, False),
        (OIDC, "1", {"domains": ["WORK.example"]}, True),
        (OIDC, "1", {"domains": ["evil.work.example", "work.example.evil", "wor\u212a.example"]}, False),
        (OIDC, "1", {"groups": ["eng"]}, True),
        (OIDC, "1", {"groups": ["Eng"]}, False),
        (OIDC, "1", {"names": ["Kim@x.example"]}, True),
        (OIDC, "sub-7", {}, True),
        (OIDC, "1", {"organizations": ["acme"], "names": ["octo"]}, False),
        (GITHUB, "1", {"organizations": ["acme"]}, True),
        (GITHUB, "1", {"groups": ["other/ops"]}, True),
        (GITHUB, "1", {"names": ["octo"]}, True),
        (GITHUB, "1", {"organizations": ["other"], "groups": ["eng"]}, False),
        ("https://former.example", "sub-7", {"domains": ["work.example"]}, False),
    ],
)
def test_only_those_on_their_own_providers_list_may_enter(issuer, subject, profile, admitted):
    assert admits(AUTH, issuer, subject, Profile(**profile)) is admitted


@pytest.mark.parametrize(("issuer", "among"), [(GITHUB, {"Acme/Ops", "acme/ops"}), (OIDC, {"acme/ops"})])
def test_only_github_teams_match_in_any_case(issuer, among):
    account = Account("ann", ["acme/leads"], issuer=issuer, subject="1", profile={"groups": ["acme/ops"]})
    assert user_for(account, Credential()).groups_among(["Acme/Ops", "acme/ops", "Acme/Leads"]) == among


def test_a_recheck_interval_in_seconds_is_refused():
    with pytest.raises(ValueError, match="is in milliseconds"):
        AuthConfig.model_validate({"recheckInterval": 1_800})
