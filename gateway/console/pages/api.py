"""JSON for the command line, under the same credentials as `/mcp`. It never returns a token or a secret."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request
from starlette.responses import JSONResponse, Response

from adapters.protocol.jsonrpc import JsonObject
from gateway import IMPLEMENTATION
from gateway.access.identity import Unauthenticated, User
from gateway.console.pages.connect import refuse_outside_tool_sets, requirements_for, state_of_account
from gateway.console.pages.page import Parts
from gateway.infra.web.pages import NOT_STORED
from gateway.infra.web.requests import PageError
from gateway.store import StoreError
from gateway.upstream.credentials import LinkingFailed

Handler = Callable[[User, Request], Awaitable[JsonObject]]


class Api:
    def __init__(self, parts: Parts) -> None:
        self.router, self._parts = APIRouter(prefix="/api"), parts
        self._add("GET", "/status", self._status)
        self._add("GET", "/connections/{server:path}", self._connection)
        self._add("DELETE", "/connections/{server:path}", self._disconnect)

    def _add(self, method: str, path: str, handler: Handler) -> None:
        async def guarded(request: Request) -> Response:
            authorization = request.headers.get("authorization")
            try:
                user = await self._parts.authenticator.authenticate(authorization, "/mcp")
                return JSONResponse(await handler(user, request), headers=NOT_STORED)
            except (Unauthenticated, PageError) as refusal:
                text, status = str(refusal), refusal.status
            except LinkingFailed as failure:
                text, status = str(failure), 502
            except StoreError:
                text, status = "The gateway's database does not answer.", 503
            headers = {"www-authenticate": "Bearer"} if status == 401 else {}
            return JSONResponse({"error": text}, status, headers)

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
            for server in self._parts.reports.servers.usable_by(user)
        ]
        version, search = IMPLEMENTATION["version"], self._parts.search.mode
        warnings = self._parts.reports.servers.warnings(user)
        return {
            "version": version,
            "search": search,
            "user": user.id,
            "servers": servers,
            "warnings": warnings,
        }

    async def _connection(self, user: User, request: Request) -> JsonObject:
        server = requirements_for(self._parts, user, request.path_params["server"]).server
        connected = state_of_account(self._parts, user, server) not in (None, "unconnected")
        return {
            "server": server,
            "connected": connected,
            "url": self._parts.broker.connect_prompt(server, user).url,
        }

    async def _disconnect(self, user: User, request: Request) -> JsonObject:
        server, linking = request.path_params["server"], self._parts.linking
        refuse_outside_tool_sets(self._parts, user, server)
        was_connected, revoked = await linking.disconnect_own(server, user)
        if not was_connected:
            was_connected, revoked = await linking.disconnect(
                requirements_for(self._parts, user, server), user
            )
        return {"server": server, "wasConnected": was_connected, "revoked": revoked}
