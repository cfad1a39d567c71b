"""The HTTP/1.1 protocol of one client connection: uvicorn's, with bounds, fewer packets and no upgrades."""

import asyncio
import math
from typing import cast

import httptools
from uvicorn._types import ASGI3Application
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from adapters.gathering import GatheringWriter

_INVALID = "Invalid HTTP request received."
_HEAD_END = b"\r\n\r\n"
_LEAST_SLICE = 2048  # a usual call is parsed in one go, and a body of blank lines not four bytes at a time
_MOST_SLICE = 16_384

MAX_HEAD_BYTES = 256 * 1024
MAX_HEADERS = 1000
STALLED_SECONDS = 30.0
CROWDED_SECONDS = 2.0


class _Flow(FlowControl):
    """Reads no more while some of what was read is unparsed."""

    unparsed = b""

    def resume_reading(self) -> None:
        if self.read_paused and not self.unparsed:
            super().resume_reading()


class HttpProtocol(HttpToolsProtocol):
    flow: _Flow
    _running: RequestResponseCycle | None = None
    _head_bytes = 0
    _stalled_since: float | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        # By itself, uvicorn sends a response's head and its body as two packets.
        super().connection_made(cast(asyncio.Transport, GatheringWriter(transport)))
        self.flow = _Flow(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # uvicorn tells only the latest request, which may be waiting behind this one.
        if self._running and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: ASGI3Application) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def data_received(self, data: bytes) -> None:
        """Parse what has arrived, but stop at a request that has to wait for the one before it.

        uvicorn would queue every pipelined request at once, and one read can hold thousands.
        """
        self._unset_keepalive_if_required()
        data, start = self.flow.unparsed + data, 0
        while start < len(data) and not self.pipeline and not self.transport.is_closing():
            found = data.find(_HEAD_END, start + _LEAST_SLICE, start + _MOST_SLICE)
            end = start + _MOST_SLICE if found < 0 else found + len(_HEAD_END)
            self._parse(data[start:end])
            start = end
        self.flow.unparsed = data[start:]
        if self.flow.unparsed:
            self.flow.pause_reading()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._stalled_since = None
        if self.flow.unparsed and not self.transport.is_closing():
            self.data_received(b"")
            self.flow.resume_reading()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stalled_since = None

    def drop_if_stalled(self, now: float, *, is_crowded: bool) -> None:
        """Drop the connection if it has waited too long for a request, or for its client to read.

        uvicorn times only the silence after a response, and any byte stops its clock. If descriptors are
        scarce, a connection without a request goes much sooner.
        """
        if self.flow.write_paused or self.transport.is_closing():
            patience = STALLED_SECONDS
        elif self.cycle and not self.cycle.response_complete:
            self._stalled_since = None
            return
        elif is_crowded:
            patience = CROWDED_SECONDS
        else:
            patience = math.inf if self.timeout_keep_alive_task else STALLED_SECONDS
        if self._stalled_since is None or patience == math.inf:
            self._stalled_since = now
        elif now - self._stalled_since >= patience:
            self.transport.abort()

    def _parse(self, data: bytes) -> None:
        """Feed the parser. A request that offers an upgrade is served as if it did not.

        Java's client offers `h2c` by default. The parser then stops after the head and would lose the body.
        """
        unread: bytes | memoryview = data
        try:
            while True:
                try:
                    self.parser.feed_data(unread)
                    break
                except httptools.HttpParserUpgrade as upgrade:
                    unread = memoryview(unread)[upgrade.args[0] :]
                    self._parse_again_without_upgrade()
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):  # only CONNECT stops it twice
            self.logger.warning(_INVALID)
            self.send_400_response(_INVALID)
            return
        is_in_head = self.scope is not None and "method" not in self.scope
        self._head_bytes = self._head_bytes + len(data) if is_in_head else 0
        if is_in_head and (self._head_bytes > MAX_HEAD_BYTES or len(self.headers) > MAX_HEADERS):
            self.send_400_response(
                f"A request may have {MAX_HEADERS:,} headers, of {MAX_HEAD_BYTES:,} bytes."
            )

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
