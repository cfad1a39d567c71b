"""Resource subscriptions: many clients share one subscription upstream, which is renewed after a restart."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain

from adapters.client.connection import Connection
from adapters.protocol.errors import RpcError, UpstreamError
from adapters.protocol.jsonrpc import JsonObject
from adapters.protocol.mcp import RESOURCE_UPDATED
from adapters.tasks import Tasks
from gateway.access.identity import LOCAL_USER, User
from gateway.infra.events.bus import EventBus
from gateway.infra.shares import Tally, has_used_share
from gateway.upstream.pool.events import Connected, Notified, Stopped
from gateway.upstream.pool.failures import Failure, Unavailable
from gateway.upstream.pool.pool import Pool
from gateway.upstream.pool.supervisor import SupervisedConnection

logger = logging.getLogger(__name__)

MAX_SUBSCRIPTIONS = 10_000
_URI_LENGTH_OF_ONE = 4096


@dataclass(frozen=True, eq=False)
class Subscription:
    server: str
    user: User
    uri: str
    on_update: Callable[[JsonObject], None]

    @property
    def weight(self) -> int:
        """How many it counts as. A URI is kept for as long as its subscription, and can be of any length."""
        return 1 + len(self.uri) // _URI_LENGTH_OF_ONE


@dataclass
class _Group:
    """The subscriptions on one connection. They hold it, so that it is not stopped as idle."""

    supervised: SupervisedConnection
    by_uri: dict[str, set[Subscription]] = field(default_factory=dict)
    hold: ExitStack = field(default_factory=ExitStack)


def covers(subscribed_uri: str, updated_uri: str) -> bool:
    """Whether an update is about the subscribed resource or a part of it."""
    return updated_uri == subscribed_uri or updated_uri.startswith(subscribed_uri.rstrip("/") + "/")


class Subscriptions:
    def __init__(self, pool: Pool, bus: EventBus) -> None:
        self._pool = pool
        self._groups: dict[tuple[str, str], _Group] = {}
        self._group_of: dict[Subscription, tuple[str, str]] = {}
        self._held, self._tasks = Tally(), Tasks()
        bus.subscribe(Connected, self._renew)
        bus.subscribe(Stopped, self._connection_stopped)
        bus.subscribe(Notified, self._deliver)

    async def add(self, subscription: Subscription, connection: Connection) -> None:
        """Subscribe over `connection`, which must be the subscriber's and be held by the caller."""
        if reason := self._why_refused(subscription):
            raise Unavailable(Failure(subscription.server, "was not subscribed to", reason))
        self._place(subscription)
        try:
            await connection.subscribe(subscription.uri)
        except BaseException:
            self.remove(subscription)
            raise

    def _why_refused(self, subscription: Subscription) -> str | None:
        user, extra = subscription.user, subscription.weight - 1
        held, total = self._held.of(user.id) + extra, self._held.total + extra
        if total >= MAX_SUBSCRIPTIONS:
            return f"the gateway already holds {MAX_SUBSCRIPTIONS:,} subscriptions"
        if user != LOCAL_USER and has_used_share(held, total, MAX_SUBSCRIPTIONS):
            return f"you hold your share of the gateway's {MAX_SUBSCRIPTIONS:,} subscriptions"
        return None

    def _place(self, subscription: Subscription) -> None:
        supervised = self._pool.for_user(subscription.server, subscription.user.id)
        if (key := (supervised.server, supervised.owner)) not in self._groups:
            self._groups[key] = group = _Group(supervised)
            group.hold.enter_context(supervised)
        self._groups[key].by_uri.setdefault(subscription.uri, set()).add(subscription)
        self._held.add(subscription.user.id, subscription.weight)
        self._group_of[subscription] = key

    def remove(self, subscription: Subscription) -> None:
        if (key := self._group_of.pop(subscription, None)) is None:
            return
        group, uri = self._groups[key], subscription.uri
        self._held.remove(subscription.user.id, subscription.weight)
        group.by_uri[uri].remove(subscription)
        if not group.by_uri[uri]:
            del group.by_uri[uri]
            if connection := group.supervised.open_connection:
                self._tasks.spawn(connection.unsubscribe(uri))
        if not group.by_uri:
            self._groups.pop(key).hold.close()

    def remove_those_of(self, matches: Callable[[User], bool]) -> None:
        for subscription in [each for each in self._group_of if matches(each.user)]:
            self.remove(subscription)

    def _connection_stopped(self, event: Stopped) -> None:
        """Move the subscriptions of a retired connection to its replacement, as after a reload."""
        if group := self._groups.pop((event.server, event.owner), None):
            group.hold.close()
            for subscription in chain.from_iterable(group.by_uri.values()):
                del self._group_of[subscription]
                self._held.remove(subscription.user.id, subscription.weight)
                try:
                    self._place(subscription)
                except Unavailable as error:
                    logger.info("A subscription ended: %s", error)

    def _renew(self, event: Connected) -> None:
        if group := self._groups.get((event.server, event.owner)):
            for uri in group.by_uri:
                self._tasks.spawn(self._resubscribe(event, group, uri))

    async def _resubscribe(self, event: Connected, group: _Group, uri: str) -> None:
        try:
            await event.connection.subscribe(uri)
        except (RpcError, UpstreamError):
            logger.warning("%r did not renew a subscription", event.server)
        # The resource may have changed while nobody was listening.
        for subscription in list(group.by_uri.get(uri, ())):
            subscription.on_update({"uri": uri})

    def _deliver(self, event: Notified) -> None:
        uri, group = event.params.get("uri"), self._groups.get((event.server, event.owner))
        if event.method == RESOURCE_UPDATED and group and isinstance(uri, str):
            covering = [each for subscribed, each in group.by_uri.items() if covers(subscribed, uri)]
            for subscription in list(chain.from_iterable(covering)):
                subscription.on_update(event.params)

    async def close(self) -> None:
        self.remove_those_of(lambda user: True)
        await self._tasks.cancel()
