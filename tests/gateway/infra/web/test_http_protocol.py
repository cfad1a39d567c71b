"""A request that offers an upgrade is served as HTTP/1.1, and a connection can hold only so much."""

import asyncio
import json
import re

import pytest

from gateway.infra.web import http_protocol
from tests.support.harness import InProcess

H2C = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
CLOSE = b"Connection: close\r\n"


@pytest.fixture(scope="module")
async def port(tmp_path_factory):
    gw = await InProcess(tmp_path_factory.mktemp("gateway")).start({})
    yield int(gw.url.rpartition(":")[2])
    await gw.stop()


def ping(number, headers=b"", *, chunked=False, padding=0):
    body = json.dumps({"jsonrpc": "2.0", "id": number, "method": "ping"}).encode() + b" " * padding
    head = b"POST /mcp?a=b HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + headers
    if not chunked:
        return head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))
    return head + b"Transfer-Encoding: chunked\r\n\r\n" + chunks


async def exchange(port, *pieces):
    """Write the pieces one by one. Return the statuses and the answered ids, once the connection ends."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for piece in pieces:
        writer.write(piece)
        for _ in range(3):  # the gateway is on this loop, and reads meanwhile
            await asyncio.sleep(0)
    received = await asyncio.wait_for(reader.read(), 20)
    writer.close()
    patterns = (rb"HTTP/1.1 (\d+)", rb'"id":(\d+),"result"')
    return tuple([int(number) for number in re.findall(pattern, received)] for pattern in patterns)


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("offer", [H2C, b"Connection: upgrade\r\nUpgrade: websocket\r\n"])
async def test_the_body_and_the_later_requests_arrive(port, offer, chunked):
    data = ping(1, offer, chunked=chunked) + ping(2) + ping(3, offer + CLOSE, chunked=chunked)
    for pieces in ([data], [data[n : n + 1] for n in range(len(data))]):
        assert await exchange(port, *pieces) == ([200] * 3, [1, 2, 3])


async def test_large_expected_and_missing_bodies(port):
    health = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n" + H2C + b"\r\n"
    expecting = ping(2, H2C + CLOSE + b"Expect: 100-continue\r\n")
    statuses, answered = await exchange(port, ping(1, H2C, padding=900_000), health, expecting)
    assert ([status for status in statuses if status != 100], answered) == ([200] * 3, [1, 2])


async def test_a_body_is_never_read_as_a_request(port):
    inner = ping(7)
    outer = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\n%bContent-Length: %d\r\n\r\n" % (H2C, len(inner))
    assert await exchange(port, outer, inner, ping(2, CLOSE)) == ([415, 200], [2])


async def test_what_is_not_http_1_is_still_refused(port):
    for data in (
        b"CONNECT /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        ping(1, H2C + b"Content-Length: 5\r\n", chunked=True),
    ):
        assert await exchange(port, data) == ([400], [])


@pytest.mark.parametrize("headers", [b"X-Long: " + b"x" * 300_000, b"X-Many: x\r\n" * 1_100], ids=len)
async def test_a_head_without_end_is_refused(port, headers):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\n" + headers)
    assert (await reader.readuntil(b"bytes.")).startswith(b"HTTP/1.1 400")
    writer.close()


async def test_a_connection_that_stops_within_a_head_is_dropped(port, monkeypatch):
    monkeypatch.setattr(http_protocol, "STALLED_SECONDS", 0)
    assert await exchange(port, b"POST /mcp HTTP/1.1\r\nHo") == ([], [])


async def test_a_long_pipeline_is_answered_in_order(port):
    data = b"".join(map(ping, range(500))) + ping(500, CLOSE)
    assert await exchange(port, data) == ([200] * 501, list(range(501)))
