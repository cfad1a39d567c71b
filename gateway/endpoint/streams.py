"""The long responses on which clients hear of changes: a legacy GET, or a modern listen request."""

import asyncio
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.jsonrpc import JsonObject, RequestId
from adapters.tasks import Tasks
from adapters.turns import Work, in_turns, turn, worker
from gateway.access.identity import Revoked, User
from gateway.catalog.catalog import Catalog, CatalogChanged, Shown
from gateway.catalog.lists.lists import ListCache
from gateway.catalog.lists.routes import ListVariant
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import Config
from gateway.config.current import CurrentConfig
from gateway.endpoint.in_flight import busy
from gateway.endpoint.messages import HttpRpcError
from gateway.endpoint.response import ResponseWriter
from gateway.infra.events.bus import EventBus
from gateway.infra.expiry_timer import ExpiryTimer
from gateway.infra.shares import has_used_share

MAX_SUBSCRIPTIONS = 100
"""The most resource subscriptions that one legacy session or one listen request can have."""

_REST_PER_STREAM = 0.001  # seconds after a round of announcements, in which further changes gather


@dataclass(eq=False)
class Stream:
    user: User
    variant: ListVariant
    response: ResponseWriter
    subscription_id: RequestId | None = None
    final_message: bytes = b""
    """The message that is sent when the stream ends cleanly."""
    kinds: Collection[str] = ()
    """The kinds of list of whose changes the client wants to hear."""
    known: dict[UserCatalog, Config] = field(default_factory=dict)
    """The catalogues from which the client may have its lists, each with the configuration of its time."""

    def send(self, method: str, params: JsonObject) -> None:
        meta = {k: v for k, v in jsonrpc.object_at(params, "_meta").items() if k != mcp.SUBSCRIPTION_KEY}
        if self.subscription_id is not None:
            meta[mcp.SUBSCRIPTION_KEY] = self.subscription_id
        rest = {key: value for key, value in params.items() if key != "_meta"}
        if not self.response.emit(jsonrpc.notification(method, {**rest, "_meta": meta} if meta else rest)):
            # Ending the stream tells a client that has fallen behind that it missed something.
            self.response.finish()

    def end(self) -> None:
        self.response.finish(self.final_message)


class Streams:
    def __init__(
        self, current: CurrentConfig, catalog: Catalog, list_cache: ListCache, bus: EventBus
    ) -> None:
        self._current, self._catalog, self._list_cache = current, catalog, list_cache
        self._open: dict[str, set[Stream]] = {}  # by user
        self._count = 0
        self._behind: dict[str, None] = {}  # the users whose lists may have changed, oldest first
        self._announcer: asyncio.Task[None] | None = None
        self._tasks = Tasks()
        bus.subscribe(CatalogChanged, self._catalog_changed)
        bus.subscribe(Shown, self._shown)

    def __len__(self) -> int:
        return self._count

    @contextmanager
    def held(self, stream: Stream) -> Iterator[None]:
        if not stream.response.accepted.events:
            raise HttpRpcError(406, "Changes come as a stream, so Accept must include text/event-stream.")
        self._admit(user := stream.user.id)
        self._open.setdefault(user, set()).add(stream)
        self._count += 1
        expires = stream.user.credential.expires
        expiry = ExpiryTimer(expires, stream.end) if expires < math.inf else None
        try:
            yield
        finally:
            if expiry:
                expiry.cancel()
            self._count -= 1
            self._open[user].remove(stream)
            if not self._open[user]:
                del self._open[user]
            if not self._count and self._announcer:
                self._announcer.cancel()
                self._announcer = None

    def _admit(self, user: str) -> None:
        """Raise unless the user may open another stream. Without sign-in, nobody else needs room."""
        limits, is_team = self._current.config.limits, self._current.config.auth.enabled
        held, total = len(self._open.get(user, ())), self._count
        if total >= limits.max_open_streams:
            raise busy(f"{limits.max_open_streams} streams are open (limits.maxOpenStreams).")
        if held >= limits.max_streams_per_user and (is_team or limits.is_set("max_streams_per_user")):
            raise _too_many(f"You have {held} streams open (limits.maxStreamsPerUser).")
        if is_team and has_used_share(held, total, limits.max_open_streams):
            raise _too_many(f"You have {held} streams open, which is your share of limits.maxOpenStreams.")

    def follow(self, stream: Stream, kinds: Collection[str]) -> None:
        """From now on, tell `stream` when a list of these kinds changes."""
        stream.kinds, stream.known = kinds, self._present(stream) if kinds else {}

    def _present(self, stream: Stream) -> dict[UserCatalog, Config]:
        return {self._catalog.for_user(stream.user): self._current.config}

    def _shown(self, event: Shown) -> None:
        # A change can be undone before it is announced. A client that has listed in between must still hear.
        for stream in self._open.get(event.user, ()):
            if stream.kinds:
                stream.known |= self._present(stream)

    def _catalog_changed(self, event: CatalogChanged) -> None:
        users = self._open if event.users is None else filter(self._open.__contains__, event.users)
        self._behind.update(dict.fromkeys(users))
        if self._behind and (self._announcer is None or self._announcer.done()):
            self._announcer = self._tasks.spawn(self._announce_changes())

    async def _announce_changes(self) -> None:
        worker.set(self)
        while self._behind:
            checked = 0
            for user in list(self._behind):
                del self._behind[user]
                for stream in [each for each in self._open.get(user, ()) if each.kinds]:
                    await turn()
                    await in_turns(self._announce_to(stream))
                    checked += 1
            await asyncio.sleep(checked * _REST_PER_STREAM)

    def _announce_to(self, stream: Stream) -> Work[None]:
        """Compare the stream's own lists, so that nobody hears of a change that they may not see."""
        yield
        former, stream.known = stream.known, self._present(stream)
        if len(versions := former | stream.known) == 1:
            return
        for kind in stream.kinds:
            fingerprints = set()
            for visible, config in versions.items():
                fingerprints.add(
                    (yield from self._list_cache.fingerprint(kind, visible, stream.variant, config))
                )
            if len(fingerprints) > 1:
                stream.send(mcp.LIST_CHANGED[kind], {})

    def end_revoked(self, revoked: Revoked) -> None:
        for stream in self._open.get(revoked.user, ()):
            if revoked.hits(stream.user):
                stream.end()

    def end_all(self) -> None:
        for stream in chain.from_iterable(self._open.values()):
            stream.end()

    def reaches(self, stream: Stream, server: str) -> bool:
        return stream.variant.route.covers(server) and server in self._catalog.for_user(stream.user).servers


def _too_many(text: str) -> HttpRpcError:
    return HttpRpcError(429, f"{text} Close one first.", INTERNAL_ERROR, headers={"retry-after": "1"})
