"""What the gateway answers in either era."""

from mcp_types.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND

from adapters.protocol import mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, Result
from gateway.access.identity import User
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists import lists
from gateway.catalog.lists.lists import Menus
from gateway.catalog.lists.routes import Route
from gateway.catalog.refresh.refresher import Refresher
from gateway.config.current import Live
from gateway.pipeline.pipeline import CALL_METHODS, Pipeline
from gateway.pipeline.request import Request

# The same on every route and for every catalogue: a client keeps them while servers come and go.
_CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
    "extensions": {mcp.APPS_EXTENSION: {}},
}


def method_not_found(method: str) -> RpcError:
    return RpcError(METHOD_NOT_FOUND, f"Method not found: {method:.100}")


class Methods:
    def __init__(
        self, live: Live, catalog: Catalog, refresher: Refresher, menus: Menus, pipeline: Pipeline
    ) -> None:
        self._live, self._catalog, self._refresher = live, catalog, refresher
        self._menus, self._pipeline = menus, pipeline

    async def introduce(self, user: User, route: Route) -> JsonObject:
        """What `initialize` and `server/discover` have in common."""
        await self._refresher.before_list(user.id, "tools", route.server)
        text = lists.instructions(self._catalog.view(user), route, self._live.config.tool_search)
        return (
            {"capabilities": _CAPABILITIES, "instructions": text} if text else {"capabilities": _CAPABILITIES}
        )

    async def answer(self, request: Request) -> Result:
        if request.method in CALL_METHODS:
            return await self._pipeline.call(request)
        if request.method not in lists.LISTS:
            raise method_not_found(request.method)
        if request.params.get("cursor") is not None:
            raise RpcError(INVALID_PARAMS, "Unknown cursor: every list is on one page.")
        if request.method == "resources/list":
            self._refresher.poll_resources(request.user.id)
        kind = lists.LISTS[request.method].kind
        await self._refresher.before_list(request.user.id, kind, request.audience.route.server)
        return self._menus.result(request.method, self._catalog.view(request.user), request.audience)
