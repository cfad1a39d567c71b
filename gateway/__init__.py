"""The gateway: one MCP endpoint in front of many servers. `docs/architecture.md` has the map."""

from importlib.metadata import version

__version__ = version("toolbooth")

IMPLEMENTATION = {"name": "toolbooth", "version": __version__}
"""How the gateway names itself, to clients and to upstreams."""

REPORT = "toolbooth/report"
"""The `_meta` key by which our commands ask for a search's `notes`, `warnings` or `badArguments` as data."""
