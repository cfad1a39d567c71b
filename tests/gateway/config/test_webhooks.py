import pytest

from gateway.config.webhooks import key_in

URL = "https://hooks.example.com/T0/hush"


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"alerts": {"url": "${NOT_SET_ANYWHERE}"}}, "needs NOT_SET_ANYWHERE"),
        ({"alerts": {"url": URL, "secret": "short"}}, "at least 16 bytes"),
        ({"hooks": [{"url": "hooks.example.com/hush"}]}, "must start with https://"),
        ({"hooks": [{"url": URL, "on": []}]}, "would never be asked"),
        ({"hooks": [{"url": URL, "tools": ["crm"]}]}, "must name a server and a tool"),
        ({"hooks": [{"url": URL, "onFailure": "ignore"}]}, "'refuse' or 'allow'"),
        ({"hooks": [{"url": URL, "onfailure": "allow"}]}, 'Did you mean "onFailure"?'),
    ],
)
def test_a_fault_is_named_without_the_address(refuse, settings, says):
    error = str(refuse(settings))
    assert (says in error, "hush" in error) == (True, False), error


def test_the_address_and_the_secret_can_come_from_the_env_file(load):
    config = load({"alerts": {"url": "${U}", "secret": "${S}"}}, f"U={URL}\nS=whsec_{'YWJj' * 8}")
    assert (config.alerts.url, key_in(config.alerts.secret)) == (URL, b"abc" * 8)
    assert "hush" not in repr(config)


def test_a_hook_that_matches_no_server_is_warned_of_on_loading(load):
    config = load(
        {"mcpServers": {"my.crm": {"command": "x"}}, "hooks": [{"url": URL, "tools": ["my_crm__*"]}]}
    )
    assert config.warnings == ("hooks: 'my_crm__*' matches no configured server. Did you mean 'my.crm'?",)
