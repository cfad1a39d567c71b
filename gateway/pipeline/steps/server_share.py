"""The steps that give each server a share of the calls, so that one that hangs costs only its own."""

from collections.abc import Awaitable

from adapters.protocol.jsonrpc import Result
from gateway.catalog.catalog import Catalog
from gateway.catalog.user_catalog import UserCatalog
from gateway.infra.shares import Tally, has_used_share
from gateway.pipeline import lookup
from gateway.pipeline.call import CallError, Next, ToolCall
from gateway.upstream.registry import CurrentRegistry, InProcess


class ServerShares:
    def __init__(self, current: CurrentRegistry, catalog: Catalog) -> None:
        self._current, self._catalog = current, catalog
        self._by_server, self._by_user_and_server = Tally(), Tally()
        self._beyond_share = Tally()

    def by_name(self, call: ToolCall, call_next: Next) -> Awaitable[Result]:
        """Count a call that names its server. `resolve` comes later, and may wait for that to start."""
        server = _server_named(call, self._catalog.for_user(call.request.user))
        call.has_share = server is not None
        return self._counted(server, call, call_next) if server else call_next(call)

    def by_destination(self, call: ToolCall, call_next: Next) -> Awaitable[Result]:
        """Count the other calls: those of an App's view, and of a resource by the server's own URI."""
        return call_next(call) if call.has_share else self._counted(call.to.server, call, call_next)

    async def _counted(self, server: str, call: ToolCall, call_next: Next) -> Result:
        user_and_server = call.request.user.id, server
        call.record.server = server
        tally = self._admit(server, self._by_user_and_server.of(user_and_server))
        tally.add(server)
        self._by_user_and_server.add(user_and_server)
        try:
            return await call_next(call)
        finally:
            tally.remove(server)
            self._by_user_and_server.remove(user_and_server)

    def _admit(self, server: str, own: int) -> Tally:
        """Return the tally to count a call in, or refuse it. Its user has `own` calls at the server."""
        config, calls, beyond = self._current.config, self._by_server, self._beyond_share
        limit, per_user = config.limits.max_calls_in_flight, config.limits.max_calls_per_user
        # A tenth of the user's calls stays free for other servers.
        is_limited = own >= per_user - per_user // 10 and (
            config.auth.enabled or config.limits.is_set("max_calls_per_user")
        )
        if is_limited and self._has_others(server):
            raise _refusal(server, f"{own} of your calls, which is its share of limits.maxCallsPerUser")
        if not has_used_share(calls.of(server), calls.total, limit) or not self._has_others(server):
            return calls
        # The server may be sound, and filled by a few people. The others still get a few calls each.
        if own <= limit // 1000 and not has_used_share(beyond.of(server), beyond.total, max(limit // 8, 1)):
            return beyond
        count = calls.of(server) + beyond.of(server)
        raise _refusal(server, f"{count} calls, which is its share of limits.maxCallsInFlight")

    def _has_others(self, server: str) -> bool:
        """Whether there is another upstream to leave room for."""
        specs = self._current.registry.specs.items()
        return any(name != server and not isinstance(spec.address, InProcess) for name, spec in specs)


def _server_named(call: ToolCall, visible: UserCatalog) -> str | None:
    if server := call.request.variant.route.server:
        return server
    upstream = visible.by_prefix.get(lookup.prefix_in(lookup.kind_of(call.request), call.name))
    return upstream.server if upstream else None


def _refusal(server: str, calls: str) -> CallError:
    text = f'The server "{server}" has yet to answer {calls}. Nothing ran; try again later.'
    return CallError("limited", text, reason=text)
