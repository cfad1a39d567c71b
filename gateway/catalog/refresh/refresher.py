"""Decides when the servers' lists are read, and how long a request waits for that.

To *refresh* is to read a list again while the old one is served. To *load* is to read a listing for the
first time under new settings or credentials; calls wait for that. Common listings are retried in the
background. A personal one is retried when its owner next needs it. Personal listings that have
something to serve meanwhile go through the `Backlog`, unless a call waits for them. A server that lists
alike for all, such as a REST API, has only its common listing.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from adapters.protocol.jsonrpc import object_at
from adapters.protocol.mcp import LIST_CHANGED
from adapters.tasks import Tasks, spread_over
from adapters.turns import turn
from gateway.access.identity import GATEWAY
from gateway.catalog.catalog import Catalog
from gateway.catalog.listing import LISTS, announces
from gateway.catalog.refresh.backlog import Backlog, Due, Read
from gateway.catalog.refresh.cache import ListingCache
from gateway.catalog.refresh.jobs import Job, Source, all_settled
from gateway.catalog.refresh.reader import Reader
from gateway.catalog.review.reviewer import Reviewer
from gateway.infra.events.bus import EventBus
from gateway.upstream.credentials import AccountChanged, Broker
from gateway.upstream.pool import AuthRequired, Connected, Failure, Notified, Pool, Stopped
from gateway.upstream.registry import CurrentRegistry, ServerRegistry

STARTUP_WAIT_SECONDS = 5.0
"""How long a list waits for servers that have never been listed. Clients keep the first list they get."""

_BRIEF_SECONDS = 1.0  # how long a list waits for a refresh: a client that lists after a change should see it
_RETRY_PERSONAL_SECONDS = 5.0
_RELIST_SECONDS = 300.0  # for servers that change without a notification
_STEPS_OF_AN_ATTEMPT = 3  # connecting and up to two lists, each within the server's startupTimeout

_KIND_CHANGED = {method: kind for kind, method in LIST_CHANGED.items()}


@dataclass(frozen=True)
class ChangedElsewhere:
    """Event: a server told another replica that a list changed. This one may not be connected to it."""

    tag: ClassVar[str] = "ChangedElsewhere"
    server: str
    owner: str
    kind: str


class Refresher:
    def __init__(
        self,
        current: CurrentRegistry,
        catalog: Catalog,
        pool: Pool,
        cache: ListingCache,
        reviewer: Reviewer,
        broker: Broker,
        bus: EventBus,
    ) -> None:
        self._current, self._catalog, self._pool, self._cache = current, catalog, pool, cache
        self._broker, self._bus, self._reader = broker, bus, Reader(catalog, pool, cache, reviewer)
        self._reviewer = reviewer
        self._shared = current.registry.shared_owner
        self._sources: defaultdict[str, dict[str, Source]] = defaultdict(dict)  # by server, then owner
        self._tasks, self._backlog = Tasks(), Backlog(self._start_due)
        self._closed = False
        bus.subscribe(Connected, self._connected)
        bus.subscribe(Notified, self._notified)
        bus.subscribe(ChangedElsewhere, self._changed_elsewhere)
        bus.subscribe(Stopped, self._connection_stopped)

    async def serve_cached(self) -> None:
        """In place of `start`, for a command: put in the catalogue what the running gateway last listed.

        Its fingerprints are not compared, since a shell's PATH or locale is seldom the gateway's.
        """
        cached = await asyncio.to_thread(self._cache.load, exact=False)
        for (server, owner), listing in cached.items():
            self._catalog.put(server, owner, listing)

    async def start(self) -> None:
        """Serve the cached listings at once, and begin to read every server."""
        cached = await asyncio.to_thread(self._cache.load)
        for (server, owner), listing in cached.items():
            await self._reviewer.saw_before_review(server, owner, listing)
            self._catalog.put(server, owner, listing)
            self._source(server, owner)  # by which a reload finds the listing
        for server in self._current.registry.specs:
            if (server, self._shared) in cached:
                self._refresh(server, self._shared, LISTS)
            else:
                self._load(server, self._shared, STARTUP_WAIT_SECONDS)
        self._tasks.spawn(self._refresh_regularly())

    async def close(self) -> None:
        self._closed = True
        await self._backlog.close()
        for sources in self._sources.values():
            for source in sources.values():
                source.cancel_jobs()
        await self._tasks.cancel()
        await self._cache.close()

    # Called while serving a request

    async def before_list(self, user: str, kind: str, server: str | None = None) -> None:
        """Wait briefly for the listings under way that this user's list would show, and for a turn."""
        for name in self._current.registry.requirements:
            self._load_for_user(name, user, _RETRY_PERSONAL_SECONDS)
        servers = [server] if server else self._sources
        jobs = [self._job(name, owner, kind) for name in servers for owner in (self._shared, user)]
        for job in filter(None, jobs):
            await job.wait_for_list()
        await turn()

    async def before_call(self, user: str, kind: str, server: str) -> bool:
        """Wait until the server has been listed or has failed, since the call needs it anyway.

        Returns False if the list changes all the time. The call has then not waited for the latest change.
        """
        self._load_for_user(server, user)
        if (due := self._backlog.find(server, user)) and due.wait and kind in due.kinds:
            self._backlog.take(server, user)
            self._start_due(server, user, due)
        started, has_waited = time.monotonic(), True
        # Each job is looked up only when its turn comes: a reload or a new account can replace it meanwhile.
        for owner in (self._shared, user):
            if (job := self._job(server, owner, kind)) and (spec := self._current.registry.specs.get(server)):
                seconds = _STEPS_OF_AN_ATTEMPT * spec.entry.startup_timeout / 1000
                await job.wait_for_load(started + seconds - time.monotonic())
                if job.in_storm:
                    has_waited = False
                else:
                    await job.wait_for_list()
        return has_waited

    async def relist_tools(self, server: str, user: str) -> None:
        owner = self._lister(server, self._current.registry.owner(server, user))
        for job in self._refresh(server, owner, ["tools"], _BRIEF_SECONDS):
            await job.wait_for_list()

    def poll_resources(self, user: str) -> None:
        """Refresh the resources of running servers that announce no changes, since data changes often."""
        registry = self._current.registry
        for server in registry.specs:
            supervised = self._pool.existing(server, registry.owner(server, user))
            if supervised and (connection := supervised.open_connection):
                capabilities = connection.server_info.capabilities
                announces_changes = object_at(capabilities, "resources").get("listChanged")
                if "resources" in capabilities and not announces_changes:
                    self._refresh_soon(server, supervised.owner, ["resources"], _BRIEF_SECONDS)

    def failure(self, server: str, user: str | None = None) -> Failure | None:
        """Return why the last attempt to list the server's tools failed, for everybody or for this user."""
        owner = user if user and self._has_own_listing(server, user) else self._shared
        supervised, source = self._pool.existing(server, owner), self._find(server, owner)
        failure = (supervised and supervised.outage()) or (source.failure if source else None)
        if user and self._broker.has_credentials(server, user):
            is_listed_with_it = not self._current.registry.specs[server].entry.lists_alike_for_all
            if failure and is_listed_with_it and self._current.registry.requirements[server].secret_names:
                hint = f"A wrong secret can be corrected at {self._broker.page(server)}"
                return replace(failure, advice=f"{failure.advice} {hint}".lstrip())
            if not failure and (job := self._job(server, owner, "tools")) and not job.attempted.is_set():
                return Failure(server, "is connected, and still starting", advice="Try again shortly.")
        return failure

    # Events that cause a list to be read

    def reconcile(self, before: ServerRegistry) -> None:
        """Load the servers that a reload has added or changed, and forget those that it has removed."""
        specs = self._current.registry.specs
        for server in before.specs.keys() | specs.keys():
            if before.specs.get(server) != specs.get(server):
                account = before.requirements.get(server)
                self._outdate(server, account is not None and account == self._broker.requirements(server))
                self._reader.forget(server)
                if server in specs:
                    self._load(server, self._shared, 0)
                else:
                    self._cache.forget(server)

    def _outdate(self, server: str, has_same_accounts: bool) -> None:
        """Stop reading a server. What was listed for an account is served on while that account is used."""
        for owner, source in self._sources.pop(server, {}).items():
            source.cancel_jobs()
            self._backlog.take(server, owner)
            if (
                has_same_accounts
                and owner != self._shared
                and self._broker.has_own_credentials(server, owner)
            ):
                self._source(server, owner).is_stale = True
            elif owner != self._shared:
                self._catalog.forget(server, owner)
        if not has_same_accounts:
            self._catalog.forget(server)

    def account_changed(self, event: AccountChanged) -> None:
        """Load the listing with the new credentials. Call this after retiring the former connections."""
        owner = self._shared if event.holder == GATEWAY else event.holder
        self._stop_reading(event.server, owner)
        if owner != self._shared:
            self._catalog.forget(event.server, owner)  # it was listed for the former account
        if owner == self._shared or (event.connected and self._lister(event.server, owner) == owner):
            self._load(event.server, owner, STARTUP_WAIT_SECONDS)

    def _connected(self, event: Connected) -> None:
        """Read what the connection has to list, and what it had before."""
        server, owner = event.server, event.owner
        if self._lister(server, owner) != owner:
            self._keep_following(server)
        elif owner == self._shared or ((source := self._find(server, owner)) and source.jobs):
            self._refresh(server, owner, LISTS)
        elif server in self._current.registry.specs:
            had = self._catalog.listing(server, owner).capabilities
            kinds = [k for k in LISTS if k == "tools" or k in had or announces(event.connection, k)]
            self._refresh_soon(server, owner, kinds)

    def _connection_stopped(self, event: Stopped) -> None:
        if event.owner != self._shared:
            self._stop_reading(event.server, event.owner)

    def _notified(self, event: Notified) -> None:
        if self._lister(event.server, event.owner) != event.owner:
            self._keep_following(event.server)
        elif (kind := _KIND_CHANGED.get(event.method)) and self._pool.existing(event.server, event.owner):
            # Tell the other replicas only once for a burst of notifications.
            if not self._is_wanted(event.server, event.owner, kind):
                self._bus.publish_remote(ChangedElsewhere(event.server, event.owner, kind))
            self._refresh_soon(event.server, event.owner, [kind], _BRIEF_SECONDS)

    def _keep_following(self, server: str) -> None:
        """The shared owner's connection hears of changes to a common listing. Start it if it has ended."""
        if not self._pool.existing(server, self._shared):
            self._refresh(server, self._shared, ["tools"])

    def _changed_elsewhere(self, event: ChangedElsewhere) -> None:
        key = (event.server, event.owner)
        has_own = self._pool.existing(*key) or self._broker.has_own_credentials(*key)
        self._refresh_soon(
            event.server, event.owner if has_own else self._shared, [event.kind], _BRIEF_SECONDS
        )

    def _load_for_user(self, server: str, user: str, pause: float = 0) -> None:
        """Load a personal listing that is missing, or that failed at least `pause` seconds ago."""
        if not self._has_own_listing(server, user) or self._job(server, user, "tools"):
            return
        source, listing = self._source(server, user), self._catalog.listing(server, user)
        if source.is_stale and not listing.needs_auth:
            self._refresh_soon(server, user, LISTS, _BRIEF_SECONDS)
        elif source.loaded_at is None and user != self._shared and listing is self._catalog.listing(server):
            self._load(server, user, STARTUP_WAIT_SECONDS)
        elif (listing.needs_auth or source.failure) and time.monotonic() >= (source.loaded_at or 0) + pause:
            self._load(server, user, _BRIEF_SECONDS)

    async def _refresh_regularly(self) -> None:
        """Refresh the open connections one by one, since thousands at once would hold up calls."""
        while True:
            listers = ((c.server, self._lister(c.server, c.owner)) for c in self._pool.connections())
            owned = [(server, owner) for server, owner in listers if owner != self._shared]
            turns = [*((server, self._shared) for server in self._current.registry.specs), *owned]
            async for server, owner in spread_over(_RELIST_SECONDS, turns):
                is_common = owner == self._shared and server in self._current.registry.specs
                if (supervised := self._pool.existing(server, owner)) and supervised.open_connection:
                    self._refresh_soon(server, owner, LISTS)
                elif is_common and self._catalog.listing(server).needs_auth:
                    self._refresh(server, owner, ["tools"])  # its 401 may have been temporary

    # Starting and stopping jobs

    def _lister(self, server: str, owner: str) -> str:
        """Return over whose connection the lists of this owner are read."""
        spec = self._current.registry.specs.get(server)
        return self._shared if spec and spec.entry.lists_alike_for_all else owner

    def _has_own_listing(self, server: str, user: str) -> bool:
        return self._broker.has_own_credentials(server, user) and self._lister(server, user) == user

    def _find(self, server: str, owner: str) -> Source | None:
        return self._sources[server].get(owner) if server in self._sources else None

    def _source(self, server: str, owner: str) -> Source:
        return self._find(server, owner) or self._sources[server].setdefault(owner, Source(server, owner))

    def _job(self, server: str, owner: str, kind: str) -> Job | None:
        return source.jobs.get(kind) if (source := self._find(server, owner)) else None

    def _is_wanted(self, server: str, owner: str, kind: str) -> bool:
        """Whether a read of this list is yet to begin."""
        job, due = self._job(server, owner, kind), self._backlog.find(server, owner)
        return bool((job and job.wanted.is_set()) or (due and due.wait and kind in due.kinds))

    def _refresh_soon(self, server: str, owner: str, kinds: Collection[str], wait: float = 0) -> None:
        """Refresh a common listing now, and a personal one in its turn."""
        jobs = [self._job(server, owner, kind) for kind in kinds]
        if owner == self._shared or all(job and job.wanted.is_set() for job in jobs):
            self._refresh(server, owner, kinds, wait)
        elif not self._closed:
            self._backlog.add(server, owner, kinds, wait)

    def _start_due(self, server: str, owner: str, due: Due) -> Read:
        if server not in self._current.registry.specs:
            return Read(0, partial(all_settled, []))
        if self._source(server, owner).is_stale:
            jobs = self._load(server, owner, due.wait)
        else:
            jobs = self._refresh(server, owner, due.kinds, due.wait)
        listing = self._catalog.listing(server, owner)
        entries = sum(len(getattr(listing, each.field)) for kind in due.kinds for each in LISTS[kind])
        return Read(entries, partial(all_settled, jobs))

    def _load(self, server: str, owner: str, wait: float) -> list[Job]:
        for job in (jobs := self._refresh(server, owner, LISTS, wait)):
            job.attempted.clear()
        if source := self._find(server, owner):
            source.outdated, source.is_stale, source.loaded_at = True, False, time.monotonic()
        return jobs

    def _refresh(self, server: str, owner: str, kinds: Collection[str], wait: float = 0) -> list[Job]:
        """Start or wake the jobs that read these lists. Clients' lists wait up to `wait` seconds for them."""
        if self._closed or server not in self._current.registry.specs:
            return []
        source = self._source(server, owner)
        for kind in kinds:
            if kind not in source.jobs:
                source.jobs[kind] = job = Job(kind)
                job.task = self._tasks.spawn(self._run(source, job))
            source.jobs[kind].request(wait)
        return [source.jobs[kind] for kind in kinds]

    async def _run(self, source: Source, job: Job) -> None:
        is_common = source.owner == self._shared

        def check_common_listing() -> None:
            if not is_common and not self._pool.existing(source.server, self._shared):
                self._refresh(source.server, self._shared, [job.kind])  # it may have changed for everyone

        async def attempt() -> bool:
            try:
                return await self._reader.attempt(source, job, check_common_listing)
            except AuthRequired:
                if is_common or self._broker.has_own_credentials(source.server, source.owner):
                    self._reader.empty(source, job)
                return True

        try:
            await job.run(attempt, retry=is_common)
        finally:
            if source.jobs.get(job.kind) is job:
                del source.jobs[job.kind]

    def _stop_reading(self, server: str, owner: str) -> None:
        """Cancel the owner's jobs. A personal listing goes too, unless an account is linked for it."""
        self._backlog.take(server, owner)
        if source := self._find(server, owner):
            source.cancel_jobs()
        if owner != self._shared and not self._broker.has_own_credentials(server, owner):
            self._sources.get(server, {}).pop(owner, None)
            self._catalog.forget(server, owner)
