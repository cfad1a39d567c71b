import base64
from email import message_from_bytes
from urllib.parse import unquote

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from mcp.shared.uri_template import UriTemplate

from adapters.openapi.operations import BadArgument, Site
from tests.support.rest import INTEGER, STRING, an_object, document, operation, parameter, read, request_of

VALUES = "blue", ["blue", "black"], {"R": 100, "G": 200}
BINARY = {"type": "string", "format": "binary"}


def sent(path, described, arguments, method="post"):
    return request_of(read(document({path: {method: described}})), "a", arguments)


@pytest.mark.parametrize(
    ("location", "style", "explode", "expected"),
    [
        ("path", None, None, "/blue /blue,black /R,100,G,200"),
        ("path", "simple", True, "/blue /blue,black /R=100,G=200"),
        ("path", "label", False, "/.blue /.blue,black /.R,100,G,200"),
        ("path", "label", True, "/.blue /.blue.black /.R=100.G=200"),
        ("path", "matrix", False, "/;c=blue /;c=blue,black /;c=R,100,G,200"),
        ("path", "matrix", True, "/;c=blue /;c=blue;c=black /;R=100;G=200"),
        ("query", None, None, "c=blue c=blue&c=black R=100&G=200"),
        ("query", None, False, "c=blue c=blue,black c=R,100,G,200"),
        ("query", "spaceDelimited", None, "c=blue c=blue%20black c=R%20100%20G%20200"),
        ("query", "pipeDelimited", None, "c=blue c=blue%7Cblack c=R%7C100%7CG%7C200"),
        ("query", "pipeDelimited", True, "c=blue c=blue&c=black R=100&G=200"),
        ("query", "deepObject", True, "c=blue c%5B%5D=blue&c%5B%5D=black c%5BR%5D=100&c%5BG%5D=200"),
        ("header", None, None, "blue blue,black R,100,G,200"),
        ("header", None, True, "blue blue,black R=100,G=200"),
        ("cookie", None, None, "c=blue c=blue;c=black R=100;G=200"),
        ("cookie", None, False, "c=blue c=blue,black c=R,100,G,200"),
    ],
)
def test_every_style_is_written_as_the_specification_has_it(location, style, explode, expected):
    given = {key: value for key, value in (("style", style), ("explode", explode)) if value is not None}
    described = operation("a", parameter("c", location, {}, **given))
    requests = [sent("/{c}" if location == "path" else "/", described, {"c": value}) for value in VALUES]
    places = (
        {"path": r.path, "query": r.query, "header": r.headers.get("c"), "cookie": ";".join(r.cookies)}
        for r in requests
    )
    assert [each[location] for each in places] == expected.split()


WORDS = st.text(st.sampled_from("ab ,;=&é%+"), min_size=1)


@pytest.mark.parametrize(("style", "operator"), [("label", "."), ("matrix", ";")])
@given(value=WORDS | st.lists(WORDS, min_size=1), explode=st.booleans())
def test_label_and_matrix_agree_with_an_independent_rfc_6570(style, operator, value, explode):
    described = operation("a", parameter("c", "path", {}, style=style, explode=explode))
    expected = UriTemplate.parse(f"/{{{operator}c{'*' * explode}}}").expand({"c": value})
    assume(not expected.startswith("/.%3B"))  # which is "." to Java, and so refused
    assert sent("/{c}", described, {"c": value}).path == expected


@pytest.mark.parametrize(
    ("keys", "value", "query"),
    [
        ({}, False, "q=false"),
        ({}, 0, "q=0"),
        ({}, 5.0, "q=5.0"),
        ({"schema": {"type": "integer"}}, 5.0, "q=5"),
        ({"schema": {"type": "integer", "nullable": True}}, 5.0, "q=5"),
        ({"schema": {"anyOf": [{"type": "array", "items": INTEGER}, {"type": "null"}]}}, [5.0], "q=5"),
        ({}, {"page": 5.0, "near": 0.5, "mass": 6e24}, "page=5&near=0.5&mass=6e24"),
        ({"style": "deepObject"}, {"ids": [5.0]}, "q%5Bids%5D%5B%5D=5"),
        ({}, "", "q="),
        ({}, None, ""),
        ({}, 12345678901234567890123, "q=12345678901234567890123"),
        ({}, "a b&c=d+é#%", "q=a%20b%26c%3Dd%2B%C3%A9%23%25"),
        ({"explode": False}, [], ""),
        ({"explode": False}, ["a,b", "c"], "q=a%2Cb,c"),
        ({"allowReserved": True}, "a/b:c&d#e%2F%", "q=a/b:c%26d%23e%2F%25"),
        (
            {"style": "deepObject"},
            {"a": {"b": 1}, "c": [{"d": 2}]},
            "q%5Ba%5D%5Bb%5D=1&q%5Bc%5D%5B0%5D%5Bd%5D=2",
        ),
        ({"content": {"application/json": {}}}, {"a": [1]}, "q=%7B%22a%22%3A%5B1%5D%7D"),
        ({"required": True, "schema": {"default": "v1"}}, None, "q=v1"),
        ({"schema": {"default": "v1"}}, None, ""),
    ],
)
def test_values_in_a_query(keys, value, query):
    assert sent("/", operation("a", parameter("q", **keys)), {"q": value}).query == query


def test_parameters_of_one_name_stay_apart_from_each_other_and_from_the_body():
    declared = [parameter("id", place) for place in ("cookie", "header", "query", "path")]
    described = operation("a", *declared, parameter("body"), body=an_object(id=STRING))
    arguments = {"id": "p", "id_query": "q", "id_header": "h", "id_cookie": "c", "body_query": "b"}
    request = sent("/a/{id}", described, {**arguments, "body": {"id": "inner"}})
    assert (request.path, request.query, request.headers["id"]) == ("/a/p", "id=q&body=b", "h")
    assert (request.cookies, request.body) == (["id=c"], b'{"id":"inner"}')


def test_a_path_may_have_a_query_a_fragment_and_any_letters():
    request = sent("/é s/{id}.json?acl#Second", operation("a", parameter("v")), {"id": "1", "v": "2"})
    assert (request.path, request.query) == ("/%C3%A9%20s/1.json", "acl&v=2")


@pytest.mark.parametrize("variable", [":id", "<int:id>", "{id+}", "{*id}", "{id:[0-9]+}"])
def test_a_declared_variable_is_filled_in_whatever_router_wrote_the_path(variable):
    described = operation("a", parameter("id", "path", INTEGER), parameter("gone", "path"))
    assert sent(f"/:idle/{variable}/b:id", described, {"id": 7}).path == "/:idle/7/b:id"


def test_a_value_for_many_segments_may_be_empty_in_a_read():
    described = operation("a", parameter("path", "path", **{"x-multi-segment": True}))
    assert sent("/contents/{path}", described, {"path": ""}, "get").path == "/contents/"
    with pytest.raises(BadArgument):
        sent("/contents/{path}", described, {"path": ""}, "delete")


ITEMS = read(
    document(
        {
            "/items": {"delete": operation("clear")},
            "/items/all": {"delete": {"servers": [{"url": "https://other.invalid"}]}},
            "/items/{id}": {"delete": operation("one")},
            "/items/{id}:purge": {"delete": operation("purge")},
            "/items/{id}/owner": {"delete": operation("owner")},
            "/items/{id}/files/{path}": {"delete": operation("file")},
            "/items/{id}/files/{path}/lock": {"delete": operation("unlock")},
            "/items/{id}/{day}": {"head": operation("day")},
            "/items/{id}/secret": {"get": operation("secret")},
            "/items/new": {"get": operation("new")},
        }
    )
)


@pytest.mark.parametrize(
    "value",
    [
        "..",
        ".",
        "",
        "/",
        "../admin",
        "a/../..",
        "..\\admin",
        "..;/a",
        [],
        None,
        "all",
        "ALL/",
        "1/owner",
        "1:purge",
        "1/files/a/b/c",
        "a/b/owner",
    ],
)
def test_a_value_cannot_make_the_path_another(value):
    with pytest.raises(BadArgument):
        request_of(ITEMS, "one", {"id": value})


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("feature/x", "feature%2Fx"),
        ("a..b", "a..b"),
        (".git", ".git"),
        ("new", "new"),
        ("%2e%2e", "%252e%252e"),
    ],
)
def test_a_harmless_value_is_only_escaped(value, written):
    assert request_of(ITEMS, "one", {"id": value}).path == f"/items/{written}"


def test_a_value_with_slashes_may_be_a_files_path_but_not_lead_into_or_beyond_one():
    assert request_of(ITEMS, "file", {"id": "1", "path": "src/owner/a.py"}).path.endswith(
        "/src%2Fowner%2Fa.py"
    )
    for name, arguments in (
        ("file", {"id": "1", "path": "a/b/lock"}),
        ("owner", {"id": "1/files/a/b"}),
        ("day", {"id": "1", "day": "secret"}),  # servers answer HEAD from a route for GET
    ):
        with pytest.raises(BadArgument, match="another operation"):
            request_of(ITEMS, name, arguments)


def test_values_cannot_make_a_segment_of_the_dots_between_them():
    assert sent("/compare/{a}..{b}", operation("a"), {"a": "x/1", "b": "y"}).path == "/compare/x%2F1..y"
    with pytest.raises(BadArgument, match="as a segment"):
        sent("/compare/{a}..{b}", operation("a"), {"a": "x/", "b": "/y"})


@given(st.text(st.sampled_from("./\\%?#;&@:\r\n aé2e")))
def test_any_value_is_refused_or_is_one_segment(value):
    try:
        request = request_of(ITEMS, "owner", {"id": value})
    except BadArgument:
        return
    empty, items, segment, owner = request.path.split("/")
    assert (empty, items, unquote(segment), owner, request.query) == ("", "items", value, "owner", "")
    assert not {*segment} & {*"?#;\\\r\n "}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"X-Note": "a\r\nX-Key: b"}, "control character"),
        ({"X-Key": "b"}, "no argument 'X-Key'. It takes: owner, filter, X-Note, prefs"),
        ({"filter": {"Owner": "other"}}, "cannot set 'Owner'"),
        ({"filter": {"owner[]": "other"}}, "cannot set"),
        ({"filter": {"key": "other"}}, "cannot set 'key'"),
        ({"filter": {"_method": "DELETE"}}, "cannot set"),
        ({"prefs": {"session": "other"}}, "cannot set 'session'"),
        ({"filter": {"x" * 300: [1, 2]}}, "over the limit of 256 characters"),
        ({"owner": "x" * 70_000}, "over the limit of 64 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_argument_cannot_set_what_is_not_its_own(arguments, said):
    declared = (
        parameter("owner"),
        parameter("filter"),
        parameter("X-Note", "header"),
        parameter("prefs", "cookie"),
    )
    site = Site("http://127.0.0.1:1", None, frozenset({("query", "key"), ("cookie", "session")}))
    with pytest.raises(BadArgument, match=said):
        request_of(read(document({"/": {"get": operation("a", *declared)}}), site), "a", arguments)


def test_a_cookie_cannot_begin_another():
    request = sent("/", operation("a", parameter("c", "cookie")), {"c": "YQ==/+; session=x"})
    assert request.cookies == ["c=YQ==/+%3B%20session=x"]


def with_body(content, body):
    request = sent("/", operation("a", requestBody={"content": content}), {"body": body})
    return request.headers.get("Content-Type"), request.body


@pytest.mark.parametrize(
    ("types", "body", "expected"),
    [
        (["application/json"], [{"a": 1}], ("application/json", b'[{"a":1}]')),
        (["application/json"], "text", ("application/json", b'"text"')),
        (["application/json"], None, (None, None)),
        (["application/xml", "application/*+json"], {}, ("application/json", b"{}")),
        (["application/merge-patch+json"], {"a": None}, ("application/merge-patch+json", b'{"a":null}')),
        (["application/xml"], "<é/>", ("application/xml", "<é/>".encode())),
        (["image/png"], {"base64": "AP8"}, ("image/png", b"\0\xff")),
        (["image/*"], {"base64": "AP8=", "contentType": "image/gif"}, ("image/gif", b"\0\xff")),
    ],
)
def test_a_body_is_sent_in_a_type_that_the_operation_takes(types, body, expected):
    assert with_body({name: {} for name in types}, body) == expected


def test_a_form_follows_its_encoding():
    encoding = {"ids": {"explode": False}, "meta": {"style": "deepObject"}}
    fields = {
        "a": "x y&z",
        "tags": ["p", "q"],
        "ids": [1, 2],
        "meta": {"k": True},
        "at": {"n": 1},
        "no": None,
    }
    _, body = with_body({"application/x-www-form-urlencoded": {"encoding": encoding}}, fields)
    assert body == b"a=x%20y%26z&tags=p&tags=q&ids=1,2&meta%5Bk%5D=true&at=%7B%22n%22%3A1%7D"


def test_a_form_that_is_described_as_a_string_is_sent_as_one():
    form = "application/x-www-form-urlencoded"
    assert with_body({form: {"schema": STRING}}, "a=1&b=2") == (form, b"a=1&b=2")


def test_a_form_writes_an_integer_without_a_point():
    content = {"application/x-www-form-urlencoded": {"schema": an_object(n=INTEGER, x={"type": "number"})}}
    assert with_body(content, {"n": 5.0, "x": 5.0})[1] == b"n=5&x=5.0"
    assert with_body(content, {"item": {"n": 5.0}})[1] == b"item=%7B%22n%22%3A5%7D"


def test_a_form_has_a_limit_on_its_values_and_a_long_text_is_one():
    content = {"multipart/form-data": {}}
    assert with_body(content, {"a": "1," * 200_000})[1].count(b",") == 200_000
    with pytest.raises(BadArgument, match="100,000 values"):
        with_body(content, {"a": [1] * 100_001})


def test_a_multipart_form_has_files_fields_and_json():
    schema = an_object(photo=BINARY, pages={"type": "array", "items": {"contentMediaType": "text/csv"}})
    media = {"schema": schema, "encoding": {"pages": {"contentType": "text/csv, text/plain"}}}
    photo = {"base64": base64.b64encode(b"\x89\0").decode(), "filename": 'a"\r\nb.png'}
    fields = {"photo": photo, "pages": ["1,2", {"text": "3"}], "n": [5, 6], "meta": {"a": 1}}
    kind, body = with_body({"application/x-www-form-urlencoded": {}, "multipart/form-data": media}, fields)
    parts = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body).get_payload()
    assert [
        (
            p.get_param("name", header="content-disposition"),
            p.get_filename(),
            p["content-type"],
            p.get_payload(decode=True),
        )
        for p in parts
    ] == [
        ("photo", "a%22%0D%0Ab.png", "image/png", b"\x89\0"),
        ("pages", "pages", "text/csv", b"1,2"),
        ("pages", "pages", "text/csv", b"3"),
        ("n", None, None, b"5"),
        ("n", None, None, b"6"),
        ("meta", None, "application/json", b'{"a":1}'),
    ]


@pytest.mark.parametrize(
    ("photo", "encoding", "is_file"),
    [
        ({"description": "A face"}, {}, True),
        ({"type": "array", "items": {}}, {}, True),
        ({}, {"contentType": "image/png"}, True),
        (STRING, {"contentType": "image/png"}, True),
        ({}, {"contentType": "application/json"}, False),
        ({"type": "object"}, {}, False),
    ],
)
def test_a_part_takes_a_file_by_its_encoding_or_by_having_no_type(photo, encoding, is_file):
    media = {"schema": an_object(photo=photo), "encoding": {"photo": encoding}}
    api = read(
        document({"/": {"post": operation("a", requestBody={"content": {"multipart/form-data": media}})}})
    )
    assert ("base64" in str(api.tools["a"]["inputSchema"])) == is_file
    body = request_of(api, "a", {"body": {"photo": {"base64": "AP8="}}}).body
    assert (b"\r\n\0\xff\r\n" in body) == is_file


def test_a_part_without_a_type_takes_other_values_too():
    content = {"multipart/form-data": {"schema": an_object(url={}, note={})}}
    _, body = with_body(content, {"url": "a", "note": {"text": "b"}})
    assert b'name="url"\r\n\r\na\r\n' in body
    assert b'{"text":"b"}' in body


@pytest.mark.parametrize(
    "file",
    [{}, {"base64": "no base64!"}, {"base64": "", "text": ""}, {"text": "", "contentType": "a\r\nb: c"}, 5],
)
def test_a_file_that_is_none_is_refused(file):
    with pytest.raises(BadArgument):
        with_body({"application/octet-stream": {}}, file)
