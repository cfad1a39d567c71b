"""How a connection asks for the memory that a large message needs. The gateway decides who gets it."""

from contextvars import ContextVar
from typing import Protocol

from adapters.protocol.errors import UpstreamError

UNCOUNTED_BYTES = 1 << 16
"""The size up to which a message never waits for room."""


class NoRoom(UpstreamError):
    """A message was not taken in, since too many bytes are held already. The server is not at fault."""


class Reservation(Protocol):
    def resize(self, size: int) -> None: ...

    def release(self) -> None: ...


class Room(Protocol):
    """The memory for the messages of one call."""

    @property
    def server(self) -> str: ...

    @property
    def unasked_bytes(self) -> int:
        """How much of a message may be read before it needs a reservation."""

    async def reserve(self, size: int, *, for_caller: bool) -> Reservation:
        """Wait for room in the server's share, and in the caller's if `for_caller`. Raises `NoRoom`."""

    def keep(self, size: int, *, had_room: bool) -> None:
        """Count an answer until its client has read it. Raises `NoRoom`, unless it `had_room`."""


current_room: ContextVar[Room | None] = ContextVar("room", default=None)
"""The room for the answers to the requests that this task sends on a caller's behalf."""
