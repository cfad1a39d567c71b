from pathlib import Path

import pytest
from pydantic import ValidationError

from gateway.config import Config, Limits, ServerConfig, ToolSearchConfig, load_config

SAMPLES = Path(__file__).with_name("samples")
URL = "https://wiki.example.com/mcp"


def test_a_claude_code_file_works_unchanged():
    config = load_config(SAMPLES / "claude-code.mcp.json")

    assert config.warnings == ()
    assert [server.transport for server in config.servers.values()] == ["http", "http", "sse", "stdio"]
    assert config.servers["tickets"].model_dump(exclude_defaults=True) == {
        "transport": "http",
        "url": "${TICKETS_BASE:-https://tickets.example.com}/mcp",
        "headers": {"Authorization": "Bearer ${TICKETS_TOKEN}"},
        "timeout": 120_000,
        "always_load": True,
    }


def test_awkward_names_and_values_read_as_they_were_meant():
    servers = load_config(SAMPLES / "awkward-names-and-values.json").servers

    menu = servers["Café Menü"]
    assert menu.args == ("--port", "8080")
    assert menu.env == {"RETRIES": "3", "RATIO": "0.5", "DEBUG": "true", "EMPTY": "", "PRICE": "5$"}
    assert (servers["team.wiki"].transport, servers["team.wiki"].url) == ("http", URL)
    assert servers["議事録"].disabled is False


@pytest.mark.parametrize(
    ("entry", "transport"),
    [
        ({"command": "x"}, "stdio"),
        ({"command": "x", "url": "", "type": "STDIO"}, "stdio"),
        ({"url": URL}, "auto"),
        ({"url": "${URL}"}, "auto"),
        ({"url": "WSS://example.com"}, "ws"),
        ({"url": "ws://${HOST}/mcp"}, "ws"),
        ({"url": "ws://example.com", "type": "WebSocket"}, "ws"),
        ({"url": URL, "type": "streamableHttp"}, "http"),
        ({"url": URL, "type": "Streamable HTTP"}, "http"),
        ({"url": URL, "type": "SSE"}, "sse"),
    ],
)
def test_the_transport(load_server, entry, transport):
    assert load_server(entry).transport == transport


def test_numbers_are_passed_on_as_written(load):
    config = load('{"mcpServers": {"s": {"command": "x", "args": [3.10, 12345678901234567890, false]}}}')

    assert config.servers["s"].args == ("3.10", "12345678901234567890", "false")


@pytest.mark.parametrize("written", ["60000", "6e4", "60000.0", '" 60000 "'])
def test_a_whole_number_in_any_notation(load, written):
    assert load(f'{{"limits": {{"idleTimeout": {written}}}}}').limits.idle_timeout == 60_000


@pytest.mark.parametrize(("written", "read"), [("true", True), (False, False), (["get_*"], ("get_*",))])
def test_always_load_is_a_switch_or_patterns(load_server, written, read):
    assert load_server({"command": "x", "alwaysLoad": written}).always_load == read


def test_null_means_not_set(load_server):
    server = load_server({"command": "x", "url": None, "args": None, "env": {"A": None, "B": ""}})

    assert (server.args, server.env) == ((), {"B": ""})


@pytest.mark.parametrize("text", ["", " \n", "// nothing yet", '{"mcpServers": null}'])
def test_an_empty_file_gives_the_defaults(load, text):
    assert load(text).model_dump(exclude={"files"}) == Config().model_dump(exclude={"files"})


def test_the_public_url_loses_its_trailing_slash(load):
    assert load({"publicUrl": "http://localhost:8765/gateway/"}).public_url == "http://localhost:8765/gateway"


def test_models_are_built_by_attribute_name_and_frozen():
    server = ServerConfig(transport="sse", url=URL, deny_tools=["a*"], startup_timeout=5)
    config = Config(
        servers={"s": server}, tool_search=ToolSearchConfig(max_results=9), limits=Limits(max_connections=2)
    )

    assert config.servers["s"].deny_tools == ("a*",)
    assert ServerConfig(command="x").transport == "stdio"
    with pytest.raises(ValidationError, match="frozen"):
        server.disabled = True


def test_no_value_shows_in_a_repr(load):
    launched = {"command": "hunter2", "args": ["hunter2", "${A}"], "env": {"A": "hunter2"}}
    remote = {"url": "https://example.com/hunter2", "headers": {"A": "hunter2"}}
    config = load({"mcpServers": {"a": launched, "b": remote}}, "A=hunter2")

    assert "hunter2" not in f"{config!r} {config} {config.servers['a'].origin}"


def test_allowed_origins_are_kept_as_a_browser_sends_them(load):
    written = ["HTTPS://Chat.Example.com:443/", "http://wiki.example:8080", "app://obsidian.md"]

    origins = load({"allowedOrigins": written}).allowed_origins

    assert origins == ("https://chat.example.com", "http://wiki.example:8080", "app://obsidian.md")
