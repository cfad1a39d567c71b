from dataclasses import dataclass

from adapters.client.connection import Connection
from adapters.protocol.jsonrpc import JsonObject


@dataclass(frozen=True)
class Connected:
    """A link has a new connection: its first, or one after a restart."""

    server: str
    owner: str
    connection: Connection


@dataclass(frozen=True)
class Failed:
    """A link could not connect, or lost its connection. The reason holds no secret."""

    server: str
    reason: str


@dataclass(frozen=True)
class Stopped:
    """A link has left the pool."""

    server: str
    owner: str


@dataclass(frozen=True)
class Notified:
    """An upstream sent a notification that belongs to no call."""

    server: str
    owner: str
    method: str
    params: JsonObject
