import pytest

from gateway.access.identity.admission import Profile, admits
from gateway.config import AuthConfig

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
