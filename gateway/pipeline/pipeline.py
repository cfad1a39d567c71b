"""Runs a request through the steps."""

from collections.abc import Callable, Sequence

from mcp_types.jsonrpc import INTERNAL_ERROR

from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, Result
from gateway.pipeline.ask import UrlElicitationRequired
from gateway.pipeline.call import CallError, Next, Request, Step, ToolCall
from gateway.pipeline.results import text_result

CALL_METHODS = frozenset({"tools/call", "prompts/get", "resources/read", "completion/complete"})


class Pipeline:
    def __init__(self, steps: Sequence[Step], last: Next) -> None:
        self.run = _chain(steps, last)
        """Passes a call through the steps, and raises their errors as they are."""

    async def call(self, request: Request) -> Result:
        """Answer one of `CALL_METHODS`. Raises `RpcError` and `UrlElicitationRequired`."""
        try:
            return await self.run(ToolCall.of(request))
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
        call = ToolCall.of(request)
        call.on_update = on_update
        try:
            await self.run(call)
        except CallError as error:
            raise _as_rpc_error(error) from None
        return call.unsubscribe


def _chain(steps: Sequence[Step], last: Next) -> Next:
    if not steps:
        return last
    step, rest = steps[0], _chain(steps[1:], last)
    return lambda call: step(call, rest)


def _as_rpc_error(error: CallError) -> RpcError:
    return RpcError(error.code or INTERNAL_ERROR, str(error), error.data)
