"""Checks a JSON-RPC batch, and gathers the answers to its requests into one HTTP response."""

from collections.abc import Mapping

from adapters.protocol import mcp
from gateway.endpoint.messages import Batch, HttpRpcError, Message
from gateway.endpoint.response import ResponseWriter

_WITH_BATCHES = ("2024-11-05", "2025-03-26", "")  # a client that names no revision is as old as these


def check_batch(batch: Batch, *revisions: str) -> None:
    """Refuse a batch that the client's revision does not allow."""
    messages = [message for message in batch if isinstance(message, Message)]
    is_modern = any(mcp.VERSION_KEY in message.meta for message in messages)
    if is_modern or any(revision not in _WITH_BATCHES for revision in revisions):
        raise HttpRpcError(400, "Send one message per request: batches ended with revision 2025-03-26.")
    if len(batch) > 1 and any(message.method == "initialize" for message in messages):
        raise HttpRpcError(
            400, "Send initialize by itself: the other messages need the session that it starts."
        )


class BatchResponse:
    """The response to a batch of `size` messages. It ends when each of them has finished its `BatchPart`."""

    def __init__(self, response: ResponseWriter, size: int) -> None:
        self.response, self._unfinished = response, size
        self._answers = [b""] * size
        self._has_cancelled = False

    def finish_part(self, position: int, answer: bytes, *, cancelled: bool = False) -> None:
        self._answers[position] = answer
        self._has_cancelled |= cancelled
        self._unfinished -= 1
        if self._unfinished:
            return
        if answers := [answer for answer in self._answers if answer]:
            self.response.finish_batch(answers)
        elif self._has_cancelled:
            self.response.finish_unanswered()
        else:
            self.response.finish(status=202)


class BatchPart:
    """The `Responder` of one message in a batch."""

    def __init__(self, batch: BatchResponse, position: int) -> None:
        self._batch, self._position, self._finished = batch, position, False
        self.accepted = batch.response.accepted

    @property
    def closed(self) -> bool:
        return self._finished or self._batch.response.closed

    def add_headers(self, headers: Mapping[str, str]) -> None:
        self._batch.response.add_headers(headers)

    def emit(self, message: bytes) -> bool:
        return not self._finished and self._batch.response.emit(message)

    def finish(self, answer: bytes = b"", status: int = 200) -> None:
        """Set the answer, which is empty for a notification. The status is the whole batch's to set."""
        self._finish(answer, cancelled=False)

    def finish_unanswered(self) -> None:
        self._finish(b"", cancelled=True)

    def _finish(self, answer: bytes, *, cancelled: bool) -> None:
        if not self._finished:
            self._finished = True
            self._batch.finish_part(self._position, answer, cancelled=cancelled)
