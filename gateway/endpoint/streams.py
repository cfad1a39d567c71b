"""The long responses on which clients hear of changes: a legacy GET, or a modern listen request."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.jsonrpc import JsonObject, RequestId
from gateway.access.identity import User
from gateway.catalog.catalog import Catalog, CatalogChanged
from gateway.catalog.lists.lists import ListCache
from gateway.catalog.lists.routes import ListVariant
from gateway.config.current import CurrentConfig
from gateway.endpoint.in_flight import busy
from gateway.endpoint.messages import HttpRpcError
from gateway.endpoint.response import ResponseWriter
from gateway.infra.events.bus import EventBus
from gateway.infra.shares import Tally, has_used_share

MAX_SUBSCRIPTIONS = 100
"""The most resource subscriptions that one legacy session or one listen request can have."""


@dataclass(eq=False)
class Stream:
    user: User
    variant: ListVariant
    response: ResponseWriter
    subscription_id: RequestId | None = None
    final_message: bytes = b""
    """The message that is sent when the stream ends cleanly."""
    lists_seen: dict[str, int] = field(default_factory=dict)

    def send(self, method: str, params: JsonObject) -> None:
        meta = {k: v for k, v in jsonrpc.object_at(params, "_meta").items() if k != mcp.SUBSCRIPTION_KEY}
        if self.subscription_id is not None:
            meta[mcp.SUBSCRIPTION_KEY] = self.subscription_id
        rest = {key: value for key, value in params.items() if key != "_meta"}
        if not self.response.emit(jsonrpc.notification(method, {**rest, "_meta": meta} if meta else rest)):
            # Ending the stream tells a client that has fallen behind that it missed something.
            self.response.finish()


class Streams:
    def __init__(
        self, current: CurrentConfig, catalog: Catalog, list_cache: ListCache, bus: EventBus
    ) -> None:
        self._current, self._catalog, self._list_cache = current, catalog, list_cache
        self._open: set[Stream] = set()
        self._held = Tally()
        bus.subscribe(CatalogChanged, self._announce_changes)

    def __len__(self) -> int:
        return len(self._open)

    @contextmanager
    def held(self, stream: Stream) -> Iterator[None]:
        if not stream.response.accepted.events:
            raise HttpRpcError(406, "Changes come as a stream, so Accept must include text/event-stream.")
        self._admit(stream.user.id)
        self._open.add(stream)
        self._held.add(stream.user.id)
        try:
            yield
        finally:
            self._open.remove(stream)
            self._held.remove(stream.user.id)

    def _admit(self, user: str) -> None:
        """Raise unless the user may open another stream. Without sign-in, nobody else needs room."""
        limits, is_team = self._current.config.limits, self._current.config.auth.enabled
        held, total = self._held.of(user), self._held.total
        if total >= limits.max_open_streams:
            raise busy(f"{limits.max_open_streams} streams are open (limits.maxOpenStreams).")
        if held >= limits.max_streams_per_user and (is_team or limits.is_set("max_streams_per_user")):
            raise _too_many(f"You have {held} streams open (limits.maxStreamsPerUser).")
        if is_team and has_used_share(held, total, limits.max_open_streams):
            raise _too_many(f"You have {held} streams open, which is your share of limits.maxOpenStreams.")

    def follow(self, stream: Stream, kinds: Collection[str]) -> None:
        """From now on, tell `stream` when a list of these kinds changes."""
        stream.lists_seen = {kind: self._fingerprint(stream, kind) for kind in kinds}

    def _fingerprint(self, stream: Stream, kind: str) -> int:
        return self._list_cache.fingerprint(kind, self._catalog.for_user(stream.user), stream.variant)

    def _announce_changes(self, event: CatalogChanged) -> None:
        # Each stream's own lists are compared, so nobody hears of a change that they may not see.
        for stream in self._open:
            for kind, seen in stream.lists_seen.items():
                if (current := self._fingerprint(stream, kind)) != seen:
                    stream.lists_seen[kind] = current
                    stream.send(mcp.LIST_CHANGED[kind], {})

    def end_those_of(self, is_meant: Callable[[User], bool]) -> None:
        for stream in self._open:
            if is_meant(stream.user):
                stream.response.finish(stream.final_message)

    def reaches(self, stream: Stream, server: str) -> bool:
        return stream.variant.route.covers(server) and server in self._catalog.for_user(stream.user).servers


def _too_many(text: str) -> HttpRpcError:
    return HttpRpcError(429, f"{text} Close one first.", INTERNAL_ERROR, headers={"retry-after": "1"})
