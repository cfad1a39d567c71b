"""The gateway as an OAuth resource server: who a request is from, or the challenge that it gets."""

from collections.abc import Mapping

from mcp_types.jsonrpc import INVALID_REQUEST

from gateway.access.audit import Record, Recorder
from gateway.access.identity import Authenticator, Unauthenticated
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.routes import Route
from gateway.config.current import Live
from gateway.endpoint.messages import Arrival, Rejection
from gateway.infra.rate_limit import Rates
from gateway.infra.web.urls import SCOPE, SERVER_ROUTES, Urls, client_address

_FIXED_ROUTES = {"/mcp": Route("default"), "/mcp/names": Route("names"), "/mcp/full": Route("full")}

# A stranger, or a client that keeps trying an old token, must not be able to fill the audit trail.
_RECORDED_PER_MINUTE = 20


class Gate:
    def __init__(
        self, live: Live, urls: Urls, authenticator: Authenticator, catalog: Catalog, record: Recorder
    ) -> None:
        self._live, self._urls, self._authenticator = live, urls, authenticator
        self._catalog, self._record = catalog, record
        self._recorded = Rates()

    async def admit(self, path: str, headers: Mapping[str, str], peer: str) -> Arrival:
        """Who comes first, so that a stranger cannot learn which servers there are."""
        try:
            user = await self._authenticator.authenticate(headers.get("authorization"), path)
        except Unauthenticated as refusal:
            self._note(refusal, headers, peer)
            raise Rejection(
                refusal.status, INVALID_REQUEST, str(refusal), headers=self._challenge(refusal, path)
            ) from None
        if route := _FIXED_ROUTES.get(path):
            return Arrival(user, route, headers)
        view, name = self._catalog.view(user), path.removeprefix(SERVER_ROUTES)
        if offer := view.offer(name):
            return Arrival(user, Route("server", offer.server), headers)
        if (server := view.withheld_server(name)) and not self._recorded.wait_for(
            user.id, _RECORDED_PER_MINUTE
        ):
            self._record(Record("call", "route", "refused", server=server).by(user))
        raise Rejection(404, INVALID_REQUEST, "There is no such server. Use its name from the configuration.")

    def _challenge(self, refusal: Unauthenticated, path: str) -> dict[str, str]:
        if refusal.status == 503:
            return {"retry-after": "1"}  # a challenge would make the client throw a good token away
        error = f'error="{refusal.error}", ' if refusal.error else ""
        metadata = self._urls.resource_metadata(path)
        return {"www-authenticate": f'Bearer {error}resource_metadata="{metadata}", scope="{SCOPE}"'}

    def _note(self, refusal: Unauthenticated, headers: Mapping[str, str], peer: str) -> None:
        address = client_address(
            peer, headers.get("x-forwarded-for", ""), self._live.config.auth.trusted_proxies
        )
        if refusal.error and not self._recorded.wait_for(f"from {address}", _RECORDED_PER_MINUTE):
            record = Record("sign-in", "bearer", "refused", detail=f"from {address}: {refusal}")
            self._record(record.by(refusal.user) if refusal.user else record)
