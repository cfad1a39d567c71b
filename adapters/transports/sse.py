"""The legacy HTTP+SSE transport: one long GET for the server's messages, and a POST for each of ours."""

import asyncio

import aiohttp
from yarl import URL

from adapters.protocol.errors import NotDelivered, UpstreamError
from adapters.protocol.framing import EventParser
from adapters.transports.base import Frame, Receiver
from adapters.transports.http_base import EVENT_STREAM, WebTransport, refusal


class SseTransport(WebTransport):
    kind = "sse"

    _post_url: URL | None = None

    async def open(self, receiver: Receiver) -> None:
        await super().open(receiver)
        with self._translating_errors():
            response = await self._http.get(self._url, headers={"accept": EVENT_STREAM})
        if not response.ok or response.content_type != EVENT_STREAM:
            response.close()
            raise refusal(response.status, self.kind)
        settled = asyncio.Event()
        self._tasks.spawn(self._read(response, settled))
        await settled.wait()
        if self._post_url is None:
            raise refusal(response.status, self.kind)

    async def _read(self, response: aiohttp.ClientResponse, settled: asyncio.Event) -> None:
        events = EventParser(self._limit)
        try:
            with self._translating_errors():
                async for chunk in response.content.iter_any():
                    for event in events.feed(chunk):
                        if event.name == b"message":
                            self._receiver.receive(event.data)
                        elif event.name == b"endpoint":
                            self._post_url = response.url.join(URL(event.data.decode().strip()))
                            settled.set()
            self._receiver.ended(UpstreamError("it closed its event stream"))
        except UpstreamError as error:
            self._receiver.ended(error)
        finally:
            settled.set()
            response.close()

    async def send(self, frame: Frame) -> None:
        assert self._post_url is not None
        headers = {"content-type": "application/json"}
        try:
            with self._translating_errors():
                async with self._http.post(self._post_url, data=frame.data, headers=headers) as response:
                    if response.status == 404:
                        raise NotDelivered("it no longer knows the session")
                    if not response.ok:
                        raise refusal(response.status, self.kind)
                    await response.content.readany()  # a word at most; reading it frees the socket
        except NotDelivered as error:
            self._receiver.expired(error)
            raise
