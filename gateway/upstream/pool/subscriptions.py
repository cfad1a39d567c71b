"""Resource subscriptions: many clients share one subscription upstream, which is renewed after a restart."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from adapters.client.connection import Connection
from adapters.protocol.errors import RpcError, UpstreamError
from adapters.protocol.jsonrpc import JsonObject
from adapters.protocol.mcp import RESOURCE_UPDATED
from adapters.tasks import Tasks
from gateway.access.identity import User
from gateway.infra.events.bus import Bus
from gateway.upstream.pool.events import Connected, Notified, Stopped
from gateway.upstream.pool.pool import Pool
from gateway.upstream.pool.supervisor import Link, Unavailable

logger = logging.getLogger(__name__)

MAX_WATCHES = 10_000


@dataclass(frozen=True, eq=False)
class Watch:
    server: str
    user: User
    uri: str
    on_update: Callable[[JsonObject], None]


@dataclass
class _Watched:
    """The watches on one link, which they hold so that it is not stopped as idle."""

    link: Link
    watches: set[Watch] = field(default_factory=set)
    hold: ExitStack = field(default_factory=ExitStack)

    def uris(self) -> set[str]:
        return {watch.uri for watch in self.watches}


def covers(watched_uri: str, updated_uri: str) -> bool:
    """An update may name a part of the resource that was subscribed to."""
    return updated_uri == watched_uri or updated_uri.startswith(watched_uri.rstrip("/") + "/")


class Watches:
    def __init__(self, pool: Pool, bus: Bus) -> None:
        self._pool = pool
        self._by_link: dict[tuple[str, str], _Watched] = {}
        self._link_of: dict[Watch, tuple[str, str]] = {}
        self._tasks = Tasks()
        bus.subscribe(Connected, self._renew)
        bus.subscribe(Stopped, self._link_stopped)
        bus.subscribe(Notified, self._deliver)

    async def add(self, watch: Watch, connection: Connection) -> None:
        """`connection` is the one of the watch's user, whose link the caller holds."""
        if len(self._link_of) >= MAX_WATCHES:
            raise Unavailable(f"The gateway already holds {MAX_WATCHES:,} subscriptions.")
        self._place(watch)
        try:
            await connection.subscribe(watch.uri)
        except BaseException:
            self.remove(watch)
            raise

    def _place(self, watch: Watch) -> None:
        key = (watch.server, self._pool.owner(watch.server, watch.user.id))
        if key not in self._by_link:
            link = self._pool.link(*key)
            self._by_link[key] = watched = _Watched(link)
            watched.hold.enter_context(link)
        self._by_link[key].watches.add(watch)
        self._link_of[watch] = key

    def remove(self, watch: Watch) -> None:
        if (key := self._link_of.pop(watch, None)) is None:
            return
        watched = self._by_link[key]
        watched.watches.remove(watch)
        if watch.uri not in watched.uris() and (connection := watched.link.open_connection):
            self._tasks.spawn(connection.unsubscribe(watch.uri))
        if not watched.watches:
            self._by_link.pop(key).hold.close()

    def remove_those_of(self, is_meant: Callable[[User], bool]) -> None:
        for watch in [watch for watch in self._link_of if is_meant(watch.user)]:
            self.remove(watch)

    def _link_stopped(self, event: Stopped) -> None:
        """A held link stops only on a reload or a revocation. The watches that are left move on."""
        if watched := self._by_link.pop((event.server, event.owner), None):
            watched.hold.close()
            for watch in watched.watches:
                del self._link_of[watch]
                try:
                    self._place(watch)
                except Unavailable as error:
                    logger.info("A subscription ended: %s", error)

    def _renew(self, event: Connected) -> None:
        if watched := self._by_link.get((event.server, event.owner)):
            for uri in watched.uris():
                self._tasks.spawn(self._resubscribe(event, uri))

    async def _resubscribe(self, event: Connected, uri: str) -> None:
        try:
            await event.connection.subscribe(uri)
        except (RpcError, UpstreamError):
            logger.warning("%r did not renew a subscription", event.server)
        # The resource may have changed while nobody was listening.
        self._deliver(Notified(event.server, event.owner, RESOURCE_UPDATED, {"uri": uri}))

    def _deliver(self, event: Notified) -> None:
        uri, watched = event.params.get("uri"), self._by_link.get((event.server, event.owner))
        if event.method == RESOURCE_UPDATED and watched and isinstance(uri, str):
            for watch in [watch for watch in watched.watches if covers(watch.uri, uri)]:
                watch.on_update(event.params)

    async def close(self) -> None:
        self.remove_those_of(lambda user: True)
        await self._tasks.cancel()
