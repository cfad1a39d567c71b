"""One attempt to read a list from a server, and what is kept of it."""

import logging
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from adapters.protocol.errors import RpcError, Unauthorized, UpstreamError
from gateway.catalog.catalog import Catalog
from gateway.catalog.listing import LISTS, NEEDS_AUTH, UpstreamListing, fetch
from gateway.catalog.refresh.cache import ListingCache
from gateway.catalog.refresh.jobs import Job
from gateway.upstream.pool import AuthRequired, Failure, Pool, SupervisedConnection, Unavailable

logger = logging.getLogger(__name__)


class Reader:
    def __init__(
        self,
        catalog: Catalog,
        pool: Pool,
        cache: ListingCache,
        is_theirs: Callable[[str, str], bool],
        on_change: Callable[[Job], None],
    ) -> None:
        """`is_theirs` says whether a person has connected a server with credentials of their own."""
        self.failures: dict[tuple[str, str], Failure] = {}
        """Why the tools could not be listed at the last attempt, by server and owner."""
        self._catalog, self._pool, self._cache = catalog, pool, cache
        self._is_theirs, self._on_change = is_theirs, on_change
        self._problems: dict[tuple[str, str], list[str]] = {}
        self._unsaved: set[tuple[str, str]] = set()

    def start_afresh(self, server: str, owner: str) -> None:
        """Until its tools have come, a listing still holds those of former settings, and is not cached."""
        self._unsaved.add((server, owner))

    async def attempt(self, job: Job) -> bool:
        try:
            with self._pool.get(job.server, job.owner) as supervised:
                try:
                    return await self._read(job, supervised)
                except (AuthRequired, Unauthorized):
                    self._needs_auth(job, supervised)
                    return True
                except RpcError as error:
                    cause = UpstreamError(f"it answered error {error.code}: {error}")
                except UpstreamError as error:
                    cause = error
            failure = supervised.explain(f"did not list its {job.kind}", cause, "The gateway retries.")
            self._report(job, [f"its {job.kind} could not be listed: {failure.reason}"])
        except Unavailable as error:
            failure = error.failure
        except Exception:
            # Calls wait for this job, so it has to outlast a fault of our own too.
            logger.exception("Listing the %s of %r failed", job.kind, job.server)
            failure = Failure(job.server, "was not listed", "the gateway failed, and its log has the details")
        if job.kind == "tools":
            self.failures[job.server, job.owner] = failure
        return False

    def _needs_auth(self, job: Job, supervised: SupervisedConnection) -> None:
        """What was listed with credentials must go with them."""
        if job.kind == "tools":
            self.failures.pop((job.server, job.owner), None)
            listing = NEEDS_AUTH
        else:
            emptied: dict[str, Any] = {kind.field: [] for kind in LISTS[job.kind]}
            listing = replace(self._catalog.listing(job.server, job.owner), **emptied)
        if job.owner == self._pool.shared_owner or self._is_theirs(job.server, job.owner):
            self._keep(job, supervised, listing)

    async def _read(self, job: Job, supervised: SupervisedConnection) -> bool:
        connection = await supervised.connection()
        job.wanted.clear()  # connecting asks for a refresh, and this is it
        server_info = connection.server_info
        # Some servers have tools and forget to say so; the others answer "method not found".
        offered = job.kind in server_info.capabilities or (
            job.kind == "tools" and not server_info.capabilities
        )
        lists = {
            kind: await fetch(connection, kind, supervised.startup_seconds)
            for kind in LISTS[job.kind]
            if offered
        }
        fields: dict[str, Any] = {
            kind.field: lists[kind].entries if offered else [] for kind in LISTS[job.kind]
        }
        before = self._catalog.listing(job.server, job.owner)
        listing = replace(
            before, capabilities=server_info.capabilities, instructions=server_info.instructions, **fields
        )
        if job.kind == "tools":
            listing = replace(listing, needs_auth=False)
            self.failures.pop((job.server, job.owner), None)
        self._keep(job, supervised, listing)
        self._report(job, [problem for fetched in lists.values() for problem in fetched.problems])
        if listing != before:
            self._on_change(job)
        return not any(fetched.broke_off for fetched in lists.values())

    def _keep(self, job: Job, supervised: SupervisedConnection, listing: UpstreamListing) -> None:
        key, changed = (job.server, job.owner), listing != self._catalog.listing(job.server, job.owner)
        self._catalog.put(job.server, job.owner, listing)
        if job.kind == "tools" and key in self._unsaved:
            self._unsaved.remove(key)
            changed = True
        if changed and key not in self._unsaved:
            self._cache.save(job.server, job.owner, supervised.spec, listing)

    def _report(self, job: Job, problems: list[str]) -> None:
        if problems != self._problems.get((job.server, job.kind), []):
            self._problems[job.server, job.kind] = problems
            for problem in problems[:20]:
                logger.warning("%r: %s", job.server, problem)
