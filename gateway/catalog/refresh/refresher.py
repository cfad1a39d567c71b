"""Keeps the catalogue current, in the background, and says when it is worth waiting for."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from adapters.protocol.jsonrpc import object_at
from adapters.protocol.mcp import LIST_CHANGED
from adapters.tasks import Tasks, spread_over
from gateway.access.identity import GATEWAY
from gateway.catalog.catalog import Catalog
from gateway.catalog.listing import LISTS
from gateway.catalog.refresh.cache import ListingCache
from gateway.catalog.refresh.jobs import Job, Jobs, wait_for
from gateway.catalog.refresh.reader import Reader
from gateway.infra.events.bus import Bus
from gateway.upstream.credentials import Broker, ConnectionChanged
from gateway.upstream.pool import Connected, Notified, Pool, Stopped, Target

STARTUP_WAIT_SECONDS = 5.0
"""Clients keep the first list they get, so for this long after the start a list waits for unknown servers."""

_CHANGE_WAIT_SECONDS = 1.0  # a client that lists right after a change should see it
_RETRY_OWN_SECONDS = 5.0
_RELIST_SECONDS = 300.0  # for servers that change without a word

_KIND_CHANGED = {method: kind for kind, method in LIST_CHANGED.items()}


@dataclass(frozen=True)
class ChangedElsewhere:
    """A server has told another replica that a list changed. This one may not be connected to it."""

    tag: ClassVar[str] = "ChangedElsewhere"
    server: str
    owner: str
    kind: str


class Refresher:
    def __init__(self, catalog: Catalog, pool: Pool, cache: ListingCache, broker: Broker, bus: Bus) -> None:
        self._catalog, self._pool, self._cache, self._broker = catalog, pool, cache, broker
        self._targets: dict[str, Target] = {}
        self._reader = Reader(catalog, pool, cache, self._is_theirs, self._listing_changed)
        self._jobs = Jobs(self._reader.attempt, pool.lister)
        self._tried: dict[tuple[str, str], float] = {}  # when each listing was last asked for anew
        self._tasks = Tasks()
        self._closed = False
        bus.subscribe(Connected, lambda event: self._refresh(event.server, event.owner, LISTS))
        bus.subscribe(Notified, self._notified)
        self._bus = bus
        bus.subscribe(ChangedElsewhere, self._changed_elsewhere)
        bus.subscribe(Stopped, self._link_stopped)
        bus.subscribe(ConnectionChanged, self._credentials_changed)

    async def start(self) -> None:
        cached = await self._cache.load(self._pool.targets)
        self._targets = dict(self._pool.targets)
        for (server, owner), listing in cached.items():
            self._catalog.put(server, owner, listing)
        for server in self._targets:
            if (server, self._pool.lister) in cached:
                self._refresh(server, self._pool.lister, LISTS)
            else:
                self._learn(server, self._pool.lister, STARTUP_WAIT_SECONDS)
        self._tasks.spawn(self._relist_now_and_then())

    def reconcile(self) -> None:
        """Follow the pool: list the servers that are new or changed."""
        before, self._targets = self._targets, dict(self._pool.targets)
        for server in before.keys() | self._targets.keys():
            if before.get(server) != self._targets.get(server):
                self._jobs.drop(server)
                self._reader.failures = {k: why for k, why in self._reader.failures.items() if k[0] != server}
                self._tried = {key: when for key, when in self._tried.items() if key[0] != server}
                self._catalog.forget_own_listings(server)
                if server in self._targets:
                    self._learn(server, self._pool.lister, 0)
                else:
                    self._cache.forget(server)

    def _credentials_changed(self, event: ConnectionChanged) -> None:
        """The pool has heard of it first, and has stopped the links that had the former ones."""
        server, owner = event.server, self._pool.lister if event.holder == GATEWAY else event.holder
        self._jobs.drop(server, owner)
        if event.connected or owner == self._pool.lister:
            self._learn(server, owner, STARTUP_WAIT_SECONDS)
        else:
            self._reader.failures.pop((server, owner), None)
            self._catalog.forget(server, owner)

    def _learn_own(self, user: str, server: str, pause: float = 0) -> None:
        """Only the common listings are retried in the background. A person's own is when they need it."""
        key, lister = (server, user), self._pool.lister
        if not self._is_theirs(server, user) or self._jobs.get(server, user, "tools"):
            return
        listing, tried_at = self._catalog.listing(server, user), self._tried.get(key)
        if tried_at is None and user != lister and listing is self._catalog.listing(server, lister):
            self._learn(server, user, STARTUP_WAIT_SECONDS)
        elif (listing.locked or key in self._reader.failures) and time.monotonic() >= (tried_at or 0) + pause:
            self._learn(server, user, _CHANGE_WAIT_SECONDS)

    def _is_theirs(self, server: str, user: str) -> bool:
        terms = self._broker.terms.get(server)
        return terms is not None and not terms.is_for_everyone and self._broker.is_connected(server, user)

    def _learn(self, server: str, owner: str, wait: float) -> None:
        self._reader.start_afresh(server, owner)
        self._tried[server, owner] = time.monotonic()
        for job in self._refresh(server, owner, LISTS, wait):
            job.first_attempt = asyncio.Event()

    def _refresh(self, server: str, owner: str, kinds: Iterable[str], wait: float = 0) -> list[Job]:
        if self._closed or server not in self._targets:
            return []
        return [self._jobs.want(server, owner, kind, wait) for kind in kinds]

    def _listing_changed(self, job: Job) -> None:
        lister = self._pool.lister
        if job.owner != lister and not self._pool.existing(job.server, lister):
            self._refresh(job.server, lister, [job.kind])  # it may have changed for everyone

    def _notified(self, event: Notified) -> None:
        if event.method in _KIND_CHANGED and self._pool.existing(event.server, event.owner):
            key = (event.server, event.owner, _KIND_CHANGED[event.method])
            if not ((job := self._jobs.get(*key)) and job.wanted.is_set()):  # once for a burst
                self._bus.tell_others(ChangedElsewhere(*key))
            self._refresh(event.server, event.owner, [key[2]], _CHANGE_WAIT_SECONDS)

    def _changed_elsewhere(self, event: ChangedElsewhere) -> None:
        has_own = self._pool.existing(event.server, event.owner) or self._is_theirs(event.server, event.owner)
        self._refresh(
            event.server, event.owner if has_own else self._pool.lister, [event.kind], _CHANGE_WAIT_SECONDS
        )

    def _link_stopped(self, event: Stopped) -> None:
        if event.owner != self._pool.lister:
            self._jobs.drop(event.server, event.owner)
            # What a person connected for must stay in their lists while the connection rests.
            if not self._is_theirs(event.server, event.owner):
                self._catalog.forget(event.server, event.owner)
                self._reader.failures.pop((event.server, event.owner), None)

    async def _relist_now_and_then(self) -> None:
        """One by one: a large team has thousands of connections, and all at once would hold up its calls."""
        lister = self._pool.lister
        while True:
            owned = [(link.server, link.owner) for link in self._pool.links() if link.owner != lister]
            turns = [*((server, lister) for server in self._targets), *owned]
            async for server, owner in spread_over(_RELIST_SECONDS, turns):
                if (link := self._pool.existing(server, owner)) and link.open_connection:
                    self._refresh(server, owner, LISTS)
                elif (
                    owner == lister
                    and server in self._targets
                    and self._catalog.listing(server, owner).locked
                ):
                    self._refresh(server, owner, ["tools"])  # its 401 may have been a slip

    def failure(self, server: str, user: str | None = None) -> str | None:
        """Why the server's tools could not be listed, for everybody or for this user, at the last attempt."""
        owner = user if user and self._is_theirs(server, user) else self._pool.lister
        link, job = self._pool.existing(server, owner), self._jobs.get(server, owner, "tools")
        failure = (link and link.outage()) or self._reader.failures.get((server, owner))
        if user and self._broker.is_connected(server, user):
            if failure and self._broker.terms[server].secret_names:
                return f"{failure} A wrong secret can be corrected at {self._broker.page(server)}"
            if not failure and job and job.first_attempt and not job.first_attempt.is_set():
                return f'The server "{server}" is connected, and still starting. Try again shortly.'
        return failure

    def poll_resources(self, user: str) -> None:
        """Resources are data and change often, so ask the running servers that would not tell."""
        for server in self._targets:
            link = self._pool.existing(server, self._pool.owner(server, user))
            if link and (connection := link.open_connection):
                capabilities = connection.greeting.capabilities
                if "resources" in capabilities and not object_at(capabilities, "resources").get(
                    "listChanged"
                ):
                    self._refresh(server, link.owner, ["resources"], _CHANGE_WAIT_SECONDS)

    async def relist_tools(self, server: str, owner: str) -> None:
        await wait_for(self._refresh(server, owner, ["tools"], _CHANGE_WAIT_SECONDS))

    async def before_list(self, user: str, kind: str, server: str | None = None) -> None:
        """Wait, within bounds, for the listings on their way that this user's list would show."""
        for name in self._broker.terms:
            self._learn_own(user, name, _RETRY_OWN_SECONDS)
        owners = (user, self._pool.lister)
        jobs = [job for job in self._jobs if job.kind == kind and job.owner in owners]
        await wait_for(job for job in jobs if server in (None, job.server))

    async def before_call(self, user: str, kind: str, server: str) -> None:
        """A call needs its server anyway, so it waits for as long as that one takes to start."""
        self._learn_own(user, server)
        for owner in (self._pool.lister, user):
            if job := self._jobs.get(server, owner, kind):
                if job.first_attempt:
                    await job.first_attempt.wait()
                await wait_for([job])

    async def close(self) -> None:
        self._closed = True
        await self._jobs.close()
        await self._tasks.cancel()
        await self._cache.close()
