"""Tells a replica that has just started of the others' `Troubles`, so that all show the same health."""

from dataclasses import dataclass
from typing import ClassVar

from gateway.config import ExpandedServer
from gateway.infra.events.bus import EventBus
from gateway.upstream.pool.troubles import TroubleChanged, Troubles
from gateway.upstream.registry import CurrentRegistry
from gateway.upstream.requirements import digest


@dataclass(frozen=True)
class TroublesAsked:
    tag: ClassVar[str] = "TroublesAsked"
    replica: str


@dataclass(frozen=True)
class TroublesTold:
    tag: ClassVar[str] = "TroublesTold"
    replica: str
    """The one that asked."""
    server: str
    address_digest: str
    troubles: list[TroubleChanged]


class Handover:
    def __init__(self, current: CurrentRegistry, troubles: Troubles, bus: EventBus) -> None:
        self._current, self._troubles, self._bus = current, troubles, bus
        bus.subscribe(TroublesAsked, self._asked)
        bus.subscribe(TroublesTold, self._told)

    def ask(self) -> None:
        """Call this once other replicas' events can arrive."""
        self._bus.publish_remote(TroublesAsked(self._bus.replica))

    def _asked(self, event: TroublesAsked) -> None:
        for server in self._current.registry.specs:
            if troubles := self._troubles.recent(server):
                self._bus.publish_remote(TroublesTold(event.replica, server, self._digest(server), troubles))

    def _told(self, event: TroublesTold) -> None:
        # A replica that starts with a corrected entry must not show the former one's errors.
        if event.replica == self._bus.replica and event.address_digest == self._digest(event.server):
            for trouble in event.troubles:
                self._bus.publish(trouble)

    def _digest(self, server: str) -> str:
        spec = self._current.registry.specs.get(server)
        if spec is None or not isinstance(at := spec.address, ExpandedServer):
            return ""
        return digest(at.transport, at.url, dict(at.headers), at.command, at.args, dict(at.env))
