"""Makes aiohttp's sockets as forgiving as those of the official clients."""

import asyncio
import re
from functools import partial
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection

_WATCH_SECONDS = 0.01
_LONGEST_MENDED_HEAD = 1 << 16
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(rb"\ncontent-length:([^\n]*)", re.IGNORECASE)
_CHUNKED = re.compile(rb"\ntransfer-encoding:[ \t]*chunked\r?(?=\n)", re.IGNORECASE)
_X_GZIP = re.compile(rb"(\ncontent-encoding:[ \t]*)x-gzip", re.IGNORECASE)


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
                if (mended := mend_head(head := data[: end.end()])) is not head:
                    data = mended + data[end.end() :]
            elif b"HTTP/".startswith(data[:5]) and len(data) < _LONGEST_MENDED_HEAD:
                self._head = data
                return
        super().data_received(data)


def mend_head(head: bytes) -> bytes:
    """Say once how long the body is, and call gzip by that name. Lengths that disagree stay, and fail."""
    lowered = head.lower()
    if lowered.count(b"\ncontent-length:") + lowered.count(b"\ntransfer-encoding:") > 1:
        chunked, lengths = _CHUNKED.findall(head), _LENGTH.findall(head)
        if chunked:
            head = _LENGTH.sub(b"", head)
            head = _CHUNKED.sub(b"", head, len(chunked) - 1) if chunked[1:] else head
        elif lengths[1:] and len(set(map(bytes.strip, lengths))) == 1:
            head = _LENGTH.sub(b"", head, len(lengths) - 1)
    return _X_GZIP.sub(rb"\1gzip", head) if b"x-gzip" in lowered else head
