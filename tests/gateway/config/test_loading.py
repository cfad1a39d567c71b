import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import platformdirs
import pytest
from pydantic import create_model

from gateway.config import Config, ConfigError, expand_server, load_config, loading, validation, watched_files
from gateway.config.schema import Settings
from gateway.config.section import Section

USES_A = {"mcpServers": {"s": {"command": "x", "args": ["${A}"]}}}


@pytest.fixture
def scopes(tmp_path, monkeypatch):
    """The user, project and local files, none of which exists yet."""
    user, project = tmp_path / "user", tmp_path / "project"
    user.mkdir()
    project.mkdir()
    monkeypatch.setattr(platformdirs, "user_config_path", lambda *_, **__: user)
    monkeypatch.chdir(project)
    return user / "config.json", project / "toolbooth.json", project / "toolbooth.local.json"


def write(files, *contents):
    for file, content in zip(files, contents, strict=False):
        file.write_text(json.dumps(content))


def test_no_file_gives_an_empty_config(scopes):
    assert load_config(None) == Config()


def test_a_stronger_scope_replaces_a_server_whole(scopes):
    write(
        scopes,
        {"mcpServers": {"a": {"command": "user"}, "b": {"command": "user"}}},
        {"mcpServers": {"b": {"command": "project"}, "c": {"command": "project", "env": {"KEY": "k"}}}},
        {"mcpServers": {"c": {"command": "local", "disabled": True}}},
    )

    config = load_config(None)

    assert {name: s.command for name, s in config.servers.items()} == {
        "a": "user",
        "b": "project",
        "c": "local",
    }
    assert config.servers["c"].env == {}
    assert config.files == scopes


def test_settings_merge_by_key_even_back_to_the_default(scopes):
    write(
        scopes,
        {"toolSearch": {"maxResults": 9, "inlineBudget": 0}, "publicUrl": "http://localhost:1"},
        {"toolSearch": {"enabled": False}, "limits": {"maxConnections": 3}},
        {"toolSearch": {"maxResults": 5}, "limits": {"maxParkedCalls": 4}},
    )

    config = load_config(None)

    assert config.tool_search.model_dump(exclude_defaults=True) == {"enabled": False, "inline_budget": 0}
    assert config.limits.model_dump(exclude_defaults=True) == {"max_connections": 3, "max_parked_calls": 4}
    assert config.public_url == "http://localhost:1"


def test_a_named_file_is_the_only_one_read(scopes):
    write([scopes[0], Path("other.json")], USES_A, {})

    assert load_config(Path("other.json")) == Config(files=(Path.cwd() / "other.json",))


def test_problems_in_every_scope_are_listed(scopes):
    write(scopes, {"a": 1}, {"b": 1}, {"c": 1})

    with pytest.raises(ConfigError) as caught:
        load_config(None)

    assert {problem.file for problem in caught.value.problems} == set(scopes)


@pytest.mark.parametrize(("name", "cause"), [("absent.json", "no such file"), (".", "cannot be read")])
def test_a_named_file_must_be_readable(tmp_path, name, cause):
    with pytest.raises(ConfigError, match=cause):
        load_config(tmp_path / name)


def test_a_scope_that_is_a_broken_link_is_not_skipped(scopes):
    scopes[2].symlink_to("gone.json")

    with pytest.raises(ConfigError, match="no such file"):
        load_config(None)


def test_watched_files_include_missing_ones_and_the_targets_of_links(scopes, tmp_path):
    user, project, _ = scopes
    assert sorted(watched_files(None)) == sorted([*scopes, user.with_name(".env"), project.with_name(".env")])

    Path("link.json").symlink_to(tmp_path / "real.json")
    expected = [project.with_name("link.json"), project.with_name(".env"), tmp_path / "real.json"]
    assert watched_files(Path("link.json")) == expected


def test_a_model_is_a_folder_only_if_one_lies_beside_the_file(load, tmp_path):
    def model(name):
        return load({"toolSearch": {"model": name}}).tool_search.model

    (tmp_path / "models" / "mine").mkdir(parents=True)
    (tmp_path / "keyword").mkdir()

    assert model("./models/mine") == str(tmp_path / "models" / "mine")
    assert model("models/other") == "models/other"
    assert model("keyword") == "keyword"


def test_each_server_uses_the_env_file_and_folder_of_its_own_scope(scopes):
    for file in scopes[:2]:
        write([file], {"mcpServers": {file.parent.name: {"command": "${WHO}", "cwd": "tools"}}})
        file.with_name(".env").write_text(f"WHO={file.parent.name}")

    servers = load_config(None).servers

    for file in scopes[:2]:
        expanded = expand_server(servers[file.parent.name], {})
        assert (expanded.command, expanded.cwd) == (file.parent.name, str(file.parent / "tools"))
    assert expand_server(servers["user"], {"WHO": "real"}).command == "real"
    assert "WHO" not in os.environ


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_an_env_file_reads_the_same_however_it_was_saved(load, encoding):
    config = load(USES_A, '# note\r\n\r\nexport A = "café\r\n#2" # why\r\n'.encode(encoding))

    assert expand_server(config.servers["s"], {}).args == ("café\n#2",)
    assert config.warnings == ()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("TOOLBOOTH_SECRET_KEY=hunter2", "real environment only"),
        ("A=\u201chunter2\u201d", "curly quotes"),
        ('A="C:\\temp\\hunter2"', "single quotes"),
        ("A=${B}/hunter2", "taken as written"),
    ],
)
def test_a_doubtful_line_in_an_env_file_draws_a_warning(load, line, expected):
    (warning,) = load(USES_A, f"OTHER_PROGRAM=${{B}}\n\n{line}\n").warnings

    assert ".env, line 3" in warning
    assert expected in warning
    assert "hunter2" not in warning


def test_the_later_of_two_values_wins_with_a_warning(load):
    config = load(USES_A, "A=1\nA=2")

    assert expand_server(config.servers["s"], {}).args == ("2",)
    assert "line 2: A: is also set on line 1" in config.warnings[0]


def test_a_broken_env_line_is_an_error_that_does_not_quote_it(refuse):
    message = str(refuse(USES_A, 'B=1\n\nA="hunter2\n'))

    assert ".env, line 3: is not NAME=value" in message
    assert "hunter2" not in message


@pytest.mark.parametrize("content", [b"source ./more.sh\n", b"CITY=Z\xfcrich\n"])
def test_another_programs_env_file_does_not_stop_a_configuration_without_variables(load, content):
    assert list(load('{"mcpServers": {"s": {"command": "x"}}}', content).servers) == ["s"]


def test_a_virtual_environment_named_env_is_not_an_env_file(load, tmp_path):
    (tmp_path / ".env").mkdir()

    assert list(load(USES_A).servers) == ["s"]


class Step(Section):
    run: str = ""


class Stages(Section):
    before: Annotated[Step, "a note"] | None = None
    after: tuple[Step, ...] = ()
    by_server: Mapping[str, Step] = {}


@pytest.fixture
def schema_with_stages(monkeypatch):
    """Adds a section to the schema, and to nothing else."""
    settings = create_model("Settings", __base__=Settings, stages=(Stages | None, None))
    monkeypatch.setattr(validation, "Settings", settings)
    monkeypatch.setattr(loading, "Settings", settings)
    monkeypatch.setattr(loading, "Config", create_model("Config", __base__=(settings, Config)))


@pytest.mark.usefixtures("schema_with_stages")
def test_a_section_that_only_the_schema_names_is_merged(scopes):
    write(scopes, {"stages": {"before": {"run": "user"}}}, {"stages": {"after": [{"run": "project"}]}}, {})

    assert load_config(None).stages == Stages(before=Step(run="user"), after=(Step(run="project"),))


@pytest.mark.usefixtures("schema_with_stages")
def test_a_section_that_only_the_schema_names_has_its_keys_checked(refuse):
    typo = {"rnu": "x"}
    error = refuse({"stages": {"befor": {}, "before": typo, "after": [typo], "byServer": {"s": typo}}})

    assert [problem.keys[1:] for problem in error.problems] == [
        ("befor",),
        ("before", "rnu"),
        ("after", 0, "rnu"),
        ("byServer", "s", "rnu"),
    ]


def test_auth_and_access_are_replaced_whole_and_a_blank_address_states_nothing(scopes):
    write(
        scopes,
        {"auth": {"refreshGrace": 1}, "access": {"a": {}}, "publicUrl": "http://localhost:1"},
        {"auth": {"advertiseIss": False}, "access": {"b": {}}, "publicUrl": " "},
    )

    config = load_config(None)

    assert config.auth.model_dump(exclude_defaults=True) == {"advertise_iss": False}
    assert (list(config.access), config.public_url) == (["b"], "http://localhost:1")
