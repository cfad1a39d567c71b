"""Makes aiohttp's sockets as forgiving as those of the official clients."""

import asyncio
import re
import string
from functools import partial
from typing import Any
from urllib.parse import quote
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection

_WATCH_SECONDS = 0.01
_LONGEST_MENDED_HEAD = 1 << 16
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(rb"\ncontent-length:([^\n]*)", re.IGNORECASE)
_CHUNKED = re.compile(rb"\ntransfer-encoding:[ \t]*chunked\r?(?=\n)", re.IGNORECASE)
_ENCODING = re.compile(rb"(?<=\ncontent-encoding:)[^\r\n]*", re.IGNORECASE)
_LOCATION = re.compile(rb"(?<=\nlocation:)[^\r\n]*", re.IGNORECASE)


class ForgivingConnector(aiohttp.TCPConnector):
    """Mends the heads of responses, and reuses sockets only once the server has shown that it keeps them.

    Some servers close a socket after each response without saying so. A call that is sent in that instant
    is lost, and cannot be repeated, because nobody can tell whether it ran.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # aiohttp has no public way to set the protocol.
        self._factory = partial(_MendingHandler, loop=self._loop)  # type: ignore[assignment]
        self._keeps_sockets = False
        self._used: WeakSet[ResponseHandler] = WeakSet()

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        while True:
            connection = await super().connect(*arguments, **options)
            if self._keeps_sockets or await self._stays_open(connection):
                return connection
            connection.close()

    async def _stays_open(self, connection: Connection) -> bool:
        assert connection.protocol is not None
        if connection.protocol not in self._used:
            self._used.add(connection.protocol)
            return True
        try:
            await asyncio.sleep(_WATCH_SECONDS)
        except asyncio.CancelledError:
            connection.close()
            raise
        self._keeps_sockets = not connection.closed
        return self._keeps_sockets


class _MendingHandler(ResponseHandler):
    _head: bytes | None = None
    """What has come of a head that is not yet whole. None while no head is due."""

    def set_response_params(self, **params: Any) -> None:
        super().set_response_params(**params)
        self._head = b""

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            data, self._head = self._head + data, None
            if end := _END_OF_HEAD.search(data):
                if _promises_a_body_in_vain(head := data[: end.end()]):
                    self.force_close()  # the body may yet come, and be taken for the next head
                    data = head
                if (mended := mend_head(head)) is not head:
                    data = mended + data[end.end() :]
            elif b"HTTP/".startswith(data[:5]) and len(data) < _LONGEST_MENDED_HEAD:
                self._head = data
                return
        super().data_received(data)


def mend_head(head: bytes) -> bytes:
    """Rewrite what an official client reads and aiohttp does not. Returns `head` itself if there is none."""
    lowered = head.lower()
    if lowered.count(b"\ncontent-length:") + lowered.count(b"\ntransfer-encoding:") > 1:
        head = _with_one_length(head)
    if b"\ncontent-encoding:" in lowered:
        head = _ENCODING.sub(lambda match: _plain_encoding(match[0]), head)
    if head[9:10] == b"3":
        head = _LOCATION.sub(lambda match: quote(match[0].strip(), string.punctuation).encode(), head)
    return head


def _promises_a_body_in_vain(head: bytes) -> bool:
    """Whether this is a 204 with a length. HTTP allows it no body, but some frameworks send one."""
    return head[9:12] == b"204" and any(length.strip() != b"0" for length in _LENGTH.findall(head))


def _with_one_length(head: bytes) -> bytes:
    """Say only once how long the body is. Lengths that disagree stay, and fail."""
    chunked, lengths = _CHUNKED.findall(head), _LENGTH.findall(head)
    if chunked:
        head = _LENGTH.sub(b"", head)
        return _CHUNKED.sub(b"", head, len(chunked) - 1) if chunked[1:] else head
    agree = lengths[1:] and len(set(map(bytes.strip, lengths))) == 1
    return _LENGTH.sub(b"", head, len(lengths) - 1) if agree else head


def _plain_encoding(value: bytes) -> bytes:
    names = (name.strip().removeprefix(b"x-") for name in value.lower().split(b","))
    return b", ".join(name for name in names if name != b"identity")
