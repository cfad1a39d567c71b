from dataclasses import dataclass
from typing import ClassVar

from adapters.client.connection import Connection
from adapters.protocol.jsonrpc import JsonObject
from gateway.upstream.pool.failures import Failure


@dataclass(frozen=True)
class Connected:
    """A supervised connection has opened, for the first time or after a restart."""

    server: str
    owner: str
    connection: Connection


@dataclass(frozen=True)
class Failed:
    """A server could not be reached, or its connection was lost."""

    failure: Failure


@dataclass(frozen=True)
class Stopped:
    """A supervised connection has left the pool."""

    server: str
    owner: str


@dataclass(frozen=True)
class Restarted:
    """An admin has restarted a server, which every replica does."""

    tag: ClassVar[str] = "Restarted"
    server: str


@dataclass(frozen=True)
class Notified:
    """An upstream sent a notification that belongs to no call."""

    server: str
    owner: str
    method: str
    params: JsonObject
