"""The gateway's own addresses. Each derives from `publicUrl`, and none from a request."""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit, urlunsplit

RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
SERVER_METADATA = "/.well-known/oauth-authorization-server"
SERVER_ROUTES = "/mcp/servers/"
SET_ROUTES = "/mcp/sets/"
SCOPE = "mcp"
"""The only OAuth scope. The access rules decide what a person may use."""

_DEFAULT_PORTS = {"http": 80, "https": 443}
_SET_ROUTE = re.compile(f"{SET_ROUTES}([^/]+)(/names|/full)?")


def without_tool_set(path: str) -> tuple[str, str | None]:
    """Split a tool set's route, such as `/mcp/sets/ops/full`, into `/mcp/full` and the set's name."""
    parts = _SET_ROUTE.fullmatch(path)
    return (f"/mcp{parts[2] or ''}", parts[1]) if parts else (path, None)


def is_mcp_route(path: str) -> bool:
    if path in ("/mcp", "/mcp/names", "/mcp/full"):
        return True
    return (path.startswith(SERVER_ROUTES) and path != SERVER_ROUTES) or bool(_SET_ROUTE.fullmatch(path))


def origin_of(url: str) -> tuple[str, str | None, int | None]:
    """Return the scheme, host and effective port. Raises ValueError for a malformed URL."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme)


@dataclass(frozen=True)
class Urls:
    base: str
    """The gateway's URL without a trailing slash. It is also the issuer of our tokens."""

    @property
    def prefix(self) -> str:
        """The sub-path that the gateway is served under, or "" at the root."""
        return unquote(urlsplit(self.base).path)

    def to(self, path: str) -> str:
        return self.base + quote(path, safe="/:@!$&'()*+,;=")

    def resource_metadata(self, route: str) -> str:
        """Return a route's metadata URL. RFC 9728 puts the well-known part between the host and the path."""
        parts = urlsplit(self.to(route))
        return urlunsplit(parts._replace(path=RESOURCE_METADATA + parts.path))

    def route_named_by(self, resource: str) -> str | None:
        """The route that a client's `resource` parameter means; None if it is not ours.

        Clients differ in the host's case and in a trailing slash, and some name only the gateway.
        """
        try:
            parts, ours = urlsplit(resource), origin_of(resource) == origin_of(self.base)
        except ValueError:
            return None
        path = unquote(parts.path).removesuffix("/")
        if not ours or "#" in resource or "@" in parts.netloc or not path.isprintable():
            return None
        route = (path.removeprefix(self.prefix) or "/mcp") if path.startswith(self.prefix) else ""
        return route if is_mcp_route(route) else None

    def covers(self, resource: str, route: str) -> bool:
        """Whether a token for `resource` works on `route`.

        `/mcp` reaches every tool, so it covers all routes. A tool set's route covers the set's others.
        """
        if resource in (self.to("/mcp"), self.to(route)):
            return True
        _, tool_set = without_tool_set(route)
        return tool_set is not None and resource == self.to(SET_ROUTES + tool_set)


def _ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def in_networks(text: str, networks: Iterable[str]) -> bool:
    address = _ip_address(text)
    return address is not None and any(address in ipaddress.ip_network(network) for network in networks)


def client_address(peer: str, forwarded_for: str, trusted_proxies: Iterable[str]) -> str:
    """Return the nearest hop that is not a trusted proxy. Earlier hops can be forged."""
    hops = [hop.strip() for hop in forwarded_for.split(",") if hop.strip()]
    while hops and in_networks(peer, trusted_proxies):
        peer = hops.pop()
    if (address := _ip_address(peer)) is None:
        return "unknown"
    # One IPv6 customer has a whole /64.
    return str(address if address.version == 4 else ipaddress.IPv6Network((int(address), 64), strict=False))
