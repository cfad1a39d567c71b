"""JSON for the command line, under the same credentials as `/mcp`. It never returns a token or a secret."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request
from starlette.responses import JSONResponse, Response

from adapters.protocol.jsonrpc import JsonObject
from gateway import IMPLEMENTATION
from gateway.access.identity import Authenticator, Unauthenticated, User
from gateway.catalog.search.search import ToolSearch
from gateway.config.current import Live
from gateway.console.pages.connect import terms_for
from gateway.console.reports.health import Servers
from gateway.infra.web.pages import NOT_STORED
from gateway.infra.web.requests import Refused
from gateway.store import StoreError
from gateway.upstream.credentials import Broker, Connecting, ConnectingFailed

Handler = Callable[[User, Request], Awaitable[JsonObject]]


class Api:
    def __init__(
        self,
        live: Live,
        authenticator: Authenticator,
        broker: Broker,
        connecting: Connecting,
        servers: Servers,
        search: ToolSearch,
    ) -> None:
        self.router = APIRouter(prefix="/api")
        self._live, self._authenticator, self._broker = live, authenticator, broker
        self._connecting, self._servers, self._search = connecting, servers, search
        self._add("GET", "/status", self._status)
        self._add("GET", "/connections/{server:path}", self._connection)
        self._add("DELETE", "/connections/{server:path}", self._disconnect)

    def _add(self, method: str, path: str, handler: Handler) -> None:
        async def guarded(request: Request) -> Response:
            try:
                user = await self._authenticator.authenticate(request.headers.get("authorization"), "/mcp")
                return JSONResponse(await handler(user, request), headers=NOT_STORED)
            except (Unauthenticated, Refused) as refusal:
                text, status = str(refusal), refusal.status
            except ConnectingFailed as failure:
                text, status = str(failure), 502
            except StoreError:
                text, status = "The gateway's database does not answer.", 503
            return JSONResponse(
                {"error": text}, status, {"www-authenticate": "Bearer"} if status == 401 else {}
            )

        self.router.add_api_route(path, guarded, methods=[method])

    async def _status(self, user: User, request: Request) -> JsonObject:
        servers = [
            {
                "name": server.name,
                "state": server.state,
                "transport": server.transport,
                "tools": server.tools,
                "problem": server.problem,
                "connectUrl": server.connect_url,
            }
            for server in self._servers.usable_by(user)
        ]
        return {
            "version": IMPLEMENTATION["version"],
            "search": self._search.mode,
            "user": user.id,
            "servers": servers,
        }

    async def _connection(self, user: User, request: Request) -> JsonObject:
        server = terms_for(self._live, self._broker, user, request.path_params["server"]).server
        connected = self._broker.is_connected(server, user.id)
        return {"server": server, "connected": connected, "url": self._broker.invitation(server, user).url}

    async def _disconnect(self, user: User, request: Request) -> JsonObject:
        server = request.path_params["server"]
        was_connected, revoked = await self._connecting.disconnect_own(server, user)
        if not was_connected:
            terms = terms_for(self._live, self._broker, user, server)
            was_connected, revoked = await self._connecting.disconnect(terms, user)
        return {"server": server, "wasConnected": was_connected, "revoked": revoked}
