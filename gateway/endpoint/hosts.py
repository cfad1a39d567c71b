"""Host and Origin checks, which keep web pages from reaching the gateway by DNS rebinding."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.config.current import CurrentConfig
from gateway.config.values import is_loopback
from gateway.infra.web.urls import origin_of

_BY_ANY_NAME = ("/healthz", "/readyz", "/metrics")  # probes and scrapers use a replica's own address
_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::\d{1,5})?")


def _host_in(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match["v6"] or match["name"]) if match else ""


@lru_cache(maxsize=64)
def is_our_host(header: str, public_url: str | None) -> bool:
    host = _host_in(header)
    return is_loopback(host) or (public_url is not None and host == urlsplit(public_url).hostname)


def is_our_origin(header: str, public_url: str | None) -> bool:
    scheme, _, authority = header.partition("://")
    host = _host_in(authority)
    try:
        is_public = bool(host) and public_url is not None and origin_of(header) == origin_of(public_url)
    except ValueError:
        return False
    return is_public or (scheme in ("http", "https") and is_loopback(host))


class HostGuard:
    """ASGI middleware that refuses a request with a foreign Host or Origin, on every route."""

    def __init__(self, app: ASGIApp, current: CurrentConfig) -> None:
        self._app, self._current = app, current

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        public_url, headers = self._current.config.public_url, scope["headers"]
        hosts = [value.decode("latin-1") for name, value in headers if name == b"host"]
        origins = [value.decode("latin-1") for name, value in headers if name == b"origin"]
        app = self._app
        if len(hosts) != 1 or not (is_our_host(hosts[0], public_url) or scope["path"] in _BY_ANY_NAME):
            app = PlainTextResponse("This gateway answers only under its publicUrl or a loopback name.", 421)
        elif not all(is_our_origin(origin, public_url) for origin in origins):
            app = PlainTextResponse("Requests from this Origin are not allowed.", 403)
        await app(scope, receive, send)


def under_prefix(app: ASGIApp, prefix: str) -> ASGIApp:
    """Serve `app` under the sub-path of publicUrl too. A proxy may pass that on or strip it."""

    async def without_prefix(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(f"{prefix}/"):
            scope = {**scope, "path": scope["path"].removeprefix(prefix)}
        await app(scope, receive, send)

    return without_prefix if prefix else app
