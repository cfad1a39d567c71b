import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from aiohttp import web

from adapters.openapi import fetching, sources
from adapters.openapi.operations import MAX_DOCUMENT_BYTES
from adapters.openapi.sources import ApiSources, SourceSettings
from adapters.protocol.errors import UpstreamError
from tests.support.guarded import post_form, visit  # noqa: F401
from tests.support.harness import until
from tests.support.rest import Rest, document, operation


def with_tools(*names, **more):
    return document({f"/{name}": {"get": operation(name, description="x" * 1000)} for name in names}, **more)


@pytest.fixture(autouse=True)
def frequent_looks(monkeypatch):
    monkeypatch.setattr(fetching, "FILE_SECONDS", 0.02)
    monkeypatch.setattr(fetching, "URL_SECONDS", 0.02)


@pytest.fixture
def readings(monkeypatch):
    """The versions that a reading process was started for."""
    versions, read_api = [], sources.read_api

    def counted(data, site, version):
        versions.append(version)
        return read_api(data, site, version)

    monkeypatch.setattr(sources, "read_api", counted)
    return versions


@pytest.fixture
def load(cleanup):
    cleanup.push_async_callback((all_sources := ApiSources()).close)
    return lambda spec, url=None, **headers: all_sources.get(
        SourceSettings.of(str(spec), url, headers, headers)
    ).load()


async def loaded(load, *arguments):
    async def attempt():
        with suppress(UpstreamError):
            return await load(*arguments)

    return await until(attempt)


async def lists(client, *names):
    async def is_listed():
        return (await client.tools()).keys() == {f"s__{name}" for name in names}

    await until(is_listed)


async def test_everybody_shares_one_reading_of_a_long_list(gateway, entry, rest, readings):
    names = [f"tool{number}" for number in range(600)]
    gw = await gateway({"s": entry(with_tools(*names), headers={"X-User": "${person:name}"})}, team=True)
    clients = [await gw.client(path="/mcp/full", user=f"person{number}") for number in range(5)]
    await asyncio.gather(*(client.value("s__tool599") for client in clients))
    await lists(clients[0], *names)
    assert len({each.headers["x-user"] for each in rest.seen}) == 5
    assert len(readings) == 1


async def test_a_file_is_read_again_when_it_changes_and_a_bad_one_changes_nothing(
    gateway, entry, rest, caplog
):
    settings = entry(with_tools("a", servers=[{"url": rest.url}]), url=None)
    client = await (await gateway({"s": settings})).client(path="/mcp/full")
    entry(with_tools("b", servers=[{"url": f"{rest.url}/v2"}]))
    await lists(client, "b")
    Path(settings["spec"]).write_text('{"openapi": ')
    await until(lambda: "is served as it was, since its document is not valid JSON" in caplog.text)
    entry(with_tools("c", servers=[{"url": "http://127.0.0.1:1"}]))
    await until(lambda: "now names another server" in caplog.text)
    await client.value("s__b")
    assert [each.target for each in rest.seen] == ["/v2/b"]


async def test_a_changed_document_is_reviewed(gateway, entry):
    gw = await gateway({"s": entry(with_tools("a", "b"), review="hold")})
    entry(with_tools("a", "new"))
    await lists(await gw.client(path="/mcp/full"), "a")


async def test_a_url_is_asked_whether_it_has_changed(gateway, rest, readings):
    def serve(request):
        if request.headers.get("if-none-match") == f'"{name}"':
            return web.Response(status=304)
        return web.json_response(with_tools(name), headers={"etag": f'"{name}"'})

    name, rest.answers["/openapi.json"] = "a", serve
    client = await (await gateway({"s": {"spec": f"{rest.url}/openapi.json"}})).client(path="/mcp/full")
    await until(lambda: "if-none-match" in rest.seen[-1].headers)
    name = "b"
    await lists(client, "b")
    await client.value("s__b")
    assert len(readings) == 2


async def test_a_document_is_fetched_without_anybodys_own_secret(gateway, rest, visit):  # noqa: F811
    rest.reply("/spec", json.dumps(with_tools("a")).encode())
    headers = {"X-Team": "ours", "X-Key": "${user:KEY}"}
    gw = await gateway({"s": {"spec": f"{rest.url}/spec", "headers": headers}}, team=True)
    await post_form(*await visit(gw, "ann"), **{"secret.KEY": "anns"})
    await (await gw.client(path="/mcp/full", user="ann")).value("s__a")
    sent = {(each.target, each.headers["x-team"], each.headers.get("x-key")) for each in rest.seen}
    assert sent == {("/spec", "ours", None), ("/a", "ours", "anns")}


async def test_credentials_and_references_reach_no_other_origin(load, rest, cleanup):
    other = await Rest().start(cleanup)
    paths = {"/a": {"post": operation("a", body={"$ref": f"{other.url}/schema.json"})}}
    other.reply("/spec", json.dumps(document(paths)).encode())
    assert len((await load(f"{other.url}/spec", rest.url, key="hush")).left_out) == 1
    rest.reply("/spec", status=302, location=f"{other.url}/spec")
    with pytest.raises(UpstreamError, match='put its own address in "spec"'):
        await load(f"{rest.url}/spec", key="hush")
    assert [(each.target, each.headers.get("key")) for each in other.seen] == [("/spec", None)]


async def test_a_document_that_cannot_be_had_says_why(load, rest, tmp_path):
    (huge := tmp_path / "huge.json").touch()
    os.truncate(huge, MAX_DOCUMENT_BYTES + 1)
    rest.reply("/locked", status=401)
    for spec, said in (
        (tmp_path / "gone.json", "gone.json cannot be read: No such file"),
        (tmp_path, "is not a file"),
        (huge, "over the limit of 64 MiB"),
        (f"{rest.url}/locked", "HTTP 401.; save it as a file"),
        (f"{rest.url}/other", "is not OpenAPI 3"),
    ):
        with pytest.raises(UpstreamError, match=said):
            await load(spec)


async def test_a_reading_process_that_failed_is_started_again(load, tmp_path, monkeypatch):
    (file := tmp_path / "api.json").write_text(json.dumps(with_tools("a")))
    monkeypatch.setattr(sources, "RETRY_SECONDS", 0)
    with monkeypatch.context() as broken:
        broken.setattr(sys, "executable", str(tmp_path / "gone"))
        with pytest.raises(UpstreamError, match="the reading process could not start"):
            await load(file, "http://127.0.0.1:1")
    assert list((await loaded(load, file, "http://127.0.0.1:1")).operations) == ["a"]


async def test_a_bad_document_is_read_once_until_it_is_mended(load, tmp_path, readings):
    (file := tmp_path / "api.yaml").write_text("swagger: '2.0'")
    failures = await asyncio.gather(*(load(file) for _ in range(50)), return_exceptions=True)
    assert all("Swagger 2.0" in str(failure) for failure in failures)
    file.write_text("openapi: 3.1.0\nservers: [{url: 'http://127.0.0.1:1'}]\npaths: {/a: {get: {}}}")
    assert list((await loaded(load, file)).operations) == ["get_a"]
    assert len(readings) == 2
