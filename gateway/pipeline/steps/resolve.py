"""The steps that find a call's destination."""

from collections.abc import Awaitable

from adapters.protocol.errors import HeaderMismatch
from adapters.protocol.jsonrpc import Result
from adapters.turns import in_turns
from gateway.access.deciding_rule import deciding_rule
from gateway.access.policy import permissions_of, permits
from gateway.catalog.catalog import Catalog
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.server_catalog import ServerCatalog
from gateway.config.current import CurrentConfig
from gateway.pipeline import lookup
from gateway.pipeline.call import CallError, Destination, Next, ToolCall
from gateway.upstream.pool import AuthRequired


async def relist_on_header_mismatch(refresher: Refresher, call: ToolCall, call_next: Next) -> Result:
    """Relist the tools and retry if the server refused the call's headers. Such a call did not run."""
    try:
        return await call_next(call)
    except HeaderMismatch:
        if not call.to.tool:
            raise
    await refresher.relist_tools(call.to.server, call.request.user.id)
    return await call_next(call)


def parse(call: ToolCall, call_next: Next) -> Awaitable[Result]:
    """Take the name and the arguments from the request. A retry passes here again, which resets them."""
    call.name, call.via = lookup.name_in(call.request), None
    call.arguments = call.request.params.get("arguments")
    return call_next(call)


class Resolver:
    def __init__(self, current: CurrentConfig, catalog: Catalog, refresher: Refresher) -> None:
        self._current, self._catalog, self._refresher = current, catalog, refresher

    async def resolve(self, call: ToolCall, call_next: Next) -> Result:
        """Find the call's `Destination` in the user's catalogue."""
        kind = lookup.kind_of(call.request)
        upstream = await self.wait_for_listing(call, kind)
        try:
            call.to = self._tool(call, upstream) if kind == "tools" else self._non_tool(call, kind, upstream)
            call.record.server = call.to.server
            return await call_next(call)
        except lookup.UnknownTool as error:
            raise await in_turns(lookup.with_suggestions(call, error)) from None

    async def wait_for_listing(self, call: ToolCall, kind: str) -> ServerCatalog | None:
        """Wait until the call's server is listed, set `call.visible`, and return that server's catalogue."""
        user, server = call.request.user, call.request.variant.route.server
        call.visible, version = self._catalog.for_user(user), self._catalog.version
        if server is None:
            upstream = call.visible.by_prefix.get(lookup.prefix_in(kind, call.name))
            server = upstream.server if upstream else None
        if server is None:
            await self._refresher.before_list(user.id, kind)
        elif not await self._refresher.before_call(user.id, kind, server) and not _is_listed(call, kind):
            await self._refresher.before_list(user.id, kind, server)
        if self._catalog.version != version:
            call.visible = self._catalog.for_user(user)
        return call.visible.servers.get(server or "")

    def refuse_if_unlisted(self, call: ToolCall, upstream: ServerCatalog) -> None:
        """Raise the reason why a server has no tools listed, if there is one. Any name would seem unknown."""
        if not upstream.tools:
            if failure := self._refresher.failure(upstream.server, call.request.user.id):
                raise CallError("unavailable", failure.text(), reason=failure.text(stderr=False))
            if upstream.listing.needs_auth:
                raise AuthRequired(upstream.server)

    def _tool(self, call: ToolCall, upstream: ServerCatalog | None) -> Destination:
        if (to := lookup.tool(call)) and to.tool and (to.tool.for_model or not call.via):
            call.record.target = to.tool.original
            return to
        if upstream:
            call.record.server = upstream.server
            self.refuse_if_unlisted(call, upstream)
        raise lookup.not_found(call, "invalid")

    def _non_tool(self, call: ToolCall, kind: str, upstream: ServerCatalog | None) -> Destination:
        config, prefix = self._current.config, lookup.prefix_in(kind, call.name)
        call.record.server = server = upstream.server if upstream else call.visible.withheld_server(prefix)
        permissions = permissions_of(config, call.request.user)
        is_denied = server and not permits(config, permissions, server, None)
        if upstream and upstream.listing.needs_auth and not is_denied:
            self.refuse_if_unlisted(call, upstream)
        if to := lookup.prompt(call) if kind == "prompts" else lookup.resource(call):
            return to
        if server and is_denied:
            call.record.note(deciding_rule(config, permissions, server, None))
        raise lookup.not_found(call, "refused" if is_denied else "invalid")


def _is_listed(call: ToolCall, kind: str) -> bool:
    """Whether the call is for a tool that the user has in the listing at hand."""
    if upstream := call.visible.servers.get(call.request.variant.route.server or ""):
        return kind == "tools" and call.name in upstream.tools
    return kind == "tools" and call.visible.tool(call.name) is not None
