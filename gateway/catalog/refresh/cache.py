"""Keeps listings in the database, so that a restarted gateway can list and search at once."""

import asyncio
import hmac
import json
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from hashlib import sha256
from itertools import chain

import msgspec

from adapters.protocol import jsonrpc
from adapters.tasks import Tasks
from adapters.turns import Work, in_turns
from gateway.catalog.entries import shared
from gateway.catalog.listing import LISTS, UpstreamListing
from gateway.config import ExpandedServer
from gateway.store import Store, StoreError
from gateway.upstream.registry import ConnectionSpec, CurrentRegistry

logger = logging.getLogger(__name__)

Write = Callable[[], Awaitable[None]]

_OWNER = "listings"
_FIELDS = [kind.field for kinds in LISTS.values() for kind in kinds]


class ListingCache:
    """Stores the common listings, and the personal ones of people who have linked an account."""

    def __init__(self, current: CurrentRegistry, store: Store, key: bytes) -> None:
        self._current, self._store, self._key = current, store, key
        self._shared_owner = current.registry.shared_owner
        self._writes: dict[tuple[str, str], Write] = {}  # the latest for each server and owner
        self._writer: asyncio.Task[None] | None = None
        self._tasks = Tasks()

    def _fingerprint(self, spec: ConnectionSpec) -> str:
        """Hash the settings that a listing depends on. The hash is keyed, because they hold secrets."""
        at = spec.address
        if not isinstance(at, ExpandedServer):
            return ""
        address = (at.transport, at.command, at.args, dict(at.env), str(at.cwd), at.url, dict(at.headers))
        rest = (spec.shared, spec.legacy_only, self._shared_owner, at.oauth and at.oauth.model_dump())
        document = [at.spec] if at.spec else []  # so that other servers' stored fingerprints still match
        # Unlike msgspec, this accepts variables that are not UTF-8.
        text = json.dumps([*address, *rest, *document], sort_keys=True)
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()

    def load(self, *, exact: bool = True) -> dict[tuple[str, str], UpstreamListing]:
        """Read the listings by server and owner, the common ones first. Blocks.

        If `exact`, only those that were listed with the server's present settings.
        Other servers' rows are left alone: gateways of several projects can share a data folder.
        """
        specs = self._current.registry.specs
        fingerprints = {server: self._fingerprint(spec) for server, spec in specs.items()}
        common = (((server, self._shared_owner), row) for server, row in self._store.catalogs.load().items())
        own = (((key.server, key.holder), row) for key, row in self._store.linked_accounts.listings())
        read: dict[bytes, UpstreamListing] = {}  # by digest, since most users' listings are identical
        listings = {}
        for (server, owner), row in chain(common, own):
            if server in specs and (row.fingerprint == fingerprints[server] or not exact):
                try:
                    if (digest := sha256(row.listing).digest()) not in read:
                        read[digest] = _read(row.listing)
                    listings[server, owner] = read[digest]
                except jsonrpc.MALFORMED:
                    logger.warning("The cached catalogue of %r cannot be read and is listed anew", server)
        return listings

    def save(self, server: str, owner: str, listing: UpstreamListing) -> None:
        spec = self._current.registry.specs[server]
        if not (fingerprint := self._fingerprint(spec)):
            return
        if owner == self._shared_owner:
            write = partial(self._store.catalogs.save, server, fingerprint)
        elif (required := spec.requirements) and not required.is_for_everyone:
            write = partial(self._store.linked_accounts.save_listing, required.key(owner), fingerprint)
        else:
            return

        async def encode_and_write() -> None:
            await self._store.writing.run(write, await in_turns(_encoded(listing)), owner=_OWNER)

        self._queue(server, owner, encode_and_write)

    def forget(self, server: str) -> None:
        write = partial(self._store.writing.run, self._store.catalogs.forget, [server], owner=_OWNER)
        self._queue(server, self._shared_owner, write)

    def _queue(self, server: str, owner: str, write: Write) -> None:
        self._writes[server, owner] = write
        if self._writer is None or self._writer.done():
            self._writer = self._tasks.spawn(self._write())

    async def _write(self) -> None:
        has_warned = False
        while self._writes:
            server, _ = key = next(iter(self._writes))
            try:
                await self._writes.pop(key)()
            except StoreError as error:
                if not has_warned:
                    logger.warning("The catalogue of %r was not cached: %s", server, error)
                has_warned = True

    async def close(self) -> None:
        await self._tasks.join()


def _encoded(listing: UpstreamListing) -> Work[bytes]:
    """Encode a listing in steps. In one call, even on a thread, a long one would hold up the event loop."""
    lists: dict[str, list[msgspec.Raw]] = {name: [] for name in _FIELDS}
    for name, encoded in lists.items():
        for entry in getattr(listing, name):
            encoded.append(jsonrpc.raw(entry))
            yield
    return jsonrpc.encode(msgspec.structs.replace(listing, **lists))


def _read(cached: bytes) -> UpstreamListing:
    listing = msgspec.convert(jsonrpc.decode(cached), UpstreamListing)
    lists = {name: list(map(shared, getattr(listing, name))) for name in _FIELDS}
    return msgspec.structs.replace(listing, **lists)
