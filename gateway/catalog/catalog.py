"""The listings in memory, and the views made from them."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

from gateway.access.identity import User
from gateway.access.policy import Permissions, permissions_of, permits
from gateway.catalog import names
from gateway.catalog.listing import UpstreamListing
from gateway.catalog.server_catalog import ServerCatalog, Tool, make_server_catalog
from gateway.catalog.user_catalog import UserCatalog
from gateway.config.current import CurrentConfig
from gateway.infra.events.bus import EventBus


@dataclass(frozen=True)
class CatalogChanged:
    """Somebody's view may differ now."""


@dataclass(frozen=True)
class Relisted:
    """A server lists something else now, or is no longer served."""

    server: str
    owner: str | None
    """Whose own listing it is. None for the common one."""
    before: ServerCatalog
    after: ServerCatalog | None


class Catalog:
    """Each server has a common listing. One that came over a person's own connection is theirs alone."""

    def __init__(self, current: CurrentConfig, bus: EventBus, shared_owner: str) -> None:
        self.version = 0
        """Goes up with every change, a moment before `CatalogChanged` is published."""
        self._current, self._bus, self._shared_owner = current, bus, shared_owner
        self._prefixes: dict[str, str] = {}
        self._upstreams: dict[str, dict[str, ServerCatalog]] = {shared_owner: {}}  # by owner, then server
        self._views: dict[tuple[str, Permissions], UserCatalog] = {}
        self._twins: WeakValueDictionary[tuple[frozenset[ServerCatalog], Permissions], UserCatalog] = (
            WeakValueDictionary()
        )
        self._announcing = False

    def reconcile(self) -> None:
        """Follow the configuration. A server keeps its last known listing for as long as it is enabled."""
        config = self._current.config
        # Disabled servers count too, so that switching one off renames no other.
        prefixes = names.prefixes(config.servers, config.tool_search.max_name_length)
        self._prefixes = {name: prefixes[name] for name in prefixes if not config.servers[name].disabled}
        distinct = {upstream for upstreams in self._upstreams.values() for upstream in upstreams.values()}
        remade = {
            o: self._server_catalog(o.server, o.listing) for o in distinct if o.server in self._prefixes
        }
        for server, upstream in self._upstreams[self._shared_owner].items():
            if upstream not in remade:
                self._bus.publish(Relisted(server, None, upstream, None))
        self._upstreams = {
            owner: {server: remade[upstream] for server, upstream in upstreams.items() if upstream in remade}
            for owner, upstreams in self._upstreams.items()
        }
        for server in self._prefixes.keys() - self._upstreams[self._shared_owner].keys():
            self._upstreams[self._shared_owner][server] = self._server_catalog(server, UpstreamListing())
        self._changed()

    def _server_catalog(self, server: str, listing: UpstreamListing) -> ServerCatalog:
        config = self._current.config
        length = config.tool_search.max_name_length
        return make_server_catalog(server, self._prefixes[server], config.servers[server], listing, length)

    def listing(self, server: str, owner: str) -> UpstreamListing:
        return (
            self._upstreams.get(owner, {}).get(server) or self._upstreams[self._shared_owner][server]
        ).listing

    def put(self, server: str, owner: str, listing: UpstreamListing) -> None:
        if owner != self._shared_owner and listing == self.listing(server, self._shared_owner):
            self.forget(server, owner)
        elif listing != self.listing(server, owner):
            # Most people get the same listing with their own credentials, and then share one copy.
            others = {upstreams[server] for upstreams in self._upstreams.values() if server in upstreams}
            twin = next((upstream for upstream in others if upstream.listing == listing), None)
            before, after = (
                self._upstreams.get(owner, {}).get(server),
                twin or self._server_catalog(server, listing),
            )
            self._upstreams.setdefault(owner, {})[server] = after
            self._changed(owner)
            if before:
                self._bus.publish(
                    Relisted(server, None if owner == self._shared_owner else owner, before, after)
                )

    def forget(self, server: str, owner: str) -> None:
        """Drop a person's own listing. The common one outlives its connection."""
        if owner != self._shared_owner and server in self._upstreams.get(owner, {}):
            del self._upstreams[owner][server]
            if not self._upstreams[owner]:
                del self._upstreams[owner]
            self._changed(owner)

    def forget_own_listings(self, server: str) -> None:
        for owner in list(self._upstreams):
            self.forget(server, owner)

    def for_user(self, user: User) -> UserCatalog:
        """What the user may see. Users with the same listings and permissions get the same object."""
        permissions = permissions_of(self._current.config, user)
        owner = user.id if user.id in self._upstreams else self._shared_owner
        key = (owner, permissions)
        if key not in self._views:
            upstreams = {**self._upstreams[self._shared_owner], **self._upstreams[owner]}
            content = (frozenset(upstreams.values()), permissions)
            visible = self._twins.get(content) or UserCatalog(
                upstreams.values(), partial(permits, self._current.config, permissions)
            )
            self._views[key] = self._twins[content] = visible
        return self._views[key]

    def every_tool(self) -> Iterator[tuple[ServerCatalog, Tool]]:
        for upstream in dict.fromkeys(
            upstream for upstreams in self._upstreams.values() for upstream in upstreams.values()
        ):
            yield from ((upstream, tool) for tool in upstream.tools.values())

    def _changed(self, owner: str | None = None) -> None:
        self.version += 1
        everyone = owner in (None, self._shared_owner)
        self._views = {
            key: visible for key, visible in self._views.items() if not everyone and key[0] != owner
        }
        if not self._announcing:
            self._announcing = True
            asyncio.get_running_loop().call_soon(self._announce)

    def _announce(self) -> None:
        self._announcing = False
        self._bus.publish(CatalogChanged())
