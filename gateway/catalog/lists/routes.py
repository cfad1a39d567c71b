"""The URLs on which MCP is served. Each shows the same catalogue in its own way."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from gateway.config import ToolSearchConfig

RouteKind = Literal["default", "names", "full", "server"]
WITH_SEARCH = ("default", "names")


@dataclass(frozen=True, slots=True)
class Route:
    kind: RouteKind
    server: str | None = None
    """The server's configured name, on a server's own route."""

    @property
    def path(self) -> str:
        suffix = {"default": "", "server": f"/servers/{self.server}"}.get(self.kind, f"/{self.kind}")
        return f"/mcp{suffix}"

    def covers(self, server: str) -> bool:
        return self.server in (None, server)

    def served_as(self, settings: ToolSearchConfig) -> RouteKind:
        """Return the kind that the route behaves as. With search switched off, nothing can be deferred."""
        return self.kind if settings.enabled or self.server else "full"


class ListVariant(Struct, frozen=True):
    """All that a list depends on, apart from the user's catalogue."""

    route: Route
    shows_apps: bool
    modern: bool
