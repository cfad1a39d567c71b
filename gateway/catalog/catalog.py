"""The listings in memory, and the users' catalogues made from them."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

from gateway.access.identity import User
from gateway.access.policy import Permissions, permissions_of, permits
from gateway.catalog.listing import UpstreamListing
from gateway.catalog.server_catalog import ServerCatalog, Tool, make_server_catalog
from gateway.catalog.user_catalog import UserCatalog
from gateway.infra.events.bus import EventBus
from gateway.upstream.registry import CurrentRegistry


@dataclass(frozen=True)
class CatalogChanged:
    """Event: some user's `UserCatalog` may have changed."""


@dataclass(frozen=True)
class Relisted:
    """Event: a server's listing has changed, or the server is no longer served."""

    server: str
    owner: str | None
    """The user whose personal listing it is, or None for the common one."""
    before: ServerCatalog
    after: ServerCatalog | None


class Catalog:
    """Holds each server's common listing, and the personal ones that came over people's own connections."""

    def __init__(self, current: CurrentRegistry, bus: EventBus) -> None:
        self.version = 0
        """A counter that rises with every change, a moment before `CatalogChanged` is published."""
        self._current, self._bus = current, bus
        self._common: dict[str, ServerCatalog] = {}
        self._personal: dict[str, dict[str, ServerCatalog]] = {}  # by user, then server
        self._visible: dict[tuple[str | None, Permissions], UserCatalog] = {}
        self._twins = WeakValueDictionary[tuple[frozenset[ServerCatalog], Permissions], UserCatalog]()
        self._announcing = False

    def reconcile(self) -> None:
        """Rebuild the server catalogues for the current registry. An enabled server keeps its listing."""
        self._changed()
        servers = self._current.registry.specs
        remade = {old: self._named(old.server, old.listing) for old in self._all() if old.server in servers}
        removed = [old for old in self._common.values() if old not in remade]
        self._common = {
            name: remade[self._common[name]] if name in self._common else self._named(name, UpstreamListing())
            for name in servers
        }
        self._personal = {
            user: {name: remade[old] for name, old in own.items() if old in remade}
            for user, own in self._personal.items()
        }
        for old in removed:
            self._bus.publish(Relisted(old.server, None, old, None))

    def _named(self, server: str, listing: UpstreamListing) -> ServerCatalog:
        config, prefix = self._current.config, self._current.registry.prefixes[server]
        length = config.tool_search.max_name_length
        return make_server_catalog(server, prefix, config.servers[server], listing, length)

    def _all(self) -> Iterable[ServerCatalog]:
        holders = (self._common, *self._personal.values())
        return dict.fromkeys(upstream for holder in holders for upstream in holder.values())

    def listing(self, server: str, owner: str | None = None) -> UpstreamListing:
        """Return the owner's personal listing of a server, or else the common one."""
        return (self._personal.get(owner or "", {}).get(server) or self._common[server]).listing

    def put(self, server: str, owner: str, listing: UpstreamListing) -> None:
        user = None if owner == self._current.registry.shared_owner else owner
        if user and listing == self.listing(server):
            self.forget(server, user)
        elif listing != self.listing(server, user):
            # Most people get the same listing with their own credentials, and then share one copy.
            others = {own[server] for own in self._personal.values() if server in own}
            twin = next((other for other in others if other.listing == listing), None)
            holder = self._personal.setdefault(user, {}) if user else self._common
            before, holder[server] = holder.get(server), twin or self._named(server, listing)
            self._changed(user)
            if before:
                self._bus.publish(Relisted(server, user, before, holder[server]))

    def forget(self, server: str, user: str | None = None) -> None:
        """Drop one user's personal listing of a server, or everybody's. The common one stays."""
        for each in [user] if user else list(self._personal):
            if self._personal.get(each, {}).pop(server, None):
                if not self._personal[each]:
                    del self._personal[each]
                self._changed(each)

    def for_user(self, user: User) -> UserCatalog:
        """Return the user's catalogue. Users with equal listings and permissions share one object."""
        permissions = permissions_of(self._current.config, user)
        key = (user.id if user.id in self._personal else None, permissions)
        if key not in self._visible:
            upstreams = frozenset({**self._common, **self._personal.get(user.id, {})}.values())
            allowed = partial(permits, self._current.config, permissions)
            visible = self._twins.get((upstreams, permissions)) or UserCatalog(upstreams, allowed)
            self._visible[key] = self._twins[upstreams, permissions] = visible
        return self._visible[key]

    def model_tools(self) -> Iterator[tuple[ServerCatalog, Tool]]:
        return ((upstream, tool) for upstream in self._all() for tool in upstream.model_tools)

    def _changed(self, user: str | None = None) -> None:
        """Drop one user's cached catalogues, or everybody's. Announce it once for each turn of the loop."""
        self.version += 1
        self._visible = {key: kept for key, kept in self._visible.items() if user and key[0] != user}
        if not self._announcing:
            self._announcing = True
            asyncio.get_running_loop().call_soon(self._announce)

    def _announce(self) -> None:
        self._announcing = False
        self._bus.publish(CatalogChanged())
