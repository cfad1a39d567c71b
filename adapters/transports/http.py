"""Streamable HTTP: one POST for each message, answered with JSON or with a stream of events."""

import asyncio
import time
from contextlib import suppress

import aiohttp
from mcp_types.jsonrpc import HEADER_MISMATCH

from adapters import turns
from adapters.protocol.errors import (
    HeaderMismatch,
    NotDelivered,
    RpcError,
    Unauthorized,
    UpstreamError,
    says_session_is_gone,
)
from adapters.protocol.framing import EventParser
from adapters.protocol.mcp import SESSION_HEADER, VERSION_HEADER
from adapters.tasks import first_of
from adapters.transports.base import Frame
from adapters.transports.event_streams import charset_of, read_chunk
from adapters.transports.http_base import EVENT_STREAM, WebTransport, is_event_stream, no_answer
from adapters.transports.refusals import error_for, read_body, read_failure, refusal_of

_POST_HEADERS = {"accept": f"application/json, {EVENT_STREAM}", "content-type": "application/json"}
_RECONNECT_SECONDS, _LONGEST_RECONNECT_SECONDS = 0.5, 30.0
_RESUME_ATTEMPTS = 3
_GRACE_SECONDS = 1.0


class HttpTransport(WebTransport):
    kind = "http"
    stream_per_request = True

    _session_id: str | None = None
    _skips_farewell = False
    _revision: str | None = None
    _listening: asyncio.Task[None] | None = None

    def session_started(self, revision: str) -> None:
        self._revision = revision

    def skip_farewell(self) -> None:
        self._skips_farewell = True

    def listen(self) -> None:
        self._listening = self._tasks.spawn(self._keep_listening())

    def _session_headers(self) -> dict[str, str]:
        headers = {VERSION_HEADER: self._revision} if self._revision else {}
        return {**headers, SESSION_HEADER: self._session_id} if self._session_id else headers

    async def send(self, frame: Frame) -> None:
        # All but `initialize` goes in the session. So does the check of the era: a request without one
        # can break a legacy server, and a modern one ignores it.
        in_session = self._revision or frame.request_id is None
        own = {**self._session_headers(), **frame.headers} if in_session else frame.headers
        try:
            with self._translating_errors():
                response = await self._http.post(self._url, data=frame.data, headers={**_POST_HEADERS, **own})
                events = await self._read_reply(response, frame)
        except NotDelivered as error:
            self._receiver.expired(error)
            raise
        if events is not None:
            await self._resume(events, frame)

    async def _read_reply(self, response: aiohttp.ClientResponse, frame: Frame) -> EventParser | None:
        """Deliver what the response holds. Returns the parser of a stream that ended too early."""
        if not response.ok:
            raise await self._failure(response, frame)
        if not frame.headers:
            self._session_id = response.headers.get(SESSION_HEADER) or self._session_id
        if frame.answered is not None and is_event_stream(response):
            events = await self._read_events(response, frame)
            return None if frame.answered.done() or response.status == 202 else events
        async with response:
            if frame.answered is not None and response.status != 202:
                with self._receiver.inlet(frame.request_id) as inlet:
                    if not inlet.take_at_once(body := await self._read_body(response, inlet)):
                        await inlet.take(body)
                if not frame.answered.done():
                    raise no_answer(response.status)
        return None

    async def _failure(self, response: aiohttp.ClientResponse, frame: Frame) -> Exception:
        error = await read_failure(response, self._receiver.masked, frame.request_id)
        if not frame.headers:
            return error
        # The Python SDK 1.x opens a session even for a request that it refuses for having none.
        if (stray := response.headers.get(SESSION_HEADER)) and stray != self._session_id:
            await self._end_session({**self._session_headers(), SESSION_HEADER: stray})
        if isinstance(error, RpcError) and (response.status, error.code) == (400, HEADER_MISMATCH):
            return HeaderMismatch(error.code, error.message, error.data)
        return error

    async def _read_events(self, response: aiohttp.ClientResponse, frame: Frame | None) -> EventParser:
        """Deliver events until the stream ends or `frame` has its answer."""
        events, names_endpoint = EventParser(self._limit), False

        def on_endpoint(_: bytes) -> None:
            nonlocal names_endpoint
            if frame and not self._revision and not names_endpoint:
                names_endpoint = True  # a server of the older transport does, and never answers here
                asyncio.get_running_loop().call_later(_GRACE_SECONDS, response.close)

        try:
            with self._receiver.inlet(frame.request_id if frame else None) as inlet:
                inlet.charset = charset_of(response)
                while chunk := await response.content.readany():
                    await read_chunk(chunk, events, inlet, on_endpoint)
                    if frame and frame.answered and frame.answered.done():
                        break
        except (aiohttp.ClientPayloadError, aiohttp.ClientConnectionError) as error:
            error.__traceback__ = None  # the response keeps the error, and would form a cycle with this
            response.close()
        except BaseException:
            response.close()
            raise
        if response.connection is not None:
            self._tasks.spawn(self._drain(response))
        if names_endpoint and frame and frame.answered and not frame.answered.done():
            raise no_answer(response.status)
        return events

    async def _resume(self, events: EventParser, frame: Frame) -> None:
        """Fetch the rest of a stream that a legacy server closed early. The request is not sent again."""
        assert frame.answered is not None
        last_id, pause, failures = events.last_id, events.retry_seconds, 0
        while last_id and not frame.headers and failures < _RESUME_ATTEMPTS:
            await first_of(
                frame.answered, timeout=min(pause or _RECONNECT_SECONDS, _LONGEST_RECONNECT_SECONDS)
            )
            if frame.answered.done():
                return
            try:
                more = await self._get_stream(last_id, frame)
                last_id, pause, failures = more.last_id or last_id, more.retry_seconds or pause, 0
            except UpstreamError:
                failures += 1
        if self._listening and not self._listening.done() and not frame.headers:
            await first_of(frame.answered, timeout=_GRACE_SECONDS)  # a few servers answer on that stream
        if not frame.answered.done():
            raise UpstreamError("it closed the stream before it answered", "bad_answer")

    async def _get_stream(self, last_id: str | None, frame: Frame | None = None) -> EventParser:
        headers = {"accept": EVENT_STREAM, **self._session_headers()}
        if last_id:
            headers["last-event-id"] = last_id
        with self._translating_errors():
            response = await self._http.get(self._url, headers=headers)
            if not response.ok:
                raise error_for(refusal_of(response, await read_body(response), self._receiver.masked))
            if not is_event_stream(response):
                response.close()
                raise no_answer(response.status)
            return await self._read_events(response, frame)

    async def _keep_listening(self) -> None:
        """Keep the stream for a legacy server's own messages open. A server need not offer one."""
        last_id, pause, wait, was_open = None, _RECONNECT_SECONDS, 0.0, False
        while True:
            started = time.monotonic()
            try:
                events = await self._get_stream(last_id)
                last_id, wait, was_open = events.last_id or last_id, events.retry_seconds or 0, True
                if events.last_id or time.monotonic() - started > _GRACE_SECONDS:
                    pause = _RECONNECT_SECONDS
            except Unauthorized:
                return  # linking the account again replaces this connection
            except UpstreamError as error:
                # Without a refusal, a call will report the outage. Until then we can only try again.
                refusal, wait = error.refusal, error.pause
                if refusal and refusal.status < 500 and refusal.status not in (409, 429):
                    if not last_id:
                        if was_open and (refusal.status == 404 or says_session_is_gone(refusal.reason)):
                            self.skip_farewell()
                            self._receiver.expired(NotDelivered("it no longer knows the session"))
                        return
                    last_id = None  # it may only be unable to resume
                    continue
            await asyncio.sleep(max(pause, wait))
            await turns.turn(turns.CHORE, "listen")  # a restart breaks everybody's stream at one moment
            pause = min(pause * 2, _LONGEST_RECONNECT_SECONDS)

    async def _end_session(self, headers: dict[str, str]) -> None:
        with suppress(UpstreamError, TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                with self._translating_errors():
                    (await self._http.delete(self._url, headers=headers)).release()

    async def close(self) -> None:
        await self._tasks.cancel()
        self._listening = None  # a cancelled task's traceback leads back here
        try:
            if self._session_id and not self._skips_farewell:
                await self._end_session(self._session_headers())
        finally:
            await super().close()
