"""Takes in the messages of one stream from a server: a small one at once, and a large one in turns."""

import asyncio
import re
import weakref
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Self

from adapters import turns
from adapters.client.rpc import JsonRpcClient, Pending
from adapters.protocol import jsonrpc, masking, reading, shallow
from adapters.protocol.errors import UpstreamError
from adapters.protocol.framing import AT_ONCE_BYTES
from adapters.tasks import first_of
from adapters.transports.room import UNCOUNTED_BYTES, NoRoom, Reservation
from adapters.turns import Work

_REPLY = re.compile(rb'\s*+\{(?:\s*+"(?:jsonrpc|id)"\s*+:[^,]*+,)*+\s*+"result"')
_TOO_WIDE = f"its answer had more than {shallow.MAX_MEMBERS:,} members or {reading.MAX_BATCH:,} messages"


class RpcReceiver:
    """The `Receiver` that hands what a transport takes in to the `JsonRpcClient` that owns it.

    The reference back is weak, so that a closed connection is freed without the garbage collector.
    """

    def __init__(self, rpc: JsonRpcClient) -> None:
        self._owner = weakref.ref(rpc)

    @property
    def _rpc(self) -> JsonRpcClient:
        rpc = self._owner()
        assert rpc is not None, "a transport that outlives its close must hold an inlet"
        return rpc

    def inlet(self, related: int | None = None, tokens: Collection[str] = ()) -> "RpcInlet":
        return RpcInlet(self._rpc, related, tokens)

    def masked(self, data: bytes) -> bytes:
        return masking.mask(data, self._rpc.secrets)

    def ended(self, error: UpstreamError) -> None:
        self._rpc.ended(error)

    def expired(self, error: UpstreamError) -> None:
        self._rpc.expired(error)


class RpcInlet:
    """`related` is the id of the request whose stream this is, or None if it carries anybody's messages."""

    charset = "utf-8"
    _reservation: Reservation | None = None
    _reserved_for: str | None = None

    def __init__(self, rpc: JsonRpcClient, related: int | None, tokens: Collection[str]) -> None:
        self._rpc, self._related, self._tokens = rpc, related, tokens

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def release(self) -> None:
        if self._reservation:
            self._reservation.release()
            self._reservation = self._reserved_for = None

    @property
    def is_chatty(self) -> bool:
        return self._rpc.is_chatty

    async def turn(self) -> None:
        if self._related is None:
            turns.worker.set(("server", self._rpc.room.server if self._rpc.room else None))
        await turns.turn()

    def lacks_room(self, size: int) -> bool:
        if size <= UNCOUNTED_BYTES or self._reservation or not self._rpc.room:
            return False
        return size > self._rpc.room.unasked_bytes

    async def reserve(self, size: int) -> None:
        related = self._rpc.pending.get(self._related or 0)
        calls = [related] if related else [each for each in self._rpc.pending.values() if each.room]
        for call in calls:
            call.deadline.pause()  # the wait does not count against the server
        try:
            if related and related.room and related.caller:
                self._reservation = await related.room.reserve(size, for_caller=True)
                self._reserved_for = related.caller.user.id
            elif not related:
                await self._reserve_for_sole_caller(calls, size)
            if not self._reservation and self._rpc.room:
                self._reservation = await self._rpc.room.reserve(size, for_caller=False)
        finally:
            for call in calls:
                call.deadline.resume()

    async def _reserve_for_sole_caller(self, calls: list[Pending], size: int) -> None:
        """Wait for room in one person's share, but only while nobody else's answer can be behind theirs."""
        people = {call.caller.user.id for call in calls if call.caller}
        if len(people) != 1 or not (room := calls[0].room):
            return

        async def reserve(person: str) -> None:
            with suppress(NoRoom):
                self._reservation, self._reserved_for = await room.reserve(size, for_caller=True), person

        waiting = asyncio.ensure_future(reserve(person := people.pop()))
        try:
            with self._rpc.watching_for_others(person) as other_request:
                await first_of(waiting, other_request)
        finally:
            waiting.cancel()

    def take_at_once(self, data: bytes) -> bool:
        if len(data) > AT_ONCE_BYTES:
            return False
        if self.charset != "utf-8":
            data = turns.at_once(reading.as_utf8(data, self.charset))
        self._rpc.receive(masking.mask(data, self._tokens) if self._tokens else data, self._related)
        self.release()
        return True

    async def take(self, data: bytes) -> None:
        if self.take_at_once(data):
            return
        reservation, reserved_for = self._reservation, self._reserved_for
        self._reservation = self._reserved_for = None
        if reservation:
            reservation.resize(len(data))
        work = turns.in_turns(self._read(data, reservation, reserved_for))
        if self._related is None and reservation and _REPLY.match(data, 0, 256):
            # Nothing depends on the order of replies, so others' answers need not wait for this one.
            self._rpc.read_aside(work)
        else:
            await work

    def _read(self, data: bytes, reservation: Reservation | None, reserved_for: str | None) -> Work[None]:
        try:
            yield
            data = yield from reading.as_utf8(data, self.charset)
            data = yield from masking.mask_in_steps(data, self._tokens)
            messages = yield from reading.messages_in(data)
            shortest = self._rpc.shortest_secret_in(messages)
            if (masked := (yield from masking.mask_in_steps(data, self._rpc.secrets, shortest))) is not data:
                messages = yield from reading.messages_in(data := masked)
            if not messages:
                self._rpc.settle_broken(data)
            yield from self._dispatch(messages, len(data), reservation, reserved_for)
        except shallow.TooMany:
            self._rpc.settle(jsonrpc.id_of_broken_reply(data) or self._related, UpstreamError(_TOO_WIDE))
        finally:
            if reservation:
                reservation.release()

    def _dispatch(
        self,
        messages: Iterable[jsonrpc.Message],
        size: int,
        reservation: Reservation | None,
        person: str | None,
    ) -> Work[None]:
        for message in messages:
            answered = None if message.method else self._rpc.answered_by(message, self._related)
            try:
                details = yield from reading.details_of(message)
                yield
                if size > UNCOUNTED_BYTES and (call := self._rpc.pending.get(answered or 0)) and call.room:
                    if reservation:
                        reservation.release()
                    is_theirs = call.caller is not None and call.caller.user.id == person
                    own = sum(map(len, (message.error, *(message.result or {}).values())))
                    call.room.keep(own, had_room=not reservation or is_theirs)
                self._rpc.dispatch(message, details, self._related)
            except NoRoom as error:
                self._rpc.settle(answered, error)
            except jsonrpc.MALFORMED:
                self._rpc.settle_unreadable(message, self._related)
