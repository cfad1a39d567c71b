import asyncio

import aiohttp
import pytest

from adapters.transports.sockets import ForgivingConnector

OK, LENGTH, CHUNKED = b"HTTP/1.1 200 OK\r\n", b"Content-Length: 2\r\n", b"Transfer-Encoding: chunked\r\n"


@pytest.fixture
def serve(cleanup):
    """`await serve(*pieces)` answers every request with them. Gives `post` and the list of sockets."""

    async def start(*pieces, closes=False):
        sockets = []

        async def answer(reader, writer):
            sockets.append(writer)
            cleanup.callback(writer.close)
            while line := await reader.readline():
                for piece in pieces if line == b"\r\n" else ():
                    writer.write(piece)
                    await asyncio.sleep(0.002)
                if closes and line == b"\r\n":
                    writer.close()

        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        cleanup.callback(server.close)
        http = await cleanup.enter_async_context(aiohttp.ClientSession(connector=ForgivingConnector()))

        async def post():
            async with http.post(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as response:
                return await response.read()

        return post, sockets

    return start


@pytest.mark.parametrize(
    "pieces",
    [
        [OK + LENGTH * 3 + b"\r\nhi"],
        [b"HT", OK[2:] + LENGTH, LENGTH + b"\r", b"\nhi"],
        [OK + LENGTH + CHUNKED + b"\r\n2\r\nhi\r\n0\r\n\r\n"],
        [OK + CHUNKED * 2 + b"\r\n2\r\nhi\r\n0\r\n\r\n"],
    ],
)
async def test_a_length_that_is_given_twice_is_read_and_the_socket_is_reused(serve, pieces):
    post, sockets = await serve(*pieces)
    assert [await post() for _ in range(3)] == [b"hi"] * 3
    assert len(sockets) == 1


async def test_a_body_that_looks_like_a_head_is_left_alone(serve):
    body = OK + LENGTH * 2 + b"\r\n"
    post, _ = await serve(OK + b"Content-Length: %d\r\n\r\n" % len(body), body)
    assert await post() == body


@pytest.mark.parametrize("answer", [OK + LENGTH + b"Content-Length: 1\r\n\r\nhi", b"SSH-2.0-OpenSSH\r\n"])
async def test_lengths_that_disagree_and_other_protocols_fail_at_once(serve, answer):
    post, _ = await serve(answer)
    with pytest.raises(aiohttp.ClientResponseError):
        await post()


async def test_no_request_is_lost_on_a_socket_that_is_about_to_close(serve):
    post, sockets = await serve(OK + LENGTH + b"\r\nhi", closes=True)
    assert [await post() for _ in range(3)] == [b"hi"] * 3
    assert len(sockets) == 3
