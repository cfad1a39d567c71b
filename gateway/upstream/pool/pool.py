"""Which links exist."""

import time

from adapters.tasks import Tasks
from gateway.access.identity import GATEWAY
from gateway.config.current import Live
from gateway.infra.events.bus import Bus
from gateway.upstream.credentials import ConnectionChanged
from gateway.upstream.pool.connector import Dialer, Target
from gateway.upstream.pool.events import Stopped
from gateway.upstream.pool.supervisor import Link, Unavailable


class Pool:
    def __init__(self, live: Live, dialer: Dialer, bus: Bus, lister: str) -> None:
        self.lister = lister
        """The owner of shared links and of those that the catalogue is read from."""
        self.targets: dict[str, Target] = {}
        """The enabled servers."""
        self._live, self._dialer, self._bus = live, dialer, bus
        self._links: dict[tuple[str, str], Link] = {}
        self._stopping = Tasks()
        bus.subscribe(ConnectionChanged, self._credentials_changed)

    def reconcile(self) -> None:
        """Follow the configuration. Links to changed or removed servers finish their calls and stop."""
        config = self._live.config
        enabled = [name for name, entry in config.servers.items() if not entry.disabled]
        self.targets = {name: self._dialer.target(config, name) for name in enabled}
        for link in self.links():
            if link.target == self.targets.get(link.server):
                link.startup_seconds = config.servers[link.server].startup_timeout / 1000
            else:
                self._retire(link)

    def owner(self, server: str, user: str) -> str:
        target = self.targets.get(server)
        return self.lister if target and target.shared else user

    def links(self) -> list[Link]:
        return list(self._links.values())

    def existing(self, server: str, owner: str) -> Link | None:
        return self._links.get((server, owner))

    def link(self, server: str, owner: str) -> Link:
        """The owner's link, started if need be. Hold it (`with`) before the next await."""
        if link := self._links.get((server, owner)):
            return link
        if server not in self.targets:
            raise Unavailable(f'The server "{server}" is no longer configured.')
        self._make_room(server)
        seconds = self._live.config.servers[server].startup_timeout / 1000
        link = Link(server, owner, self.targets[server], seconds, self._dialer, self._bus)
        self._links[server, owner] = link
        return link

    def _make_room(self, server: str) -> None:
        cap = self._live.config.limits.max_connections
        while len(self._links) >= cap:
            idle = [link for link in self._links.values() if not link.busy]
            if not idle:
                raise Unavailable(
                    f'The server "{server}" cannot be started: all {cap} connections of the gateway are busy '
                    "(limits.maxConnections). Try again shortly."
                )
            self._retire(min(idle, key=lambda link: link.last_used))

    def stop_idle_links(self) -> None:
        idle_since = time.monotonic() - self._live.config.limits.idle_timeout / 1000
        for link in self.links():
            if not link.busy and link.last_used < idle_since:
                self._retire(link)

    def stop_links_of(self, user: str) -> None:
        for link in self.links():
            if link.owner == user:
                self._retire(link)

    def restart(self, server: str) -> None:
        """Calls under way finish first. The lister's link starts now, and the others when they are used."""
        for link in self.links():
            if link.server == server:
                self._retire(link)
        self.link(server, self.lister)

    def _credentials_changed(self, event: ConnectionChanged) -> None:
        for link in self.links():
            if link.server == event.server and event.holder in (link.owner, GATEWAY):
                self._retire(link)

    def _retire(self, link: Link) -> None:
        del self._links[link.server, link.owner]
        self._stopping.spawn(self._stop_once_released(link))
        self._bus.publish(Stopped(link.server, link.owner))

    async def _stop_once_released(self, link: Link) -> None:
        await link.released()
        await link.stop()

    async def close(self) -> None:
        """Stop every link. Whoever held one must have let go."""
        self.targets = {}
        for link in self.links():
            self._retire(link)
        await self._stopping.join()
