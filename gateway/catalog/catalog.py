"""The listings in memory, and the users' catalogues made from them."""

import asyncio
from array import array
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary, WeakValueDictionary

from adapters.protocol.jsonrpc import JsonObject
from adapters.turns import Work, at_once
from gateway.access.identity import User
from gateway.access.policy import Permissions, access_to, permissions_of
from gateway.catalog.listing import UpstreamListing
from gateway.catalog.review.reviewer import LedgerChanged, Reviewer
from gateway.catalog.server_catalog import Part, ServerCatalog, make_server_catalog
from gateway.catalog.tools import ToolSettings, ToolTable, make_table
from gateway.catalog.usefulness import Counts, Usefulness
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import Config
from gateway.infra.events.bus import EventBus
from gateway.upstream.registry import CurrentRegistry


@dataclass(frozen=True)
class CatalogChanged:
    """Event: the `UserCatalog` of these users may have changed. None stands for everybody."""

    users: frozenset[str] | None


@dataclass(frozen=True)
class Relisted:
    """Event: a server's listing has changed, or the server is no longer served."""

    server: str
    owner: str | None
    """The user whose personal listing it is, or None for the common one."""
    before: ServerCatalog
    after: ServerCatalog | None


@dataclass(frozen=True)
class Shown:
    """Event: a client of this user is getting a list from the user's present catalogue."""

    user: str


class Catalog:
    """Holds each server's common listing, and the personal ones that came over people's own connections.

    Whatever is equal is one object: tables, listings, parts of them, and users' catalogues. So work on any of
    them is done once, and what a change has not touched is known by its identity.
    """

    def __init__(self, current: CurrentRegistry, reviewer: Reviewer, bus: EventBus) -> None:
        self.version = 0
        """A counter that rises with every change, a moment before `CatalogChanged` is published."""
        self._current, self._reviewer, self._bus = current, reviewer, bus
        self._followed: Config | None = None
        self._common: dict[str, ServerCatalog] = {}
        self._personal: dict[str, dict[str, ServerCatalog]] = {}  # by user, then server
        self._visible: dict[str | None, dict[Permissions, UserCatalog]] = {}
        self._permitted = WeakKeyDictionary[ServerCatalog, dict[Permissions, Part | None]]()
        self._tables = WeakValueDictionary[Hashable, ToolTable]()
        self._upstreams = WeakValueDictionary[Hashable, ServerCatalog]()
        self._twins = WeakValueDictionary[Hashable, UserCatalog]()
        self._usefulness = Usefulness({})
        self._unannounced: set[str | None] = set()
        bus.subscribe(LedgerChanged, lambda event: self._follow_review(event.server))

    def reconcile(self) -> None:
        """Follow the current registry, as far as it differs. An enabled server keeps its listing."""
        before, after = self._followed, self._current.config
        self._followed = after
        if before is None or _list_settings(before) != _list_settings(after):
            self._twins.clear()
            self._follow_servers()
        elif (before.access, before.tool_sets) == (after.access, after.tool_sets):
            return
        self._permitted.clear()
        self._changed()

    def follow_use(self, use: Counts) -> None:
        """Choose by these figures which names a list shows, where it has no room for all."""
        if use != self._usefulness.use:
            self._usefulness = Usefulness(use)
            self._twins.clear()
            self._changed()

    def _follow_servers(self) -> None:
        servers = self._current.registry.specs
        removed = [self._common.pop(name) for name in self._common.keys() - servers.keys()]
        for name in servers:
            if (old := self._common.get(name)) is None:
                self._common[name] = self._made(name, None, UpstreamListing())
            elif (
                old.tools.table.settings != self._settings(name)
                or old.config != self._current.config.servers[name]
            ):
                self._remake(name)
        self._common = {name: self._common[name] for name in servers}
        self._personal = {
            user: {name: each for name, each in own.items() if name in servers}
            for user, own in self._personal.items()
        }
        for old in removed:
            self._bus.publish(Relisted(old.server, None, old, None))

    def _follow_review(self, server: str) -> None:
        if server in self._common:
            for owner in self._remake(server):
                self._changed(owner)

    def _remake(self, server: str) -> list[str | None]:
        """Serve a server's listings by its present settings and review. Return the owners of changed ones."""
        made: dict[tuple[ServerCatalog, str | None], ServerCatalog] = {}
        changed, holds = [], self._reviewer.holds(server)
        for owner, holder in [(None, self._common), *self._personal.items()]:
            if old := holder.get(server):
                if (key := (old, owner if holds else None)) not in made:
                    made[key] = self._made(server, owner, old.listing)
                if made[key] is not old:
                    holder[server] = made[key]
                    changed.append(owner)
        return changed

    def _settings(self, server: str) -> ToolSettings:
        config, prefix = self._current.config, self._current.registry.prefixes[server]
        return ToolSettings.of(server, prefix, config.servers[server], config.tool_search.max_name_length)

    def _made(self, server: str, owner: str | None, listing: UpstreamListing) -> ServerCatalog:
        table, entry = (
            at_once(self.lay_out(server, listing.tools, owner)),
            self._current.config.servers[server],
        )
        instructions = self._reviewer.instructions(server, owner, listing.instructions)
        greeting = listing.instructions, instructions, repr(listing.capabilities), listing.needs_auth
        lists = map(_identities, (listing.tools, listing.prompts, listing.resources, listing.templates))
        key = (id(table), id(entry), *greeting, *lists)
        if (upstream := self._upstreams.get(key)) is None:
            upstream = self._upstreams[key] = make_server_catalog(table, entry, listing, instructions)
        return upstream

    def lay_out(self, server: str, listed: list[JsonObject], owner: str | None = None) -> Work[ToolTable]:
        """Return the table for these tools. While the caller holds it, `put` has little left to do."""
        settings, tools = self._settings(server), self._reviewer.tools(server, owner, listed)
        key = (settings, _identities(tools))
        if (table := self._tables.get(key)) is None:
            like = self._held(server, owner).tools.table if server in self._common else None
            table = self._tables.setdefault(key, (yield from make_table(settings, tools, like)))
        return table

    def upstreams(self) -> set[ServerCatalog]:
        """Return every listing that somebody has."""
        return set(self._common.values()).union(*map(dict.values, self._personal.values()))

    def _held(self, server: str, owner: str | None) -> ServerCatalog:
        return self._personal.get(owner or "", {}).get(server) or self._common[server]

    def whole(self, server: str, user: str) -> ServerCatalog | None:
        """Return a server as it is listed for the user, before any access rule. None if it is not served."""
        return self._held(server, user) if server in self._common else None

    def listing(self, server: str, owner: str | None = None) -> UpstreamListing:
        """Return the owner's personal listing of a server, or else the common one."""
        return self._held(server, owner).listing

    def own_listing(self, server: str, owner: str) -> UpstreamListing | None:
        """Return a person's listing of a server, if its tools differ from the common one's."""
        own = self.listing(server, owner)
        return None if own.tools == self.listing(server).tools else own

    def put(self, server: str, owner: str, listing: UpstreamListing) -> None:
        user = None if owner == self._current.registry.shared_owner else owner
        if user and listing == self.listing(server):
            self.forget(server, user)
        elif listing != self.listing(server, user):
            after = self._made(server, user, listing)
            holder = self._personal.setdefault(user, {}) if user else self._common
            before, holder[server] = holder.get(server), after
            self._changed(user)
            if before:
                self._bus.publish(Relisted(server, user, before, after))

    def forget(self, server: str, user: str | None = None) -> None:
        """Drop one user's personal listing of a server, or everybody's. The common one stays."""
        for each in [user] if user else list(self._personal):
            if self._personal.get(each, {}).pop(server, None):
                if not self._personal[each]:
                    del self._personal[each]
                self._changed(each)

    def for_user(self, user: User) -> UserCatalog:
        """Return the user's catalogue. Users who see the same of the same listings share one object."""
        permissions = permissions_of(self._current.config, user)
        known = self._visible.setdefault(user.id if user.id in self._personal else None, {})
        if (visible := known.get(permissions)) is None:
            upstreams = {**self._common, **self._personal.get(user.id, {})}.values()
            visible = UserCatalog(upstreams, partial(self._permitted_part, permissions), self._usefulness)
            key = (frozenset(upstreams), *visible.servers.values())
            visible = known[permissions] = self._twins.setdefault(key, visible)
        return visible

    def to_show(self, user: User) -> UserCatalog:
        """Return the user's catalogue, for a list that their client will keep."""
        self._bus.publish(Shown(user.id))
        return self.for_user(user)

    def _permitted_part(self, permissions: Permissions, upstream: ServerCatalog) -> ServerCatalog | None:
        known = self._permitted.setdefault(upstream, {})
        if permissions not in known:
            known[permissions] = upstream.part_for(
                access_to(self._current.config, permissions, upstream.server)
            )
        return upstream.narrowed(part) if (part := known[permissions]) else None

    def _changed(self, user: str | None = None) -> None:
        """Drop one user's cached catalogues, or everybody's. Announce it once for each turn of the loop."""
        self.version += 1
        if user:
            self._visible.pop(user, None)
        else:
            self._visible.clear()
        if not self._unannounced:
            asyncio.get_running_loop().call_soon(self._announce)
        self._unannounced.add(user)

    def _announce(self) -> None:
        users, self._unannounced = self._unannounced, set()
        self._bus.publish(CatalogChanged(None if None in users else frozenset(filter(None, users))))


def _list_settings(config: Config) -> tuple[object, ...]:
    """All in the configuration, but for access rules and tool sets, that a user's lists depend on."""
    return config.servers, config.tool_search, config.max_result_tokens, config.scripts


def _identities(entries: Iterable[JsonObject]) -> bytes:
    """Name entries by their addresses, which holds while they live. Equal entries are one object."""
    return array("Q", map(id, entries)).tobytes()
