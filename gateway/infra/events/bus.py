"""The event bus, by which a lower layer notifies the layers above it, and one replica the others."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

logger = logging.getLogger(__name__)
E = TypeVar("E")


class Tagged(Protocol):
    """An event that can travel between replicas.

    Its tag names it on the wire. Two releases run side by side during an upgrade, so the tag and the names
    of the fields stay as they are, whatever the class is called.
    """

    tag: ClassVar[str]


class Outgoing(NamedTuple):
    """Wraps an event for the bridge, which subscribes to this class and sends it to the other replicas."""

    event: Tagged


class EventBus:
    """Publish and subscribe by the event's class. Handlers run at once and in any order. None may block.

    An event for other replicas is a `Tagged` dataclass of plain values. It may be lost, so whatever must last
    goes into the database.
    """

    def __init__(self) -> None:
        self.replica = secrets.token_urlsafe(9)
        """This process's name among the replicas."""
        self.kinds_by_tag: dict[str, type] = {}
        """The events that are accepted from other replicas."""
        self._handlers: defaultdict[type, list[Callable[[Any], object]]] = defaultdict(list)

    @property
    def has_replicas(self) -> bool:
        return bool(self._handlers[Outgoing])

    def subscribe(self, kind: type[E], handler: Callable[[E], object]) -> None:
        self._handlers[kind].append(handler)
        if tag := getattr(kind, "tag", None):
            self.kinds_by_tag[tag] = kind

    def publish(self, event: object) -> None:
        for handler in self._handlers[type(event)]:
            try:
                handler(event)
            except Exception:
                logger.exception("Handling %s failed", type(event).__name__)

    def publish_remote(self, event: Tagged) -> None:
        for send in self._handlers[Outgoing]:
            send(Outgoing(event))

    def broadcast(self, event: Tagged) -> None:
        self.publish(event)
        self.publish_remote(event)
