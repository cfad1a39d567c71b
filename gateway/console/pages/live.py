"""What tells console.js that a live part of a page has changed, and must be redrawn."""

from collections.abc import Iterable

from gateway.console.reports.health import ServerHealth
from gateway.upstream.requirements import digest


def fingerprint(servers: Iterable[ServerHealth], *more: object) -> str:
    """Latencies and probed URLs are left out, so that a probe's findings stay on the page."""
    shown = [(s.name, s.state, s.problem, s.tools, s.connect_url) for s in servers if s.tools is not None]
    return digest(shown, more)[:16]
