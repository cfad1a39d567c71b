"""One attempt to read a list from a server, and what is kept of it."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from adapters.client.connection import Connection
from adapters.protocol.errors import RpcError, Unauthorized, UpstreamError
from adapters.turns import in_turns, turn
from gateway.catalog.catalog import Catalog
from gateway.catalog.listing import LISTS, NEEDS_AUTH, Fetched, ListKind, UpstreamListing, announces, fetch
from gateway.catalog.refresh.cache import ListingCache
from gateway.catalog.refresh.crashes import Crashes
from gateway.catalog.refresh.jobs import Job, Source
from gateway.catalog.review.reviewer import Reviewer
from gateway.upstream.pool import AuthRequired, Failure, Pool, SupervisedConnection, Unavailable

logger = logging.getLogger(__name__)

_UNANNOUNCED_SECONDS = 2.0


class Reader:
    def __init__(self, catalog: Catalog, pool: Pool, cache: ListingCache, reviewer: Reviewer) -> None:
        self._catalog, self._pool, self._cache, self._reviewer = catalog, pool, cache, reviewer
        self._logged: dict[tuple[str, str], list[str]] = {}
        self._crashes: defaultdict[str, Crashes] = defaultdict(Crashes)

    def forget(self, server: str) -> None:
        self._crashes.pop(server, None)

    async def attempt(self, source: Source, job: Job, on_change: Callable[[], None]) -> bool:
        """Read one kind of list into the catalogue, and say whether all of it came. Raises `AuthRequired`."""
        try:
            with self._pool.get(source.server, source.owner) as supervised:
                try:
                    return await self._read(source, job, supervised, on_change)
                except Unauthorized:
                    raise AuthRequired(source.server) from None
                except RpcError as error:
                    cause = UpstreamError(f"it answered error {error.code}: {error}")
                except UpstreamError as error:
                    cause, job.not_before = error, time.monotonic() + error.pause
            failure = supervised.explain(f"did not list its {job.kind}", cause, "The gateway retries.")
            self._log(source, job, [f"its {job.kind} could not be listed: {failure.reason}"])
        except AuthRequired:
            raise
        except Unavailable as error:
            failure = error.failure
        except Exception:
            # Calls wait for this job, so it has to outlast a fault of our own too.
            logger.exception("Listing the %s of %r failed", job.kind, source.server)
            failure = Failure(source.server, "was not listed", "the gateway failed; see its log")
        if job.kind == "tools":
            source.failure = failure
        return False

    async def _read(
        self, source: Source, job: Job, supervised: SupervisedConnection, on_change: Callable[[], None]
    ) -> bool:
        connection = await supervised.connection()
        job.wanted.clear()  # connecting requested a refresh, and this read serves it
        lists = {kind.field: await self._fetch(supervised, connection, kind) for kind in LISTS[job.kind]}
        job.entries = sum(len(fetched.entries) for fetched in lists.values())
        if tools := lists.get("tools"):
            await self._review(source, connection, tools)
            # In turns, which `put` cannot take. It finds the table for as long as it is held here.
            _held = await in_turns(self._catalog.lay_out(source.server, tools.entries, source.owner))
            await turn()
        before, info = self._catalog.listing(source.server, source.owner), connection.server_info
        listing = replace(
            before,
            capabilities=info.capabilities,
            instructions=info.instructions,
            needs_auth=before.needs_auth and job.kind != "tools",
            **{name: fetched.entries for name, fetched in lists.items()},
        )
        self._keep(source, job, listing)
        self._log(source, job, [problem for fetched in lists.values() for problem in fetched.problems])
        if listing != before:
            on_change()
        return not any(fetched.broke_off for fetched in lists.values())

    async def _review(self, source: Source, connection: Connection, tools: Fetched) -> None:
        listing = UpstreamListing(instructions=connection.server_info.instructions, tools=tools.entries)
        before = self._catalog.own_listing(source.server, source.owner)
        await self._reviewer.saw(source.server, source.owner, listing, before, is_whole=not tools.broke_off)

    async def _fetch(
        self, supervised: SupervisedConnection, connection: Connection, kind: ListKind
    ) -> Fetched:
        crashes, is_announced = self._crashes[supervised.server], announces(connection, kind.capability)
        is_tools = kind.field == "tools"  # which a server can have without saying so
        if not (is_announced or is_tools):
            return Fetched([], [])
        if crashes.is_fatal(kind.method) and not (is_announced and is_tools):
            return Fetched([], [f"{kind.method} is no longer sent, because the server crashes on it"])
        seconds = supervised.startup_seconds if is_announced else _UNANNOUNCED_SECONDS
        try:
            async with crashes.watching(connection, kind.method):
                return await fetch(connection, kind, seconds)
        except (RpcError, UpstreamError):
            if is_announced or connection.failure.done():
                raise
            return Fetched([], [])

    def empty(self, source: Source, job: Job) -> None:
        """Empty a list that the server now refuses: what was listed with credentials must go with them."""
        before = self._catalog.listing(source.server, source.owner)
        emptied = replace(before, **{kind.field: [] for kind in LISTS[job.kind]})
        self._keep(source, job, NEEDS_AUTH if job.kind == "tools" else emptied)

    def _keep(self, source: Source, job: Job, listing: UpstreamListing) -> None:
        is_new = source.outdated or listing != self._catalog.listing(source.server, source.owner)
        self._catalog.put(source.server, source.owner, listing)
        if job.kind == "tools":
            source.failure, source.outdated = None, False
        if is_new and not source.outdated:
            self._cache.save(source.server, source.owner, listing)

    def _log(self, source: Source, job: Job, problems: list[str]) -> None:
        """Log a list's problems, unless they are the same as last time."""
        if problems != self._logged.get((source.server, job.kind), []):
            self._logged[source.server, job.kind] = problems
            for problem in problems[:20]:
                logger.warning("%r: %s", source.server, problem)
