"""What has happened to the servers since this process started: their last errors, and changes to tools."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Literal

from gateway.access.identity import User
from gateway.access.policy import permissions_of, permits
from gateway.catalog.catalog import Relisted
from gateway.catalog.server_catalog import ServerCatalog
from gateway.config.current import CurrentConfig
from gateway.console.reports.report import Report
from gateway.infra.events.bus import EventBus
from gateway.upstream.pool import Failed

_KEPT = 200

ChangeKind = Literal["added", "changed", "removed"]


class Change(Report, frozen=True):
    time: float
    server: str
    kind: ChangeKind
    tools: list[str]


class LastError(Report, frozen=True):
    time: float
    reason: str


@dataclass(frozen=True)
class _Entry:
    time: float
    server: str
    owner: str | None
    kind: ChangeKind
    read_only: dict[str, bool]
    """By tool, which is what the policy needs."""


def differences(
    before: ServerCatalog | None, after: ServerCatalog | None
) -> dict[ChangeKind, dict[str, bool]]:
    old, new = (
        {n: t for n, t in upstream.tools.items() if t.for_model} if upstream else {}
        for upstream in (before, after)
    )
    return {
        "added": {name: tool.read_only for name, tool in new.items() if name not in old},
        "changed": {n: t.read_only for n, t in new.items() if n in old and t.definition != old[n].definition},
        "removed": {name: tool.read_only for name, tool in old.items() if name not in new},
    }


class History:
    def __init__(self, current: CurrentConfig, bus: EventBus) -> None:
        self.last_errors: dict[str, LastError] = {}
        """By server. They can quote a child's stderr, so they are for admins."""
        self._current = current
        self._entries: deque[_Entry] = deque(maxlen=_KEPT)
        self._yet_to_list = set(current.config.servers)
        bus.subscribe(Relisted, self._relisted)
        bus.subscribe(Failed, self._failed)

    def _failed(self, event: Failed) -> None:
        self.last_errors[event.failure.server] = LastError(time.time(), event.failure.cause())

    def _relisted(self, event: Relisted) -> None:
        if event.after is None:
            self.last_errors.pop(event.server, None)
        if event.before.listing.needs_auth or (event.after and event.after.listing.needs_auth):
            return  # somebody connected or disconnected, and the server is as it was
        if event.server in self._yet_to_list and not event.before.tools:
            if event.after and event.after.tools:
                self._yet_to_list.remove(event.server)
            return
        for kind, tools in differences(event.before, event.after).items():
            if tools:
                self._entries.appendleft(_Entry(time.time(), event.server, event.owner, kind, tools))

    def changes(self, user: User) -> list[Change]:
        """Newest first."""
        config, changes = self._current.config, []
        permissions = permissions_of(config, user)
        for entry in self._entries:
            if entry.owner in (None, user.id):
                is_gone = user.admin and entry.server not in config.servers
                tools = [
                    t
                    for t, ro in entry.read_only.items()
                    if is_gone or permits(config, permissions, entry.server, t, ro)
                ]
                if tools:
                    changes.append(Change(entry.time, entry.server, entry.kind, tools))
        return changes
