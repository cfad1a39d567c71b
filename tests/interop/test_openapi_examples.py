"""ReadMe's example documents load, and openapi-core accepts the requests that reach a server."""

import json
import re
from io import BytesIO
from itertools import islice
from types import SimpleNamespace
from urllib.parse import unquote

import jsonschema_rs
import pytest
from openapi_core import Config, OpenAPI
from openapi_core.contrib.werkzeug import WerkzeugOpenAPIRequest
from openapi_core.exceptions import OpenAPIError
from werkzeug import Request

from adapters.client.connection import connect
from adapters.client.handshake import ClientInfo
from adapters.openapi.operations import Site
from adapters.openapi.transport import OpenApiTransport
from gateway.catalog.schemas import repair
from gateway.catalog.schemas.validation import clients_can_compile
from tests.interop.programs import FOLDER, node
from tests.support.rest import read, rest  # noqa: F401

EXAMPLES = FOLDER / "node_modules/@readme/oas-examples"
PLAIN_VALUES = (
    *(
        "a&b+c",
        "abcdefghib",
        "1.2",
        "a.json",
        "0" * 24,
        "https://example.com/a",
        "ann@example.com",
        "127.0.0.1",
    ),
    *("2027-01-02", "2027-01-02T03:04:05Z", "123e4567-e89b-12d3-a456-426614174000", 12, 1, 0, 100, True),
    "/branches/1/categories/guides/a",
)
NOT_GUESSED = {
    "createDoc": {"body": {"title": "a", "category": "b"}},
    "get_anything_strings": {
        **dict.fromkeys(("name-length-required", "name-pattern-required"), "abcdefghib"),
        "complex-pattern-required": "0" * 32,
    },
    "post_potentially_undefined_formData": {
        "body": {"event_type": "application_denied", "event_id": "a", "buyer_id": "b"}
    },
}
NOT_JUDGED = {
    "no value fits the schema": "quirks_entirelyIncompatibleAllOf quirks_partiallyUsableIncompatibleAllOf",
    "it takes the styles label and matrix for a missing parameter": (
        "paths_label_exploded paths_label_nonExploded paths_matrix_exploded paths_matrix_nonExploded"
    ),
    "it reads no styles and no numbers in a multipart form": (
        "formData_form_nonExploded form_data_form_exploded formData_spaceDelimited_nonExploded encoding_form "
        "form_data_pipeDelimited_nonExploded form_data_deepObject_exploded post_anything_multipart_formdata"
    ),
    "it reads no objects in a cookie or a header's array": "cookies_form_nonExploded put_anything",
    "it takes a file in 3.1 for no string, and a time with an offset for no time": (
        "uploadFile get_anything_jsonschema_formats"
    ),
    "it follows no mapping to a schema's bare name": "patch_mapping_of_schema_names",
    "it wants a header that OpenAPI says to ignore, or knows no draft 5": "put_circular get_anything_numbers",
}
"""The operations for which openapi-core or the document is at fault. test_requests.py has these styles."""


def files(kind):
    node()
    return sorted(EXAMPLES.glob(f"3.*/{kind}/**/*.{kind}"))


def test_every_document_loads_in_json_and_in_yaml():
    assert min(len(files("json")), len(files("yaml"))) > 50
    for file in (*files("json"), *files("yaml")):
        api = read(file.read_bytes())
        assert all("a server of its own" in reason for reason in api.left_out), file
        for tool in api.tools.values():
            assert repair.tool(tool) == tool
            assert clients_can_compile(tool["inputSchema"]), (file, tool["name"])


def samples(schema, defs, depth=0):
    """Yield values that fit one of our schemas, with as many properties as can be filled in."""
    fits = jsonschema_rs.validator_for({**schema, "$defs": defs}, validate_formats=True).is_valid
    return filter(fits, guesses(schema, defs, depth)) if depth < 10 else iter(())


def guesses(schema, defs, depth):
    def first(part, deeper=1):
        return list(islice(samples(part, defs, depth + deeper), 1))

    if "$ref" in schema:
        yield from first(defs[schema["$ref"].rpartition("/")[2]])
    yield from schema.get("enum", [schema["const"]] if "const" in schema else [])
    if schema.get("format") == "byte":
        yield "YQ=="
    if "items" in schema:
        yield from (first(schema["items"]) * count for count in (2, 1, schema.get("minItems", 0)))
    wanted = {
        k: v for k, v in schema.get("properties", {}).items() if depth < 5 or k in schema.get("required", ())
    }
    own = {name: value for name, part in wanted.items() for value in first(part)}
    for choice in schema.get("oneOf") or schema.get("anyOf") or [{}]:
        values = [value for part in (choice, *schema.get("allOf", ())) if part for value in first(part)]
        if objects := [each for each in (*values, own or None) if isinstance(each, dict)]:
            kind = choice.get("$ref", "").rpartition("/")[2]
            told = re.findall(rf'Set "(.+?)" to .*?"([^"]+)" for {kind}\b', schema.get("description", ""))
            yield {name: value for each in (*objects, dict(told)) for name, value in each.items()}
        yield from values
    yield from (*PLAIN_VALUES, *schema.get("examples", ()), {})


def judge_of(described, url):
    """The validator, for the document at our server's address and without its demands for credentials."""
    for holder in (
        described,
        *(each for item in described["paths"].values() for each in (item, *item.values())),
    ):
        if isinstance(holder, dict):
            holder.pop("security", None)
            if holder.get("servers"):
                holder["servers"] = [
                    {"url": url + each["url"]} for each in holder["servers"] if each["url"][:1] == "/"
                ]
    return OpenAPI.from_dict({**described, "servers": [{"url": url}]}, Config(spec_validator_cls=None))


def as_received(seen):
    path, _, query = seen.target.partition("?")
    environ = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in seen.headers.items()}
    environ |= {"REQUEST_METHOD": seen.method, "PATH_INFO": unquote(path), "QUERY_STRING": query}
    environ |= {"CONTENT_TYPE": seen.headers.get("content-type", ""), "CONTENT_LENGTH": str(len(seen.body))}
    return WerkzeugOpenAPIRequest(
        Request({**environ, "wsgi.input": BytesIO(seen.body), "wsgi.url_scheme": "http"})
    )


async def requests_for(api, server):
    """Call every tool. Yields its name, and what the server got unless no arguments were found."""
    transport = OpenApiTransport(SimpleNamespace(api=api, listeners=set()), {}, 1 << 20, 4)
    connection = await connect([lambda: transport], ClientInfo({}, {}), lambda *_: None)
    for name, tool in api.tools.items():
        server.seen.clear()
        guessed = islice(samples(schema := tool["inputSchema"], schema.get("$defs", {})), 1)
        for arguments in [NOT_GUESSED[name]] if name in NOT_GUESSED else guessed:
            await connection.request("tools/call", {"name": name, "arguments": arguments}, timeout=10)
        yield name, server.seen
    await connection.close()


@pytest.mark.filterwarnings("ignore:.* parameter is deprecated")
async def test_an_independent_validator_accepts_the_requests(rest):  # noqa: F811
    accepted, others = 0, []
    for file in files("json"):
        if (api := read(file.read_bytes(), Site(rest.url))).tools:
            judge = judge_of(json.loads(file.read_bytes()), rest.url)
            async for name, seen in requests_for(api, rest):
                try:
                    [request] = seen
                    judge.validate_request(as_received(request))
                    accepted += 1
                except (OpenAPIError, ValueError):
                    others.append(name)
    assert set(others) == set(" ".join(NOT_JUDGED.values()).split())
    assert (accepted, len(others)) == (602, 34)
