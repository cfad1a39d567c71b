"""Host and Origin checks, which keep web pages from reaching the gateway by DNS rebinding."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.config.current import CurrentConfig
from gateway.config.values import is_loopback
from gateway.endpoint.cors import is_for_clients, with_cors
from gateway.endpoint.fair_queue import FairQueue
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
    """ASGI middleware that refuses a request with a foreign Host or Origin, and gives the others CORS."""

    def __init__(self, app: ASGIApp, current: CurrentConfig) -> None:
        self._app, self._with_cors, self._current = app, with_cors(app), current
        self._queue = FairQueue()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        public_url, hosts, origins = self._current.config.public_url, [], []
        for name, value in scope["headers"]:
            if name == b"host":
                hosts.append(value.decode("latin-1"))
            elif name == b"origin" and value:
                origins.append(value.decode("latin-1"))
        app = self._app
        if len(hosts) != 1 or not (is_our_host(hosts[0], public_url) or scope["path"] in _BY_ANY_NAME):
            app = PlainTextResponse("This gateway answers only under its publicUrl or a loopback name.", 421)
        elif origins:
            app = self._for_origins(origins, scope["path"])
        if app is not self._app and (app is not self._with_cors or scope["method"] == "OPTIONS"):
            await self._queue.wait("refusals and preflights")  # the rest take their turns further in
        await app(scope, receive, send)

    def _for_origins(self, origins: list[str], path: str) -> ASGIApp:
        config = self._current.config
        foreign = [origin for origin in origins if not is_our_origin(origin, config.public_url)]
        refusal = "Requests from this Origin are not allowed."
        if not is_for_clients(path):
            return PlainTextResponse(refusal, 403) if foreign else self._app
        if all(origin.lower() in config.allowed_origins for origin in foreign):
            return self._with_cors
        return PlainTextResponse(f"{refusal} A client's origin must be listed in allowedOrigins.", 403)


def under_prefix(app: ASGIApp, prefix: str) -> ASGIApp:
    """Serve `app` under the sub-path of publicUrl too. A proxy may pass that on or strip it."""

    async def without_prefix(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(f"{prefix}/"):
            scope = {**scope, "path": scope["path"].removeprefix(prefix)}
        await app(scope, receive, send)

    return without_prefix if prefix else app
