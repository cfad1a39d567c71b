"""The legacy HTTP+SSE transport: one long GET for the server's messages, and a POST for each of ours."""

import asyncio
from collections.abc import Mapping
from urllib.parse import urljoin

import aiohttp
from yarl import URL

from adapters.protocol.errors import NotDelivered, UpstreamError
from adapters.protocol.framing import AT_ONCE_BYTES, EventParser
from adapters.protocol.mcp import VERSION_HEADER
from adapters.transports.base import Frame, Receiver
from adapters.transports.event_streams import charset_of, read_chunk
from adapters.transports.http_base import (
    EVENT_STREAM,
    WebTransport,
    as_written,
    is_event_stream,
    no_answer,
)
from adapters.transports.refusals import error_for, read_body, read_failure, refusal_of


class SseTransport(WebTransport):
    kind = "sse"

    _post_url: URL | None = None
    _post_headers: Mapping[str, str] = {"content-type": "application/json"}

    def session_started(self, revision: str) -> None:
        self._post_headers = {**self._post_headers, VERSION_HEADER: revision}

    async def open(self, receiver: Receiver) -> None:
        await super().open(receiver)
        with self._translating_errors():
            response = await self._http.get(self._url, headers={"accept": EVENT_STREAM})
        if not response.ok:
            raise error_for(refusal_of(response, await read_body(response), self._receiver.masked))
        if not is_event_stream(response):
            response.close()
            raise no_answer(response.status)
        settled = asyncio.Event()
        self._tasks.spawn(self._read(response, settled))
        await settled.wait()
        if self._post_url is None:
            raise no_answer(response.status)

    async def _read(self, response: aiohttp.ClientResponse, settled: asyncio.Event) -> None:
        events = EventParser(self._limit)

        def on_endpoint(data: bytes) -> None:
            if len(data) > AT_ONCE_BYTES:
                raise UpstreamError(f"it named an endpoint of more than {AT_ONCE_BYTES:,} bytes")
            self._post_url = as_written(urljoin(str(self._url), data.decode().strip()))
            settled.set()

        try:
            with self._translating_errors(), self._receiver.inlet() as inlet:
                inlet.charset = charset_of(response)
                async for chunk in response.content.iter_any():
                    await read_chunk(chunk, events, inlet, on_endpoint)
            self._receiver.ended(UpstreamError("it closed its event stream"))
        except UpstreamError as error:
            self._receiver.ended(error)
        finally:
            settled.set()
            response.close()

    async def send(self, frame: Frame) -> None:
        assert self._post_url is not None
        try:
            with self._translating_errors():
                response = await self._http.post(self._post_url, data=frame.data, headers=self._post_headers)
        except NotDelivered as error:
            self._receiver.expired(error)
            raise
        if not response.ok:
            failure = await read_failure(response, self._receiver.masked, frame.request_id)
            if not (frame.answered and frame.answered.done()):
                raise failure
        elif response.connection is not None:
            self._tasks.spawn(self._drain(response))
