"""Keeps the ledgers of a running gateway, and says what is served of a listing.

A listing takes effect on the ledger in memory at once, so that nothing waits for the database. It is then
applied to the stored ledger too, which replaces the one in memory, as does a change from elsewhere.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from adapters.protocol.jsonrpc import JsonObject
from adapters.tasks import Tasks
from adapters.turns import in_turns
from gateway.access.audit import AuditRecord, Recorder
from gateway.catalog.annotations import says_read_only, with_read_only
from gateway.catalog.entries import remembered, shared
from gateway.catalog.listing import UpstreamListing
from gateway.catalog.review import ledger as ledgers
from gateway.catalog.review.ledger import COMMON, Ledger, Sighting
from gateway.catalog.review.meaning import INSTRUCTIONS, as_definition, digest
from gateway.catalog.review.records import Records
from gateway.config.built_in import is_built_in
from gateway.infra.events.bus import EventBus
from gateway.infra.outage import Outage
from gateway.store import Store, StoreError
from gateway.upstream.registry import CurrentRegistry

logger = logging.getLogger(__name__)

_OWNER = "review"
_POLL_SECONDS, _REST_SECONDS = 0.5, 0.2
_UNSAVED_PER_OWNER = 10


@dataclass(frozen=True)
class LedgerChanged:
    """Event: what is served of this server's listings may differ."""

    server: str


@dataclass(frozen=True)
class ChangeFound:
    """Event: a server has changed its definitions. Only the replica that first records that publishes it."""

    server: str
    summary: str


class Reviewer:
    def __init__(
        self,
        current: CurrentRegistry,
        store: Store,
        bus: EventBus,
        record: Recorder,
        has_own_credentials: Callable[[str, str], bool],
    ) -> None:
        self.records = Records(store)
        self._current, self._store, self._bus, self._record = current, store, bus, record
        self._has_own_credentials = has_own_credentials
        self._ledgers: dict[str, Ledger] = {}
        self._kept: dict[str, dict[str, JsonObject]] = {}  # by digest, of the servers that hold changes
        self._read: dict[str, Hashable] = {}  # the serial of each stored ledger, and whether it held changes
        self._unsaved: dict[str, dict[str, list[Sighting]]] = {}  # by server, then owner
        self._wanted, self._syncing, self._tasks = asyncio.Event(), asyncio.Lock(), Tasks()
        self._changing = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._outage = Outage(logger, "Changes to definitions are recorded again.")

    async def start(self) -> None:
        await self.catch_up()
        self._tasks.spawn(self._follow())

    async def close(self) -> None:
        await self._tasks.cancel()
        with suppress(StoreError):
            await self._save()

    def holds(self, server: str) -> bool:
        entry = self._current.config.servers.get(server)
        return entry is not None and entry.review == "hold"

    def has_pending(self, server: str) -> bool:
        return any(ledgers.pending(self._ledgers.get(server, Ledger())))

    async def saw(
        self,
        server: str,
        owner: str,
        listing: UpstreamListing,
        before: UpstreamListing | None,
        *,
        is_whole: bool = True,
    ) -> None:
        """Take note of a listing of tools. An empty one is a baseline too, if it is whole."""
        async with self._changing[server]:
            ledger, baseline_of = self._ledgers.get(server, Ledger()), self._baseline_of(server, owner)
            says_nothing = not (is_whole or listing.tools or listing.instructions)
            if is_built_in(self._current.config.servers[server]) or listing.needs_auth or says_nothing:
                return
            owner = COMMON if owner == self._current.registry.shared_owner else owner
            earlier = _by_name(before) if before and not before.needs_auth else {}
            sighting = Sighting(owner, baseline_of, _by_name(listing), earlier, is_whole)
            if (after := await in_turns(ledgers.after_sighting(ledger, sighting))) is ledger:
                return
            self._unsaved.setdefault(server, {}).setdefault(owner, [])[_UNSAVED_PER_OWNER - 1 :] = [sighting]
            self._wanted.set()
            if self.holds(server):
                listed = {digest(each): each for each in sighting.definitions.values()}
                self._kept[server] = listed | self._kept.get(server, {})
            self._replace(server, after)

    async def saw_before_review(self, server: str, owner: str, cached: UpstreamListing) -> None:
        """Take a cached listing for the baseline, if it is from before its server had one."""
        ledger = self._ledgers.get(server, Ledger())
        if self._baseline_of(server, owner) not in ledger.baselined:
            # It also has no tools if only the other lists were read.
            await self.saw(server, owner, cached, None, is_whole=False)

    def _baseline_of(self, server: str, owner: str) -> str:
        """A person has a baseline of their own where the server can tell who they are."""
        is_known = self._current.config.servers[server].person_variables or self._has_own_credentials(
            server, owner
        )
        return owner if is_known and owner != self._current.registry.shared_owner else COMMON

    def tools(self, server: str, owner: str | None, listed: list[JsonObject]) -> list[JsonObject]:
        """Return the definitions to serve. Those that review leaves alone are the same objects."""
        if (ledger := self._ledgers.get(server)) is None:
            return listed
        if self.holds(server):
            listed = [*filter(None, (self._accepted(server, owner, each) for each in listed))]
        return [_marked(ledger, each) for each in listed]

    def instructions(self, server: str, owner: str | None, listed: str) -> str:
        if server not in self._ledgers or not self.holds(server):
            return listed
        accepted = self._accepted(server, owner, own := as_definition(listed))
        return listed if accepted is own else str(accepted["description"]) if accepted else ""

    def _accepted(self, server: str, owner: str | None, listed: JsonObject) -> JsonObject | None:
        versions = self._ledgers[server].versions.get(listed["name"], ())
        if not ledgers.is_held(versions, digest(listed), owner or COMMON):
            return listed
        accepted = ledgers.accepted_for(versions, owner or COMMON)
        return self._kept.get(server, {}).get(accepted.digest) if accepted else None

    def _replace(self, server: str, ledger: Ledger, *, anyway: bool = False) -> None:
        before, self._ledgers[server] = self._ledgers.get(server, Ledger()), ledger
        if anyway or (before != ledger and _effect(before) != _effect(ledger)):
            self._bus.publish(LedgerChanged(server))

    async def _follow(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._wanted.wait()
            self._wanted.clear()
            try:
                await self.catch_up()
                self._outage.succeeded()
            except StoreError as error:
                if self._unsaved:
                    self._outage.failed("Changes to definitions wait to be recorded. %s", error)
            await asyncio.sleep(_REST_SECONDS)

    async def catch_up(self) -> None:
        """Store what was seen here, and take in what was seen or accepted elsewhere. Raises `StoreError`."""
        async with self._syncing:
            await self._save()
            serials = await self._store.reading.run(self._store.reviews.serials, owner=_OWNER)
            for server, serial in serials.items():
                state = serial, self.holds(server)
                if self._read.get(server) != state and await self._load(server):
                    self._read[server] = state

    async def _save(self) -> None:
        for server in list(self._unsaved):
            sightings = list(chain.from_iterable(self._unsaved[server].values()))
            summary = await self._store.writing.run(self.records.add, server, sightings, owner=_OWNER)
            saved = set(map(id, sightings))
            rest = {o: [s for s in own if id(s) not in saved] for o, own in self._unsaved.pop(server).items()}
            if any(rest.values()):
                self._unsaved[server] = rest
            self._read.pop(server, None)
            if summary:
                self._announce(server, summary)

    def _announce(self, server: str, summary: str) -> None:
        logger.warning("%r has changed its definitions (%s). See `toolbooth review`.", server, summary)
        self._record(AuditRecord("admin", "definitions changed", "ok", server=server, detail=summary))
        self._bus.publish(ChangeFound(server, summary))

    async def _load(self, server: str) -> bool:
        """Take the stored ledger, unless it lacks what has been seen here meanwhile."""
        ledger = await self._store.reading.run(self.records.ledger, server, owner=_OWNER)
        kept, fetched = self._kept.get(server, {}), {}
        wanted = ledgers.digests(ledger) if self.holds(server) else set()
        if missing := wanted - kept.keys():
            fetched = await self._store.reading.run(self.records.definitions, server, missing, owner=_OWNER)
        if server in self._unsaved or self._changing[server].locked():
            return False
        self._kept[server] = {key: kept[key] for key in wanted & kept.keys()} | {
            key: shared(definition) for key, definition in fetched.items()
        }
        self._replace(server, ledger, anyway=bool(fetched))
        return True


def _by_name(listing: UpstreamListing) -> dict[str, JsonObject]:
    return {INSTRUCTIONS: as_definition(listing.instructions), **{t["name"]: t for t in listing.tools}}


def _marked(ledger: Ledger, definition: JsonObject) -> JsonObject:
    if says_read_only(definition) and not ledgers.may_be_read_only(
        ledger, definition["name"], digest(definition)
    ):
        return remembered(definition, _as_writer)
    return definition


def _as_writer(definition: JsonObject) -> JsonObject:
    return shared(with_read_only(definition, False))


def _effect(ledger: Ledger) -> set[Hashable]:
    """The part of a ledger by which a listing can be served otherwise than it is listed."""
    return {
        (name, version.digest, version.status, name in ledger.writers)
        for name, versions in ledger.versions.items()
        for version in versions
        if version.status != "baseline"
    } | {name for name in ledger.writers if any(each.read_only for each in ledger.versions.get(name, ()))}
