"""Which origins may read which paths."""

import pytest

from tests.support.harness import InProcess
from tests.support.signin import bearer

LISTED, LOOPBACK = "https://chat.example.com", "http://localhost:6274"
SETTINGS = {"allowedOrigins": ["https://Chat.example.com:443/", "tauri://localhost"]}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
FOR_CLIENTS = [
    ("POST", "/mcp", 401),
    ("GET", "/mcp/full/", 401),
    ("DELETE", "/mcp/servers/x", 401),
    ("GET", "/.well-known/oauth-protected-resource/mcp", 200),
    ("GET", "/.well-known/oauth-authorization-server", 200),
    ("GET", "/.well-known/oauth-authorization-server/other", 404),
    ("POST", "/oauth/register", 400),
    ("POST", "/oauth/token", 401),
    ("POST", "/oauth/revoke", 401),
]
FOR_PEOPLE = ["/", "/api/status", "/oauth/authorize", "/oauth/consent", "/oauth/callback/x", "/metrics"]


@pytest.fixture(scope="module")
async def gw(tmp_path_factory):
    gw = await InProcess(tmp_path_factory.mktemp("gateway")).start({}, team=True, **SETTINGS)
    yield gw
    await gw.stop()


def cors(response):
    names = (name.lower() for name in response.headers)
    return {n.removeprefix("access-control-"): response.headers[n] for n in names if n.startswith("access-")}


async def send(gw, method, path, origin, headers=None, **more):
    headers = {"origin": origin, **(headers or {})}
    return await gw.http.request(method, gw.url + path, headers=headers, allow_redirects=False, **more)


async def preflight(gw, method, path, origin):
    asked = {"method": method, "headers": "authorization,mcp-param-region", "private-network": "true"}
    return await send(
        gw, "OPTIONS", path, origin, {f"access-control-request-{k}": v for k, v in asked.items()}
    )


@pytest.mark.parametrize("origin", [LISTED, "tauri://localhost", LOOPBACK, "https://[::1]:3000"])
async def test_a_client_passes_the_preflight_without_a_token_and_reads_errors(gw, origin):
    for method, path, status in FOR_CLIENTS:
        allowed = await preflight(gw, method, path, origin)
        assert allowed.status == 200
        assert cors(allowed) == {
            "allow-origin": origin,
            "allow-methods": "GET, POST, DELETE",
            "allow-headers": "authorization,mcp-param-region",
            "allow-private-network": "true",
            "max-age": "600",
        }
        response = await send(gw, method, path, origin)
        assert (response.status, cors(response)["allow-origin"]) == (status, origin), path
        assert cors(response).keys() == {"allow-origin", "expose-headers"}
        assert {"Mcp-Session-Id", "WWW-Authenticate"} <= set(cors(response)["expose-headers"].split(", "))
        assert all("Origin" in each.headers["vary"] for each in (allowed, response))


async def test_a_stream_has_the_headers_too(gw):
    stream = await (await gw.client("legacy", user="ann", headers={"origin": LISTED})).listen()
    assert (stream.http.content_type, cors(stream.http)["allow-origin"]) == ("text/event-stream", LISTED)
    stream.close()


@pytest.mark.parametrize("path", FOR_PEOPLE)
async def test_no_other_origin_reads_the_console_or_the_sign_in_pages(gw, path):
    for method in ("GET", "POST"):
        for request in (send, preflight):
            listed, local = [await request(gw, method, path, origin) for origin in (LISTED, LOOPBACK)]
            assert (listed.status, cors(listed), cors(local)) == (403, {}, {})


@pytest.mark.parametrize(
    "origin", ["null", "http://chat.example.com", f"{LISTED}:8443", f"{LISTED}.evil.test"]
)
async def test_an_origin_that_is_not_listed_is_refused_and_told_of_the_list(gw, origin):
    for method, path, _ in FOR_CLIENTS:
        for request in (send, preflight):
            response = await request(gw, method, path, origin)
            assert (response.status, cors(response)) == (403, {})
            assert "allowedOrigins" in await response.text()


async def test_a_listed_origin_is_no_host_of_ours(gw):
    response = await send(gw, "POST", "/mcp", LISTED, {"host": "chat.example.com"})
    assert (response.status, cors(response)) == (421, {})


async def test_without_an_origin_only_what_a_cache_may_keep_has_vary(gw):
    for headers in ({}, {"origin": ""}):
        call = await gw.http.post(gw.url + "/mcp", json=PING, headers=bearer(gw.key("ann")) | headers)
        assert (call.status, cors(call), call.headers.get("vary")) == (200, {}, None)
    for document in ("protected-resource", "authorization-server"):
        assert (await gw.http.get(f"{gw.url}/.well-known/oauth-{document}")).headers["vary"] == "Origin"


async def test_the_list_follows_reloads(gateway):
    gw = await gateway({})
    for origins, status in (([], 403), ([LISTED], 200), ([], 403)):
        gw.reload({}, allowedOrigins=origins)
        assert (await send(gw, "POST", "/mcp", LISTED, json=PING)).status == status
