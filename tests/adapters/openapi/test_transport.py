"""Calls through a real gateway to a real HTTP server."""

import base64
import gzip
import json

import pytest
from aiohttp import web

from tests.support.clients import ERAS, text_of
from tests.support.guarded import link_in, post_form, visit  # noqa: F401
from tests.support.rest import INTEGER, Rest, an_object, answering, document, operation, parameter, ref

KEY = "k3y-0f/the-team-8c1f"
PATHS = {
    "/things": {
        "get": operation(
            "list", parameter("page", schema=INTEGER), responses=answering(an_object("id", id=INTEGER))
        ),
        "head": operation("peek"),
        "post": operation(
            "make", parameter("dry"), parameter("c", "cookie"), body={"type": ["array", "object"]}
        ),
    },
    "/things/{id}": {"delete": operation("drop"), "put": operation("touch")},
}
THINGS = document(PATHS)


@pytest.fixture
def client(gateway, entry):
    async def start(era="modern", **keys):
        return await (await gateway({"s": entry(THINGS, **keys)})).client(era, "/mcp/full")

    return start


async def test_a_request_arrives_as_it_was_made_with_the_servers_credentials(client, rest):
    headers = {"X-Key": KEY, "Cookie": "session=abc", "Content-Type": "text/plain"}
    ours = await client(url=f"{rest.url}/v2/?key=a%2Fb", headers=headers)
    rest.reply("/v2/things", set_cookie="kept=1")
    exact = "[1.10,12345678901234567890123,1E400]"
    await ours.result(
        "tools/call",
        {"name": "s__make", "arguments": {"dry": "a b", "c": "1", "body": "SPLICE"}},
        splice=exact,
    )
    await ours.call("s__touch", id="a/b?c#d")
    await ours.call("s__list")
    made, touched, listed = rest.seen
    assert (made.method, made.target, made.body) == ("POST", "/v2/things?key=a%2Fb&dry=a%20b", exact.encode())
    assert [made.headers[name] for name in ("x-key", "cookie", "content-type")] == [
        KEY,
        "session=abc; c=1",
        "application/json",
    ]
    assert (touched.target, touched.headers["cookie"]) == (
        "/v2/things/a%2Fb%3Fc%23d?key=a%2Fb",
        "session=abc",
    )
    assert listed.headers["accept"] == "application/json"


async def test_a_path_value_that_leads_elsewhere_sends_nothing(client, rest):
    ours = await client(headers={"X-Key": KEY})
    for value in ("..", "../../admin"):
        assert "Nothing was sent" in await ours.failure("s__drop", id=value)
    assert rest.seen == []


@pytest.mark.parametrize("era", ERAS)
async def test_every_kind_of_reply_becomes_a_result(client, rest, era):
    ours, exact = await client(era), '{"id": null, "n": [1.10, 12345678901234567890123]}'

    async def blocks(*reply, **more):
        rest.reply("/things", *reply, **more)
        result = await ours.call("s__list")
        assert not result["isError"]
        return result["content"]

    def text(said):
        return [{"type": "text", "text": said}]

    assert await blocks(exact.encode(), "application/json") == text(exact)
    assert await blocks(gzip.compress(exact.encode()), "application/json", content_encoding="gzip") == text(
        exact
    )
    assert await blocks(b"\xef\xbb\xbf[]", "application/vnd.api+json") == text("[]")
    assert await blocks(b"not JSON", "application/json") == text("not JSON")
    assert await blocks("é;ü".encode("latin-1"), "text/csv; charset=ISO-8859-1") == text("é;ü")
    assert await blocks("é;ü".encode("utf-16"), "text/csv; charset=utf-16") == text("é;ü")
    assert await blocks(b"+a", "application/vnd.github.diff; charset=utf-8") == text("+a")
    assert await blocks(b"<svg/>", "image/svg+xml") == text("<svg/>")
    assert await blocks(status=204) == text("HTTP 204 No Content")
    assert await blocks(status=201, location="/things/7") == text(
        f"HTTP 201 Created\nlocation: {rest.url}/things/7"
    )
    assert await blocks(b"null", "application/json", 202, location="/jobs/7") == [
        *text("null"),
        {"type": "resource_link", "name": "location", "uri": f"{rest.url}/jobs/7"},
    ]
    assert await blocks(b"\x89PNG", "image/png") == [
        {"type": "image", "mimeType": "image/png", "data": "iVBORw=="}
    ]
    [pdf] = await blocks(large := bytes(range(256)) * 1000, "application/pdf")
    assert (pdf["resource"]["mimeType"], base64.b64decode(pdf["resource"]["blob"])) == (
        "application/pdf",
        large,
    )
    assert "content-length: 256000" in text_of(await ours.call("s__peek"))


async def test_a_large_body_and_a_large_reply_pass_whole(client, rest):
    rows = [{"n": n, "text": 'é"\n' * 20} for n in range(20_000)]
    rest.answers["/things"] = lambda _: web.Response(body=rest.seen[-1].body, content_type="application/json")
    assert await (await client()).value("s__make", body=rows) == rows


async def test_a_reply_over_the_limit_is_refused_however_well_it_is_compressed(gateway, entry, rest):
    gw = await gateway({"s": entry(THINGS)}, limits={"maxUpstreamMessageBytes": 100_000})
    rest.reply("/things", gzip.compress(b" " * 1_000_000), "text/plain", content_encoding="gzip")
    assert "maxUpstreamMessageBytes" in await (await gw.client(path="/mcp/full")).failure("s__list")


@pytest.mark.parametrize("encoding", ["br", "zstd", "gzip"])
async def test_a_reply_that_cannot_be_decompressed_says_so(client, rest, encoding):
    rest.reply("/things", b"not what its header says", "text/plain", content_encoding=encoding)
    assert '"Accept-Encoding": "identity"' in await (await client()).failure("s__list")


async def test_an_error_status_is_a_tool_error_with_its_body_and_no_credential(client, rest):
    ours = await client(headers={"Authorization": f"Bearer {KEY}"})
    for status in (400, 401, 403, 404, 429, 500):
        rest.reply(
            "/things",
            json.dumps({"detail": f"No, {KEY}"}).replace("/", "\\/").encode(),
            "application/json",
            status,
            retry_after="7",
        )
        first, *others = (await ours.failure("s__list")).split("\n")
        assert first.startswith(f"HTTP {status} ")
        assert others == ["retry-after: 7", '{"detail": "No, ***"}']
    rest.reply("/things", b"word " * 100_000, "text/html", 502)
    assert (await ours.failure("s__list")).endswith("word … (cut, of 500,000 bytes)")


async def test_a_password_in_the_url_is_sent_and_masked_and_a_setting_is_not(client, rest):
    ours = await client(
        url=rest.url.replace("//", "//ann:pa%2Fss-9f3k2@"), headers={"X-Project-Key": "SHOP-2027x"}
    )
    rest.answers["/things"] = lambda got: web.json_response(
        [got.headers["authorization"], got.headers["x-project-key"]]
    )
    assert await ours.value("s__list") == ["Basic ***", "SHOP-2027x"]
    assert base64.b64decode(rest.seen[0].headers["authorization"].split()[1]) == b"ann:pa/ss-9f3k2"
    rest.reply("/things", status=201, location="/things/7")
    assert "ann" not in text_of(await ours.call("s__make", body=[]))


async def test_without_credentials_only_a_bearer_challenge_asks_for_an_account(client, rest):
    ours = await client("legacy")
    rest.reply("/things", b"Send X-Key", "text/plain", 401)
    assert "Send X-Key" in await ours.failure("s__list")
    for status, challenge in ((401, "Bearer"), (403, 'Bearer error="insufficient_scope", scope="write"')):
        rest.reply("/things", status=status, www_authenticate=challenge)
        assert link_in(await ours.failure("s__list"))


async def test_each_person_calls_with_their_own_secret(gateway, entry, rest, visit):  # noqa: F811
    gw = await gateway({"s": entry(THINGS, headers={"X-Key": "${user:KEY}"})}, team=True)
    rest.answers["/things"] = lambda request: web.json_response(request.headers["x-key"])
    for person in ("ann", "bob"):
        await post_form(*await visit(gw, person), **{"secret.KEY": f"{KEY}-{person}"})
        ours = await gw.client("legacy", "/mcp/full", user=person)
        assert await ours.value("s__list") == "***"
        assert rest.seen[-1].headers["x-key"] == f"{KEY}-{person}"
    rest.reply("/things", b"Not your thing", "text/plain", 403)
    assert "Not your thing" in await ours.failure("s__list")
    rest.reply("/things", status=401)
    assert link_in(await ours.failure("s__list"))


async def test_the_next_page_is_a_link_and_a_script_still_gets_the_json(gateway, entry, rest):
    ours = await (await gateway({"s": entry(THINGS, url=f"{rest.url}?key=hush")})).client()
    links = f'<{rest.url}/things?page=9>; rel="last", </things?key=hush&page=2>; rel="next"'
    rest.reply("/things", b'[{"id": 12345678901234567890123}]', "application/json", link=links)
    _, link = (await ours.call("call_read_tool", name="s__list"))["content"]
    assert (link["type"], link["uri"]) == ("resource_link", f"{rest.url}/things?page=2")
    assert '{"page":2}' in link["description"]
    assert (
        await ours.value("run_read_script", code='(await call("s__list"))[0]["id"] + 1')
        == 12345678901234567890124
    )


async def test_redirects_are_followed_only_on_the_origin_and_with_the_same_method(client, rest, cleanup):
    ours, other = await client(headers={"X-Key": KEY}), await Rest().start(cleanup)
    rest.reply("/things", status=307, location="/things/?a=%2F")
    assert await ours.value("s__make", body=[1]) == {}
    assert (rest.seen[-1].target, rest.seen[-1].body, rest.seen[-1].headers["x-key"]) == (
        "/things/?a=%2F",
        b"[1]",
        KEY,
    )
    rest.reply("/things", status=302, location="/moved")
    assert await ours.value("s__list") == {}
    assert "not followed" in await ours.failure("s__make", body=[])
    rest.reply("/things", status=303, location="/things/7")
    assert text_of(await ours.call("s__make", body=[])).endswith(f"{rest.url}/things/7")
    for location in (f"{other.url}/file", f"{other.url.removeprefix('http:')}/file", "/things", "http://["):
        rest.reply("/things", status=307, location=location)
        assert "not followed" in await ours.failure("s__list")
    assert other.seen == []


async def test_a_redirect_keeps_the_key_in_the_url(client, rest):
    ours = await client(url=f"{rest.url}?key=hush")
    for location in ("/moved?a=1", "/moved?key=hush&a=1"):
        rest.reply("/things", status=302, location=location)
        await ours.value("s__list")
        assert rest.seen[-1].target == "/moved?key=hush&a=1"


async def test_a_write_whose_socket_breaks_is_not_repeated(client, rest):
    def hang_up(request):
        request.transport.abort()
        return web.Response()

    ours, rest.answers["/things/1"] = await client(), hang_up
    for _ in range(3):  # the socket is then one that is used again
        await ours.call("s__list")
    assert "may have run" in await ours.failure("s__drop", id="1")
    assert [each.method for each in rest.seen].count("DELETE") == 1


async def test_a_schema_that_includes_itself_does_not_stop_a_call(gateway, entry):
    pet = {"oneOf": [ref("Cat")], "discriminator": {"propertyName": "kind"}}
    schemas = {"Pet": pet, "Cat": {"allOf": [ref("Pet"), an_object(lives=INTEGER, mother=ref("Cat"))]}}
    described = document({"/": {"post": operation("a", body=ref("Pet"))}}, schemas)
    ours = await (await gateway({"s": entry(described)})).client(path="/mcp/full")
    assert await ours.value("s__a", body={"kind": "Cat", "mother": {"lives": 9}}) == {}


async def test_a_rule_can_keep_slashes_out_of_a_path(client, rest):
    ours = await client(toolRules={"*": {"arguments": {"id": {"pattern": "^[^/]+$"}}}})
    await ours.failure("s__drop", id="1/hidden")
    await ours.value("s__drop", id="1")
    assert [each.target for each in rest.seen] == ["/things/1"]


async def test_rules_and_the_audit_trail_hold_as_for_any_server(gateway, entry, rest):
    rules = {"touch": {"arguments": {"id": {"const": "ours"}}}}
    gw = await gateway({"s": entry(THINGS, denyTools=["drop"], toolRules=rules, era="legacy")})
    ours = await gw.client()
    await ours.failure("call_read_tool", name="s__touch")
    await ours.failure("call_tool", name="s__drop", arguments={"id": "1"})
    await ours.value("call_tool", name="s__touch")
    assert [(each.method, each.target) for each in rest.seen] == [("PUT", "/things/ours")]
    assert [record["server"] for record in await gw.audit(outcome="ok")] == ["s"]
