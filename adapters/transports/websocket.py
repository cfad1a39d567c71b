"""WebSocket with the subprotocol `mcp`: one JSON message per frame."""

from contextlib import suppress
from typing import Literal

import aiohttp
from aiohttp import WSCloseCode, WSMsgType

from adapters.protocol.errors import NotDelivered, UpstreamError
from adapters.protocol.framing import too_large
from adapters.transports.base import Frame, Receiver
from adapters.transports.http_base import WebTransport
from adapters.transports.room import NoRoom

_HEARTBEAT_SECONDS = 60.0
_CLOSE_SECONDS = 1.0


class WebSocketTransport(WebTransport):
    kind = "ws"

    _socket: "aiohttp.ClientWebSocketResponse[Literal[False]] | None" = None

    async def open(self, receiver: Receiver) -> None:
        await super().open(receiver)
        with self._translating_errors():
            self._socket = await self._http.ws_connect(
                self._url,
                protocols=("mcp",),
                max_msg_size=self._limit,
                decode_text=False,
                heartbeat=_HEARTBEAT_SECONDS,
                timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSE_SECONDS),
            )
        self._tasks.spawn(self._read(self._socket))

    async def _read(self, socket: "aiohttp.ClientWebSocketResponse[Literal[False]]") -> None:
        error = UpstreamError("it closed its WebSocket")
        with self._receiver.inlet() as inlet:
            async for message in socket:
                if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    await inlet.turn()  # thousands of small frames can be waiting
                    if inlet.lacks_room(len(data := bytes(message.data))):
                        with suppress(NoRoom):  # it is in memory by now, and waiting has held back the next
                            await inlet.reserve(len(data))
                    await inlet.take(data)
                elif getattr(message.data, "code", None) == WSCloseCode.MESSAGE_TOO_BIG:
                    error = too_large(self._limit)
        self._receiver.ended(error)

    async def send(self, frame: Frame) -> None:
        if self._socket is None or self._socket.closed:
            error = NotDelivered("it closed its WebSocket")
            self._receiver.expired(error)
            raise error
        with self._translating_errors():
            await self._socket.send_frame(frame.data, WSMsgType.TEXT)

    async def close(self) -> None:
        try:
            await self._tasks.cancel()
            if self._socket is not None:
                await self._socket.close()
        finally:
            await super().close()
