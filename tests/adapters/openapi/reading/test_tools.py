import pytest

from adapters.openapi.operations import Site
from adapters.protocol.errors import UpstreamError
from adapters.protocol.mcp import RETURNS_KEY
from gateway.catalog.search.shapes import of_schema
from tests.support.rest import (
    INTEGER,
    STRING,
    an_object,
    answering,
    document,
    operation,
    parameter,
    read,
    ref,
    request_of,
)


def test_a_tool_has_its_operation_id_or_else_its_method_and_path():
    paths = {
        "/pets": {"get": operation("pets/list"), "post": operation("pets/list"), "summary": "Pets"},
        "/pets/{petId}": {
            "get": {},
            "head": {"summary": "Check", "description": "Cheaply.", "deprecated": True},
        },
        "/pets/petId": {"get": {}, "delete": {}},
    }
    tools = read(document(paths)).tools
    assert {
        name: (each["description"], each["annotations"]["readOnlyHint"]) for name, each in tools.items()
    } == {
        "pets/list": ("Pets", True),
        "pets/list_post_pets": ("Pets", False),
        "get_pets_petId": ("GET /pets/{petId}", True),
        "head_pets_petId": ("Check\n\nCheaply.\n\nDeprecated.", True),
        "get_pets_petId_2": ("GET /pets/petId", True),
        "delete_pets_petId": ("DELETE /pets/petId", False),
    }


def test_a_path_gives_its_parameters_to_its_operations_which_may_replace_them():
    shared = [{"$ref": "#/components/parameters/id"}, parameter("page"), parameter("X-Trace", "header")]
    own = parameter("page", schema=INTEGER, required=True), parameter("x-trace", "header", description="Ours")
    paths = {"/a/{id}": {"parameters": shared, "get": operation("a", *own)}}
    described = document(paths, components={"parameters": {"id": parameter("id", "path", INTEGER)}})
    assert read(described).tools["a"]["inputSchema"] == {
        **an_object("id", "page", id=INTEGER, page=INTEGER, **{"x-trace": {**STRING, "description": "Ours"}}),
        "additionalProperties": False,
    }


def test_no_argument_stands_for_a_header_of_the_protocol_or_for_what_the_settings_supply():
    names = ("Host", "Authorization", "Content-Length", "X-HTTP-Method-Override", "X-Key", "X-Own")
    declared = [*(parameter(name, "header", required=True) for name in names), parameter("key")]
    site = Site("http://127.0.0.1:1", None, frozenset({("header", "x-key"), ("query", "key")}))
    api = read(document({"/a": {"get": operation("a", *declared)}}), site)
    assert list(api.tools["a"]["inputSchema"]["properties"]) == ["X-Own"]


@pytest.mark.parametrize(
    ("path", "item", "reason"),
    [
        ("/b", {"post": operation("b", body={"$ref": "other.yaml#/B"})}, "refers to another document"),
        ("/b", {"$ref": "file:///other.yaml"}, "refers to another document"),
        ("/b", {"post": operation("b", body=an_object(a=ref("Gone")))}, "Gone', which the document does not"),
        ("/b", {"post": operation("b", body={"$ref": "#gone"})}, "'#gone', which the document does not"),
        (
            "/b",
            {"post": operation("b", body={"$ref": "#x", "$anchor": "x", "not": {"$anchor": "x"}})},
            "which several schemas have",
        ),
        ("/b", {"post": operation("b", body=an_object(a=ref("Loop")))}, "lead in a circle"),
        ("/b", {"get": operation("b", parameter("a", "body"))}, "is not in the path, query"),
        ("/b", {"get": operation("b", parameter("a", style="matrix"))}, "not one for a query parameter"),
        ("/b", {"get": operation("b", parameter("a\r\nb", "header"))}, "cannot be the name of a header"),
        ("/b", {"post": operation("b", body=STRING, as_type="multipart/mixed")}, "multipart/mixed"),
        ("/b", {"post": operation("b", body=STRING, as_type="multipart/form-data")}, "with named fields"),
        ("/b", {"get": operation("b", servers=[{"url": "//other.invalid"}])}, "another origin"),
        ("/b", {"get": operation("b", description="x" * (1 << 20))}, "over the limit of 1 MiB"),
        ("/b", {"get": {"parameters": parameter("a")}}, '"parameters" is not a list'),
        ("/b", {"parameters": {"$ref": "common.yaml"}, "get": {}}, '"parameters" is not a list'),
        (
            "/b",
            {"post": {"requestBody": {"required": True, "schema": STRING}}},
            'no media type under "content"',
        ),
        ("/b", {"trace": {}}, "credentials"),
        ("/b", {"query": operation("b")}, "OpenAPI 3.2"),
        ("/b", {"additionalOperations": {"COPY": operation("b")}}, "OpenAPI 3.2"),
        ("get", operation("b"), 'must begin with "/"'),
        ("@other.invalid/b", {"get": {}}, 'must begin with "/"'),
        ("/%2e%2e/b", {"get": {}}, 'must begin with "/"'),
        ("/{b", {"get": {}}, "braces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_operation_that_cannot_be_served_is_left_out_with_its_reason(path, item, reason):
    api = read(document({path: item, "/a": {"get": operation("a")}}, {"Loop": ref("Loop")}))
    [said] = api.left_out
    assert list(api.tools) == ["a"]
    assert f"{path} was left out" in said
    assert reason in said


def test_paths_that_are_in_another_document_are_not_taken_for_none():
    with pytest.raises(UpstreamError, match=r'has no "paths" to read: .* bundle them'):
        read(document({"$ref": "paths/index.yaml"}))


def test_what_is_empty_is_no_fault():
    described = {"parameters": {}, "requestBody": {"content": {}}}
    api = read(document({"/a": {"parameters": None, "post": described}, "/b": None}))
    assert (list(api.tools), api.left_out) == (["post_a"], [])


@pytest.mark.parametrize("limit", ["MAX_OPERATIONS", "MAX_TOOLS_BYTES"])
def test_too_many_tools_are_refused(limit, monkeypatch):
    monkeypatch.setattr(f"adapters.openapi.reading.tools.{limit}", 1)
    with pytest.raises(UpstreamError, match="which is the limit"):
        read(document({"/a": {"get": {}, "put": {}}}))


def test_a_response_schema_is_only_a_hint_and_a_broken_one_costs_nothing():
    named = an_object(name={**STRING, "nullable": True}, password={**STRING, "writeOnly": True})
    pet = {"allOf": [named, an_object(id={**INTEGER, "readOnly": True}, far={"$ref": "other.json"})]}
    listed = answering({"type": "array", "items": ref("Pet")})
    paths = {
        "/a": {"get": operation("a", responses=listed), "put": operation("b", responses=answering(ref("No")))}
    }
    tools = read(document(paths, {"Pet": pet})).tools
    assert of_schema(tools["a"]["_meta"][RETURNS_KEY]) == "[{name:str|null,id:int,far:any}]"
    assert "outputSchema" not in tools["a"]
    assert "_meta" not in tools["b"]


HOME, ELSEWHERE = "https://api.invalid", "https://other.invalid"
IN_A_FILE, FETCHED = Site(), Site(None, f"{HOME}/docs/openapi.json")
VARIABLES = {
    "url": "https://{host}/v{n}",
    "variables": {"host": {"default": "api.invalid"}, "n": {"default": 2}},
}


def address(site, servers, own=()):
    listed, own = ([each if isinstance(each, dict) else {"url": each} for each in l] for l in (servers, own))  # noqa: E741
    api = read(document({"/a": {"get": operation("a", servers=own)}}, servers=listed), site)
    return api.origin + api.operations["a"].path


@pytest.mark.parametrize(
    ("site", "servers", "own", "expected"),
    [
        (Site(f"{HOME}/v2/"), [f"{ELSEWHERE}/v1"], [], "/v2/a"),
        (Site(f"{HOME}/v2"), [f"{ELSEWHERE}/v1"], [f"{ELSEWHERE}/v1/files"], "/v2/files/a"),
        (Site(f"{HOME}/v2"), [f"{ELSEWHERE}/v1"], ["/beta"], "/beta/a"),
        (IN_A_FILE, ["//api.invalid/v1"], [], "/v1/a"),
        (IN_A_FILE, [VARIABLES, ELSEWHERE], [], "/v2/a"),
        (FETCHED, [], [], "/a"),
        (FETCHED, ["v1"], [], "/docs/v1/a"),
        (FETCHED, [ELSEWHERE, f"{HOME}:443/v1/"], [], "/v1/a"),
    ],
)
def test_where_requests_go(site, servers, own, expected):
    assert address(site, servers, own).replace(":443", "") == HOME + expected


@pytest.mark.parametrize(
    ("site", "servers"),
    [
        (FETCHED, [ELSEWHERE]),
        (FETCHED, ["//other.invalid"]),
        (FETCHED, ["http://api.invalid"]),
        (FETCHED, [f"{HOME}:8443"]),
        (FETCHED, [f"{HOME}@other.invalid"]),
        (FETCHED, ["file:///"]),
        (IN_A_FILE, []),
        (IN_A_FILE, ["/v1"]),
        (IN_A_FILE, ["https://{tenant}.api.invalid"]),
    ],
)
def test_where_the_document_cannot_choose_the_operator_is_asked_for_a_url(site, servers):
    with pytest.raises(UpstreamError, match='"url"'):
        address(site, servers)


def test_a_name_from_a_path_does_not_take_a_later_operations_id():
    api = read(document({"/pets": {"get": {}}, "/v2/pets": {"get": operation("get_pets")}}))
    assert {name: each.path for name, each in api.operations.items()} == {
        "get_pets_2": "/pets",
        "get_pets": "/v2/pets",
    }


def test_flags_and_numbers_are_read_as_people_write_them():
    written = b"""
openapi: 3.0.3
servers: [{url: "http://127.0.0.1:1/v{v}", variables: {v: {default: 1.10}}}]
paths:
  /a:
    get:
      parameters:
        - {name: n, in: query, required: yes, schema: {type: number, nullable: "true", enum: ["2", .5, +1]}}
        - {name: on, in: query, explode: "true"}
        - {name: off, in: query, explode: no}
"""
    api = read(written, Site())
    schema = api.tools["get_a"]["inputSchema"]
    assert (schema["required"], schema["properties"]["n"]["enum"]) == (["n"], [2, 0.5, 1, None])
    request = request_of(api, "get_a", {"n": 2, "on": [1, 2], "off": [1, 2]})
    assert (request.path, request.query) == ("/v1.10/a", "n=2&on=1&on=2&off=1,2")
