"""Streamable HTTP: one POST for each message, answered with JSON or with a stream of events."""

import asyncio
import re
from contextlib import suppress

import aiohttp
from mcp_types.jsonrpc import HEADER_MISMATCH, INVALID_REQUEST, UNSUPPORTED_PROTOCOL_VERSION

from adapters.protocol import jsonrpc
from adapters.protocol.errors import HeaderMismatch, NotDelivered, RpcError, Unauthorized, UpstreamError
from adapters.protocol.framing import EventParser, too_large
from adapters.transports.base import Frame
from adapters.transports.http_base import EVENT_STREAM, WebTransport, refusal

_POST_HEADERS = {"accept": f"application/json, {EVENT_STREAM}", "content-type": "application/json"}
_SESSION_HEADER = "mcp-session-id"
_RECONNECT_SECONDS, _LONGEST_RECONNECT_SECONDS = 0.5, 30.0
_CLOSE_SECONDS = 1.0
# The specification says 404 for a lost session; the reference servers say 400, in these words.
_NO_SUCH_SESSION = re.compile(rb"(?:no valid|invalid|invalid or missing) session id", re.IGNORECASE)
_REFUSES_THE_ERA = (-32000, INVALID_REQUEST, UNSUPPORTED_PROTOCOL_VERSION)


class HttpTransport(WebTransport):
    kind = "http"
    stream_per_request = True

    _session_id: str | None = None
    _session_lost = False
    _revision: str | None = None

    def session_started(self, revision: str) -> None:
        self._revision = revision

    def listen(self) -> None:
        self._tasks.spawn(self._keep_listening())

    def _session_headers(self) -> dict[str, str]:
        headers = {"mcp-protocol-version": self._revision} if self._revision else {}
        return {**headers, _SESSION_HEADER: self._session_id} if self._session_id else headers

    async def send(self, frame: Frame) -> None:
        headers = {**_POST_HEADERS, **self._session_headers(), **frame.headers}
        try:
            with self._translating_errors():
                response = await self._http.post(self._url, data=frame.data, headers=headers)
                events = await self._read_reply(response, frame)
        except NotDelivered as error:
            self._receiver.expired(error)
            raise
        if events is not None:
            await self._resume(events, frame)

    async def _read_reply(self, response: aiohttp.ClientResponse, frame: Frame) -> EventParser | None:
        """Deliver what the response holds. Returns the parser of a stream that ended too early."""
        if response.ok and "mcp-protocol-version" not in frame.headers and self._revision is None:
            self._session_id = response.headers.get(_SESSION_HEADER, self._session_id)
        if response.ok and frame.answered is not None and response.content_type == EVENT_STREAM:
            events = await self._read_events(response, frame)
            return None if frame.answered.done() else events
        async with response:
            if not response.ok:
                raise self._failure(frame, response.status, await self._read_body(response))
            if frame.answered is not None and response.status != 202:
                self._receiver.receive(await self._read_body(response), frame.request_id)
                if not frame.answered.done():
                    raise refusal(response.status, self.kind)
        return None

    async def _read_body(self, response: aiohttp.ClientResponse) -> bytes:
        chunks, size = [], 0
        while chunk := await response.content.readany():
            chunks.append(chunk)
            if (size := size + len(chunk)) > self._limit:
                raise too_large(self._limit)
        return b"".join(chunks)

    def _failure(self, frame: Frame, status: int, body: bytes) -> Exception:
        if self._session_id and (status == 404 or (status == 400 and _NO_SUCH_SESSION.search(body[:500]))):
            self._session_lost = True
            return NotDelivered("it no longer knows the session")
        errors = [reply.error for reply in jsonrpc.read_messages(self._receiver.masked(body)) if reply.error]
        if not errors or status not in (400, 404, 500):
            return refusal(status, self.kind)
        error = RpcError.from_json(jsonrpc.member({"error": errors[0]}, "error"))
        if status == 400 and frame.headers.get("mcp-method") not in (None, "server/discover"):
            if error.code == HEADER_MISMATCH:
                return HeaderMismatch(error.code, error.message, error.data)
            if error.code in _REFUSES_THE_ERA:
                self._receiver.expired(UpstreamError("it no longer speaks the modern era"))
        return error

    async def _read_events(self, response: aiohttp.ClientResponse, frame: Frame | None) -> EventParser:
        """Deliver events until the stream ends or `frame` has its answer."""
        events = EventParser(self._limit)
        try:
            async for chunk in response.content.iter_any():
                for event in events.feed(chunk):
                    if event.name == b"endpoint":
                        raise refusal(response.status, self.kind)
                    if event.name == b"message" and event.data:
                        self._receiver.receive(event.data, frame.request_id if frame else None)
                if frame and frame.answered and frame.answered.done():
                    break
        except (aiohttp.ClientPayloadError, aiohttp.ClientConnectionError):
            response.close()
        except BaseException:
            response.close()
            raise
        if response.connection is not None:
            self._tasks.spawn(self._drain(response))
        return events

    async def _drain(self, response: aiohttp.ClientResponse) -> None:
        """Read an answered stream to its end, because only then can its socket be reused."""
        async with response:
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    async for _ in response.content.iter_any():
                        pass

    async def _resume(self, events: EventParser, frame: Frame) -> None:
        """Fetch the rest of a stream that a legacy server closed early. The request is not sent again."""
        last_id, pause = events.last_id, events.retry_seconds
        while frame.answered and not frame.answered.done():
            if not last_id or not self._revision:
                raise UpstreamError("it closed the stream before it answered")
            await asyncio.sleep(min(pause or _RECONNECT_SECONDS, _LONGEST_RECONNECT_SECONDS))
            try:
                more = await self._get_stream(last_id, frame)
            except (UpstreamError, RpcError):
                raise UpstreamError("it closed the stream before it answered") from None
            last_id, pause = more.last_id or last_id, more.retry_seconds or pause

    async def _get_stream(self, last_id: str | None, frame: Frame | None = None) -> EventParser:
        headers = {"accept": EVENT_STREAM, **self._session_headers()}
        if last_id:
            headers["last-event-id"] = last_id
        with self._translating_errors():
            response = await self._http.get(self._url, headers=headers)
            if response.ok and response.content_type == EVENT_STREAM:
                return await self._read_events(response, frame)
            async with response:
                raise _NoStream(response.status)

    async def _keep_listening(self) -> None:
        last_id, pause, was_open = None, _RECONNECT_SECONDS, False
        while True:
            try:
                events = await self._get_stream(last_id)
                last_id, pause, was_open = events.last_id or last_id, _RECONNECT_SECONDS, True
            except _NoStream as refused:
                if was_open and refused.status in (400, 404):
                    self._receiver.expired(NotDelivered("it no longer knows the session"))
                if refused.status < 500 and refused.status not in (409, 429):
                    return  # the stream is optional
            except Unauthorized:
                return  # linking the account again replaces this connection
            except UpstreamError:
                pass  # a call will report the outage; until then there is nothing to do but try again
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_RECONNECT_SECONDS)

    async def close(self) -> None:
        await self._tasks.cancel()
        try:
            if self._session_id and not self._session_lost:
                with suppress(UpstreamError, TimeoutError):
                    async with asyncio.timeout(_CLOSE_SECONDS):
                        with self._translating_errors():
                            (await self._http.delete(self._url, headers=self._session_headers())).release()
        finally:
            await super().close()


class _NoStream(UpstreamError):
    def __init__(self, status: int) -> None:
        super().__init__(f"it answered HTTP {status}")
        self.status = status
