"""What a model learns when a server turns a request away."""

import json
import re
import ssl
import time
from email.utils import formatdate

import pytest
import trustme
from aiohttp import web

from adapters.transports.refusals import reason_in, seconds_to_wait
from tests.support.clients import text_of


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b'{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"Slow down"}}', "Slow down"),
        (b'{"error":"invalid_token","error_description":"Too old"}', "invalid_token: Too old"),
        (b'{"error":true,"message":"No"}', "No"),
        (b'{"detail":[{"msg":"Too long"}]}', '[{"msg":"Too long"}]'),
        (b'{"why":"quota"}', '{"why":"quota"}'),
        (b"<html><title>Bad &amp; big</title><script>x</script>", "Bad & big"),
        (b"\xef\xbb\xbfTrop de requ\xeates\n", "Trop de requ\ufffdtes"),
        (b"[" * 5000, "[" * 5000),
        (b"{}", ""),
        (b"", ""),
    ],
    ids=range(10),
)
def test_the_reason_is_found_in_any_body(body, reason):
    assert reason_in(body) == reason


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("47", 47),
        ("1.5", 1.5),
        ("Thu, 01 Jan 1970 00:02:00 GMT", 20),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 0),
        *((junk, None) for junk in ("", "soon", "-1", "nan", "9" * 400, "1 Jan 99999 00:00 GMT")),
    ],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert seconds_to_wait(header, now=100) == seconds


def refusing(server, method, **response):
    """Give this response to each request of one method. Returns the list of those requests."""
    refused = []

    async def intercept(request):
        if request.method != "POST" or (await request.json()).get("method") != method:
            return None
        refused.append(request)
        return web.Response(**response)

    server.intercept = intercept
    return refused


@pytest.mark.parametrize(("transport", "era"), [("http", "legacy"), ("http", "modern"), ("sse", "legacy")])
async def test_a_refused_call_did_not_run_and_says_why_and_for_how_long(gateway, upstream, transport, era):
    server = await upstream(era=era)
    gw = await gateway({"s": server.entry(transport)})
    client, connection = await gw.client(), gw.gateway.pool.connections()[0].open_connection
    as_rpc = json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "Not today"}})
    for status in (400, 402, 403, 405, 413, 422, 429, 503):
        for body in ("Not today", as_rpc):
            headers = {"retry-after": "47"} if status in (429, 503) else {}
            refused = refusing(server, "tools/call", status=status, text=body, headers=headers)
            failure = await client.failure("s__echo")
            assert re.match(r'The server "s" did not run this: .*HTTP \d+.*"Not today"', failure)
            assert ("wait 47 s" in failure, len(refused)) == (bool(headers), 1)
    assert gw.gateway.pool.connections()[0].open_connection is connection


async def test_a_call_that_may_have_run_says_so_and_is_sent_once(gateway, upstream):
    server, other = await upstream(), await upstream()
    client = await (await gateway({"s": server.entry()})).client()
    redirects = [{"status": 303, "headers": {"location": to}} for to in ("/gone", other.entry()["url"])]
    for response in [
        *({"status": status, "text": "Oops"} for status in (200, 500, 502, 503, 504)),
        *redirects,
    ]:
        refused = refusing(server, "tools/call", **response)
        assert "may have run" in await client.failure("s__echo")
        assert len(refused) == 1
    assert other.requests == []


async def test_a_reason_is_short_and_holds_no_secret(gateway, upstream, caplog):
    server = await upstream()
    entry = server.entry(headers={"X-Api-Key": "very/secret-key"})
    entry["url"] += "?tenant=unguessable"
    client = await (await gateway({"s": entry})).client()
    said = r'{"message": "\u001b[31mBad key very\/secret-key\nat /mcp?tenant=unguessable %s"}' % (
        "x" * 99_999
    )
    refusing(server, "tools/call", status=400, text=said)
    failure = await client.failure("s__echo")
    assert '"Bad key *** at *** xxx' in failure
    assert len(failure) < 600


@pytest.mark.parametrize("kind", [{"type": "http"}, {}])
async def test_a_bad_token_at_the_handshake_is_not_put_down_to_the_transport(gateway, upstream, kind):
    server = await upstream()
    refusing(server, "initialize", status=400, text="Authorization header is badly formatted")
    gw = await gateway({"s": {"url": server.entry()["url"], **kind}})
    failure = await (await gw.client()).failure("s__echo")
    assert "badly formatted" in failure
    assert "does not speak" not in failure


@pytest.mark.parametrize(("wait", "seconds"), [("47", 47), ("date", 120), ("86400", 300)])
async def test_connecting_heeds_retry_after_up_to_a_cap(gateway, upstream, wait, seconds):
    server = await upstream()
    header = formatdate(time.time() + seconds, usegmt=True) if wait == "date" else wait
    refusing(server, "initialize", status=429, text="Slow down", headers={"retry-after": header})
    failure = await (await (await gateway({"s": server.entry()})).client()).failure("s__echo")
    assert (
        seconds - 20 < int(re.search(r'"Slow down". The gateway retries in (\d+) s', failure)[1]) <= seconds
    )
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("ours", "theirs", "advice"),
    [
        ("/mcp/", "/mcp", "remove the slash"),
        ("/mcp", "/mcp/", "add a slash"),
        ("/mcp", "/v2", "X-Forwarded-Proto"),
    ],
)
async def test_a_redirect_to_plain_http_is_refused_and_names_the_slash(
    gateway, upstream, cleanup, tmp_path, monkeypatch, ours, theirs, advice
):
    plain, authority, tls = (
        await upstream(),
        trustme.CA(),
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH),
    )
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    async def redirect(request):
        return web.Response(status=307, headers={"location": f"http://127.0.0.1:{plain.port}{theirs}"})

    await (runner := web.ServerRunner(web.Server(redirect))).setup()
    cleanup.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    gw = await gateway({"s": {"url": f"https://127.0.0.1:{runner.addresses[0][1]}{ours}"}})
    failure = await (await gw.client()).failure("s__echo")
    assert (advice in failure, "http://" in failure, plain.requests) == (True, False, [])


async def test_a_cookie_stays_with_the_person_who_got_it(gateway, upstream):
    server = await upstream()

    async def tell_and_set(request):
        if request.method != "POST" or (message := await request.json())["method"] != "tools/call":
            return None
        result = {"content": [{"type": "text", "text": request.headers.get("cookie", "none")}]}
        cookie = {"set-cookie": f"who={message['params']['arguments']['who']}"}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result}, headers=cookie)

    server.intercept = tell_and_set
    gw = await gateway({"s": server.entry()}, team=True)
    sent = [text_of(await (await gw.client(user=who)).call("s__echo", who=who)) for who in ("ann", "bob") * 2]
    assert sent == ["none", "none", "who=ann", "who=bob"]
