"""Lets web pages of other origins be MCP clients."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from gateway.access.oauth_server.metadata import REGISTER, REVOKE, TOKEN
from gateway.infra.web.urls import RESOURCE_METADATA, SERVER_METADATA, is_mcp_route


def is_for_clients(path: str) -> bool:
    """Whether clients fetch this path. None of these reads a cookie, unlike the pages that people open."""
    return (
        is_mcp_route(path.removesuffix("/"))
        or path in (REGISTER, TOKEN, REVOKE)
        or path.startswith((RESOURCE_METADATA, SERVER_METADATA))
    )


def with_cors(app: ASGIApp) -> ASGIApp:
    """Answer preflights, and let the request's origin read the response. The caller checks that origin."""
    return CORSMiddleware(
        app,
        allow_origin_regex=".+",
        allow_methods=("GET", "POST", "DELETE"),
        allow_headers=("*",),  # tools name their own Mcp-Param-* headers
        allow_private_network=True,
        expose_headers=("Mcp-Session-Id", "WWW-Authenticate", "Retry-After", "X-Request-Id"),
    )
