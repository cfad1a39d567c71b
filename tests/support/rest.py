"""OpenAPI documents in few words, and a REST server that notes what it is sent."""

import json
from typing import NamedTuple

import pytest
from aiohttp import web

from adapters.openapi.api import Api
from adapters.openapi.operations import Site
from adapters.openapi.reading.tools import records_of
from adapters.openapi.requests import request_for
from adapters.protocol import jsonrpc

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
SITE = Site("http://127.0.0.1:1")


def document(paths, schemas=None, **more):
    whole = {"openapi": "3.0.3", "info": {"title": "Test", "version": "1"}, "paths": paths}
    return {**whole, "components": {"schemas": schemas or {}}, **more}


def operation(name, *parameters, body=None, as_type="application/json", **more):
    described = {"operationId": name, "parameters": parameters, "responses": {"200": {"description": "OK"}}}
    sent = {"requestBody": {"required": True, "content": {as_type: {"schema": body}}}} if body else {}
    return {**described, **sent, **more}


def parameter(name, location="query", schema=STRING, **more):
    return {"name": name, "in": location, "schema": schema, **more}


def answering(schema, as_type="application/json"):
    return {"200": {"description": "OK", "content": {as_type: {"schema": schema}}}}


def an_object(*required, **properties):
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def read(described, site=SITE):
    """Read a document in this process. `tools` has the definitions by name."""
    api = Api(site, "1")
    for record in records_of(
        described if isinstance(described, bytes) else json.dumps(described).encode(), site
    ):
        api.add(record)
    api.end_page()
    api.tools = {tool["name"]: tool for page in api.pages for tool in json.loads(bytes(page))}
    return api


def request_of(api, name, arguments):
    return request_for(api, api.operations[name], jsonrpc.as_result(arguments))


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


class Rest:
    """Answers with `{}`, or by the function in `answers` for the path."""

    def __init__(self):
        self.seen, self.answers = [], {}

    async def start(self, cleanup, port=0):
        runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", port).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return self

    async def _answer(self, request):
        body = await request.content.read()
        self.seen.append(Seen(request.method, request.raw_path, request.headers, body))
        answer = self.answers.get(request.path)
        return answer(request) if answer else web.json_response({})

    def reply(self, path, body=None, content_type=None, status=200, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers |= {"content-type": content_type} if content_type else {}
        self.answers[path] = lambda _: web.Response(body=body, status=status, headers=headers)


@pytest.fixture
async def rest(cleanup):
    return await Rest().start(cleanup)


@pytest.fixture
def entry(rest, tmp_path):
    """`entry(document, **keys)` saves the document, and gives the entry that serves it from `rest`."""

    def save(described, **keys):
        (file := tmp_path / "api.json").write_text(json.dumps(described))
        whole = {"type": "openapi", "spec": str(file), "url": rest.url, **keys}
        return {key: value for key, value in whole.items() if value is not None}

    return save
