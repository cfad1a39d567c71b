"""Every way out honours the proxy and CA variables. The proxy here takes any host to be this machine."""

import asyncio
import base64
import os
import re
from contextlib import suppress
from types import SimpleNamespace

import httpx2
import pytest
from aiohttp import web

from adapters.transports.http_base import BadProxy, proxy_for
from gateway.infra.web.safe_fetch import FetchRefused, Outbound
from tests.support.upstreams import child

PROXY = "http://proxy.example.com:3128"


@pytest.fixture(autouse=True)
def no_settings_of_this_machine(monkeypatch):
    for name in list(os.environ):
        if re.search(r"(?i)_proxy$|^ssl_cert_|_ca_", name):
            monkeypatch.delenv(name)


@pytest.fixture
async def proxy(cleanup, monkeypatch):
    """Keeps the head of each connection's first request. Set `refusal` to answer with that status."""
    proxy = SimpleNamespace(heads=[], refusal=None)

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        proxy.heads.append(head.decode())
        if proxy.refusal:
            writer.write(b"HTTP/1.1 %d No\r\ncontent-length: 0\r\n\r\n" % proxy.refusal)
            writer.close()
            return
        back, onward = await asyncio.open_connection("127.0.0.1", int(re.search(rb":(\d+)", head)[1]))
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            onward.write(head)
        await asyncio.gather(copy(reader, onward), copy(back, writer))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    cleanup.callback(server.close)
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://me:hunter2@127.0.0.1:{server.sockets[0].getsockname()[1]}")
    return proxy


@pytest.mark.parametrize(
    ("url", "no_proxy", "goes_by_proxy"),
    [
        ("https://a.example.com", "", True),
        ("wss://a.example.com", "ample.com, a.example.com:8443", True),
        ("http://a.example.com", "", False),
        ("https://a.example.com", "other, .EXAMPLE.com", False),
        ("https://example.com:8443", "example.com:8443", False),
        ("https://a.example.com", "*", False),
        ("https://10.1.2.3", "10.0.0.0/8", False),
        ("https://[fc00::1]", "fc00::1", False),
        *((f"https://{host}", "", False) for host in ("localhost", "a.localhost", "127.0.0.2", "[::1]")),
        ("https://localhost", "<-loopback>", True),
    ],
)
def test_which_addresses_go_by_proxy(monkeypatch, url, no_proxy, goes_by_proxy):
    monkeypatch.setenv("https_proxy", PROXY.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(url) == (PROXY if goes_by_proxy else None)


@pytest.mark.parametrize("value", ["socks5://me:hunter2@proxy", "http://me:hunter2", "http://"])
def test_a_proxy_that_cannot_be_used_is_not_gone_around(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(BadProxy, match=r"^HTTPS_PROXY is not an address like http://proxy.example.com:3128$"):
        proxy_for("https://example.com")


async def test_each_transport_goes_by_proxy_and_sends_no_netrc_login(
    gateway, upstream, proxy, monkeypatch, tmp_path
):
    (tmp_path / "netrc").write_text("default login me password from-netrc")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server = await upstream()
    servers = {kind: server.entry(kind) for kind in ("http", "sse", "ws")}
    far = {kind: {**e, "url": e["url"].replace("127.0.0.1", "site.test")} for kind, e in servers.items()}
    client = await (await gateway({**far, "near": server.entry("json")})).client()
    for name in (*far, "near"):
        assert await client.value(f"{name}__echo")
    assert all("//site.test:" in head.split()[1] for head in proxy.heads)
    assert not any("authorization" in request.headers for request in server.requests)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
async def test_a_tunnel_trusts_the_named_authority_and_hides_the_servers_headers(
    gateway, website, proxy, monkeypatch, variable
):
    authority = os.environ["SSL_CERT_FILE"]
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv(variable, authority)
    website.answer = lambda: web.Response(status=503)
    await gateway(
        {"s": {"url": website.url, "headers": {"Authorization": "Bearer theirs", "X-Key": "theirs"}}}
    )
    assert website.requests[0].headers["authorization"] == "Bearer theirs"
    assert "proxy-authorization" not in website.requests[0].headers
    assert proxy.heads[0].startswith("CONNECT site.test:")
    assert base64.b64encode(b"me:hunter2").decode() in proxy.heads[0]
    assert "theirs" not in "".join(proxy.heads)


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxys_refusal_is_told_from_the_servers(gateway, proxy, scheme):
    proxy.refusal = 407
    gw = await gateway({"s": {"url": f"{scheme}://site.test:1/mcp"}})
    failure = gw.gateway.refresher.failure("s").text()
    assert "the proxy did not connect to site.test (HTTP 407); put user:password@" in failure
    assert "hunter2" not in failure


async def test_the_guard_checks_the_destination_and_asks_the_proxy_for_that_address(website, resolver, proxy):
    async def fetch(allowed=(), operators_urls=()):
        transport = Outbound(lambda: allowed, resolver).transport(*operators_urls)
        async with httpx2.AsyncClient(transport=transport) as http:
            return (await http.get(website.url)).text

    with pytest.raises(FetchRefused, match="no public address"):
        await fetch()
    assert proxy.heads == []
    assert await fetch(allowed=["127.0.0.1/32"]) == await fetch(operators_urls=[website.url]) == "hello"
    assert [head.split(":")[0] for head in proxy.heads] == ["CONNECT 127.0.0.1", "CONNECT site.test"]
    proxy.refusal = 403
    with pytest.raises(FetchRefused, match="the proxy did not connect"):
        await fetch(allowed=["127.0.0.1/32"])


async def test_a_child_inherits_the_settings_unless_its_entry_has_its_own(gateway):
    settings = {"https_proxy": PROXY, "NO_PROXY": "a", "NODE_EXTRA_CA_CERTS": "/ca.pem"}
    gw = await gateway(
        {"a": child(), "b": child(env={"HTTPS_PROXY": ""})}, environ={**settings, "OTHER": "x"}
    )
    client = await gw.client()
    first, second = [(await client.value(f"{name}__process"))["env"] for name in "ab"]
    assert first.items() >= settings.items()
    assert "OTHER" not in first
    assert (second["HTTPS_PROXY"], "https_proxy" in second) == ("", False)
