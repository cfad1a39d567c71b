"""What has happened to the servers since this process started: their last errors, and changes to tools."""

import time
from collections import deque
from dataclasses import dataclass
from functools import partial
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
    """Whether each tool is read-only, by its name. The access policy needs both."""


def _differences(before: ServerCatalog, after: ServerCatalog | None) -> dict[ChangeKind, dict[str, bool]]:
    old = {tool.original: tool for tool in before.model_tools}
    new = {tool.original: tool for tool in after.model_tools} if after else {}
    return {
        "added": {name: tool.read_only for name, tool in new.items() if name not in old},
        "changed": {n: t.read_only for n, t in new.items() if n in old and t.definition != old[n].definition},
        "removed": {name: tool.read_only for name, tool in old.items() if name not in new},
    }


class History:
    def __init__(self, current: CurrentConfig, bus: EventBus) -> None:
        self.last_errors: dict[str, LastError] = {}
        """Each server's last error. These can quote a child's stderr, so they are for admins only."""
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
        for kind, tools in _differences(event.before, event.after).items():
            if tools:
                self._entries.appendleft(_Entry(time.time(), event.server, event.owner, kind, tools))

    def changes(self, user: User) -> list[Change]:
        """Return the changes to tools that the user may see, newest first."""
        config, changes = self._current.config, []
        allowed = partial(permits, config, permissions_of(config, user))
        for entry in self._entries:
            if entry.owner in (None, user.id):
                tools = list(entry.read_only)
                if not user.admin or entry.server in config.servers:  # only admins see a removed server's
                    tools = [name for name in tools if allowed(entry.server, name, entry.read_only[name])]
                if tools:
                    changes.append(Change(entry.time, entry.server, entry.kind, tools))
        return changes
