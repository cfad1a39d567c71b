"""The interface that every transport implements."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, Protocol, Self

from msgspec import Struct

from adapters.protocol.errors import UpstreamError


class Frame(Struct):
    """One outgoing message, with what some transports need to know about it."""

    data: bytes
    request_id: int | None = None
    answered: asyncio.Future[Any] | None = None
    headers: Mapping[str, str] = {}
    user: object = None


class Inlet(Protocol):
    """Takes the messages of one stream, in order. Leaving its `with` block releases its room."""

    charset: str
    """The charset of messages that are not UTF-8."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *exception: object) -> None: ...

    @property
    def is_chatty(self) -> bool:
        """Whether the server's latest message answered no request, as in a flood."""

    async def turn(self) -> None:
        """Wait for a turn: as the caller on a request's own stream, and otherwise as the server."""

    def lacks_room(self, size: int) -> bool:
        """Whether a message, of which `size` bytes have come, needs `reserve` before more is read."""

    async def reserve(self, size: int) -> None:
        """Wait for room for a message of at most `size` bytes. Raises `NoRoom`."""

    def release(self) -> None:
        """Give up the room for a message that did not come. Taking a message does this too."""

    def take_at_once(self, data: bytes) -> bool:
        """Take a message if it is small, and say whether it was."""

    async def take(self, data: bytes) -> None:
        """Take a message of any size."""


class Receiver(Protocol):
    def inlet(self, related: int | None = None, tokens: Collection[str] = ()) -> Inlet:
        """Open an inlet. `related` is the id of the request whose stream it is, and `tokens` get masked."""

    def masked(self, data: bytes) -> bytes:
        """Return `data` with any credentials masked. An inlet does this by itself."""

    def ended(self, error: UpstreamError) -> None:
        """Report that nothing more will come in, which fails the requests under way."""

    def expired(self, error: UpstreamError) -> None:
        """Report that new requests need a new connection. Those under way can still finish."""


class Transport(ABC):
    """Moves messages to and from one server, and turns its library's failures into `UpstreamError`."""

    kind: str

    stream_per_request = False
    """Whether each request has a stream of its own, which the modern era closes to cancel it."""

    is_remote = False
    """Whether the server lives on its own and has other clients, so that a crash is not ours to undo."""

    stands_in = False
    """Whether it speaks MCP in a service's place, so that its opening says nothing about that service."""

    outage: UpstreamError | None = None
    """If it stands in: what the latest result showed to be wrong with the service, and not with the call."""

    @abstractmethod
    async def open(self, receiver: Receiver) -> None: ...

    @abstractmethod
    async def send(self, frame: Frame) -> None:
        """Send one message. With a stream per request, this lasts until the request is answered."""

    @abstractmethod
    async def close(self) -> None:
        """Release everything. Also called after an `open` that failed or was cancelled."""

    async def knock(self, seconds: float) -> None:  # noqa: B027 (only one that stands in has anything to do)
        """Raise `UpstreamError` if the service that it stands in for cannot be reached."""

    def session_started(self, revision: str) -> None:  # noqa: B027 (only HTTP has anything to do)
        """Note the protocol revision that the legacy handshake settled on."""

    def skip_farewell(self) -> None:  # noqa: B027 (only HTTP has anything to do)
        """Leave the session as it is at `close`: the server has forgotten it, or is better not told."""

    def listen(self) -> None:  # noqa: B027 (only HTTP has anything to do)
        """Start receiving what a legacy server sends outside any request."""
