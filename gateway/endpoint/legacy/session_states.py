"""Keeps the state of legacy sessions: log level, subscriptions and stream.

Each request of a session may reach another replica. The log level is sent to all of them. A subscription
stays where it was made, and its updates travel to the replica that holds the stream.
"""

import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.jsonrpc import JsonObject
from gateway.access.identity import User
from gateway.endpoint.response import MAX_BACKLOG_BYTES
from gateway.endpoint.streams import Stream
from gateway.infra.events.bus import EventBus

MAX_KEPT = 10_000
KEPT_SECONDS = 3600.0
DEFAULT_LEVEL = "info"


@dataclass(frozen=True)
class ForSession:
    """Event: a notification for a session whose stream may be open at another replica."""

    tag: ClassVar[str] = "ForSession"
    user: str
    client_id: str
    method: str
    params: bytes


@dataclass(frozen=True)
class SessionChanged:
    tag: ClassVar[str] = "SessionChanged"
    user: str
    client_id: str
    what: Literal["log level", "unsubscribed", "stream opened", "still listening"]
    value: str = ""


@dataclass
class SessionState:
    user: User
    """The user as of the session's latest request."""
    client_id: str
    log_level: str = DEFAULT_LEVEL
    stream: Stream | None = None
    subscriptions: dict[str, Callable[[], None]] = field(default_factory=dict)
    """For each URI, the function that ends its subscription."""
    prompts: dict[str, str] = field(default_factory=dict)
    """The elicitation's id for the subject of each prompt that the session got."""
    last_seen: float = field(default_factory=time.monotonic)
    forgotten: bool = False

    def send_here(self, method: str, params: JsonObject) -> None:
        if self.stream and (method != mcp.LOG or mcp.is_logged(params.get("level"), self.log_level)):
            self.stream.send(method, params)


class SessionStates:
    """The sessions that have state. They are capped and expire, since few clients say when they leave."""

    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        self._states: dict[tuple[str, str], SessionState] = {}
        self._by_user: dict[str, OrderedDict[str, SessionState]] = {}  # least recently seen first
        bus.subscribe(ForSession, self._deliver)
        bus.subscribe(SessionChanged, self._apply)

    def find(self, user: User, client_id: str) -> SessionState | None:
        if state := self._states.get((user.id, client_id)):
            state.user = user
            self._seen(state)
        return state

    def keep(self, user: User, client_id: str) -> SessionState:
        if (state := self.find(user, client_id)) is None:
            if len(self._states) >= MAX_KEPT:
                self._make_room()
            state = self._states[user.id, client_id] = SessionState(user, client_id)
            self._by_user.setdefault(user.id, OrderedDict())[client_id] = state
        return state

    def _make_room(self) -> None:
        """Forget the oldest session of the user who has the most, if possible one without a stream."""
        states = max(self._by_user.values(), key=len).values()
        oldest = next((state for state in states if not state.stream), next(iter(states)))
        self._forget((oldest.user.id, oldest.client_id))

    def stream_of(self, user: str, client_id: str) -> Stream | None:
        return state.stream if (state := self._states.get((user, client_id))) else None

    def of(self, user: str) -> list[SessionState]:
        return list(self._by_user[user].values()) if user in self._by_user else []

    def send(self, state: SessionState, method: str, params: JsonObject) -> None:
        if state.stream:
            state.send_here(method, params)
        elif len(encoded := jsonrpc.encode(params)) <= MAX_BACKLOG_BYTES:
            self._bus.publish_remote(ForSession(state.user.id, state.client_id, method, encoded))

    def _deliver(self, event: ForSession) -> None:
        if state := self._states.get((event.user, event.client_id)):
            state.send_here(event.method, jsonrpc.decode(event.params))

    def _apply(self, change: SessionChanged) -> None:
        state = self._states.get((change.user, change.client_id))
        if change.what == "log level":
            (state or self.keep(User(change.user), change.client_id)).log_level = change.value
        elif state and change.what == "unsubscribed":
            state.subscriptions.pop(change.value, lambda: None)()
        elif state and state.stream and change.what == "stream opened":
            state.stream.response.finish()  # a message goes out on one stream only
        if state:
            self._seen(state)

    def _seen(self, state: SessionState) -> None:
        state.last_seen = time.monotonic()
        self._by_user[state.user.id].move_to_end(state.client_id)

    def expire(self) -> None:
        for key, state in list(self._states.items()):
            if (unseen := time.monotonic() - state.last_seen) > KEPT_SECONDS / 2 and state.stream:
                self._bus.broadcast(SessionChanged(*key, "still listening"))
            elif unseen > KEPT_SECONDS:
                self._forget(key)

    def forget_those_of(self, is_meant: Callable[[User], bool]) -> None:
        for key in [key for key, state in self._states.items() if is_meant(state.user)]:
            self._forget(key)

    def _forget(self, key: tuple[str, str]) -> None:
        state, (user, client_id) = self._states.pop(key), key
        del self._by_user[user][client_id]
        if not self._by_user[user]:
            del self._by_user[user]
        state.forgotten = True
        for unsubscribe in state.subscriptions.values():
            unsubscribe()
        if state.stream:
            state.stream.response.finish()
