"""Keeps the catalogue current, in the background, and says when it is worth waiting for."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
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
from gateway.infra.events.bus import EventBus
from gateway.upstream.credentials import AccountChanged, Broker
from gateway.upstream.pool import Connected, ConnectionSpec, Failure, Notified, Pool, Stopped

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
    def __init__(
        self, catalog: Catalog, pool: Pool, cache: ListingCache, broker: Broker, bus: EventBus
    ) -> None:
        self._catalog, self._pool, self._cache, self._broker = catalog, pool, cache, broker
        self._specs: dict[str, ConnectionSpec] = {}
        self._reader = Reader(catalog, pool, cache, self._is_theirs, self._listing_changed)
        self._jobs = Jobs(self._reader.attempt, pool.shared_owner)
        self._tried: dict[tuple[str, str], float] = {}  # when each listing was last asked for anew
        self._tasks = Tasks()
        self._closed = False
        bus.subscribe(Connected, lambda event: self._refresh(event.server, event.owner, LISTS))
        bus.subscribe(Notified, self._notified)
        self._bus = bus
        bus.subscribe(ChangedElsewhere, self._changed_elsewhere)
        bus.subscribe(Stopped, self._connection_stopped)
        bus.subscribe(AccountChanged, self._credentials_changed)

    async def start(self) -> None:
        cached = await self._cache.load(self._pool.specs)
        self._specs = dict(self._pool.specs)
        for (server, owner), listing in cached.items():
            self._catalog.put(server, owner, listing)
        for server in self._specs:
            if (server, self._pool.shared_owner) in cached:
                self._refresh(server, self._pool.shared_owner, LISTS)
            else:
                self._load(server, self._pool.shared_owner, STARTUP_WAIT_SECONDS)
        self._tasks.spawn(self._relist_now_and_then())

    def reconcile(self) -> None:
        """Follow the pool: list the servers that are new or changed."""
        before, self._specs = self._specs, dict(self._pool.specs)
        for server in before.keys() | self._specs.keys():
            if before.get(server) != self._specs.get(server):
                self._jobs.drop(server)
                self._reader.failures = {k: why for k, why in self._reader.failures.items() if k[0] != server}
                self._tried = {key: when for key, when in self._tried.items() if key[0] != server}
                self._catalog.forget_own_listings(server)
                if server in self._specs:
                    self._load(server, self._pool.shared_owner, 0)
                else:
                    self._cache.forget(server)

    def _credentials_changed(self, event: AccountChanged) -> None:
        """The pool has heard of it first, and has stopped the links that had the former ones."""
        server, owner = event.server, self._pool.shared_owner if event.holder == GATEWAY else event.holder
        self._jobs.drop(server, owner)
        if event.connected or owner == self._pool.shared_owner:
            self._load(server, owner, STARTUP_WAIT_SECONDS)
        else:
            self._reader.failures.pop((server, owner), None)
            self._catalog.forget(server, owner)

    def _load_for_user(self, user: str, server: str, pause: float = 0) -> None:
        """Only the common listings are retried in the background. A person's own is when they need it."""
        key, shared_owner = (server, user), self._pool.shared_owner
        if not self._is_theirs(server, user) or self._jobs.get(server, user, "tools"):
            return
        listing, tried_at = self._catalog.listing(server, user), self._tried.get(key)
        if (
            tried_at is None
            and user != shared_owner
            and listing is self._catalog.listing(server, shared_owner)
        ):
            self._load(server, user, STARTUP_WAIT_SECONDS)
        elif (listing.needs_auth or key in self._reader.failures) and time.monotonic() >= (
            tried_at or 0
        ) + pause:
            self._load(server, user, _CHANGE_WAIT_SECONDS)

    def _is_theirs(self, server: str, user: str) -> bool:
        requirements = self._broker.requirements.get(server)
        return (
            requirements is not None
            and not requirements.is_for_everyone
            and self._broker.has_credentials(server, user)
        )

    def _load(self, server: str, owner: str, wait: float) -> None:
        self._reader.start_afresh(server, owner)
        self._tried[server, owner] = time.monotonic()
        for job in self._refresh(server, owner, LISTS, wait):
            job.first_attempt = asyncio.Event()

    def _refresh(self, server: str, owner: str, kinds: Iterable[str], wait: float = 0) -> list[Job]:
        if self._closed or server not in self._specs:
            return []
        return [self._jobs.want(server, owner, kind, wait) for kind in kinds]

    def _listing_changed(self, job: Job) -> None:
        shared_owner = self._pool.shared_owner
        if job.owner != shared_owner and not self._pool.existing(job.server, shared_owner):
            self._refresh(job.server, shared_owner, [job.kind])  # it may have changed for everyone

    def _notified(self, event: Notified) -> None:
        if event.method in _KIND_CHANGED and self._pool.existing(event.server, event.owner):
            key = (event.server, event.owner, _KIND_CHANGED[event.method])
            if not ((job := self._jobs.get(*key)) and job.wanted.is_set()):  # once for a burst
                self._bus.publish_remote(ChangedElsewhere(*key))
            self._refresh(event.server, event.owner, [key[2]], _CHANGE_WAIT_SECONDS)

    def _changed_elsewhere(self, event: ChangedElsewhere) -> None:
        has_own = self._pool.existing(event.server, event.owner) or self._is_theirs(event.server, event.owner)
        self._refresh(
            event.server,
            event.owner if has_own else self._pool.shared_owner,
            [event.kind],
            _CHANGE_WAIT_SECONDS,
        )

    def _connection_stopped(self, event: Stopped) -> None:
        if event.owner != self._pool.shared_owner:
            self._jobs.drop(event.server, event.owner)
            # What a person connected for must stay in their lists while the connection rests.
            if not self._is_theirs(event.server, event.owner):
                self._catalog.forget(event.server, event.owner)
                self._reader.failures.pop((event.server, event.owner), None)

    async def _relist_now_and_then(self) -> None:
        """One by one: a large team has thousands of connections, and all at once would hold up its calls."""
        shared_owner = self._pool.shared_owner
        while True:
            owned = [
                (supervised.server, supervised.owner)
                for supervised in self._pool.connections()
                if supervised.owner != shared_owner
            ]
            turns = [*((server, shared_owner) for server in self._specs), *owned]
            async for server, owner in spread_over(_RELIST_SECONDS, turns):
                if (supervised := self._pool.existing(server, owner)) and supervised.open_connection:
                    self._refresh(server, owner, LISTS)
                elif (
                    owner == shared_owner
                    and server in self._specs
                    and self._catalog.listing(server, owner).needs_auth
                ):
                    self._refresh(server, owner, ["tools"])  # its 401 may have been a slip

    def failure(self, server: str, user: str | None = None) -> Failure | None:
        """Why the server's tools could not be listed, for everybody or for this user, at the last attempt."""
        owner = user if user and self._is_theirs(server, user) else self._pool.shared_owner
        supervised, job = self._pool.existing(server, owner), self._jobs.get(server, owner, "tools")
        failure = (supervised and supervised.outage()) or self._reader.failures.get((server, owner))
        if user and self._broker.has_credentials(server, user):
            if failure and self._broker.requirements[server].secret_names:
                hint = f"A wrong secret can be corrected at {self._broker.page(server)}"
                return replace(failure, advice=f"{failure.advice} {hint}".lstrip())
            if not failure and job and job.first_attempt and not job.first_attempt.is_set():
                return Failure(server, "is connected, and still starting", advice="Try again shortly.")
        return failure

    def poll_resources(self, user: str) -> None:
        """Resources are data and change often, so ask the running servers that would not tell."""
        for server in self._specs:
            supervised = self._pool.existing(server, self._pool.owner(server, user))
            if supervised and (connection := supervised.open_connection):
                capabilities = connection.server_info.capabilities
                if "resources" in capabilities and not object_at(capabilities, "resources").get(
                    "listChanged"
                ):
                    self._refresh(server, supervised.owner, ["resources"], _CHANGE_WAIT_SECONDS)

    async def relist_tools(self, server: str, owner: str) -> None:
        await wait_for(self._refresh(server, owner, ["tools"], _CHANGE_WAIT_SECONDS))

    async def before_list(self, user: str, kind: str, server: str | None = None) -> None:
        """Wait, within bounds, for the listings on their way that this user's list would show."""
        for name in self._broker.requirements:
            self._load_for_user(user, name, _RETRY_OWN_SECONDS)
        owners = (user, self._pool.shared_owner)
        jobs = [job for job in self._jobs if job.kind == kind and job.owner in owners]
        await wait_for(job for job in jobs if server in (None, job.server))

    async def before_call(self, user: str, kind: str, server: str) -> None:
        """A call needs its server anyway, so it waits for as long as that one takes to start."""
        self._load_for_user(user, server)
        for owner in (self._pool.shared_owner, user):
            if job := self._jobs.get(server, owner, kind):
                if job.first_attempt:
                    await job.first_attempt.wait()
                await wait_for([job])

    async def close(self) -> None:
        self._closed = True
        await self._jobs.close()
        await self._tasks.cancel()
        await self._cache.close()
