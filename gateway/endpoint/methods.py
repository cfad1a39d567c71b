"""Answers the MCP methods that both eras share."""

from mcp_types.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND

from adapters.protocol import mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, Result
from adapters.turns import in_turns
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists import lists
from gateway.catalog.lists.lists import ListCache
from gateway.catalog.refresh.refresher import Refresher
from gateway.pipeline.call import Request
from gateway.pipeline.pipeline import CALL_METHODS, Pipeline

# These never vary by route or catalogue, because a client keeps them while servers come and go.
_CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
    "extensions": {mcp.APPS_EXTENSION: {}},
}


class Methods:
    def __init__(
        self, catalog: Catalog, refresher: Refresher, list_cache: ListCache, pipeline: Pipeline
    ) -> None:
        self._catalog, self._refresher = catalog, refresher
        self._list_cache, self._pipeline = list_cache, pipeline

    async def introduce(self, request: Request) -> JsonObject:
        """Return the capabilities and instructions that `initialize` and `server/discover` both send."""
        await self._refresher.before_list(request.user.id, "tools", request.variant.route.server)
        text = self._list_cache.instructions(self._catalog.for_user(request.user), request.variant)
        return {"capabilities": _CAPABILITIES, **({"instructions": text} if text else {})}

    async def answer(self, request: Request) -> Result:
        if request.method in CALL_METHODS:
            return await self._pipeline.call(request)
        if request.method not in lists.LISTS:
            raise RpcError(METHOD_NOT_FOUND, f"Method not found: {request.method:.100}")
        if request.params.get("cursor") not in (None, ""):
            raise RpcError(INVALID_PARAMS, "Unknown cursor: every list is on one page.")
        if request.method == "resources/list":
            self._refresher.poll_resources(request.user.id)
        kind = lists.LISTS[request.method].capability
        await self._refresher.before_list(request.user.id, kind, request.variant.route.server)
        visible = self._catalog.to_show(request.user)
        return await in_turns(self._list_cache.build(request.method, visible, request.variant))
