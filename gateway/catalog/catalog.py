"""The listings in memory, and the views made from them."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

from gateway.access.identity import User
from gateway.access.policy import permits
from gateway.catalog import names
from gateway.catalog.listing import Listing
from gateway.catalog.server_catalog import Offer, Tool, make_offer
from gateway.catalog.user_catalog import View
from gateway.config.current import Live
from gateway.infra.events.bus import Bus


@dataclass(frozen=True)
class CatalogChanged:
    """Somebody's view may differ now."""


@dataclass(frozen=True)
class Relisted:
    """A server lists something else now, or is no longer served."""

    server: str
    owner: str | None
    """Whose own listing it is. None for the common one."""
    before: Offer
    after: Offer | None


class Catalog:
    """Each server has a common listing. One that came over a person's own connection is theirs alone."""

    def __init__(self, live: Live, bus: Bus, lister: str) -> None:
        self.version = 0
        """Goes up with every change, a moment before `CatalogChanged` is published."""
        self._live, self._bus, self._lister = live, bus, lister
        self._prefixes: dict[str, str] = {}
        self._offers: dict[str, dict[str, Offer]] = {lister: {}}  # by owner, then server
        self._views: dict[tuple[str, frozenset[str]], View] = {}
        self._twins: WeakValueDictionary[tuple[frozenset[Offer], frozenset[str]], View] = (
            WeakValueDictionary()
        )
        self._announcing = False

    def reconcile(self) -> None:
        """Follow the configuration. A server keeps its last known listing for as long as it is enabled."""
        config = self._live.config
        # Disabled servers count too, so that switching one off renames no other.
        prefixes = names.prefixes(config.servers, config.tool_search.max_name_length)
        self._prefixes = {name: prefixes[name] for name in prefixes if not config.servers[name].disabled}
        distinct = {offer for offers in self._offers.values() for offer in offers.values()}
        remade = {o: self._offer(o.server, o.listing) for o in distinct if o.server in self._prefixes}
        for server, offer in self._offers[self._lister].items():
            if offer not in remade:
                self._bus.publish(Relisted(server, None, offer, None))
        self._offers = {
            owner: {server: remade[offer] for server, offer in offers.items() if offer in remade}
            for owner, offers in self._offers.items()
        }
        for server in self._prefixes.keys() - self._offers[self._lister].keys():
            self._offers[self._lister][server] = self._offer(server, Listing())
        self._changed()

    def _offer(self, server: str, listing: Listing) -> Offer:
        config = self._live.config
        length = config.tool_search.max_name_length
        return make_offer(server, self._prefixes[server], config.servers[server], listing, length)

    def listing(self, server: str, owner: str) -> Listing:
        return (self._offers.get(owner, {}).get(server) or self._offers[self._lister][server]).listing

    def put(self, server: str, owner: str, listing: Listing) -> None:
        if owner != self._lister and listing == self.listing(server, self._lister):
            self.forget(server, owner)
        elif listing != self.listing(server, owner):
            # Most people get the same listing with their own credentials, and then share one copy.
            others = {offers[server] for offers in self._offers.values() if server in offers}
            twin = next((offer for offer in others if offer.listing == listing), None)
            before, after = self._offers.get(owner, {}).get(server), twin or self._offer(server, listing)
            self._offers.setdefault(owner, {})[server] = after
            self._changed(owner)
            if before:
                self._bus.publish(Relisted(server, None if owner == self._lister else owner, before, after))

    def forget(self, server: str, owner: str) -> None:
        """Drop a person's own listing. The common one outlives its connection."""
        if owner != self._lister and server in self._offers.get(owner, {}):
            del self._offers[owner][server]
            if not self._offers[owner]:
                del self._offers[owner]
            self._changed(owner)

    def forget_own_listings(self, server: str) -> None:
        for owner in list(self._offers):
            self.forget(server, owner)

    def view(self, user: User) -> View:
        # The policy reads only a user's groups, so users with the same listings and groups share a view.
        owner = user.id if user.id in self._offers else self._lister
        key = (owner, user.groups)
        if key not in self._views:
            offers = {**self._offers[self._lister], **self._offers[owner]}
            content = (frozenset(offers.values()), user.groups)
            view = self._twins.get(content) or View(
                offers.values(), partial(permits, self._live.config, user)
            )
            self._views[key] = self._twins[content] = view
        return self._views[key]

    def every_tool(self) -> Iterator[tuple[Offer, Tool]]:
        for offer in dict.fromkeys(offer for offers in self._offers.values() for offer in offers.values()):
            yield from ((offer, tool) for tool in offer.tools.values())

    def _changed(self, owner: str | None = None) -> None:
        self.version += 1
        everyone = owner in (None, self._lister)
        self._views = {key: view for key, view in self._views.items() if not everyone and key[0] != owner}
        if not self._announcing:
            self._announcing = True
            asyncio.get_running_loop().call_soon(self._announce)

    def _announce(self) -> None:
        self._announcing = False
        self._bus.publish(CatalogChanged())
