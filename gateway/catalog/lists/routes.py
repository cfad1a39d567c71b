from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Route:
    """One of the URLs on which MCP is served. Each shows the same catalogue in its own way."""

    kind: Literal["default", "names", "full", "server"]
    server: str | None = None
    """The configured name, on a server's own route."""

    @property
    def path(self) -> str:
        suffix = {"default": "", "server": f"/servers/{self.server}"}.get(self.kind, f"/{self.kind}")
        return f"/mcp{suffix}"

    def covers(self, server: str) -> bool:
        return self.server in (None, server)
