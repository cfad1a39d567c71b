"""The routes for load balancers, supervisors and Prometheus."""

import hmac
from collections.abc import Callable

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST

from gateway.access.identity import Authenticator, Unauthenticated, tokens
from gateway.config.values import is_loopback
from gateway.pipeline.telemetry.metrics import Metrics

METRICS_TOKEN = "TOOLBOOTH_METRICS_TOKEN"


def health_routes(search_mode: Callable[[], str], draining: Callable[[], bool]) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def alive() -> JSONResponse:
        return JSONResponse({"status": "ok"})

    @router.get("/readyz")
    async def ready() -> JSONResponse:
        """Report readiness. Upstreams do not count, since one that is down affects only its own tools."""
        body = {"status": "draining" if draining() else "ready", "search": search_mode()}
        return JSONResponse(body, 503 if draining() else 200)

    return router


def metrics_route(metrics: Metrics, authenticator: Authenticator, token: str) -> APIRouter:
    """Serve /metrics to admins, and for `token` if set. The token works during a database outage too."""
    router = APIRouter()

    async def may_read(request: Request) -> bool:
        authorization = request.headers.get("authorization")
        if token and hmac.compare_digest(
            tokens.digest(authorization or ""), tokens.digest(f"Bearer {token}")
        ):
            return True
        try:
            user = await authenticator.authenticate(authorization, "/mcp")
        except Unauthenticated:
            return False
        # /metrics skips the Host check, which without sign-in is all that keeps web pages out.
        return user.admin and (bool(user.credential.id) or is_loopback(request.url.hostname))

    @router.get("/metrics")
    async def scrape(request: Request) -> Response:
        if await may_read(request):
            return Response(metrics.exposition(), media_type=CONTENT_TYPE_LATEST)
        text = f"Send an admin's key, or the value of {METRICS_TOKEN}, as a bearer token."
        return PlainTextResponse(text, 401, {"www-authenticate": "Bearer"})

    return router
