"""Splits byte streams into messages: lines for stdio, and server-sent events.

The SSE libraries at hand work on text and are tied to their own HTTP client. The call path carries
bytes, so the few rules of the format are written out here.
"""

import re
from dataclasses import dataclass

from adapters.protocol import jsonrpc
from adapters.protocol.errors import UpstreamError
from adapters.protocol.mcp import INPUT_METHODS


def too_large(limit: int) -> UpstreamError:
    return UpstreamError(f"it sent a message of more than {limit:,} bytes (limits.maxUpstreamMessageBytes)")


class LineSplitter:
    """Takes chunks and returns whole lines, without their LF."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        lines, start = [], 0
        while (end := chunk.find(b"\n", start)) >= 0:  # on long lines, many times faster than `split`
            lines.append(chunk[start:end])
            start = end + 1
        if lines and self._partial:
            lines[0] = b"".join((self._partial, lines[0]))
            self._partial.clear()
        self._partial += chunk[start:]
        if max(map(len, (self._partial, *lines))) > self._limit:
            self._partial.clear()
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


@dataclass(frozen=True, slots=True)
class Event:
    name: bytes
    data: bytes


class EventParser:
    """Takes chunks of a `text/event-stream` and returns whole events."""

    def __init__(self, limit: int) -> None:
        self.last_id: str | None = None
        self.retry_seconds: float | None = None
        self._limit = limit
        self._lines = LineSplitter(limit + len(b"data: "))
        self._after_cr = False
        self._first_line = True
        self._name = b""
        self._id: str | None = None
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[Event]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            lines = self._lines.feed(chunk)
        except UpstreamError:
            raise too_large(self._limit) from None
        return [event for line in lines if (event := self._take(line))]

    def _take(self, line: bytes) -> Event | None:
        if self._first_line:
            line, self._first_line = line.removeprefix(b"\xef\xbb\xbf"), False
        if not line:
            event = Event(self._name or b"message", b"\n".join(self._data)) if self._data else None
            # An id counts once its event is whole; resuming after half an event would skip it.
            self.last_id = self._id
            self._name, self._data, self._size = b"", [], 0
            return event
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            self._size += len(value) + bool(self._data)
            if self._size > self._limit:
                raise too_large(self._limit)
            self._data.append(value)
        elif field == b"event":
            self._name = value
        elif field == b"id" and (text := value.decode(errors="replace")).expandtabs().isprintable():
            self._id = text
        elif field == b"retry" and value.isdigit() and len(value) < 10:
            self.retry_seconds = int(value) / 1000
        return None


def event(message: bytes) -> bytes:
    """Frame one JSON message as an event. Line breaks are dropped: in JSON they can only be white space."""
    if b"\n" in message or b"\r" in message:
        message = message.translate(None, b"\r\n")
    return b"event: message\ndata: %b\n\n" % message
