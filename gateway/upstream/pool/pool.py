"""Which links exist."""

import time

from adapters.tasks import Tasks
from gateway.access.identity import GATEWAY
from gateway.config.current import CurrentConfig
from gateway.infra.events.bus import EventBus
from gateway.upstream.credentials import AccountChanged
from gateway.upstream.pool.connector import ConnectionSpec, Connector
from gateway.upstream.pool.events import Stopped
from gateway.upstream.pool.failures import Failure, Unavailable
from gateway.upstream.pool.supervisor import SupervisedConnection


class Pool:
    def __init__(
        self, current: CurrentConfig, connector: Connector, bus: EventBus, shared_owner: str
    ) -> None:
        self.shared_owner = shared_owner
        """The owner of shared links and of those that the catalogue is read from."""
        self.specs: dict[str, ConnectionSpec] = {}
        """The enabled servers."""
        self._current, self._connector, self._bus = current, connector, bus
        self._connections: dict[tuple[str, str], SupervisedConnection] = {}
        self._stopping = Tasks()
        bus.subscribe(AccountChanged, self._credentials_changed)

    def reconcile(self) -> None:
        """Follow the configuration. Links to changed or removed servers finish their calls and stop."""
        config = self._current.config
        enabled = [name for name, entry in config.servers.items() if not entry.disabled]
        self.specs = {name: self._connector.spec(config, name) for name in enabled}
        for supervised in self.connections():
            if supervised.spec == self.specs.get(supervised.server):
                supervised.startup_seconds = config.servers[supervised.server].startup_timeout / 1000
            else:
                self._retire(supervised)

    def owner(self, server: str, user: str) -> str:
        spec = self.specs.get(server)
        return self.shared_owner if spec and spec.shared else user

    def connections(self) -> list[SupervisedConnection]:
        return list(self._connections.values())

    def existing(self, server: str, owner: str) -> SupervisedConnection | None:
        return self._connections.get((server, owner))

    def get(self, server: str, owner: str) -> SupervisedConnection:
        """The owner's link, started if need be. Hold it (`with`) before the next await."""
        if supervised := self._connections.get((server, owner)):
            return supervised
        if server not in self.specs:
            raise Unavailable(Failure(server, "is no longer configured"))
        self._make_room(server)
        seconds = self._current.config.servers[server].startup_timeout / 1000
        supervised = SupervisedConnection(
            server, owner, self.specs[server], seconds, self._connector, self._bus
        )
        self._connections[server, owner] = supervised
        return supervised

    def _make_room(self, server: str) -> None:
        cap = self._current.config.limits.max_connections
        while len(self._connections) >= cap:
            idle = [supervised for supervised in self._connections.values() if not supervised.busy]
            if not idle:
                reason = f"all {cap} connections of the gateway are busy (limits.maxConnections)"
                raise Unavailable(Failure(server, "cannot be started", reason, advice="Try again shortly."))
            self._retire(min(idle, key=lambda supervised: supervised.last_used))

    def stop_idle_connections(self) -> None:
        idle_since = time.monotonic() - self._current.config.limits.idle_timeout / 1000
        for supervised in self.connections():
            if not supervised.busy and supervised.last_used < idle_since:
                self._retire(supervised)

    def stop_connections_of(self, user: str) -> None:
        for supervised in self.connections():
            if supervised.owner == user:
                self._retire(supervised)

    def restart(self, server: str) -> None:
        """Calls under way finish first. The lister's link starts now, and the others when they are used."""
        for supervised in self.connections():
            if supervised.server == server:
                self._retire(supervised)
        self.get(server, self.shared_owner)

    def _credentials_changed(self, event: AccountChanged) -> None:
        for supervised in self.connections():
            if supervised.server == event.server and event.holder in (supervised.owner, GATEWAY):
                self._retire(supervised)

    def _retire(self, supervised: SupervisedConnection) -> None:
        del self._connections[supervised.server, supervised.owner]
        self._stopping.spawn(self._stop_once_released(supervised))
        self._bus.publish(Stopped(supervised.server, supervised.owner))

    async def _stop_once_released(self, supervised: SupervisedConnection) -> None:
        await supervised.released()
        await supervised.stop()

    async def close(self) -> None:
        """Stop every link. Whoever held one must have let go."""
        self.specs = {}
        for supervised in self.connections():
            self._retire(supervised)
        await self._stopping.join()
