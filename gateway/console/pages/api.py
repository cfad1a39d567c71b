"""JSON for the command line, under the same credentials as `/mcp`. It never returns a token or a secret."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request
from starlette.responses import JSONResponse, Response

from adapters.protocol.jsonrpc import JsonObject
from gateway import IMPLEMENTATION
from gateway.access.identity import Authenticator, Unauthenticated, User
from gateway.catalog.search.search import ToolSearch
from gateway.config.current import CurrentConfig
from gateway.console.pages.connect import requirements_for
from gateway.console.reports.health import Servers
from gateway.infra.web.pages import NOT_STORED
from gateway.infra.web.requests import PageError
from gateway.store import StoreError
from gateway.upstream.credentials import AccountLinking, Broker, LinkingFailed

Handler = Callable[[User, Request], Awaitable[JsonObject]]


class Api:
    def __init__(
        self,
        current: CurrentConfig,
        authenticator: Authenticator,
        broker: Broker,
        linking: AccountLinking,
        servers: Servers,
        search: ToolSearch,
    ) -> None:
        self.router = APIRouter(prefix="/api")
        self._current, self._authenticator, self._broker = current, authenticator, broker
        self._linking, self._servers, self._search = linking, servers, search
        self._add("GET", "/status", self._status)
        self._add("GET", "/connections/{server:path}", self._connection)
        self._add("DELETE", "/connections/{server:path}", self._disconnect)

    def _add(self, method: str, path: str, handler: Handler) -> None:
        async def guarded(request: Request) -> Response:
            try:
                user = await self._authenticator.authenticate(request.headers.get("authorization"), "/mcp")
                return JSONResponse(await handler(user, request), headers=NOT_STORED)
            except (Unauthenticated, PageError) as refusal:
                text, status = str(refusal), refusal.status
            except LinkingFailed as failure:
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
        server = requirements_for(self._current, self._broker, user, request.path_params["server"]).server
        connected = self._broker.has_credentials(server, user.id)
        return {
            "server": server,
            "connected": connected,
            "url": self._broker.connect_prompt(server, user).url,
        }

    async def _disconnect(self, user: User, request: Request) -> JsonObject:
        server = request.path_params["server"]
        was_connected, revoked = await self._linking.disconnect_own(server, user)
        if not was_connected:
            requirements = requirements_for(self._current, self._broker, user, server)
            was_connected, revoked = await self._linking.disconnect(requirements, user)
        return {"server": server, "wasConnected": was_connected, "revoked": revoked}
