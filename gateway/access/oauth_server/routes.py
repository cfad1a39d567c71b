"""The authorization server's HTTP routes, with their rate limits and error responses."""

import math
from collections.abc import Awaitable, Callable
from functools import wraps

from fastapi import APIRouter, Request
from starlette.responses import JSONResponse, Response

from adapters.protocol import jsonrpc
from gateway.access.browser_sessions import Browsers
from gateway.access.oauth_server import metadata
from gateway.access.oauth_server.authorize import Authorization
from gateway.access.oauth_server.clients import Clients
from gateway.access.oauth_server.errors import OAuthError, logging_refusal
from gateway.access.oauth_server.token import TokenEndpoint
from gateway.config.current import CurrentConfig
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web import pages
from gateway.infra.web.requests import PageError, body_of, parameters
from gateway.infra.web.urls import RESOURCE_METADATA, SERVER_METADATA, Urls, is_mcp_route
from gateway.store import StoreError

PER_MINUTE = {"browser": 120, "register": 60, "token": 600, "step": 120}
"""Rate limits for one address: sign-ins begun, registrations, and token requests that fail.

A request with a good secret never counts against its address, which a whole office may share. So the later
steps of a sign-in are limited for each browser, and count against the address only if they fail.
"""

Handler = Callable[[Request], Awaitable[Response]]


def oauth_routes(
    current: CurrentConfig,
    urls: Urls,
    browsers: Browsers,
    clients: Clients,
    authorization: Authorization,
    token_endpoint: TokenEndpoint,
) -> APIRouter:
    router, limiter = APIRouter(), RateLimiter()

    def count(kind: str, who: str) -> None:
        if seconds := limiter.try_acquire(f"{kind} {who}", PER_MINUTE[kind]):
            source = "browser" if kind == "step" else "address"
            text = f"Too many requests from this {source}. Try again in {math.ceil(seconds)} s."
            raise OAuthError("temporarily_unavailable", text, 429)

    def route(method: str, path: str, kind: str) -> Callable[[Handler], None]:
        as_page = kind in ("browser", "step")
        home = urls.to("/") if as_page else None

        async def limited(handler: Handler, request: Request) -> Response:
            visitor = browsers.visitor(request)
            if kind != "token":
                count(kind, visitor.browser if kind == "step" else visitor.address)
            try:
                return await handler(request)
            except PageError as refusal:
                if kind in ("token", "step") and refusal.status != 429:
                    count("browser" if as_page else kind, visitor.address)
                raise

        def add(handler: Handler) -> None:
            @wraps(handler)
            async def guarded(request: Request) -> Response:
                try:
                    return await limited(handler, request)
                except StoreError:
                    text = "The gateway's database does not answer."
                    return _refusal(OAuthError("temporarily_unavailable", text, 503), home)
                except PageError as refusal:
                    return _refusal(refusal, home)

            router.add_api_route(path, guarded, methods=[method])

        return add

    @router.get(RESOURCE_METADATA + "{path:path}")
    async def protected_resource(path: str) -> Response:
        """Serve a route's metadata, even for an unknown server: a 404 would reveal which ones exist."""
        path = path.removesuffix("/")
        candidates = (path.removeprefix(urls.prefix) or "/mcp", path)
        named = next((candidate for candidate in candidates if is_mcp_route(candidate)), None)
        return _document(metadata.protected_resource(urls, named)) if named else Response(status_code=404)

    @router.get(SERVER_METADATA + "{path:path}")
    async def authorization_server(path: str) -> Response:
        # Clients of revision 2025-03-26 look for it by the route's path.
        rest = path.removesuffix("/").removeprefix(urls.prefix)
        if rest and not is_mcp_route(rest):
            return Response(status_code=404)
        return _document(metadata.authorization_server(urls, current.config.auth))

    @route("GET", metadata.AUTHORIZE, "browser")
    async def authorize(request: Request) -> Response:
        visitor = browsers.visitor(request)
        with logging_refusal("sign-in", request.query_params.get("client_id", "")):
            query = parameters(request.scope["query_string"])
        return await authorization.begin(query, visitor)

    @route("POST", metadata.CONSENT, "step")
    async def consent(request: Request) -> Response:
        return await authorization.decide(parameters(await body_of(request)), browsers.visitor(request))

    @route("GET", metadata.CALLBACK + "/{provider}", "step")
    async def callback(request: Request) -> Response:
        query = parameters(request.scope["query_string"])
        return await authorization.come_back(
            request.path_params["provider"], query, browsers.visitor(request)
        )

    @route("POST", metadata.REGISTER, "register")
    async def register(request: Request) -> Response:
        try:
            described = jsonrpc.decode_strictly(await body_of(request))
        except jsonrpc.MALFORMED:
            described = None
        return JSONResponse(await clients.register(described), 201, pages.NOT_STORED)

    @route("POST", metadata.TOKEN, "token")
    async def token(request: Request) -> Response:
        form = parameters(await body_of(request))
        client_id = await clients.authenticate(form, request.headers.get("authorization"))
        with logging_refusal("token", client_id):
            return JSONResponse(await token_endpoint.issue(client_id, form), headers=pages.NOT_STORED)

    @route("POST", metadata.REVOKE, "token")
    async def revoke(request: Request) -> Response:
        form = parameters(await body_of(request))
        client_id = await clients.authenticate(form, request.headers.get("authorization"))
        if not await token_endpoint.revoke(client_id, form):  # no error, but it counts as a failure
            count("token", browsers.visitor(request).address)
        return Response(headers=pages.NOT_STORED)

    return router


def _document(document: jsonrpc.JsonObject) -> Response:
    # A cache must not give a web page a copy that was fetched with no Origin, and so lacks CORS headers.
    return JSONResponse(document, headers={"vary": "Origin"})


def _refusal(error: PageError, home: str | None) -> Response:
    """Word a refusal as a page that links to `home`, or without one as JSON."""
    if home:
        advice = "To try again, start once more from your client or the link that you opened."
        response = pages.problem("You are not signed in", str(error), error.status, advice, home)
    else:
        code = error.code if isinstance(error, OAuthError) else "invalid_request"
        response = JSONResponse(
            {"error": code, "error_description": str(error)}, error.status, pages.NOT_STORED
        )
    if error.status == 401:
        response.headers["www-authenticate"] = 'Basic realm="toolbooth"'
    if error.status in (429, 503):
        response.headers["retry-after"] = "5"
    return response
