"""The HTTP/1.1 protocol of one client connection: uvicorn's, with fewer packets and no upgrades."""

import asyncio
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from adapters.gathering import GatheringWriter

_INVALID = "Invalid HTTP request received."


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        # By itself, uvicorn sends a response's head and its body as two packets.
        super().connection_made(cast(asyncio.Transport, GatheringWriter(transport)))

    def data_received(self, data: bytes) -> None:
        """Parse what has arrived. A request that offers an upgrade is served as if it did not.

        Java's client offers `h2c` by default. The parser then stops after the head and would lose the body.
        """
        self._unset_keepalive_if_required()
        unread: bytes | memoryview = data
        try:
            while True:
                try:
                    self.parser.feed_data(unread)
                    return
                except httptools.HttpParserUpgrade as upgrade:
                    unread = memoryview(unread)[upgrade.args[0] :]
                    self._parse_again_without_upgrade()
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):  # only CONNECT stops it twice
            self.logger.warning(_INVALID)
            self.send_400_response(_INVALID)

    def _should_upgrade(self) -> bool:
        """Keep uvicorn from starting a request that offers an upgrade. It asks of no other request."""
        return True

    def _parse_again_without_upgrade(self) -> None:
        version = self.parser.get_http_version().encode()
        head = [b"%b %b HTTP/%b\r\n" % (self.parser.get_method(), self.url, version)]
        head += (b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        # The old parser takes the request for ended, and reads no more if it was the connection's last.
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn sets its own
        self.parser.feed_data(b"".join(head) + b"\r\n")
