from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.config import ConfigError, Limits, ServerConfig, ToolSearchConfig
from gateway.config.jsonc import parse
from gateway.config.schema import Settings
from gateway.config.section import Origin
from gateway.config.source import Source
from gateway.config.validation import validate
from tests.gateway.config.test_schema import SAMPLES, URL


def launched(**keys):
    return {"mcpServers": {"s": {"command": "x", **keys}}}


def remote(**keys):
    return {"mcpServers": {"s": {"url": URL, **keys}}}


def test_every_bad_server_is_reported_in_one_pass(refuse, tmp_path):
    error = refuse((SAMPLES / "two-good-three-bad.json").read_bytes())

    assert str(error).replace(f"  {tmp_path / 'toolbooth.json'}, ", "").splitlines() == [
        "The configuration has 4 problems:",
        'line 4: mcpServers.typo.comand: unknown key. Did you mean "command"?',
        'line 4: mcpServers.typo: has neither "command" nor "url". Add the one that reaches the server.',
        'line 5: mcpServers.both.url: a server has either "command" or "url", not both. Remove one.',
        "line 7: mcpServers.noscheme.url: must start with https://, http://, wss:// or ws://.",
    ]


def test_faults_of_syntax_keys_values_and_the_env_file_come_together(refuse):
    text = """{"mcpServers": {
      "a": {"command": "${X}"},
      "a": {"command": "y"}
      "b": {
        "timeout": "soon",
        "denytools": []}}}"""

    error = refuse(text, "\nnot a variable")

    lines = [(problem.file.name, problem.line) for problem in error.problems]
    assert lines == [(".env", 2), *(("toolbooth.json", line) for line in (3, 3, 4, 5, 6))]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (["hunter2"], "the file must hold one object"),
        ({"mcpServers": ["hunter2"]}, "mcpServers: must be an object"),
        ({"mcpServers": {"s": "hunter2"}}, "mcpServers.s: must be an object"),
        ({"mcpServers": {"s": None}}, "mcpServers.s: must be an object"),
        ({"mcpServers": {"": {"command": "x"}}}, "needs a name"),
        ({"mcpservers": {}}, 'Did you mean "mcpServers"?'),
        ({"context_servers": {}}, 'Did you mean "mcpServers"?'),
        ({"mcpServers": {}, "wiki": {"url": "hunter2"}}, 'belongs inside "mcpServers"'),
        ({"files": []}, "files: unknown key"),
        ({"auth": {"enable": "hunter2"}}, 'auth.enable: unknown key. Did you mean "enabled"?'),
        ({"access": {"*": {"deny": ["hunter2"]}}}, "must name a server and a tool"),
        ({"allowedOrigins": ["*"]}, "cannot have a wildcard"),
        ({"allowedOrigins": ["null"]}, "must be a scheme, a host"),
        ({"allowedOrigins": ["https://chat.example.com/app"]}, "must be a scheme, a host"),
        ({"publicUrl": "ws://localhost"}, "publicUrl: must start with https:// or http://"),
        ({"publicUrl": "http://me:hunter2@localhost"}, "publicUrl: must be a plain address"),
        ({"toolSearch": {"maxResult": 3}}, 'Did you mean "maxResults"?'),
        ({"toolSearch": {"maxResults": 51}}, "toolSearch.maxResults: must be at most 50"),
        ({"toolSearch": {"inlineBudget": -1}}, "must be at least 0"),
        ({"toolSearch": {"maxNameLength": 31}}, "must be at least 32"),
        ({"toolSearch": {"maxDescriptionLength": 999}}, "must be at least 1000"),
        ({"limits": {"maxConnections": 0}}, "limits.maxConnections: must be at least 1"),
        ('{"limits": {"idleTimeout": 1e999999999}}', "out of range"),
        (launched(deny_tools=["a"]), 'Did you mean "denyTools"?'),
        (launched(blockedTools=["a"]), 'Did you mean "denyTools"?'),
        (launched(enabled="hunter2"), '"disabled": true'),
        (launched(zzz="hunter2"), "use one of: preset, command, spec, url"),
        (launched(command=["hunter2"]), "s.command: must be text"),
        (launched(command="C:\tools\node.exe"), "double each backslash"),
        (launched(args=["ok", "--dir=C:\temp"]), "s.args[1]: is a path"),
        (launched(args=["hunter2\0"]), "NUL"),
        (launched(args="hunter2"), "s.args: must be a list"),
        (launched(denyTools="a, b"), "s.denyTools: must be a list"),
        (launched(env={"A": {"B": "hunter2"}}), "s.env.A: must be text"),
        (launched(env={"TOKEN=hunter2": ""}), 's.env."TOKEN=...": is not a variable name'),
        (launched(disabled="hunter2"), "must be true or false"),
        (launched(alwaysLoad="hunter2"), "true, false or a list of patterns"),
        (launched(isolation="hunter2"), "'user' or 'shared'"),
        (launched(timeout=True), "whole number"),
        (launched(timeout=1.5), "whole number"),
        (launched(timeout="30s"), "no unit"),
        (launched(type="hunter2"), "s.type: is not a known transport"),
        (launched(type="http"), 's.type: needs a "url"'),
        (remote(type="stdio"), 's.type: needs a "command"'),
        (remote(type="ws"), "does not fit an HTTP URL"),
        (remote(type="sse", url="wss://example.com"), "does not fit a WebSocket URL"),
        (remote(url="https://me:hunter2/mcp"), "no valid host and port"),
        (remote(url="https://[hunter2]/mcp"), "no valid host and port"),
        (remote(url="https://example.com/a hunter2"), "has a space"),
        (remote(headers={"Authorization: Bearer hunter2": ""}), "is not a header name"),
        (remote(headers={"A": "hunter2\r\nB: b"}), "s.headers.A: has a line break"),
        (remote(headers={"Key": "hunter2", "key": ""}), "the same header"),
    ],
)
def test_one_fault_gives_one_problem_and_quotes_no_value(refuse, content, expected):
    error = refuse(content)

    assert len(error.problems) == 1
    assert expected in str(error)
    assert "hunter2" not in str(error) + repr(error)


def test_harmless_keys_of_other_clients_pass_silently(load):
    config = load({"$schema": "x", **launched(autoApprove=["a"], alwaysAllow=["a"], trust=True, headers={})})

    assert config.warnings == ()
    assert config.servers["s"].model_dump() == ServerConfig(command="x").model_dump()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (remote(oauth={"callbackPort": 8080}), "line 6: mcpServers.s.oauth.callbackPort: has no effect"),
        (remote(headersHelper="hunter2"), "s.headersHelper: the gateway does not run it"),
        (remote(env={"TOKEN": "hunter2"}), "s.env: has no effect"),
        (launched(headers={"A": "hunter2"}), "s.headers: has no effect"),
        (launched(timeout=60), "s.timeout: is in milliseconds"),
        (launched(keepAliveTimeout=55), "s.keepAliveTimeout: is in milliseconds"),
        (remote(headers={"A": "Bearer $TOKEN"}), "s.headers: has a $NAME"),
        (remote(headers={"A": "Bearer\u00a0hunter2"}), "s.headers: has a no-break space"),
        (launched(env={"A": "\u201chunter2\u201d"}), "curly quotes"),
        (launched(allowTools=[]), "hides every tool"),
    ],
)
def test_a_setting_that_will_not_do_what_was_meant_draws_a_warning(load, content, expected):
    (warning,) = load(content).warnings

    assert expected in warning
    assert "hunter2" not in warning


PLACES = [
    template.replace("KEY", field.validation_alias)
    for model, template in [
        (Settings, '{"KEY": VALUE}'),
        (Limits, '{"limits": {"KEY": VALUE}}'),
        (ToolSearchConfig, '{"toolSearch": {"KEY": VALUE}}'),
        (ServerConfig, '{"mcpServers": {"s": {"command": "x", "KEY": VALUE}}}'),
    ]
    for field in model.model_fields.values()
]


@given(
    st.sampled_from(['"hunter2"', '"sNaN"', "-1e400", "true", "null", "[]", "{}"]),
    st.sampled_from(["%s", "[%s]", '{"a": %s}', '{"a": [%s]}']),
)
def test_any_value_under_any_key_is_accepted_or_explained_in_our_words(value, wrapper):
    for place in PLACES:
        try:
            validate(parse(Source(Path("test.json"), place.replace("VALUE", wrapper % value))), Origin())
        except ConfigError as error:
            message = str(error)
        else:
            continue
        assert "hunter2" not in message
        assert "Input should" not in message


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": "x", "args": ["${person:name}"], "isolation": "shared"}, 'needs "isolation": "user"'),
        ({"preset": "playwright", "env": {"A": "${person:dir}/a"}, "isolation": "shared"}, '"isolation"'),
        ({"command": "x", "cwd": "${person:folder}"}, "Write ${person:name} or ${person:dir}"),
        ({"command": "${person:dir}/run"}, 'outside "args"'),
        ({"url": "https://example.com/${person:name}"}, 'outside "args"'),
        ({"url": "https://example.com", "headers": {"A": "${person:dir}"}}, "a folder on this machine"),
    ],
)
def test_a_misplaced_variable_of_the_person_is_refused(refuse, entry, said):
    assert said in str(refuse({"mcpServers": {"s": entry}}))
