"""Authenticates MCP requests as an OAuth resource server, and challenges those that fail."""

import time
from collections.abc import Mapping

from gateway.access.audit import AuditRecord, Recorder
from gateway.access.deciding_rule import deciding_rule
from gateway.access.identity import Authenticator, Unauthenticated
from gateway.access.policy import permissions_of
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.routes import Route
from gateway.config.current import CurrentConfig
from gateway.endpoint.messages import AuthenticatedRequest, HttpRpcError
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web.urls import SCOPE, SERVER_ROUTES, Urls, client_address, without_tool_set

_FIXED_ROUTES = {"/mcp": Route("default"), "/mcp/names": Route("names"), "/mcp/full": Route("full")}

# A stranger, or a client that keeps trying an old token, must not be able to fill the audit trail.
_RECORDED_PER_MINUTE = 20


class RequestAuthenticator:
    def __init__(
        self,
        current: CurrentConfig,
        urls: Urls,
        authenticator: Authenticator,
        catalog: Catalog,
        record: Recorder,
    ) -> None:
        self._current, self._urls, self._authenticator = current, urls, authenticator
        self._catalog, self._record = catalog, record
        self._recorded = RateLimiter()

    def epoch(self) -> tuple[int, int]:
        """A value that changes with every revocation, and every second, in which a token may expire."""
        return self._authenticator.generation, int(time.time())

    async def admit(self, path: str, headers: Mapping[str, str], peer: str) -> AuthenticatedRequest:
        """Authenticate, then resolve the route. In this order a 404 reveals no names to a stranger."""
        try:
            user = await self._authenticator.authenticate(headers.get("authorization"), path)
        except Unauthenticated as refusal:
            self._record_refusal(refusal, headers, peer)
            raise HttpRpcError(refusal.status, str(refusal), headers=self._challenge(refusal, path)) from None
        if route := _FIXED_ROUTES.get(path):
            return AuthenticatedRequest(user, route, headers)
        path, tool_set = without_tool_set(path)
        if tool_set in self._current.config.tool_sets:
            return AuthenticatedRequest(user.within(tool_set), _FIXED_ROUTES[path], headers)
        if tool_set:
            raise HttpRpcError(404, 'There is no such tool set. Use its name from "toolSets".')
        visible, name = self._catalog.for_user(user), path.removeprefix(SERVER_ROUTES)
        if upstream := visible.find_server(name):
            return AuthenticatedRequest(user, Route("server", upstream.server), headers)
        server = visible.withheld_server(name)
        if server and not self._recorded.try_acquire(user.id, _RECORDED_PER_MINUTE):
            config = self._current.config
            rule = deciding_rule(config, permissions_of(config, user), server, None)
            self._record(AuditRecord("call", "route", "refused", server=server, detail=rule).by(user))
        raise HttpRpcError(404, "There is no such server. Use its name from the configuration.")

    def _challenge(self, refusal: Unauthenticated, path: str) -> dict[str, str]:
        if refusal.status == 503:
            return {"retry-after": "1"}  # a challenge would make the client throw a good token away
        error = f'error="{refusal.error}", ' if refusal.error else ""
        metadata = self._urls.resource_metadata(path)
        return {"www-authenticate": f'Bearer {error}resource_metadata="{metadata}", scope="{SCOPE}"'}

    def _record_refusal(self, refusal: Unauthenticated, headers: Mapping[str, str], peer: str) -> None:
        proxies = self._current.config.auth.trusted_proxies
        address = client_address(peer, headers.get("x-forwarded-for", ""), proxies)
        if refusal.error and not self._recorded.try_acquire(f"from {address}", _RECORDED_PER_MINUTE):
            record = AuditRecord("sign-in", "bearer", "refused", detail=f"from {address}: {refusal}")
            self._record(record.by(refusal.user) if refusal.user else record)
