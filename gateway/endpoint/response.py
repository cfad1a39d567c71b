"""Writes one HTTP response. Adding to it never waits, and a slow reader cannot make its backlog grow."""

import asyncio
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from starlette.types import Message, Receive, Send

from adapters.deadline import Deadline
from adapters.protocol.framing import EVENT_END, EVENT_START, event, on_one_line
from adapters.transports.room import UNCOUNTED_BYTES, NoRoom
from adapters.turns import turn
from gateway.endpoint.accept import EITHER, Accepted
from gateway.infra.buffers import Hold, Holdings

MAX_BACKLOG_BYTES = 1 << 20
STALLED_SECONDS = 30.0

_KEEP_ALIVE_SECONDS = 15.0
_UNWATCHED_SECONDS = 0.1  # watching for a disconnect takes a task, so quick calls go without
_PIECE_BYTES = 1 << 18
_JSON = [(b"content-type", b"application/json")]
_EVENTS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


class Responder(Protocol):
    """Where one request's messages go: a `ResponseWriter`, or its part in the response to a batch."""

    accepted: Accepted

    @property
    def closed(self) -> bool: ...

    def add_headers(self, headers: Mapping[str, str]) -> None: ...

    def emit(self, message: bytes) -> bool: ...

    def finish(self, answer: bytes = b"", status: int = 200) -> None: ...

    def finish_unanswered(self) -> None: ...


class ResponseWriter:
    """Sends plain JSON with its own status if the answer comes first, and otherwise a stream of events.

    A client that accepts only one of the two gets that. With JSON alone, it gets nothing but the answer.
    """

    def __init__(self, receive: Receive, send: Send) -> None:
        self.accepted = EITHER
        self.closed = False
        """Whether nothing more can be added, because the answer is set or the client is gone."""
        self.headers: list[tuple[bytes, bytes]] = []
        self.holdings: Holdings | None = None
        """What the request holds of `maxBufferedBytes`."""
        self._holds: list[Hold] = []
        self._receive, self._send = receive, send
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._answer: tuple[int, Sequence[bytes], bool] | None = None
        """The status, the messages, and whether they answer a batch."""
        self._streaming = False
        self._wake: asyncio.Future[None] | None = None

    def add_headers(self, headers: Mapping[str, str]) -> None:
        self.headers += ((name.encode(), value.encode()) for name, value in headers.items())

    def emit(self, message: bytes) -> bool:
        """Queue a message ahead of the answer. Return False if the client cannot get it."""
        if self.closed or self._backlog_bytes > MAX_BACKLOG_BYTES or not self.accepted.events:
            return False
        if len(message) > UNCOUNTED_BYTES and self.holdings:
            try:
                self._holds.append(self.holdings.keep(len(message), had_room=False))
            except NoRoom:
                return False
        self._queue(event(message))
        return True

    def open_stream(self) -> None:
        self._queue(b": open\n\n")

    def finish(self, answer: bytes = b"", status: int = 200) -> None:
        if not self.closed:
            self.closed, self._answer = True, (status, (answer,) if answer else (), False)
            self._wake_up()

    def finish_unanswered(self) -> None:
        """End the response to a cancelled request. Only a stream can end without an answer."""
        self.open_stream()
        self.finish()

    def finish_batch(self, answers: Sequence[bytes]) -> None:
        """Set the answers to a batch: an array in JSON, and an event each in a stream."""
        if not self.closed:
            self.closed, self._answer = True, (200, answers, True)
            self._wake_up()

    def _queue(self, data: bytes) -> None:
        self._backlog.append(data)
        self._backlog_bytes += len(data)
        self._wake_up()

    def _wake_up(self, _: object = None) -> None:
        if self._wake and not self._wake.done():
            self._wake.set_result(None)

    async def deliver(self) -> bool:
        """Write the response as it is produced. Return False if the client left or stopped reading first."""
        try:
            if not self._answer and not self._backlog:
                await self._wait_for_data(_UNWATCHED_SECONDS)
            if self._answer and not self._backlog:
                return await self._write_answer(*self._answer)
            return await self._deliver_watching()
        finally:
            self.closed = True
            self._backlog.clear()

    async def _deliver_watching(self) -> bool:
        # The body has been read, so the only thing left to receive is the disconnect.
        leaving = asyncio.ensure_future(self._receive())
        leaving.add_done_callback(self._wake_up)
        try:
            while not leaving.done():
                if self._backlog:
                    self._backlog_bytes -= len(data := self._backlog.popleft())
                    if not await self._write(self._stream_head(), (data,), last=False):
                        return False
                    if self._holds and len(data) >= self._holds[0].size:
                        self._holds.pop(0).release()
                elif self._answer:
                    return await self._write_answer(*self._answer)
                elif not await self._wait_for_data(_KEEP_ALIVE_SECONDS) and self.accepted.events:
                    self._queue(b": keep-alive\n\n")
            return False
        finally:
            leaving.cancel()

    async def _wait_for_data(self, seconds: float) -> bool:
        self._wake = asyncio.Future()
        try:
            with Deadline(seconds):
                await self._wake
        except TimeoutError:
            return False
        return True

    def _stream_head(self) -> Message | None:
        head = None if self._streaming else self._head(200, _EVENTS)
        self._streaming = True
        return head

    async def _write_answer(self, status: int, answers: Sequence[bytes], is_batch: bool) -> bool:
        if self._streaming or (status == 200 and not self.accepted.json):
            return await self._write(self._stream_head(), _as_events(answers), last=True)
        if is_batch:
            answers = [b"[", *[part for answer in answers for part in (b",", answer)][1:], b"]"]
        headers = [*(_JSON if answers else ()), (b"content-length", b"%d" % sum(map(len, answers)))]
        return await self._write(self._head(status, headers), answers, last=True)

    def _head(self, status: int, headers: list[tuple[bytes, bytes]]) -> Message:
        return {"type": "http.response.start", "status": status, "headers": headers + self.headers}

    async def _write(self, head: Message | None, parts: Iterable[bytes], *, last: bool) -> bool:
        # Write in pieces, because the HTTP server buffers whatever it is given and would let the request end
        # while a reader that has stopped still pins all of it.
        pieces = _in_pieces(parts)
        piece: bytes | None = next(pieces, b"")
        try:
            while piece is not None:
                following = next(pieces, None)
                more = following is not None or not last
                if len(piece) > UNCOUNTED_BYTES and self.holdings:
                    with self.holdings.writing():
                        await self._send_piece(head, piece, more)
                        await turn()  # sending to a quick reader never waits
                else:
                    await self._send_piece(head, piece, more)
                head, piece = None, following
        except (TimeoutError, OSError):
            return False
        return True

    async def _send_piece(self, head: Message | None, piece: bytes, more: bool) -> None:
        with Deadline(STALLED_SECONDS):
            if head:
                await self._send(head)  # this can block too, behind an earlier response
            await self._send({"type": "http.response.body", "body": piece, "more_body": more})


def _in_pieces(parts: Iterable[bytes]) -> Iterator[bytes]:
    for part in parts:
        for start in range(0, len(part), _PIECE_BYTES):
            yield part[start : start + _PIECE_BYTES]


def _as_events(messages: Iterable[bytes]) -> Iterator[bytes]:
    """Frame each message as an event, without copying a large one whole."""
    for message in messages:
        if len(message) <= _PIECE_BYTES:
            yield event(message)
        else:
            yield EVENT_START
            yield from map(on_one_line, _in_pieces((message,)))
            yield EVENT_END
