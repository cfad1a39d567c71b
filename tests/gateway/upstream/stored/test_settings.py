"""What the console takes as a server's settings, and which of them it hides."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.config import Config, expand_server
from gateway.upstream.stored.entries import REMOTE_PRESETS, check_name, entry_of, merged
from gateway.upstream.stored.settings import MASK, Invalid, Settings, with_saved_secrets

URL = "https://mcp.example.com/mcp"
APP = {"sign_in": "oauth", "issuer": "https://id.example.com", "client_id": "app", "client_secret": "hush"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": "npx -y some-server"}, "must start with https://"),
        ({"url": "file:///etc/hosts"}, "must start with https://"),
        ({"url": "", "command": "sh"}, "added in a file"),
        ({"url": "https://ann:hush@example.com/"}, "user name or password"),
        ({"url": URL + "?k=${KEY}"}, "takes no"),
        ({"sign_in": "token", "token": "${env:KEY:-x}"}, "takes no"),
        ({"headers": "X-A: ${userHome}"}, "takes no"),
        ({"headers": "X-A: ${person:name}"}, "takes no"),
        ({**APP, "client_secret": "${KEY}"}, "takes no"),
        ({"preset": "postgres"}, "Add any other in a file"),
        ({"preset": "playwright"}, "Add any other in a file"),
        ({"preset": "github", "sign_in": "oauth"}, "app of your own"),
        ({"transport": "stdio"}, "from their lists"),
        ({"headers": "Host: internal"}, "sets the header host itself"),
        ({"sign_in": "token", "token": "hush", "header": "X-Key:"}, "like X-Api-Key"),
        ({"url": "wss://example.com", "transport": "sse"}, "at Find out"),
        ({"headers": "hush"}, "Name: value"),
        ({"headers": "authorization: a", "sign_in": "token", "token": "hush"}, "given twice"),
        ({"sign_in": "token", "token": "hush\nX-B: c"}, "line break"),
        ({"sign_in": "token"}, "Enter the token"),
        ({**APP, "issuer": ""}, "the issuer that may receive it"),
        ({**APP, "issuer": "http://id.example.com"}, "The issuer must start with https"),
        ({"description": "a\0b"}, "control character"),
    ],
)
def test_a_refusal_names_the_cause_and_quotes_no_secret(fields, cause):
    with pytest.raises(Invalid, match=cause) as refusal:
        entry_of(Settings.of({"url": URL, **fields}))
    assert "hush" not in str(refusal.value)


TEXTS = st.lists(st.sampled_from(["$", "{", "}", "KEY", "env:", "%", "~", " ", "\n", ":", "/", "?"])).map(
    "".join
)


@given(st.sampled_from(["", *REMOTE_PRESETS]), st.sampled_from(["token", "personal", "oauth"]), TEXTS, TEXTS)
def test_nothing_that_is_taken_reads_the_environment(preset, sign_in, path, text):
    fields = {**APP, "sign_in": sign_in, "token": text, "client_secret": text, "headers": f"X-A: a{text}"}
    settings = Settings.of({**fields, "preset": preset, "url": URL + path, "bareVariables": "true"})
    assert Settings.of({**vars(settings.masked()), **settings.secrets()}) == settings
    try:
        entry = entry_of(settings)
    except Invalid:
        return
    with_key, without = expand_server(entry, {"KEY": "leaked"}), expand_server(entry, {})
    assert (with_key, with_key.command, with_key.url) == (without, None, settings.url)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("/mcp/my-org", "/mcp/my-org"),
        ("/0b9f6c1e-4a57-4d0e-9d55-7c1f2a3b4c5d/mcp", f"/{MASK}/mcp"),
        ("/mcp?key=abc&x=1&bare", f"/mcp?key={MASK}&x={MASK}&{MASK}"),
    ],
)
def test_the_parts_of_a_url_that_can_be_a_key_are_masked(url, shown):
    assert Settings(f"https://example.com{url}").masked().url == f"https://example.com{shown}"


@pytest.mark.parametrize("fields", [{"sign_in": "token", "token": "hush"}, {"headers": "X-A: hush"}, APP])
def test_a_saved_secret_is_kept_only_at_its_address(fields):
    saved = Settings.of({"url": URL + "?key=hush", **fields})
    form = replace(saved.masked(), token="", client_secret="", description="new")
    assert with_saved_secrets(form, saved) == replace(saved, description="new")
    for url in (URL, "https://other.example.com/mcp", f"https://other.example.com/mcp?key={MASK}"):
        with pytest.raises(Invalid, match="never sent to a new address"):
            with_saved_secrets(replace(form, url=url), saved)


def test_a_client_secret_does_not_follow_a_changed_issuer():
    saved = Settings.of({"url": URL, **APP})
    with pytest.raises(Invalid, match="the client secret again"):
        with_saved_secrets(replace(saved, client_secret="", issuer="https://other.example.com"), saved)


@pytest.mark.parametrize("name", ["", "a/b", "a__b", "a_", "-a", "x" * 33, "Wiki", "my_notes", "dashboard"])
def test_a_name_is_plain_and_renames_no_other_server(name):
    with pytest.raises(Invalid):
        check_name(name, ["wiki", "my notes"])


def test_a_rule_for_a_stored_server_is_no_mistake():
    warnings = tuple(f"access.*: '{name}__*' matches no configured server." for name in ("crm", "zzz"))
    config = Config(access={"*": {"allow": ["crm__*", "zzz__*"]}}, warnings=warnings)
    assert merged(config, {"crm": entry_of(Settings(URL))}).warnings == warnings[1:]
