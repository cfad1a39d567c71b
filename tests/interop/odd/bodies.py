"""Oddities in bodies, and in HTTP itself."""

import gzip
import socket
import zlib

from aiohttp import web

from tests.interop.odd.messages import PYTHON, TYPESCRIPT, Latin1
from tests.interop.odd.site import Web

# Bodies


class Gzip(Web):
    transports, encoding, compress = ("http", "json"), "gzip", staticmethod(gzip.compress)

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.body, response.headers["content-encoding"] = self.compress(response.body), self.encoding
        return response


class GzipInCapitals(Gzip):
    encoding = "GZIP"


class XGzip(Gzip):
    clients, encoding = TYPESCRIPT, "x-gzip"


class GzipAndIdentity(Gzip):
    clients, transports, encoding = PYTHON, ("json",), "identity, gzip"


class GzipInTwoMembers(Gzip):
    clients, transports = TYPESCRIPT, ("json",)

    def compress(self, body):
        return gzip.compress(body[:20]) + gzip.compress(body[20:])


class GzipWithoutItsEnd(Gzip):
    clients = TYPESCRIPT

    def compress(self, body):
        return gzip.compress(body)[:-8]


class Deflate(Gzip):
    encoding, compress = "deflate", staticmethod(zlib.compress)


class RawDeflate(Deflate):
    def compress(self, body):
        return zlib.compress(body, wbits=-15)


class UnknownEncoding(Gzip):
    encoding, compress = "utf-8", staticmethod(bytes)


class ByteOrderMark(Web):
    clients, transports = TYPESCRIPT, ("http", "json")

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.body = b"\xef\xbb\xbf" + response.body
        return response


class WrongCharset(Web):
    clients, transports = TYPESCRIPT, ("http", "json")

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.headers["content-type"] = f"{response.content_type.upper()};charset=ISO-8859-1"
        return response


class DeclaredLatin1(Latin1, WrongCharset):
    clients, transports = PYTHON, ("http",)


class Created(Web):
    transports = ("http", "json")

    async def respond(self, request, replies):
        response = await super().respond(request, replies)
        response.set_status(201)
        return response


# HTTP itself


class ClosesUnannounced(Web):
    """Closes the socket after each reply, without `Connection: close`."""

    clients, transports = TYPESCRIPT, ("json",)
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: SIZE\r\n\r\n"

    async def post(self, request, message):
        body = b"".join(self.replies(message))
        if hasattr(socket, "TCP_CORK"):  # the end travels with the reply, so that no client races
            request.transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        request.transport.write(self.head.replace(b"SIZE", b"%d" % len(body)) + self.framed(body))
        request.transport.close()
        return web.Response()

    def framed(self, body):
        return body


class Http10(ClosesUnannounced):
    clients, head = Web.clients, b"HTTP/1.0 200\r\nContent-Type: application/json\r\n\r\n"


class BareLineFeeds(Http10):
    clients, head = PYTHON, Http10.head.replace(b"\r", b"")


class EarlyHints(Http10):
    head = b"HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n" + Http10.head


class OddHeaders(Http10):
    head = (
        Http10.head[:-2] + b"x-name: caf\xe9\r\nx-empty:\r\nserver: a\r\nserver: b\r\nset-cookie: ;=\r\n\r\n"
    )


class LengthTwice(Http10):
    clients, head = PYTHON, Http10.head[:-2] + b"content-length: SIZE\r\n" * 2 + b"\r\n"


class FoldedHeader(Http10):
    clients, head = PYTHON, Http10.head[:-2] + b"x-long: a\r\n b\r\n\r\n"


class UnaskedContinue(Http10):
    clients, head = PYTHON, b"HTTP/1.1 100 Continue\r\n\r\n" + Http10.head


class ChunkedWithALength(Http10):
    clients = PYTHON
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\n"
    head += b"content-length: SIZE\r\ntransfer-encoding: chunked\r\n\r\n"

    def framed(self, body):
        return (b"%X;a=b\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\nx-trailer: 1\r\n\r\n"


class LineBreakAfterTheBody(Http10):
    head = Http10.head[:-2] + b"content-length: SIZE\r\n\r\n"

    def framed(self, body):
        return body + b"\r\n"


class NoContentWithABody(Http10):
    async def post(self, request, message):
        if "id" in message:
            return await super().post(request, message)
        request.transport.write(b"HTTP/1.1 204 \r\nconnection: close\r\ncontent-length: 4\r\n\r\nnull")
        request.transport.close()
        return web.Response()
