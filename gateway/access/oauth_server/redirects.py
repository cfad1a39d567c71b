"""Rules for redirect URIs: which are acceptable, and which match a registered one."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlencode, urlsplit

from gateway.config.values import is_loopback

# The specification allows no custom scheme, but Cursor's whole registration fails without this one.
_CURSOR = "cursor://anysphere.cursor-mcp/oauth/callback"
_ALIASES = {"https://claude.com/api/mcp/auth_callback": "https://claude.ai/api/mcp/auth_callback"}

# Only URIs that all parsers read alike: no user name, backslash, fragment, space or non-ASCII letter.
_PLAIN = re.compile(
    r"(?P<scheme>https?)://(?P<host>[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::\d{1,5})?"
    r"(?P<rest>[/?][A-Za-z0-9._~%!$&'()*+,;=:@/?-]*)?",
    re.ASCII,
)
_MAX_LENGTH = 1_000
MAX_PER_CLIENT = 20


def is_acceptable(uri: object) -> bool:
    if not isinstance(uri, str) or len(uri) > _MAX_LENGTH:
        return False
    match = _PLAIN.fullmatch(uri)
    return is_local(uri) or (match is not None and match["scheme"] == "https")


def is_local(uri: str) -> bool:
    """Whether the URI leads to a program on the person's own computer."""
    match = _PLAIN.fullmatch(uri)
    return uri == _CURSOR or (match is not None and is_loopback(match["host"].strip("[]")))


def _comparable(uri: str) -> object:
    match = _PLAIN.fullmatch(uri)
    # A loopback URI matches on any port, since a local program takes whichever is free (RFC 8252).
    return match.group("scheme", "host", "rest") if match and is_local(uri) else _ALIASES.get(uri, uri)


def is_registered(uri: str, registered: Iterable[str]) -> bool:
    return is_acceptable(uri) and _comparable(uri) in map(_comparable, registered)


def destination(uri: str) -> str:
    """Return the part of the URI that the consent page highlights."""
    parts = urlsplit(uri)
    return f"{parts.scheme}://{parts.netloc}" if uri == _CURSOR else parts.netloc


def with_parameters(uri: str, parameters: Mapping[str, str | None]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None})
    return f"{uri}{'&' if '?' in uri else '?'}{query}"
