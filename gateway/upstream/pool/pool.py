"""The open connections: one for each server and owner."""

import time
from collections.abc import Callable
from heapq import nsmallest

from adapters.tasks import Tasks
from gateway.access.identity import GATEWAY
from gateway.infra.events.bus import EventBus
from gateway.upstream.pool.connector import Connector
from gateway.upstream.pool.events import Stopped
from gateway.upstream.pool.failures import Failure, Unavailable
from gateway.upstream.pool.supervisor import SupervisedConnection
from gateway.upstream.registry import CurrentRegistry


class Pool:
    def __init__(self, current: CurrentRegistry, connector: Connector, bus: EventBus) -> None:
        self._current, self._connector, self._bus = current, connector, bus
        self._connections: dict[tuple[str, str], SupervisedConnection] = {}
        self._fragile: set[str] = set()
        self._stopping = Tasks()
        self._closed = False

    def reconcile(self) -> None:
        """Retire the connections to servers that a reload has changed or removed."""
        specs = self._current.registry.specs
        self._fragile &= {each.server for each in self.connections() if each.spec == specs.get(each.server)}
        self._retire(lambda each: each.spec != specs.get(each.server))
        for each in self._connections.values():
            each.spec = specs[each.server]  # the spec is equal, but its entry may have other timeouts

    def connections(self) -> list[SupervisedConnection]:
        return list(self._connections.values())

    def existing(self, server: str, owner: str) -> SupervisedConnection | None:
        return self._connections.get((server, owner))

    def get(self, server: str, owner: str) -> SupervisedConnection:
        """The owner's connection, started if need be. Hold it (`with`) before the next await."""
        if found := self._connections.get((server, owner)):
            return found
        if self._closed or (spec := self._current.registry.specs.get(server)) is None:
            raise Unavailable(Failure(server, "is no longer configured"))
        self._make_room(server)
        started = SupervisedConnection(server, owner, spec, self._connector, self._bus, self._fragile)
        self._connections[server, owner] = started
        return started

    def for_user(self, server: str, user: str) -> SupervisedConnection:
        """Like `get`, for the connection that this user's calls go over."""
        return self.get(server, self._current.registry.owner(server, user))

    def _make_room(self, server: str) -> None:
        """Retire the connections that have been idle for longest, until one more fits under the cap."""
        cap = self._current.config.limits.max_connections
        if (excess := len(self._connections) + 1 - cap) > 0:
            idle = (each for each in self._connections.values() if not each.busy)
            oldest = set(nsmallest(excess, idle, key=lambda each: each.last_used))
            self._retire(lambda each: each in oldest)
        if len(self._connections) >= cap:
            reason = f"all {cap} connections of the gateway are busy (limits.maxConnections)"
            raise Unavailable(Failure(server, "cannot be started", reason, advice="Try again shortly."))

    def stop_idle_connections(self) -> None:
        idle_since = time.monotonic() - self._current.config.limits.idle_timeout / 1000
        self._retire(lambda each: not each.busy and each.last_used < idle_since)

    def stop_connections_of(self, user: str) -> None:
        self._retire(lambda each: each.owner == user)

    def stop_connections_with_account(self, server: str, holder: str) -> None:
        self._retire(lambda each: each.server == server and holder in (each.owner, GATEWAY))

    def restart(self, server: str) -> None:
        """Retire a server's connections. The shared owner's starts again now, the others when used."""
        self._fragile.discard(server)
        self._retire(lambda each: each.server == server)
        self.get(server, self._current.registry.shared_owner)

    def _retire(self, matches: Callable[[SupervisedConnection], bool]) -> None:
        """Take connections out of the pool, and stop each once its calls have ended.

        All leave before the first `Stopped` is published, because a handler may start others.
        """
        retired = [each for each in self._connections.values() if matches(each)]
        for each in retired:
            del self._connections[each.server, each.owner]
            self._stopping.spawn(each.stop())
        for each in retired:
            self._bus.publish(Stopped(each.server, each.owner))

    async def close(self) -> None:
        """Stop every connection. This waits until nobody holds any of them."""
        self._closed = True
        self._retire(lambda each: True)
        await self._stopping.join()
