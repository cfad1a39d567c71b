"""Runs a request through the steps."""

from collections.abc import Callable, Sequence

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, Result
from gateway.access.audit import AuditRecord
from gateway.pipeline.ask import UrlElicitationRequired
from gateway.pipeline.call import CallError, Next, Request, Step, ToolCall
from gateway.pipeline.results import text_result

CALL_METHODS = frozenset({"tools/call", "prompts/get", "resources/read", "completion/complete"})


class Pipeline:
    def __init__(self, steps: Sequence[Step], last: Next) -> None:
        self._first = _chain(steps, last)

    async def call(self, request: Request) -> Result:
        """Answer one of `CALL_METHODS`. Raises `RpcError` and `UrlElicitationRequired`."""
        try:
            return await self._first(ToolCall(request, _record_for(request)))
        except UrlElicitationRequired:
            raise
        except CallError as error:
            if request.method == "tools/call" and error.code is None:
                return text_result(str(error), is_error=True, meta=error.data)
            raise _as_rpc_error(error) from None

    async def subscribe(
        self, request: Request, on_update: Callable[[JsonObject], None]
    ) -> Callable[[], None]:
        """Subscribe to the resource that `request` names, and return the function that unsubscribes."""
        try:
            await self._first(call := ToolCall(request, _record_for(request), on_update))
        except CallError as error:
            raise _as_rpc_error(error) from None
        return call.unsubscribe


def _chain(steps: Sequence[Step], last: Next) -> Next:
    if not steps:
        return last
    step, rest = steps[0], _chain(steps[1:], last)
    return lambda call: step(call, rest)


def _record_for(request: Request) -> AuditRecord:
    return AuditRecord("call", request.method).by(request.user, request.client_name)


def _as_rpc_error(error: CallError) -> RpcError:
    return RpcError(error.code or INTERNAL_ERROR, str(error), error.data)
