"""Routes a server's requests and notifications to the call that caused them, or to `on_notification`."""

import asyncio
import weakref
from collections.abc import Callable, Collection, Sequence

from mcp_types.jsonrpc import INTERNAL_ERROR, METHOD_NOT_FOUND

from adapters.client.caller import Caller, InputRequest
from adapters.client.rpc import JsonRpcClient, Pending
from adapters.protocol import mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.tasks import first_of

OnNotification = Callable[[str, JsonObject], None]


def possible_causes(calls: Sequence[Pending], users: Collection[str]) -> list[Pending]:
    """The calls that an unlabelled input request or log line can belong to; none unless all are one client's.

    `users` are all who have used the connection, because a server can refer to a call long after its end.
    """
    callers = [call for call in calls if call.caller]
    # A call that is waiting for its client's answer is unlikely to be the cause.
    candidates = [call for call in callers if not call.input_requests] or callers
    clients = {call.caller.client_id for call in candidates if call.caller}
    return candidates if len(users) == len(clients) == 1 else []


class IncomingRouter:
    def __init__(self, rpc: JsonRpcClient, offered: JsonObject, on_notification: OnNotification) -> None:
        """`offered` are the capabilities that the server was told of."""
        self.roots_given_by: str | None = None
        self.roots_source: Caller | None = None
        self._rpc: JsonRpcClient = weakref.proxy(rpc)  # which holds this, and so would form a cycle
        self._offered = offered
        self._on_notification = on_notification

    def notified(self, method: str, params: JsonObject, related: int | None) -> None:
        if method == mcp.PROGRESS:
            if (call := self._rpc.find(params.get("progressToken"))) and call.caller:
                call.caller.notify(method, params)
        elif method == mcp.ACKNOWLEDGED:
            call = self._rpc.find(object_at(params, "_meta").get(mcp.SUBSCRIPTION_KEY, related))
            if call and call.on_acknowledged:
                call.on_acknowledged(params)
        elif method in (mcp.LOG, mcp.ELICITATION_COMPLETE) and (caller := self._caller_of(related)):
            caller.notify(method, params)
        else:
            self._on_notification(method, params)

    async def asked(self, method: str, params: JsonObject, related: int | None) -> JsonObject:
        if method == "ping":
            return {}
        if mcp.missing_capability(self._offered, method, params):
            raise RpcError(METHOD_NOT_FOUND, "Method not found")
        input_request = InputRequest(method, params, self._progress_reporter(params))
        causes = self._causes(related)
        if method == mcp.ROOTS and self.roots_source and not causes:
            source, self.roots_source = self.roots_source, None
            return await source.ask(input_request)
        if not causes or (caller := causes[-1].caller) is None:
            raise RpcError(INTERNAL_ERROR, "The gateway cannot tell whose call this question belongs to.")
        if mcp.missing_capability(caller.capabilities, method, params):
            raise RpcError(METHOD_NOT_FOUND, f"The client that made this call does not support {method}.")
        answer = await self._ask_during(causes, asyncio.ensure_future(caller.ask(input_request)))
        if method == mcp.ROOTS:
            self.roots_given_by = caller.client_id
        return answer

    async def _ask_during(self, causes: list[Pending], asking: asyncio.Future[JsonObject]) -> JsonObject:
        """Await the client's answer for as long as any of `causes` runs. The last one carries the request."""
        carrier = causes[-1]
        carrier.input_requests.add(asking)
        for call in causes:
            call.deadline.pause()  # the time that a person takes to answer does not count against the server
        try:
            while not asking.done():
                running = [call.outcome for call in causes if not call.outcome.done()]
                if not running or carrier.outcome.cancelled():
                    raise RpcError(INTERNAL_ERROR, "The call ended before its question was answered.")
                await first_of(asking, *running)
            return asking.result()
        finally:
            asking.cancel()
            carrier.input_requests.remove(asking)
            for call in causes:
                call.deadline.resume()

    def _progress_reporter(self, params: JsonObject) -> Callable[[JsonObject], None]:
        token = object_at(params, "_meta").get("progressToken")

        def report(progress: JsonObject) -> None:
            if token is not None:
                self._rpc.notify(mcp.PROGRESS, {**progress, "progressToken": token})

        return report

    def _causes(self, related: int | None) -> list[Pending]:
        if related is not None:
            return [call] if (call := self._rpc.find(related)) else []
        running = [call for call in self._rpc.pending.values() if not call.outcome.done()]
        return possible_causes(running, self._rpc.users)

    def _caller_of(self, related: int | None) -> Caller | None:
        causes = self._causes(related)
        return causes[-1].caller if causes else None
