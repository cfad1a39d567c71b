"""Addresses are judged as plain values; every connection here goes to a loopback server of the test's."""

import gzip

import httpx2
import pytest
from aiohttp import web

from gateway.infra.web.safe_fetch import MAX_BYTES, FetchRefused, Outbound, is_public


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "0.0.0.0",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.0.1",
        "169.254.1.1",
        "100.64.0.1",
        "192.0.0.192",
        "224.0.0.1",
        "255.255.255.255",
        "::1",
        "::",
        "fe80::1",
        "fc00::1",
        "fec0::1",
        "ff0e::1",
        "::ffff:10.0.0.1",
        "::10.0.0.1",
        "64:ff9b::a00:1",
        "64:ff9b:1::1",
        "2002:a00:1::",
        "2001::1",
    ],
)
def test_what_is_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["93.184.215.14", "2606:2800:21f::1", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"]
)
def test_what_is_public(address):
    assert is_public(address)


@pytest.fixture
def fetch(resolver):
    async def get(url, allowed=("127.0.0.1/32",), operators_url=None):
        transport = Outbound(lambda: allowed, resolver).transport(*filter(None, [operators_url]))
        async with httpx2.AsyncClient(transport=transport, follow_redirects=True) as http:
            return (await http.get(url)).text

    return get


async def test_the_connection_goes_to_the_checked_address_under_the_asked_name(fetch, website, resolver):
    resolver.answers = [["127.0.0.1"], ["127.0.0.2"]]
    assert await fetch(f"{website.url}/a?b=c") == "hello"
    [request] = website.requests
    assert (str(request.url), resolver.asked) == (f"{website.url}/a?b=c", ["site.test"])


async def test_the_certificate_is_checked_against_the_asked_name(fetch, website):
    with pytest.raises(httpx2.ConnectError, match="CERTIFICATE"):
        await fetch(website.url.replace("site.test", "other.test"))


@pytest.mark.parametrize(
    ("answer", "allowed"), [(["127.0.0.1"], ()), (["127.0.0.1", "127.0.0.2"], ["127.0.0.1/32"]), ([], ())]
)
async def test_every_address_of_a_name_must_be_allowed(fetch, website, resolver, answer, allowed):
    resolver.answers = [answer]
    with pytest.raises(FetchRefused, match="no public address"):
        await fetch(website.url, allowed)
    assert website.requests == []


@pytest.mark.parametrize(
    ("scheme", "why"), [("https", "no public address"), ("http", "not an https address")]
)
async def test_the_operators_origin_is_exempt_but_not_where_it_redirects(fetch, website, scheme, why):
    elsewhere = website.url.replace("https://site", f"{scheme}://other")
    website.answer = lambda: web.Response(status=302, headers={"location": elsewhere})
    with pytest.raises(FetchRefused, match=why):
        await fetch(website.url, allowed=(), operators_url=f"{website.url}/issuer")
    assert len(website.requests) == 1


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ({"body": b"x" * (MAX_BYTES + 1)}, "is over"),
        ({"body": gzip.compress(b"x"), "headers": {"content-encoding": "gzip"}}, "compressed"),
    ],
    ids=["large", "compressed"],
)
async def test_the_size_of_an_answer_is_bounded(fetch, website, answer, why):
    website.answer = lambda: web.Response(**answer)
    with pytest.raises(FetchRefused, match=why):
        await fetch(website.url)
