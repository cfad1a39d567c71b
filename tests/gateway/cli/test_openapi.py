"""`add --openapi`, and what `check` and `import` make of an OpenAPI document."""

import asyncio
import json
import socket
from pathlib import Path

import pytest

from tests.support.rest import document, operation, ref, rest  # noqa: F401

URL = "http://127.0.0.1:1/v2"


@pytest.fixture
def spec(cli):
    paths = {"/a": {"get": operation("a"), "post": operation("b", body=ref("Gone"))}}
    (file := Path("api.json")).write_text(json.dumps(document(paths)))
    return file


def test_add_saves_an_entry_and_check_names_what_is_left_out(cli, spec):
    cli("add", "api", "--openapi", spec, URL, "-H", "X-Key: ${KEY:-1}")
    saved = {"type": "openapi", "url": URL, "spec": "api.json", "headers": {"X-Key": "${KEY:-1}"}}
    assert cli.saved() == {"api": saved}
    assert cli.json("list")[0]["type"] == "openapi"
    said = cli("check").stdout
    assert "1 tool (openapi, http://127.0.0.1:1)" in said
    assert "The API cannot be reached now" in said
    assert "POST /v2/a was left out: it refers to '#/components/schemas/Gone'" in said


def test_check_sends_the_api_nothing(cli, spec):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        cli("add", "api", "--openapi", spec, f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert "cannot be reached" not in cli("check").stdout
        with listener.accept()[0] as accepted:
            assert accepted.recv(1) == b""


def test_check_reads_the_document_before_anybody_has_connected(cli, spec):
    cli("add", "api", "--openapi", spec, URL, "-H", "X-Key: ${user:KEY}")
    [verdict] = cli.json("check")["servers"]
    assert (verdict["state"], len(verdict["left_out"])) == ("unconnected", 1)
    spec.write_text('{"swagger": "2.0"}')
    assert "Its document is Swagger 2.0; convert it" in cli("check", status=1).stdout


def test_a_file_is_still_found_from_a_config_in_another_folder(cli, spec):
    cli("add", "api", "--openapi", spec, "--scope", "user")
    assert cli.saved("user")["api"] == {"type": "openapi", "spec": str(spec.absolute())}
    assert 'names no server with a host; set "url"' in cli("check", status=1).stdout


async def test_check_notices_a_document_that_was_added_as_an_mcp_server(cli, rest):  # noqa: F811
    cli("add", "api", f"{rest.url}/openapi.json")
    assert "--openapi" in (await asyncio.to_thread(cli, "check", status=1)).stdout


def test_a_key_in_the_documents_url_is_not_shown(cli):
    added = cli("add", "api", "--openapi", f"{URL}/openapi.json?token=hush-hush-1")
    assert "hush" not in added.output + cli("get", "api").output + cli("list").output


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--openapi", "gone.json"], "names no file"),
        (["--openapi", "ftp://127.0.0.1/api.json"], "must start with https://"),
        (["--openapi", "api.json", "ws://127.0.0.1:1"], "must start with https://"),
        (["--openapi", "api.json", "--transport", "sse"], 'Use "openapi"'),
        (["--openapi", "api.json", "-H", "X-Key: ${user:KEY}"], 'needs a "url"'),
        (["--openapi", "api.json", "-e", "A=b"], "has no effect"),
        (["--transport", "openapi", URL], 'needs a "spec"'),
    ],
)
def test_add_says_what_is_wrong(cli, spec, arguments, said):
    assert said in cli("add", "api", *arguments, status=2).output


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(document({}, servers=[{"url": URL}])),
        "openapi: 3.1.0\npaths: {}",
        "swagger: '2.0'\ninfo: {}",
    ],
)
def test_import_recognises_a_document(cli, text):
    Path("api.yaml").write_text(text)
    assert "toolbooth add NAME --openapi api.yaml" in cli("import", "api.yaml", status=2).output


def test_import_of_a_url_points_to_add(cli):
    assert "toolbooth add NAME --openapi URL" in cli("import", f"{URL}/openapi.json", status=2).output


def test_import_takes_a_server_of_this_type(cli):
    servers = {"openapi": {"type": "openapi", "spec": f"{URL}/openapi.json"}}
    cli("import", "-", input=json.dumps({"mcpServers": servers}))
    assert cli.saved() == servers
    assert (
        "its spec is relative" in cli("import", "-", input='{"mcpServers": {"a": {"spec": "a.yaml"}}}').output
    )
