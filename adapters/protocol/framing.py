"""Splits byte streams into messages: lines for stdio, and server-sent events.

The SSE libraries at hand work on text and are tied to their own HTTP client. The call path carries
bytes, so the few rules of the format are written out here.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import SEEK_END, BytesIO

from adapters.protocol import jsonrpc
from adapters.protocol.errors import UpstreamError
from adapters.protocol.mcp import INPUT_METHODS
from adapters.turns import SMALL_BYTES, Work

AT_ONCE_BYTES = 16_384
"""The size up to which a server's message is read in one step."""


def too_large(limit: int) -> UpstreamError:
    return UpstreamError(f"it sent a message of more than {limit:,} bytes (limits.maxUpstreamMessageBytes)")


def portions(chunk: bytes) -> Iterable[bytes]:
    """Cut a chunk into parts that each hold a bounded number of lines."""
    return (chunk,) if len(chunk) <= SMALL_BYTES else _portions(chunk)


def _portions(chunk: bytes) -> Iterator[bytes]:
    start = line_feed = carriage_return = 0
    while start < len(chunk):
        if line_feed <= start:
            line_feed = chunk.find(b"\n", start) % (len(chunk) + 1)
        if carriage_return <= start:
            carriage_return = chunk.find(b"\r", start) % (len(chunk) + 1)
        yield chunk[start : (start := min(line_feed, carriage_return) + SMALL_BYTES)]


class LineSplitter:
    """Takes chunks and returns whole lines, without their LF."""

    def __init__(self, limit: int) -> None:
        self.buffered = 0
        """The size of the line that has yet to end."""
        self._limit = limit
        self._partial = BytesIO()  # which gives up its bytes without a copy

    def feed(self, chunk: bytes) -> list[bytes]:
        lines, start = [], 0
        while (end := chunk.find(b"\n", start)) >= 0:  # on long lines, many times faster than `split`
            lines.append(chunk[start:end])
            start = end + 1
        if lines and self.buffered:
            self._partial.write(lines[0])
            lines[0], self._partial, self.buffered = self._partial.getvalue(), BytesIO(), 0
        self.buffered += self._partial.write(chunk[start:])
        if max((self.buffered, *map(len, lines))) > self._limit:
            self._partial, self.buffered = BytesIO(), 0
            raise too_large(self._limit)
        return lines


_MESSAGE_START = re.compile(rb'\{\s*"(?:jsonrpc|id|result|method|error)"')


def without_junk(line: bytes) -> bytes:
    """Drop text that a server printed, with no newline, just before a message."""
    start = _MESSAGE_START.search(line)
    if start is None or line[: start.start()].strip() in (b"", b"["):
        return line
    # What follows is no message if it is a member of one, or a log's shortened quotation.
    messages = jsonrpc.read_messages(tail := line[start.start() :])
    # A debug line such as `received {...}` quotes our own request, which must not get an answer.
    quotes_us = any(m.id is not None and m.method not in (None, *INPUT_METHODS) for m in messages)
    return tail if messages and not quotes_us else line


_STARTS_AS_JSON = re.compile(rb'\s*+\[?\s*+\{\s*+"')
_METHOD = re.compile(rb'(?:\{|,)\s*+"(?:method"\s*+:\s*+"(?P<method>[^"]*+)|result"|error")')


def long_line_without_junk(line: bytes) -> Work[bytes]:
    """Do what `without_junk` does, going by the first members of the message."""
    if _STARTS_AS_JSON.match(line, 0, AT_ONCE_BYTES):
        return line
    for offset in range(0, len(line), AT_ONCE_BYTES):
        if start := _MESSAGE_START.search(line, offset, offset + 2 * AT_ONCE_BYTES):
            said = _METHOD.search(line, start.start(), start.start() + AT_ONCE_BYTES)
            method = (said["method"] or b"").decode(errors="replace") if said else ""
            quotes_us = method and method not in INPUT_METHODS and not method.startswith("notifications/")
            return b"" if quotes_us else line[start.start() :]
        yield
    return line


@dataclass(frozen=True, slots=True)
class Event:
    name: bytes
    data: bytes


class EventParser:
    """Takes chunks of a `text/event-stream` and returns whole events."""

    def __init__(self, limit: int) -> None:
        self.last_id: str | None = None
        self.retry_seconds: float | None = None
        self.limit, self.chunks = limit, 0
        self._lines = LineSplitter(limit + len(b"data: "))
        self._after_cr = False
        self._first_line = True
        self._name = b""
        self._id: str | None = None
        self._data: bytes | BytesIO | None = None
        self._size = 0

    @property
    def buffered(self) -> int:
        """The size of the event that has yet to end."""
        return self._size + self._lines.buffered

    def feed(self, chunk: bytes) -> list[Event]:
        if not chunk:
            return []
        self.chunks += 1
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            lines = self._lines.feed(chunk)
        except UpstreamError:
            raise too_large(self.limit) from None
        return [event for line in lines if (event := self._take(line))]

    def _take(self, line: bytes) -> Event | None:
        if self._first_line:
            line, self._first_line = line.removeprefix(b"\xef\xbb\xbf"), False
        if not line:
            data = self._data.getvalue() if isinstance(self._data, BytesIO) else self._data
            event = None if data is None else Event(self._name or b"message", data)
            # An id counts once its event is whole; resuming after half an event would skip it.
            self.last_id = self._id
            self._name, self._data, self._size = b"", None, 0
            return event
        field = line[:6].partition(b":")[0]  # no field has a longer name
        if field == b"data":
            self._add_data(line[6 if line[5:6] == b" " else 5 :])
            return None
        if len(line) > AT_ONCE_BYTES:
            return None
        value = line[len(field) + 1 :].removeprefix(b" ")
        if field == b"event":
            self._name = value
        elif field == b"id" and (text := value.decode(errors="replace")).expandtabs().isprintable():
            self._id = text
        elif field == b"retry" and value.isdigit() and len(value) < 10:
            self.retry_seconds = int(value) / 1000
        return None

    def _add_data(self, value: bytes) -> None:
        self._size += len(value) + (self._data is not None)
        if self._size > self.limit:
            raise too_large(self.limit)
        if self._data is None:
            self._data = value
            return
        if isinstance(self._data, bytes):
            self._data = BytesIO(self._data)
            self._data.seek(0, SEEK_END)
        self._data.writelines((b"\n", value))


EVENT_START, EVENT_END = b"event: message\ndata: ", b"\n\n"


def event(message: bytes) -> bytes:
    """Frame one JSON message as an event."""
    return b"".join((EVENT_START, on_one_line(message), EVENT_END))


def on_one_line(text: bytes) -> bytes:
    """Drop the line breaks, which in JSON can only be white space."""
    return text.translate(None, b"\r\n") if b"\n" in text or b"\r" in text else text
