import json
import re
from pathlib import Path

import pytest

from gateway.config import AuditConfig, AuthConfig, GitHubConfig, OidcConfig, Rule

OIDC = {"issuer": "https://id.example", "clientId": "c", "allow": {"domains": ["example.com"]}}
GITHUB = {"clientId": "c", "clientSecret": "hunter2"}


@pytest.mark.parametrize(
    ("auth", "expected"),
    [
        ({"github": GITHUB}, 'auth.github: has no "allow"'),
        ({"github": {**GITHUB, "allow": {"organizations": []}}}, "must say who may enter"),
        (
            {"github": {**GITHUB, "allow": {"domains": ["a.example"], "names": ["a"]}}},
            "allow.domains: unknown key",
        ),
        ({"oidc": {**OIDC, "allow": {"domains": ["*"]}}}, "is not a domain"),
        ({"oidc": {**OIDC, "issuer": "http://id.example"}}, "must start with https://"),
        ({"oidc": {**OIDC, "clientSecret": "${NOT_SET_ANYWHERE}"}}, "needs NOT_SET_ANYWHERE"),
        ({"oidc": {**OIDC, "groupClaim": "g"}}, 'Did you mean "groupsClaim"'),
        ({"trustedProxies": ["nginx"]}, "is not a network"),
    ],
)
def test_a_fault_is_named(refuse, auth, expected):
    message = str(refuse({"auth": auth}))
    assert (expected in message, "hunter2" in message) == (True, False)


def test_the_section_switches_sign_in_on_and_its_secret_may_come_from_dotenv(load):
    assert not load({}).auth.enabled
    config = load({"auth": {"oidc": {**OIDC, "clientSecret": "${OIDC_SECRET}"}}}, "OIDC_SECRET=hunter2")
    assert (config.auth.enabled, config.auth.oidc.client_secret) == (True, "hunter2")
    assert "hunter2" not in repr(config)


def test_a_mistyped_rule_does_not_pass_unnoticed(load, refuse):
    assert 'Did you mean "deny"' in str(refuse({"access": {"*": {"denny": ["*"]}}}))
    config = load(
        {
            "mcpServers": {"github": {"command": "x"}},
            "access": {"*": {"deny": ["githb__*", "git*__x", "*__x"]}},
        }
    )
    assert config.warnings == ("access.*: 'githb__*' matches no configured server. Did you mean 'github'?",)


@pytest.mark.parametrize("model", [AuthConfig, OidcConfig, GitHubConfig, Rule, AuditConfig])
def test_the_manual_has_every_key_with_its_real_default(model):
    manual = "".join(
        (Path(__file__).parents[3] / "docs" / page).read_text() for page in ("team.md", "audit.md")
    )
    for field in model.model_fields.values():
        assert re.search(f'[`"]{field.validation_alias}[`"]', manual)
        if isinstance(field.default, int) and model is not Rule:
            assert f"| `{field.validation_alias}` | `{json.dumps(field.default)}` |" in manual
