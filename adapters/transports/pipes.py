"""Reads messages from a child's standard output, and stops reading while one waits for room or a turn."""

import asyncio
from collections import deque
from collections.abc import Callable

from adapters import turns
from adapters.protocol import framing
from adapters.protocol.errors import UpstreamError
from adapters.tasks import Tasks
from adapters.transports.base import Receiver

_MOST_LINES_AT_ONCE = 64
_BACKLOG_BYTES = 1 << 19


class PipeReader:
    def __init__(
        self, receiver: Receiver, limit: int, pipe: Callable[[], asyncio.ReadTransport | None], tasks: Tasks
    ) -> None:
        self._receiver, self._inlet, self._pipe, self._tasks = receiver, receiver.inlet(), pipe, tasks
        self._limit, self._lines = limit, framing.LineSplitter(limit)
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._is_busy = self._is_paused = False
        self._end: UpstreamError | None = None

    def feed(self, chunk: bytes) -> None:
        if self._end and not self._is_busy:
            return
        is_small = self._lines.buffered + len(chunk) <= framing.AT_ONCE_BYTES
        is_quiet = not self._is_busy and not self._inlet.is_chatty
        if is_small and is_quiet and chunk.count(b"\n") <= _MOST_LINES_AT_ONCE:
            try:
                for line in self._lines.feed(chunk):
                    self._inlet.take_at_once(framing.without_junk(line))
            except UpstreamError as error:
                self.end(error)
            return
        self._backlog.append(chunk)
        self._backlog_bytes += len(chunk)
        if self._backlog_bytes > _BACKLOG_BYTES and not self._is_paused:
            self._set_paused(True)
        if not self._is_busy:
            self._is_busy = True
            self._tasks.spawn(self._catch_up())

    def _set_paused(self, paused: bool) -> None:
        if (pipe := self._pipe()) and not pipe.is_closing():
            self._is_paused = paused
            (pipe.pause_reading if paused else pipe.resume_reading)()

    async def _catch_up(self) -> None:
        try:
            while self._backlog:
                self._backlog_bytes -= len(chunk := self._backlog.popleft())
                for portion in framing.portions(chunk):
                    await self._read(portion)
                if self._is_paused and not self._backlog:
                    self._set_paused(False)
                    await asyncio.sleep(0.01 if self._end else 0)  # a dead child can leave a full pipe
        except UpstreamError as error:
            self._end = error
        finally:
            self._is_busy = False
            self._backlog.clear()
            if self._end:
                self.end(self._end)

    async def _read(self, portion: bytes) -> None:
        await self._inlet.turn()
        for line in self._lines.feed(portion):
            if len(line) <= framing.AT_ONCE_BYTES:
                self._inlet.take_at_once(framing.without_junk(line))
            else:
                await self._inlet.take(await turns.in_turns(framing.long_line_without_junk(line)))
        if self._inlet.lacks_room(self._lines.buffered):
            await self._inlet.reserve(self._limit)

    def end(self, error: UpstreamError) -> None:
        """Report the end of the output, once all that came before it has been read."""
        self._end = self._end or error
        if not self._is_busy:
            self.close()
            self._receiver.ended(self._end)

    def close(self) -> None:
        """Drop a message that is half read, and read no more."""
        self._end = self._end or UpstreamError("its connection was closed")
        self._lines = framing.LineSplitter(self._limit)
        self._inlet.release()
        if self._is_paused:
            self._set_paused(False)  # or the child could not write its last words and exit
