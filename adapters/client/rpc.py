"""JSON-RPC over a transport: pairs replies with requests, and passes other messages to a `Handler`."""

import asyncio
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from adapters.client.caller import Caller
from adapters.deadline import Deadline
from adapters.protocol import jsonrpc
from adapters.protocol.errors import NotDelivered, RpcError, TimedOut, UpstreamError
from adapters.protocol.jsonrpc import JsonObject, RequestId, Result
from adapters.protocol.masking import SHORTEST, SHORTEST_IN_DEFINITIONS, mask
from adapters.protocol.mcp import CANCELLED
from adapters.tasks import Tasks
from adapters.transports.base import Frame, Receiver, Transport
from adapters.transports.room import Room, current_room

_MAX_OPEN_SERVER_REQUESTS = 100
_SEND_SECONDS = 10.0
# Far from a server's own ids, so that a debug line quoting our answer to it is never taken for a reply.
_FIRST_ID = 1_000_000_001

E = TypeVar("E", bound=Exception)


@dataclass(slots=True, eq=False)
class Pending:
    """One request of ours, from before it is sent until it is answered."""

    id: int
    outcome: asyncio.Future[Result | Exception]
    caller: Caller | None = None
    room: Room | None = None
    on_acknowledged: Callable[[JsonObject], None] | None = None
    deadline: Deadline = field(init=False, repr=False)
    """The request's timeout, set when it is sent."""
    input_requests: set[asyncio.Future[JsonObject]] = field(default_factory=set)
    """The input requests that its client has yet to answer. The request does not end before they do."""


class Handler(Protocol):
    """Takes a server's own messages. `related` is the id of the request on whose stream one came, if any."""

    def notified(self, method: str, params: JsonObject, related: int | None) -> None: ...

    async def asked(self, method: str, params: JsonObject, related: int | None) -> JsonObject: ...


class JsonRpcClient:
    def __init__(self, transport: Transport, secrets: Collection[str] = ()) -> None:
        self.transport = transport
        self.secrets = secrets
        self.room: Room | None = None
        """The room of the latest call. A message that belongs to no call finds its server's share by it."""
        self.is_chatty = False
        self._watchers: dict[asyncio.Future[None], str] = {}
        self._read_aside: set[asyncio.Task[None]] = set()
        self.pending: dict[int, Pending] = {}
        self.users: set[str] = set()
        self.sends_cancellations = False
        self.failure: asyncio.Future[UpstreamError] = asyncio.get_running_loop().create_future()
        self._last_id = _FIRST_ID - 1
        self._server_requests: dict[RequestId, asyncio.Task[None]] = {}
        self._tasks = Tasks()

    async def open(self, handler: Handler, receiver: Receiver) -> None:
        self._handler = handler
        await self.transport.open(receiver)

    def prepare(self, caller: Caller | None = None) -> Pending:
        self._last_id += 1
        return Pending(self._last_id, self.failure.get_loop().create_future(), caller)

    async def request(
        self,
        pending: Pending,
        method: str,
        params: JsonObject,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Result:
        if self.failure.done():
            raise NotDelivered.like(self.failure.result())
        user = pending.caller.user if pending.caller else None
        data = jsonrpc.request(pending.id, method, params)
        frame = Frame(data, pending.id, pending.outcome, headers or {}, user)
        self.pending[pending.id] = pending
        if user is not None:
            self.users.add(user.id)
            pending.room = current_room.get()
            self.room = pending.room or self.room
        for watcher, person in self._watchers.items():
            if not watcher.done() and (user is None or user.id != person):
                watcher.set_result(None)
        try:
            with Deadline(timeout) as pending.deadline:
                await self.transport.send(frame)
                outcome = await pending.outcome
        except TimeoutError:
            self._abandon(pending)
            raise TimedOut(f"it did not answer within {timeout:g} s", "timeout") from None
        except asyncio.CancelledError:
            self._abandon(pending)
            raise
        finally:
            del self.pending[pending.id]
            pending.outcome.cancel()
        if pending.input_requests:  # they may belong to another call, which needs this one's stream
            await asyncio.wait(pending.input_requests)
        if isinstance(outcome, Exception):
            raise _copy(outcome)
        return outcome

    def _abandon(self, pending: Pending) -> None:
        if self.sends_cancellations:
            self.notify(CANCELLED, {"requestId": pending.id})
        else:
            # An old Python SDK crashes for all its clients if a session ends under a running request.
            self.transport.skip_farewell()

    def notify(self, method: str, params: JsonObject | None = None) -> None:
        if not self.failure.done():
            self._tasks.spawn(self._send_if_possible(jsonrpc.notification(method, params)))

    async def _send_if_possible(self, data: bytes) -> None:
        with suppress(UpstreamError, RpcError, TimeoutError):
            async with asyncio.timeout(_SEND_SECONDS):
                await self.transport.send(Frame(data))

    @contextmanager
    def watching_for_others(self, person: str) -> Iterator[asyncio.Future[None]]:
        """Yield a future that is done once a request is sent that is not this person's."""
        self._watchers[watcher := self.failure.get_loop().create_future()] = person
        try:
            yield watcher
        finally:
            del self._watchers[watcher]

    def read_aside(self, reading: Coroutine[Any, Any, None]) -> None:
        """Read a large reply while later messages pass it. The connection does not end before it is read."""
        self._read_aside.add(task := self._tasks.spawn(reading))
        task.add_done_callback(self._read_aside.discard)

    def receive(self, data: bytes, related: int | None = None) -> None:
        """Take a small message."""
        self.is_chatty = True
        messages = jsonrpc.read_messages(data := jsonrpc.as_utf8(data))
        if (
            self.secrets
            and (masked := mask(data, self.secrets, self.shortest_secret_in(messages))) is not data
        ):
            messages = jsonrpc.read_messages(masked)
        if not messages:
            self.settle_broken(data)
        for message in messages:
            try:
                details = message.error if message.method is None else message.params
                self.dispatch(message, jsonrpc.decode(details) if details else None, related)
            except jsonrpc.MALFORMED:
                self.settle_unreadable(message, related)

    def settle_broken(self, data: bytes) -> None:
        self.settle(
            jsonrpc.id_of_broken_reply(data), UpstreamError("its answer was not valid JSON", "bad_answer")
        )

    def settle_unreadable(self, message: jsonrpc.Message, related: int | None) -> None:
        if message.method is None:
            error = UpstreamError("its answer could not be read", "bad_answer")
            self.settle(self.answered_by(message, related), error)

    def shortest_secret_in(self, messages: list[jsonrpc.Message]) -> int:
        return SHORTEST_IN_DEFINITIONS if all(map(self._holds_definitions, messages)) else SHORTEST

    def _holds_definitions(self, message: jsonrpc.Message) -> bool:
        """Whether this is the result of a request that no client made: a list or a handshake."""
        pending = self.find(message.id)
        return pending is not None and pending.caller is None and not (message.method or message.error)

    def find(self, echoed_id: object) -> Pending | None:
        return self.pending.get(jsonrpc.as_number(echoed_id) or 0)

    def answered_by(self, reply: jsonrpc.Message, related: int | None) -> int | None:
        """The request that a reply answers. If we never sent its id, the stream that it came on tells."""
        number = jsonrpc.as_number(reply.id)
        return number if number and _FIRST_ID <= number <= self._last_id else related

    def dispatch(self, message: jsonrpc.Message, details: object, related: int | None) -> None:
        """Act on a message. `details` are its decoded params, or a reply's error."""
        if message.method is None:
            self.settle(self.answered_by(message, related), _outcome(message, details))
            return
        params = jsonrpc.object_at(details)
        if message.id is not None:
            if len(self._server_requests) < _MAX_OPEN_SERVER_REQUESTS:
                answering = self._answer(message.id, message.method, params, related)
                self._server_requests[message.id] = self._tasks.spawn(answering)
        elif message.method == CANCELLED:
            self._withdraw(params.get("requestId"))
        else:
            self._handler.notified(message.method, params, related)

    def _withdraw(self, request_id: object) -> None:
        if isinstance(request_id, int | str) and (task := self._server_requests.pop(request_id, None)):
            task.cancel()

    def settle(self, request_id: int | None, outcome: Result | Exception) -> None:
        pending = self.pending.get(request_id or 0)
        if pending and not pending.outcome.done():
            pending.outcome.set_result(outcome)
            self.is_chatty = False

    async def _answer(
        self, request_id: RequestId, method: str, params: JsonObject, related: int | None
    ) -> None:
        try:
            try:
                data = jsonrpc.reply(request_id, await self._handler.asked(method, params, related))
            except RpcError as error:
                data = jsonrpc.error_reply(request_id, error.to_json())
            await self._send_if_possible(data)
        finally:
            self._server_requests.pop(request_id, None)

    def expired(self, error: UpstreamError) -> None:
        if not self.failure.done():
            self.failure.set_result(_copy(error))

    def ended(self, error: UpstreamError) -> None:
        self.expired(error)
        if reading := next((task for task in self._read_aside if not task.done()), None):
            reading.add_done_callback(lambda _: self.ended(error))
            return
        for request_id in self.pending:
            self.settle(request_id, UpstreamError.like(error))

    async def close(self) -> None:
        if self.pending and not self.sends_cancellations:
            self.transport.skip_farewell()
        self.ended(UpstreamError("its connection was closed"))
        try:
            await self._tasks.cancel()
        finally:
            await self.transport.close()


def _copy(error: E) -> E:
    """Copy an error, so that the one in a future gets no traceback. That would form a cycle with its call."""
    copy = BaseException.__new__(type(error), *error.args)
    vars(copy).update(vars(error))
    return copy


def _outcome(message: jsonrpc.Message, error: object) -> Result | Exception:
    if error is not None:
        return RpcError.from_json(error)
    if message.result is None:
        return UpstreamError("its answer held no result object", "bad_answer")
    return message.result
