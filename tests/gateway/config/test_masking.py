import json

import pytest

from gateway.config.masking import literal_credentials, masked

TOKEN = "ghp_16C7e42F292c6912E7710c838347Ae178B4a"


@pytest.mark.parametrize(
    "keys",
    [
        {"headers": {"Authorization": "Bearer SECRET"}},
        {"headers": {"X-Custom": "Token SECRET"}},
        {"headers": {"Cookie": "a=SECRET; b=c"}},
        {"env": {"API_KEY": "SECRET"}},
        {"env": {"API_KEY": "${KEY:-SECRET}"}},
        {"env": {"DATABASE": "postgres://me:SECRET@db/shop"}},
        {"args": ["mysql://me:SECRET/#?@db/shop"]},
        {"env": {"SETTINGS": '{"token": "SECRET"}'}},
        {"url": "https://example.com/mcp?a=b&api_key=SECRET"},
        {"args": ["--url=https://example.com/mcp?key=SECRET"]},
        {"command": "server --token=SECRET"},
        {"args": ["--password", "SECRET"]},
        {"args": ["-e", "TOKEN=SECRET"]},
        {"args": ["--header", "Authorization: Bearer SECRET"]},
        {"oauth": {"clientSecret": "SECRET"}},
        {"oauth": {"tokenParams": {"password": "SECRET"}}},
    ],
    ids=str,
)
@pytest.mark.parametrize("secret", ["pw1", "hunter2$x"])
def test_a_credential_is_hidden_however_short(keys, secret):
    keys = json.loads(json.dumps(keys).replace("SECRET", secret))
    assert secret[:3] not in str(masked(keys))
    assert len(literal_credentials(keys)) == 1


def test_a_secret_is_hidden_by_its_shape_or_for_being_long():
    keys = {"url": f"https://example.com/s/{TOKEN}/mcp", "args": [TOKEN], "env": {"X": "correct-horse"}}
    assert masked(keys) == {"url": "https://example.com/s/***/mcp", "args": ["***"], "env": {"X": "***"}}
    assert literal_credentials(keys) == ["url", "args"]


def test_a_uuid_is_hidden_but_draws_no_warning():
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    keys = {"url": f"https://example.com/{uuid}/sse", "args": ["--profile", uuid]}
    assert masked(keys) == {"url": "https://example.com/***/sse", "args": ["--profile", "***"]}
    assert literal_credentials(keys) == []


def test_variables_and_everyday_values_are_shown():
    keys = {
        "url": "${BASE:-https://example.com}/mcp?token=${TOKEN}",
        "args": ["-y", "@acme/auth-server@1.2", "--token", "${env:T}", "postgres://me:${PW}@db/shop"],
        "command": "x http://a:80/@me http://a:${PORT}/@me http://[::1]/@me",
        "env": {"PORT": "8080", "USE_AUTH": "true", "FILE": "/srv/notes/graph.jsonl", "KEY": "${KEY:-}"},
        "headers": {"Authorization": "Bearer ${user:T}", "X-Key": "${input:a-b}", "X-Token": "$TOKEN"},
    }
    assert masked(keys) == keys


@pytest.mark.parametrize(
    "setting",
    [
        *(
            "MIN_TOKENS=500",
            "MAX_OUTPUT_TOKENS=128000",
            "SUMMARY_TOKENS=500",
            "TOKEN_LIMIT=8k",
            "maxTokens=9",
        ),
        *("TOKENIZER=cl100k", "TOKEN_TTL=3600", "AUTH=none", "USE_AUTH=yes", "JIRA_PROJECT_KEY=OPS"),
        *("AUTH_URL=https://id.example.com/start", "SECRET_NAME=prod", "PASSWORD_MIN_LENGTH=12"),
        *("GOOGLE_APPLICATION_CREDENTIALS=/etc/google.json", "SSH_KEY=~/.ssh/id", "TOKEN=/run/secrets/token"),
    ],
)
def test_a_setting_with_a_credentials_word_in_its_name_draws_no_warning(setting):
    name, value = setting.split("=")
    flag = f"--{name.replace('_', '-')}"
    assert (
        literal_credentials({"env": {name: value}, "args": [flag, value, f"{flag}={value}", setting]}) == []
    )


@pytest.mark.parametrize(
    "setting",
    [
        *("DB_PASSWORD=123456", "ADMIN_TOKENS=abc,def", "MAX_TOKEN=abc", "TOKENIZER_API_KEY=abc"),
        *(
            "WORKSPACE_KEY=abc",
            "AUTH_URL=https://me:pw1234@example.com",
            f"PROJECT_KEY={TOKEN}",
            "KEY=/Ab3/x9",
        ),
    ],
)
def test_a_credential_that_resembles_a_setting_still_does(setting):
    name, value = setting.split("=")
    assert literal_credentials({"env": {name: value}, "args": [f"--{name}", value]}) == [
        f"env.{name}",
        "args",
    ]


def test_a_number_of_tokens_is_shown():
    keys = {"url": "https://example.com/?max_tokens=500", "env": {"MIN_TOKENS": "500"}}
    assert masked(keys) == keys
