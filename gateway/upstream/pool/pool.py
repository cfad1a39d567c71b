"""The open connections: one for each server and owner."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from mcp.types import INTERNAL_ERROR

from adapters.client.connection import Connection
from adapters.protocol.errors import RpcError, UpstreamError
from adapters.tasks import Tasks
from adapters.turns import CHORE, turn
from gateway.access.identity import GATEWAY
from gateway.infra.events.bus import EventBus
from gateway.upstream.pool.capacity import Capacity, PoolFull
from gateway.upstream.pool.connector import Connector, launches
from gateway.upstream.pool.events import Restarted, Stopped
from gateway.upstream.pool.evictions import Evictions
from gateway.upstream.pool.failures import AuthRequired, Down, Failure, Unavailable
from gateway.upstream.pool.handover import Handover
from gateway.upstream.pool.process_slots import ProcessSlots
from gateway.upstream.pool.supervisor import SupervisedConnection, Surroundings
from gateway.upstream.pool.troubles import Troubles, may_be_the_calls_fault
from gateway.upstream.registry import ConnectionSpec, CurrentRegistry

T = TypeVar("T")

_EVICTED_AT_ONCE = 200  # after a reload has lowered a limit, the rest follow with later connections
_CLOSED_AT_ONCE = 100
_FAREWELL_SECONDS = 5.0


class Pool:
    def __init__(self, current: CurrentRegistry, connector: Connector, bus: EventBus) -> None:
        self.slots, self.evictions, self.troubles = ProcessSlots(), Evictions(), Troubles(bus)
        self.handover = Handover(current, self.troubles, bus)
        self._current, self._bus, shared_owner = current, bus, current.registry.shared_owner
        self._all = Capacity[SupervisedConnection]("connections", shared_owner)
        self._processes = Capacity[SupervisedConnection]("processes", shared_owner)
        self._surroundings = Surroundings(
            connector, bus, self.slots, self.troubles, shared_owner, self._retire_one
        )
        self._unstopped: set[SupervisedConnection] = set()  # retired, and waiting for a turn to stop
        self._pacing, self._stopping = Tasks(), Tasks()
        self._closed = False
        self._specs = current.registry.specs
        bus.subscribe(Restarted, self._restarted_elsewhere)
        self.reconcile()

    def reconcile(self) -> None:
        """Take on a reload's limits, and retire the connections to servers that it has changed or removed."""
        specs, limits = self._current.registry.specs, self._current.config.limits
        is_own = limits.is_set("max_processes") or not limits.is_set("max_connections")
        setting = "limits.maxProcesses" if is_own else "limits.maxConnections"
        self._all.configure(limits.max_connections, "limits.maxConnections", len(specs))
        self._processes.configure(limits.process_cap, setting, sum(map(launches, specs.values())))
        self.slots.configure(limits.process_cap, setting)
        unchanged, outdated = set(), list[SupervisedConnection]()
        for server, members in self._all.by_server.items():
            if (spec := specs.get(server)) == next(iter(members.values())).spec:
                unchanged.add(server)
                for each in members.values():
                    each.spec = spec  # it is equal, but its entry may have other timeouts
            else:
                outdated += members.values()
        self._surroundings.fragile.intersection_update(unchanged)
        for server in self._specs.keys() | specs.keys():
            if self._specs.get(server) != specs.get(server):
                self.troubles.forget(server)
        self._specs = specs
        self._retire(outdated)

    def connections(self) -> list[SupervisedConnection]:
        """All of them, which can be many thousands."""
        return [each for members in self._all.by_server.values() for each in members.values()]

    def connections_of(self, owner: str) -> list[SupervisedConnection]:
        return list(self._all.by_owner.get(owner, {}).values())

    def connections_to(self, server: str) -> list[SupervisedConnection]:
        return list(members.values()) if (members := self._all.by_server.get(server)) else []

    def existing(self, server: str, owner: str) -> SupervisedConnection | None:
        return members.get(owner) if (members := self._all.by_server.get(server)) else None

    def has_reached(self, server: str) -> bool:
        """Whether any connection to it has opened since the gateway started."""
        return server in self._surroundings.reached_at

    def get(self, server: str, owner: str) -> SupervisedConnection:
        """The owner's connection, started if need be. Hold it (`with`) before the next await."""
        found = self.existing(server, owner)
        try:
            if found is None:
                return self._start(server, owner)
            if not found.busy:
                for capacity in found.capacities:
                    capacity.check_busy_share(server, owner)
        except PoolFull as refusal:
            problem = "was not called" if found else "cannot be started"
            raise Unavailable(Failure(server, problem, str(refusal), advice="Try again shortly.")) from None
        return found

    def for_user(self, server: str, user: str) -> SupervisedConnection:
        """Like `get`, for the connection that this user's calls go over."""
        return self.get(server, self._current.registry.owner(server, user))

    async def use(self, server: str, user: str, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Do a user's `work` on their connection, and note for the server's health how that went."""
        supervised = self.for_user(server, user)
        required = supervised.spec.requirements
        holder = GATEWAY if required and required.is_for_everyone else user
        try:
            outcome = await supervised.use(work)
        except (Unavailable, AuthRequired, RpcError) as error:
            if not supervised.is_retired:  # or it tells of former settings or credentials
                self._note(supervised, user, holder, error)
            raise
        if (connection := supervised.open_connection) and connection.outage:
            self.troubles.doubted(user, supervised.explain("failed", connection.outage))
        else:
            self.troubles.served(server, user, holder)
        return outcome

    def _note(self, supervised: SupervisedConnection, user: str, holder: str, error: Exception) -> None:
        if isinstance(error, AuthRequired):
            self.troubles.refused(supervised.server, holder)
        elif isinstance(error, Down):
            self.troubles.failed(user, "connecting", error.failure)
        elif isinstance(error, Unavailable):
            if may_be_the_calls_fault(error.failure):
                self.troubles.doubted(user, error.failure)
            else:
                self.troubles.failed(user, "calling", error.failure)
        elif isinstance(error, RpcError) and error.code == INTERNAL_ERROR:
            # Without its message, which can quote the person's data.
            cause = UpstreamError("it answered with an internal error", "server_error")
            self.troubles.doubted(user, supervised.explain("failed", cause))

    def went_silent(self, owner: str, failure: Failure) -> None:
        """Note that an open connection has not answered a ping."""
        if owner == self._surroundings.shared_owner:
            self.troubles.went_silent(failure)
        else:
            self.troubles.failed(owner, "connecting", failure)

    @asynccontextmanager
    async def trial(self, spec: ConnectionSpec, owner: str) -> AsyncIterator[Connection]:
        """Open a new connection to a remote server, outside the pool. Raises `UpstreamError`."""
        assert not launches(spec)
        connector = self._surroundings.connector
        spec, bearer = await connector.prepare(spec, owner)
        connection = await connector.connect(spec, owner, bearer, lambda *_: None, lambda _: None)
        try:
            yield connection
        finally:
            await connection.close()

    def _start(self, server: str, owner: str) -> SupervisedConnection:
        if self._closed or (spec := self._current.registry.specs.get(server)) is None:
            raise Unavailable(Failure(server, "is no longer configured"))
        capacities = (self._processes, self._all) if launches(spec) else (self._all,)
        for capacity in capacities:
            capacity.check_busy_share(server, owner)
        for capacity in capacities:
            self._make_room(capacity, server, owner)
        started = SupervisedConnection(server, owner, spec, self._surroundings, capacities)
        for capacity in capacities:
            capacity.add(started)
        return started

    def _make_room(self, capacity: Capacity[SupervisedConnection], server: str, owner: str) -> None:
        """Retire idle connections until one more fits. Only busy ones that have left may be waited for."""
        try:
            for _ in range(min(capacity.excess + 1, _EVICTED_AT_ONCE)):
                self._evict(capacity, server, owner)
        except PoolFull:
            if capacity.is_full:
                raise

    def _evict(self, capacity: Capacity[SupervisedConnection], server: str, owner: str) -> None:
        evicted = capacity.to_replace(server, owner)
        if evicted.in_recent_use:
            self.evictions.count(evicted.server, capacity.setting)
        self._retire([evicted])

    def stop_idle_connections(self) -> None:
        idle_since = time.monotonic() - self._current.config.limits.idle_timeout / 1000
        self._retire(self._all.unused_since(idle_since))
        with suppress(PoolFull):  # a start may wait for a slot that has since become idle
            while self.slots.has_waiters and self._processes.excess > 0:
                self._evict(self._processes, "", self._surroundings.shared_owner)
        self.evictions.log()

    def stop_connections_of(self, user: str) -> None:
        self._retire(self.connections_of(user))
        for server in self._specs:
            self.troubles.forget(server, user)

    def stop_connections_with_account(self, server: str, holder: str) -> None:
        self.troubles.forget(server, None if holder == GATEWAY else holder)
        if holder == GATEWAY:
            self._retire(self.connections_to(server))
        elif found := self.existing(server, holder):
            self._retire([found])

    def restart(self, server: str) -> None:
        """Retire a server's connections. The shared owner's starts again now, the others when used."""
        self._bus.publish_remote(Restarted(server))
        self._restart(server)

    def _restarted_elsewhere(self, event: Restarted) -> None:
        with suppress(Unavailable):
            self._restart(event.server)

    def _restart(self, server: str) -> None:
        self.troubles.forget(server)
        self._surroundings.fragile.discard(server)
        self._retire(self.connections_to(server))
        self.get(server, self._current.registry.shared_owner)

    def _retire_one(self, connection: SupervisedConnection) -> None:
        if not connection.is_retired:
            self._retire([connection])

    def _retire(self, connections: Iterable[SupervisedConnection]) -> None:
        """Take connections out of the pool, and stop each once its calls have ended.

        All leave before the first `Stopped` is published, because a handler may start others.
        """
        if not (retired := list(connections)):
            return
        for each in retired:
            each.is_retired = True
            for capacity in each.capacities:
                capacity.remove(each)
        self._unstopped.update(retired)
        self._pacing.spawn(self._stop_in_turn(retired))
        for each in retired:
            self._bus.publish(Stopped(each.server, each.owner))

    async def _stop_in_turn(self, retired: list[SupervisedConnection]) -> None:
        # Children are taken first, from the end, since others may be waiting for their slots.
        retired.sort(key=lambda each: self._processes in each.capacities)
        while retired:
            await turn(CHORE, ("stop", retired[-1].server))
            self._unstopped.remove(each := retired.pop())
            self._stopping.spawn(each.stop())

    async def close(self) -> None:
        """Stop every connection. This waits until nobody holds any of them.

        Remote servers are told that their sessions have ended for a few seconds, and the rest are not.
        """
        self._closed = True
        self._retire(self.connections())
        await self._pacing.cancel()
        remote = [each for each in self._unstopped if self._processes not in each.capacities]
        for child in self._unstopped.difference(remote):
            self._stopping.spawn(child.stop())
        self._unstopped.clear()
        deadline = time.monotonic() + _FAREWELL_SECONDS

        async def stop_remote() -> None:
            while remote:
                await remote.pop().stop(politely=time.monotonic() < deadline)

        for _ in range(min(len(remote), _CLOSED_AT_ONCE)):
            self._stopping.spawn(stop_remote())
        await self._stopping.join()
        await self._surroundings.connector.close()
