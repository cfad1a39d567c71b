"""One attempt to read a list from a server, and what is kept of it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from adapters.protocol.errors import RpcError, Unauthorized, UpstreamError
from gateway.catalog.catalog import Catalog
from gateway.catalog.listing import LISTS, LOCKED, Listing, fetch
from gateway.catalog.refresh.cache import ListingCache
from gateway.catalog.refresh.jobs import Job
from gateway.upstream.pool import Link, Locked, Pool, Unavailable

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
        self.failures: dict[tuple[str, str], str] = {}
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
            with self._pool.link(job.server, job.owner) as link:
                try:
                    return await self._read(job, link)
                except (Locked, Unauthorized):
                    self._lock(job, link)
                    return True
                except RpcError as error:
                    reason = f"it answered error {error.code}: {link.explain(error)}"
                except UpstreamError as error:
                    reason = link.explain(error)
            self._report(job, [f"its {job.kind} could not be listed: {reason}"])
            failure = f'The server "{job.server}" did not list its {job.kind}: {reason}. The gateway retries.'
        except Unavailable as error:
            failure = str(error)
        except Exception:
            # Calls wait for this job, so it has to outlast a fault of our own too.
            logger.exception("Listing the %s of %r failed", job.kind, job.server)
            failure = f'The gateway failed to list the server "{job.server}"; its log has the details.'
        if job.kind == "tools":
            self.failures[job.server, job.owner] = failure
        return False

    def _lock(self, job: Job, link: Link) -> None:
        """What was listed with credentials must go with them."""
        if job.kind == "tools":
            self.failures.pop((job.server, job.owner), None)
            listing = LOCKED
        else:
            emptied: dict[str, Any] = {kind.field: [] for kind in LISTS[job.kind]}
            listing = replace(self._catalog.listing(job.server, job.owner), **emptied)
        if job.owner == self._pool.lister or self._is_theirs(job.server, job.owner):
            self._keep(job, link, listing)

    async def _read(self, job: Job, link: Link) -> bool:
        connection = await link.connection()
        job.wanted.clear()  # connecting asks for a refresh, and this is it
        greeting = connection.greeting
        # Some servers have tools and forget to say so; the others answer "method not found".
        offered = job.kind in greeting.capabilities or (job.kind == "tools" and not greeting.capabilities)
        lists = {
            kind: await fetch(connection, kind, link.startup_seconds) for kind in LISTS[job.kind] if offered
        }
        fields: dict[str, Any] = {
            kind.field: lists[kind].entries if offered else [] for kind in LISTS[job.kind]
        }
        before = self._catalog.listing(job.server, job.owner)
        listing = replace(
            before, capabilities=greeting.capabilities, instructions=greeting.instructions, **fields
        )
        if job.kind == "tools":
            listing = replace(listing, locked=False)
            self.failures.pop((job.server, job.owner), None)
        self._keep(job, link, listing)
        self._report(job, [problem for fetched in lists.values() for problem in fetched.problems])
        if listing != before:
            self._on_change(job)
        return not any(fetched.broke_off for fetched in lists.values())

    def _keep(self, job: Job, link: Link, listing: Listing) -> None:
        key, changed = (job.server, job.owner), listing != self._catalog.listing(job.server, job.owner)
        self._catalog.put(job.server, job.owner, listing)
        if job.kind == "tools" and key in self._unsaved:
            self._unsaved.remove(key)
            changed = True
        if changed and key not in self._unsaved:
            self._cache.save(job.server, job.owner, link.target, listing)

    def _report(self, job: Job, problems: list[str]) -> None:
        if problems != self._problems.get((job.server, job.kind), []):
            self._problems[job.server, job.kind] = problems
            for problem in problems[:20]:
                logger.warning("%r: %s", job.server, problem)
