"""How a lower layer tells the ones above it that something happened, and one replica the others."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Callable
from typing import Any, ClassVar, Protocol, TypeVar

logger = logging.getLogger(__name__)
E = TypeVar("E")


class Tagged(Protocol):
    """An event that can travel between replicas.

    Its tag names it on the wire. Two releases run side by side during an upgrade, so the tag and the names
    of the fields stay as they are, whatever the class is called.
    """

    tag: ClassVar[str]


class EventBus:
    """Publish and subscribe by the event's class. Handlers run at once and must not block.

    An event for other replicas is a `Tagged` dataclass of plain values. It may be lost, so it carries only
    what is of the moment: whatever must last is in the database.
    """

    def __init__(self) -> None:
        self.replica = secrets.token_urlsafe(9)
        """This process's name among them."""
        self.relay: Callable[[Tagged], None] | None = None
        """What takes an event to the others. Without it there are none."""
        self.kinds_by_tag: dict[str, type] = {}
        """The events that are taken from the others."""
        self._handlers: defaultdict[type, list[Callable[[Any], object]]] = defaultdict(list)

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
        if self.relay:
            self.relay(event)

    def broadcast(self, event: Tagged) -> None:
        self.publish(event)
        self.publish_remote(event)
