"""The servers and tools that one person has, and what their definitions cost."""

from weakref import WeakKeyDictionary

from gateway.catalog.lists.deferral import deferred_tools, estimate_tokens
from gateway.catalog.lists.directory import one_line
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import ToolSearchConfig
from gateway.console.reports.changes import Change
from gateway.console.reports.report import Report


class ToolEntry(Report, frozen=True):
    name: str
    """The exposed name, by which the model calls the tool."""
    original: str
    summary: str
    tokens: int
    read_only: bool
    deferred: bool


class ServerEntry(Report, frozen=True):
    name: str
    description: str
    needs_connecting: bool
    tool_count: int
    tokens: int
    tools: list[ToolEntry]


class Inventory(Report, frozen=True):
    servers: list[ServerEntry]
    costliest: list[ToolEntry]
    changes: list[Change]
    change_count: int


class InventoryCache:
    """Measures the tools once for each `UserCatalog`, which lasts no longer than its configuration."""

    def __init__(self) -> None:
        self._measured: WeakKeyDictionary[UserCatalog, list[ServerEntry]] = WeakKeyDictionary()

    def of(self, visible: UserCatalog, settings: ToolSearchConfig) -> list[ServerEntry]:
        if visible not in self._measured:
            deferred = {tool.name for tool in deferred_tools(visible, settings, shows_apps=False)}
            self._measured[visible] = [_entry(upstream, deferred) for upstream in visible.servers.values()]
        return self._measured[visible]


def _entry(upstream: ServerCatalog, deferred: set[str]) -> ServerEntry:
    tools = [
        ToolEntry(
            tool.name,
            tool.original,
            one_line(tool.description, 160),
            estimate_tokens([tool.definition]),
            tool.read_only,
            tool.name in deferred,
        )
        for tool in upstream.model_tools
    ]
    tokens, needs_auth = sum(tool.tokens for tool in tools), upstream.listing.needs_auth
    return ServerEntry(upstream.server, upstream.config.description, needs_auth, len(tools), tokens, tools)
